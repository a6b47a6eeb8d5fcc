"""One self-contained HTML page, and the shorter view for a notebook."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from tailcause.errors import FitError, InputError
from tailcause.extremes.diagnostics import tail_diagnostics
from tailcause.report.layout import Picture
from tailcause.report.plots import draw
from tailcause.results.base import Result
from tailcause.results.causal import CausalResult
from tailcause.results.grouped import GroupedResult
from tailcause.results.plain import plain
from tailcause.results.sensitivity import Sensitivity
from tailcause.results.text import cell, table_cells
from tailcause.results.writing import atomic

ROWS_SHOWN = 25
LINES_SHOWN = 200
ITEMS_SHOWN = 250
HEADINGS = {"se": "standard error", "ci_lower": "lower limit", "ci_upper": "upper limit", "p_value": "p-value"}
_NUMBER = re.compile(r"(?:[-+<>]?[\d,.]+(?:e[-+]?\d+)?%?|n/a|-?infinity)?")
_PAGES = Environment(
    loader=PackageLoader("tailcause.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


@dataclass(frozen=True)
class Table:
    headings: list[str]
    lines: list[list[str]]
    numeric: list[bool]
    hidden: int

    @classmethod
    def of(cls, table: pd.DataFrame, most: int = LINES_SHOWN) -> Table:
        cells = table_cells(table.head(most))
        numeric = [all(map(_NUMBER.fullmatch, column)) for _, column in cells.items()]
        headings = [HEADINGS.get(str(name), str(name)) for name in table.columns]
        return cls(headings, cells.to_numpy().tolist(), numeric, len(table) - len(cells))


def write_report(
    result: Result, path: str | os.PathLike[str], *, command: str | None = None, notes: Sequence[str] = ()
) -> None:
    """`command` is the command line that made the result, and `notes` say how its file was read."""
    page = _PAGES.get_template("page.html").render(
        **_shared(result, phone=True),
        notes=[*result.notes, *notes],
        balance=_shared(balance, phone=True) if (balance := getattr(result, "covariate_balance", None)) else None,
        bounds=[
            Picture.of(draw(each), f"Plot. {each.headline()}", phone=True)
            for each in getattr(result, "analyses", {}).values()
            if isinstance(each, Sensitivity)
        ],
        rows={title: Table.of(table, ROWS_SHOWN) for title, table in result.notable_rows().items() if len(table)},
        tail=_tail(result),
        estimates=Table.of(frame) if len(frame := result.to_frame()) > 1 else None,
        diagnostics=_pairs(result.diagnostics, cell),
        settings=_pairs(result.settings, str),
        **_methods(result),
        versions=result.versions,
        command=command,
    )
    with atomic(path) as file:
        file.write(page.encode(errors="replace"))


def notebook_view(result: Result) -> str:
    return _PAGES.get_template("notebook.html").render(**_shared(result, phone=False), notes=result.notes)


def _shared(result: Result, phone: bool) -> dict[str, Any]:
    return {
        "headline": result.headline(),
        "picture": Picture.of(draw(result), f"Plot. {result.headline()}", phone=phone),
        "warnings": result.warnings,
        "details": [part if isinstance(part, str) else Table.of(part) for part in result.details()],
    }


def _methods(result: Result) -> dict[str, Any]:
    lead = ""
    if isinstance(result, GroupedResult):
        group = next(name for name in result.groups if name not in result.errors)
        lead = f"Each group of {' and '.join(result.by)} was fitted apart, with the same options. For {group}:"
        result = result[group]
    if not isinstance(result, CausalResult) or not result.methods:
        return {"methods": "", "references": ()}
    return {"methods": f"{lead} {result.methods}".strip(), "references": result.references}


def _tail(result: Result) -> dict[str, Any] | None:
    values = result.tail_values()
    if values is None:
        return None
    try:
        found = tail_diagnostics(pd.Series(values, name="residuals"), tail="absolute")
    except (InputError, FitError) as error:
        return {"text": f"The tail of the residuals could not be read. {error}", "picture": None}
    return {"text": found.headline(), "picture": Picture.of(draw(found), "Tail diagnostics.", phone=True)}


def _pairs(facts: dict[str, Any], spell: Any) -> list[tuple[str, str]]:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {text(item)}" for key, item in value.items())
        if isinstance(value, list):
            more = f" and {len(value) - ITEMS_SHOWN:,} more" if len(value) > ITEMS_SHOWN else ""
            items = (f"({text(item)})" if isinstance(item, list | dict) else text(item) for item in value[:ITEMS_SHOWN])
            return ", ".join(items) + more or "none"
        return spell(value)

    return [(name, text(value)) for name, value in plain(facts).items() if value is not None]
