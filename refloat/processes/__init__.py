"""The long-running processes: web, mirror and worker, and the supervisor of all three."""
