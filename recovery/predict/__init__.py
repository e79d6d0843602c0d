"""What steps would do to a snapshot. Only `reading` and `helm` ask the cluster."""
