"""What is sealed with a plan: its script and its backups."""
