"""A result, written wherever the flags ask."""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tailcause.cli.flags import Output
from tailcause.errors import InputError

if TYPE_CHECKING:
    from tailcause.results.base import Result

WRITTEN = ("report", "plot", "csv", "save", "rows")
PLOT_FORMATS = (".png", ".svg", ".pdf")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a file cannot steer the terminal, nor stop the command in one that lacks its letters."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("?", text).encode(encoding, "replace").decode(encoding)


def print_notes(notes: list[str], said: str) -> None:
    """How the file was read. How its rows are numbered is told only after something that names a row."""
    from tailcause.data.rows import NUMBERING

    for note in notes:
        if not note.startswith(NUMBERING) or re.search(r"\brows? \d", said):
            print(printable(note), file=sys.stderr)


def check_paths(given: dict[str, Any]) -> None:
    """Refuse, before the fit is paid for, an output that cannot be written or would destroy another file in use."""
    from tailcause.results.writing import check_writable

    taken: dict[Path, str] = {}
    for flag, path in ((flag, given[flag]) for flag in WRITTEN if given.get(flag) is not None):
        if str(path) == "-":
            raise InputError(f"--{flag} needs a file's name. For standard output, use --json.")
        target = check_writable(path)
        if target.exists() and _is_input(target, given.get("file")):
            raise InputError(f"--{flag} {path} would overwrite the input. Choose another name.")
        if taken.setdefault(target, flag) != flag:
            raise InputError(f"--{taken[target]} and --{flag} both name {path}. Give each its own file.")
        if flag == "plot" and target.suffix.lower() not in PLOT_FORMATS:
            raise InputError(f"--plot is {path}, but must end in {', '.join(PLOT_FORMATS)}.")
        if flag == "rows" and given.get("by"):
            raise InputError("--rows does not apply with --by. Leave it out.")


def _is_input(target: Path, file: str | None) -> bool:
    if file == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    return file is not None and (source := Path(file).expanduser()).exists() and target.samefile(source)


def emit(result: "Result", output: Output, rows: Path | None, notes: list[str]) -> None:
    """Write the files, then print the result. Standard output holds the result and nothing else."""
    from tailcause.results.writing import atomic, write_csv

    text = json.dumps(result.to_dict(), allow_nan=False) if output.json else printable(result.summary())
    if output.save:
        result.save(output.save)
    if output.csv:
        result.to_csv(output.csv)
    if rows:
        write_csv(result.row_frame(), rows)  # type: ignore[attr-defined]  # only the estimators have the flag
    if output.plot:
        with atomic(output.plot) as file:
            result.plot().savefig(file, format=output.plot.resolve().suffix[1:].lower(), dpi=200)
    if output.report:
        from tailcause.report.page import write_report

        write_report(result, output.report, command=shlex.join(["tailcause", *sys.argv[1:]]), notes=notes)
    print(text, flush=True)
    print_notes(notes, text)
    for path in filter(None, (output.save, output.csv, rows, output.plot, output.report)):
        print(f"Wrote {path}", file=sys.stderr)
