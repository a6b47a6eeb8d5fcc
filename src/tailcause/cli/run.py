"""What happens around every command: its flags are gathered, its result is written, and its errors are worded."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from typing import Any

import typer
lazy from joblib import parallel_config

from tailcause.cli.flags import Output, Source
from tailcause.cli.output import check_paths, emit, print_notes, printable
from tailcause.errors import InputError

REFUSED = 2


def command(function: Callable[..., Any]) -> Callable[..., None]:
    """Make a typer command of a function whose parameters are flags or groups of flags.

    Unless the function is declared to return None, the command gains the `Output` flags and emits its result.
    """
    signature = inspect.signature(function)
    groups: dict[str, Any] = {n: p.annotation for n, p in signature.parameters.items() if is_dataclass(p.annotation)}
    emits = signature.return_annotation is not None
    own = [p for name, p in signature.parameters.items() if name not in groups]
    shared = [p for group in (*groups.values(), *[Output] * emits) for p in _parameters(group)]
    # Help lists flags in this order: the columns come first, then what is particular to the command.
    first = [p for p in shared if p.annotation.__metadata__[0].rich_help_panel is None]
    flags = [p.replace(kind=p.KEYWORD_ONLY) for p in (*first, *own, *(p for p in shared if p not in first))]

    def run(**given: Any) -> None:
        def gather(group: Any) -> Any:
            return group(**{p.name: given[p.name] for p in _parameters(group)})

        gathered = {name: gather(group) for name, group in groups.items()}
        notes = next((group.notes for group in gathered.values() if isinstance(group, Source)), [])
        with _worded_errors(notes):
            check_paths(given)
            with _cluster(given.get("scheduler")):
                result = function(**{p.name: given[p.name] for p in own}, **gathered)
            if emits:
                emit(result, gather(Output), given.get("rows"), notes)

    run.__doc__ = function.__doc__
    run.__annotations__ = {p.name: p.annotation for p in flags}
    run.__dict__["__signature__"] = inspect.Signature(flags)
    return run


def _parameters(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


@contextmanager
def _worded_errors(notes: list[str]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough; typer ends quietly
    except (ValueError, OSError, MemoryError) as error:
        text = "There is not enough memory. Use fewer rows or columns." if isinstance(error, MemoryError) else error
        print(printable(f"Error: {text}"), file=sys.stderr)
        print_notes(notes, str(text))
        raise typer.Exit(REFUSED) from None


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'tailcause[dask]'") from None
    with Client(address, timeout=10), parallel_config(backend="dask"):
        yield
