"""What the source of a release must say, so that its next deploy keeps a recovery."""
