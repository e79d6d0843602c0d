"""Measuring, and the table that comes of it."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from refloat.benchmark.service import BenchmarkError


@dataclass(frozen=True)
class Row:
    work: str
    refloat: str
    peer: str
    goal: str
    result: str


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str


def verdict(met: bool, figure: str = "") -> str:
    return ("met" if met else "**missed**") + (f": {figure}" if figure else "")


def median_seconds(work: Callable[[], object], times: int) -> float:
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def run_peer(
    command: Sequence[str | Path], env: Mapping[str, str], *, worst_status: int = 0
) -> Run:
    # As its users run it, without the sandbox's tuning of Go's collector.
    env = {name: value for name, value in env.items() if name != "GOGC"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, env=env, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if not 0 <= process.returncode <= worst_status:
            raise BenchmarkError(f"{Path(command[0]).name} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_maxrss * 1024, output.read())


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def markdown(rows: Sequence[Row]) -> str:
    lines = [("work", "Refloat", "peer", "goal", "result"), ("---",) * 5, *map(astuple, rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
