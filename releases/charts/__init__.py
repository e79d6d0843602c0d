"""Where charts come from, and changing a release by rendering its chart again."""
