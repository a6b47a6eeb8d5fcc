"""How long the command takes to start, to read a file and to check the rows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._study import arguments, print_table, seconds
from tailcause.data.files import read_table
from tailcause.data.sample import prepare


def starting(repeats: int) -> Iterator[dict[str, Any]]:
    for words in (["-c", "import numpy"], ["-c", "import tailcause"], ["-m", "tailcause", "--help"]):
        start = partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)
        yield {"python": " ".join(words), "seconds": seconds(start, repeats)}


def reading(rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    table = pd.DataFrame(rng.normal(size=(1_000_000, 7)).round(5), columns=list("ytabcde"))
    writers = {
        "CSV": partial(table.to_csv, index=False),
        "CSV with semicolons and decimal commas": partial(table.to_csv, index=False, sep=";", decimal=","),
        "Parquet": table.to_parquet,
    }
    with tempfile.TemporaryDirectory() as folder:
        for form, write in writers.items():
            write(path := Path(folder) / "table")
            yield {"form": form, "seconds": seconds(partial(read_table, path, list(table)))}


def checking(rng: np.random.Generator, repeats: int) -> Iterator[dict[str, Any]]:
    for n, p in ((2_000, 5), (1_000_000, 5), (100_000, 200), (400_000, 200)):
        work = partial(prepare, rng.normal(size=n), rng.integers(2, size=n), rng.random((n, p)))
        yield {"rows": f"{n:,}", "covariates": p, "seconds": seconds(work, repeats if n < 10_000 else 1)}


def main() -> None:
    seeds = arguments(__doc__, seeds=9).seeds
    rng = np.random.default_rng(seeds[0])
    print_table("Starting", starting(len(seeds)))
    print_table("Reading 1,000,000 rows of 7 columns", reading(rng))
    print_table("Checking and encoding the rows", checking(rng, len(seeds)))


if __name__ == "__main__":
    main()
