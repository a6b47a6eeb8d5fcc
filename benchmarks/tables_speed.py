"""How long the command takes to start, to read or refuse a file, to check the rows, and to obey Ctrl-C."""

import bz2
import gzip
import lzma
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._study import arguments, print_table, seconds
from tailcause.data.files import read_table
from tailcause.data.sample import prepare

READ = """
import sys, tailcause
try:
    print(f"{len(tailcause.read_table(sys.argv[1], ['y', 't'])):,} rows")
except tailcause.InputError:
    print("refused")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def starting(repeats: int) -> Iterator[dict[str, Any]]:
    for words in (["-c", "import numpy"], ["-c", "import tailcause"], ["-m", "tailcause", "--help"]):
        start = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        yield {"python": " ".join(words), "seconds": seconds(start, repeats)}


def cpu_seconds(work: Any) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def reading(rng: np.random.Generator, folder: Path, repeats: int) -> Iterator[dict[str, Any]]:
    n, path = 1_000_000, folder / "table"
    table = pd.DataFrame(rng.normal(size=(n, 7)).round(5), columns=list("ytabcde"))
    mixed = table.assign(
        t=rng.integers(2, size=n),
        a=rng.choice(["north", "south", "east"], n),
        b=pd.date_range("1990", periods=n, freq="h"),
        c=table["c"].mask(rng.random(n) < 0.1),
        d=rng.integers(100_000, size=n),
    )
    european: dict[str, Any] = {"sep": ";", "decimal": ","}
    forms = {
        "CSV of numbers": (partial(table.to_csv, index=False), pd.read_csv),
        "CSV of whole numbers": (partial((1000 * table).astype(int).to_csv, index=False), pd.read_csv),
        "CSV with text, dates and blanks": (
            partial(mixed.to_csv, index=False),
            partial(pd.read_csv, parse_dates=["b"]),
        ),
        "CSV with decimal commas": (partial(table.to_csv, index=False, **european), partial(pd.read_csv, **european)),
        "Parquet": (table.to_parquet, pd.read_parquet),
    }
    for form, (write, read) in forms.items():
        write(path)
        readers = (partial(read_table, path, list(table)), partial(read, path))
        ours, theirs = np.median([[cpu_seconds(reader) for reader in readers] for _ in range(repeats)], axis=0)
        yield {"form": form, "CPU seconds": ours, "pandas": theirs, "ratio": ours / theirs}


def large_files(rng: np.random.Generator, folder: Path) -> Iterator[dict[str, Any]]:
    table = pd.DataFrame(rng.normal(size=(10_000, 4)), columns=list("ytab")).assign(note="seen")
    rows = table.to_csv(index=False, header=False).encode()
    named = (
        table.assign(t=np.where(table["t"] > 0, "new", "old"), note="seen at the upper gauge")
        .to_csv(index=False, header=False)
        .encode()
    )
    header = "y,t,a,b,note\n1.5,2.5,3.5,4.5,🌊\n".encode()
    long_rows = (b"1.5,2.5,3.5,4.5," + b"x" * 1007 + b"\n") * 10_000
    files = {
        "1.5 GB CSV with one emoji": (bytes, rows, 1.5e9),
        "1.5 GB CSV with a text treatment": (bytes, named, 1.5e9),
        "CSV of 21,000,000 rows": (bytes, rows, len(rows) * 2100),
        "The same as gzip": (gzip.compress, rows, len(rows) * 2100),
        "The same as bzip2": (bz2.compress, rows, len(rows) * 2100),
        "The same as xz": (lzma.compress, rows, len(rows) * 2100),
        "gzip of 3.9 GB in short rows": (gzip.compress, b"1,2,3,4,5\n" * 1_000_000, 3.9e9),
        "gzip of 4.5 GB in long rows": (gzip.compress, long_rows, 4.5e9),
        "gzip of one line of 1 GB": (gzip.compress, b"x" * 10_000_000, 1e9),
    }
    for name, (pack, piece, size) in files.items():
        with (path := folder / "large").open("wb") as file:
            file.writelines([pack(header), *[pack(piece)] * round(size / len(piece))])
        start = time.perf_counter()
        printed = subprocess.run([sys.executable, "-c", READ, path], check=True, capture_output=True, text=True).stdout
        outcome, peak = printed.splitlines()
        yield {"file": name, "outcome": outcome, "seconds": time.perf_counter() - start, "peak GB": int(peak) / 1e6}


def checking(rng: np.random.Generator, repeats: int) -> Iterator[dict[str, Any]]:
    for n, p in ((2_000, 5), (1_000_000, 5), (100_000, 200), (400_000, 200)):
        work = partial(prepare, rng.normal(size=n), rng.integers(2, size=n), rng.random((n, p)))
        yield {"rows": f"{n:,}", "covariates": p, "seconds": seconds(work, repeats if n < 10_000 else 1)}


def interrupting(rng: np.random.Generator, folder: Path) -> Iterator[dict[str, Any]]:
    """Ctrl-C at 30 moments of a run that starts with an empty compile cache."""
    table = pd.DataFrame(rng.gumbel(size=(200_000, 4)), columns=list("ytab"))
    table.assign(t=table["t"] > 0).to_csv(path := folder / "table", index=False)
    for command in ("effect", "curve", "cate", "quantiles"):
        words = [sys.executable, "-m", "tailcause", command, path, "--outcome=y", "--treatment=t", "--covariates=a,b"]
        waits, clean = [], 0
        for k, moment in enumerate(np.linspace(0.1, 6, 30)):
            with subprocess.Popen(
                [*words, "--repeats=20"],
                stderr=subprocess.PIPE,
                env=os.environ | {"XDG_CACHE_HOME": str(folder / f"{command}{k}")},
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
            ) as process:
                time.sleep(moment)
                process.send_signal(signal.SIGINT)
                start = time.perf_counter()
                said = process.communicate()[1]
            waits.append(time.perf_counter() - start)
            clean += process.returncode in (130, -signal.SIGINT) and b"Traceback" not in said and waits[-1] < 2
        yield {"command": command, "ended cleanly within 2 s": f"{clean} of 30", "longest wait": max(waits)}


def main() -> None:
    seeds = arguments(__doc__, seeds=9).seeds
    rng = np.random.default_rng(seeds[0])
    print_table("Starting", starting(len(seeds)))
    with tempfile.TemporaryDirectory() as folder:
        print_table("Reading 1,000,000 rows of 7 columns", reading(rng, Path(folder), len(seeds)))
        print_table("Two columns of a large file", large_files(rng, Path(folder)))
        print_table("Ctrl-C", interrupting(rng, Path(folder)))
    print_table("Checking and encoding the rows", checking(rng, len(seeds)))


if __name__ == "__main__":
    main()
