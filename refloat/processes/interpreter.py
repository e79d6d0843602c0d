"""Python itself, set for a process that runs long, has many threads and parses much JSON."""

import gc
import sys


def tune_interpreter() -> None:
    """Call once the process has loaded its code, which the collector then never scans again."""
    gc.freeze()
    # Python's 700 is less than one manifest holds.
    gc.set_threshold(20_000)
    # Each query or request hands Python's lock to the next thread. With the usual 5 ms, one busy
    # thread would hold up every short task beside it.
    sys.setswitchinterval(0.001)
