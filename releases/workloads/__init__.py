"""One model of a running release: the Snapshot, its edges, and the judge. Pure."""
