"""One file an operation: its typed fields and its description. Pure."""
