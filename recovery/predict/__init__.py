"""What a plan would leave running, and what it did leave. Only `reading` and `observing` do I/O."""
