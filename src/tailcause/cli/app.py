"""The commands, gathered under one name."""

from importlib import import_module
from typing import Annotated

import typer

from tailcause import __version__
from tailcause.cli.run import command

COMMANDS = ("effect", "curve", "cate", "quantiles", "attribute", "maps", "tails", "show", "demo")

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _name in COMMANDS:
    _function = getattr(import_module(f"tailcause.cli.{_name}"), _name)
    app.command(_name, no_args_is_help=_name != "demo")(command(_function))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tailcause {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Causal effects when the outcome has outliers, heavy tails, or is itself an extreme."""
