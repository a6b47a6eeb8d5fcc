"""A result, written wherever the flags ask."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tailcause.cli.flags import Output
from tailcause.errors import InputError
lazy from tailcause.data.rows import NUMBERING
lazy from tailcause.report.page import write_report
lazy from tailcause.results.base import Result
lazy from tailcause.results.causal import CausalResult
lazy from tailcause.results.writing import atomic, check_writable, write_csv

WRITTEN = ("report", "plot", "csv", "save", "rows", "balance")
PLOT_FORMATS = (".png", ".svg", ".pdf")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a file cannot steer the terminal, nor stop the command in one that lacks its letters."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding)


def print_notes(notes: list[str], said: str) -> None:
    """How the file was read. How its rows are numbered is told only after something that names a row."""
    for note in notes:
        if not note.startswith(NUMBERING) or re.search(r"\brows? \d", said):
            print(printable(note), file=sys.stderr)


def check_paths(given: dict[str, Any]) -> None:
    """Refuse, before the fit is paid for, an output that cannot be written or would destroy another file in use."""
    taken: dict[Path, str] = {}
    for flag, path in ((flag, given[flag]) for flag in WRITTEN if given.get(flag) is not None):
        if str(path) == "-":
            raise InputError(f"--{flag} needs a file's name. For standard output, use --json.")
        target = check_writable(path, trial=True)
        if target.exists() and _is_input(target, given.get("file")):
            raise InputError(f"--{flag} {path} would overwrite the input. Choose another name.")
        if taken.setdefault(target, flag) != flag:
            raise InputError(f"--{taken[target]} and --{flag} both name {path}. Give each its own file.")
        if flag == "plot" and target.suffix.lower() not in PLOT_FORMATS:
            raise InputError(f"--plot is {path}, but must end in {', '.join(PLOT_FORMATS)}.")
        if flag == "balance" and target.suffix.lower() not in (".csv", *PLOT_FORMATS):
            raise InputError(f"--balance is {path}, but must end in .csv, {', '.join(PLOT_FORMATS)}.")
        if flag in ("rows", "balance") and given.get("by"):
            raise InputError(f"--{flag} does not apply with --by. Leave it out.")


def _is_input(target: Path, file: str | None) -> bool:
    if file == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    return file is not None and (source := Path(file).expanduser()).exists() and target.samefile(source)


def _plot(result: Result, path: str) -> None:
    with atomic(path) as file:
        result.plot().savefig(file, format=Path(path).resolve().suffix[1:].lower(), dpi=200)


def emit(result: Result, output: Output, rows: str | None, notes: list[str]) -> None:
    """Write the files, then print the result. A file that cannot be written costs none of the other outputs."""

    def balance(path: str) -> None:
        if not isinstance(result, CausalResult):
            raise InputError("--balance applies only to one fit of an effect. Leave it out.")
        found = result.balance()
        found.to_csv(path) if Path(path).resolve().suffix.lower() == ".csv" else _plot(found, path)

    def report(path: str) -> None:
        write_report(result, path, command=shlex.join(["tailcause", *sys.argv[1:]]), notes=notes)

    def row_table(path: str) -> None:
        write_csv(result.row_frame(), path)  # type: ignore[attr-defined]  # only the estimators have the flag

    text = json.dumps(result.to_dict(), allow_nan=False) if output.json else printable(result.summary())
    paths = (output.save, output.csv, rows, output.plot, output.report, output.balance)
    written, faults = [], []
    writers: list[Callable[[str], None]] = [result.save, result.to_csv, row_table, partial(_plot, result)]
    for path, write in zip(paths, (*writers, report, balance), strict=True):
        try:
            if path:
                write(path)
                written.append(f"Wrote {path}")
        except InputError as error:
            faults.append(str(error))
    print(text, flush=True)
    print_notes([*([] if faults else notes), *written], text)
    if faults:
        raise InputError(" ".join(faults))
