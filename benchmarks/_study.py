"""What the studies share: their seeds, their clock and their tables."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

FIRST_SEED = 20_000
"""Defaults were tuned on lower seeds only."""


def arguments(description: str | None, seeds: int, parts: Iterable[str] = ()) -> argparse.Namespace:
    """Read `--seeds` (returned as a range) and, for a study in parts, `--only`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=seeds)
    if names := list(parts):
        parser.add_argument("--only", nargs="+", choices=names, default=names)
    found = parser.parse_args()
    found.seeds = range(FIRST_SEED, FIRST_SEED + found.seeds)
    return found


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median wall time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Process(NamedTuple):
    printed: str
    seconds: float
    gigabytes: float
    refusal: str


def run(*command: str) -> Process:
    """A Python process of its own. It may refuse its input, as the command does, but not crash."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            printed = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        took = time.perf_counter() - start
        errors.seek(0)
        said = errors.read()
    if os.waitstatus_to_exitcode(status) not in (0, 2):
        raise RuntimeError(f"{command} failed: {said}")
    return Process(printed, took, usage.ru_maxrss * 1024 / 1e9, said if status else "")


def print_table(title: str, rows: Iterable[dict[str, Any]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print("| " + " | ".join(row) + " |\n|" + "---|" * len(row))
        cells = (f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)
