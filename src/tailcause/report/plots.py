"""From a result to its plot."""

from importlib import import_module

from tailcause.report.style import Plot
from tailcause.results.base import Result


def draw(result: Result) -> Plot:
    return import_module(f"tailcause.report.{result.plot_module}").draw(result)
