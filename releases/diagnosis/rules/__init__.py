"""One file for each kind of cause. Each has a `RULE`, which report.py lists."""
