"""The plot of many fits, drawn from their one table."""

import numpy as np
import pandas as pd

from tailcause.data.rows import value_text
from tailcause.report.forest import MOST_LABELS, forest, height_for
from tailcause.report.style import BLUE, COLOURS, GREY, Plot, literal, new_figure
from tailcause.results.grouped import GroupedResult

MOST_PANELS = 4
FACTORS = ("return period", "counterfactual return period", "probability ratio")


def draw(result: GroupedResult) -> Plot:
    """Each group's estimate as a line of a forest plot, with a panel for each parameter; or each group's curve."""
    table, keys = result.table, len(result.by)
    names = [value_text(key) for key in table.iloc[:, :keys].itertuples(index=False, name=None)]
    lines = table.set_axis(names).iloc[:, keys:].query("error == ''").drop(columns=["n_rows", "warnings", "error"])
    if "estimate" not in lines and (parameters := [name for name in lines if f"{name}_se" in lines]):
        two_errors = {name: 2 * lines[f"{name}_se"] for name in parameters}
        panels = [
            (f"{k} ± 2 se", pd.concat([lines[k], lines[k] - w, lines[k] + w], axis=1)) for k, w in two_errors.items()
        ]
        return _forests(result, panels)
    drawn, groups = _drawn_columns(lines), lines.groupby(level=0)
    varying = [name for name in lines.columns[: lines.columns.get_loc(drawn[0])] if groups[name].nunique().max() > 1]
    place = groups.cumcount()
    if place.max() >= MOST_PANELS and len(varying) == 1 and lines[varying[0]].dtype.kind in "fi":
        return _curves(lines, varying[0], drawn)
    parts = [lines[place == i] for i in range(min(place.max() + 1, MOST_PANELS))]
    labels = [", ".join(_label(name, part[name].iloc[0]) for name in varying) for part in parts]
    return _forests(result, [(label or drawn[0], part[list(drawn)]) for label, part in zip(labels, parts, strict=True)])


def _label(column: str, value: object) -> str:
    return str(value).replace("_", " ") if column == "quantity" else f"{column} {value_text(value)}"


def _forests(result: GroupedResult, panels: list[tuple[str, pd.DataFrame]]) -> Plot:
    """Each panel is a label, and a frame of the value and its two limits by group. Many groups are sorted by value."""
    size = (max(7.5, 2.8 * len(panels)), height_for(len(result)))
    figure, axes = new_figure(1, len(panels), size=size, sharey=True, squeeze=False)
    order = pd.Index(result.groups)
    if len(order) > MOST_LABELS:
        order = panels[0][1].iloc[:, 0].reindex(order).sort_values().index
    for panel, (label, values) in zip(axes[0], panels, strict=True):
        panel.set_xscale("log" if label in FACTORS else "linear")
        forest(panel, list(order), *values.reindex(order).to_numpy(dtype=float).T)
        if label == "probability ratio":
            panel.axvline(1, color=GREY, linewidth=1)
        panel.set_xlabel(literal(label, 28))
    axes[0, 0].set_ylabel(literal(", ".join(result.by), 24))
    return figure


def _drawn_columns(lines: pd.DataFrame) -> tuple[str, str, str]:
    """The value and its limits; the value again where the table has none."""
    for names in (("estimate", "ci_lower", "ci_upper"), *((c, f"{c}_lower", f"{c}_upper") for c in lines)):
        if set(names) <= set(lines):
            return names
    value = "estimate" if "estimate" in lines else lines.select_dtypes(np.number).columns[0]
    return value, value, value


def _curves(lines: pd.DataFrame, along: str, drawn: tuple[str, str, str]) -> Plot:
    figure, panel = new_figure()
    curves = lines.groupby(level=0, sort=False)
    few = len(curves) <= len(COLOURS)
    handles = []
    for _, curve in curves:
        handles += panel.plot(curve[along], curve[drawn[0]], **({} if few else {"color": BLUE, "alpha": 0.3}))
        if few:
            panel.fill_between(
                curve[along], curve[drawn[1]], curve[drawn[2]], color=handles[-1].get_color(), alpha=0.15, lw=0
            )
    if few:
        panel.legend(handles, [literal(name, 24) for name, _ in curves], frameon=False)
    panel.set(xlabel=literal(along), ylabel=drawn[0])
    return figure
