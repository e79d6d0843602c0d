"""One file for each kind of danger. Each rule is a pure function of the end state."""
