"""What a person may choose for a plan, and what they chose, as values."""
