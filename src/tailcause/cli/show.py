"""`tailcause show`."""

from typing import Annotated, Any

import typer

lazy from tailcause.results.storage import load


def show(file: Annotated[str, typer.Argument(metavar="FILE", help="A file written by --save.")]) -> Any:
    """Print, plot or report a saved result."""
    return load(file)
