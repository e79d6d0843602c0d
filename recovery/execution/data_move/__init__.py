"""The parts of the step that moves data to new volumes."""
