"""Python's garbage collector, set for a process that runs long and parses much JSON."""

import gc


def spare_the_collector() -> None:
    """Call once the process has loaded its code, which then need never be scanned again."""
    gc.freeze()
    # Python's 700 is less than one manifest holds.
    gc.set_threshold(20_000)
