"""What `dose_response` returns."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.options import check_choice
from tailcause.data.rows import Rows, value_text
from tailcause.data.scaling import robust_scale
from tailcause.data.yes_no import mean_range
from tailcause.dose.advice import TailAdvice, tail_advice
from tailcause.dose.curves import Contrast, Curve, Joint
from tailcause.dose.grid import as_points, snapped, why_unsupported
from tailcause.errors import InputError
from tailcause.estimands.populations import ESTIMANDS
from tailcause.results.base import INTERNAL
from tailcause.results.causal import CausalResult
from tailcause.results.comparison import check_ratio, is_ratio, level_table
from tailcause.results.text import both_readings, interval, learners_text, number, outliers_lead, outliers_title

LINES_SHOWN = 9
EVENTS_SHOWN = 5
ROWS_LISTED = 20
MEANINGS = {
    "shift": "the inlier mean",
    "gnc_fixed": "the inlier mean",
    "mean": "the mean",
    "quantile": "the least-absolute-deviations fit",
    "huber": "the Huber mean",
    "tukey": "the Tukey mean",
    "winsor": "the winsorised mean",
}
_COLUMNS = ("estimate", "se", "ci_lower", "ci_upper", "band_lower", "band_upper")


@dataclass(frozen=True)
class Observed:
    """The rows that were used, in input order."""

    rows: Rows
    dose: Array
    """(n, k)"""
    outcome: Array
    adjusted: Array
    """The outcome less the covariates' part."""
    residuals: Array
    time: Array | None
    """Numbers or dates."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class DoseResponse(CausalResult):
    """The average outcome if every row were given each dose of `grid`.

    `estimate` and the arrays beside it are the curve of `method`. They are NaN at grid points that
    no rows reach. `inliers` and `all_rows` hold the same arrays without and with the rejected rows.
    """

    plot_module: ClassVar[str] = "dose"

    outcome: str
    treatments: tuple[str, ...]
    level: float
    estimand: str = "ate"
    """For a yes/no treatment, whose outcomes are averaged."""
    comparison: str = "difference"
    """How the headline, and by default `contrast`, compares two doses: "difference" or "ratio"."""
    method: str
    reason: str
    """What the estimate counts, and advice on whether the rejected rows look like errors."""
    grid: Array
    """(g,), or (g, k) for k doses."""
    estimate: Array
    se: Array
    ci_lower: Array
    ci_upper: Array
    band_lower: Array
    band_upper: Array
    slope: Array
    slope_se: Array
    inliers: Curve
    all_rows: Curve
    support: Array
    """The effective number of rows behind each grid point."""
    support_note: Array
    """Why a grid point lacks support, or the empty string."""
    weights: Array
    """One for each input row, from 1 down to 0; NaN where the row was left out."""
    outliers: Array
    """One for each input row."""
    events: pd.DataFrame | None
    """For a time series, the runs of rejected rows, largest first."""
    joint: Joint = field(metadata=INTERNAL)
    observed: Observed = field(metadata=INTERNAL)
    n_doubtful: int = field(default=0, metadata=INTERNAL)
    """The rows that would be left out as errors, where some stand apart and that would move the curve."""
    but_errors: Joint | None = field(default=None, metadata=INTERNAL)
    """The mean without them, where a real tail makes that differ from `inliers`."""

    @property
    def supported(self) -> Array:
        return self.support_note == ""

    @property
    def meaning(self) -> str:
        """What the headline curve estimates, in words."""
        same_as_mean = self.method == "shift" and not self.outliers.any()
        return f"{MEANINGS['mean' if same_as_mean else self.method]} of {self.outcome}{ESTIMANDS[self.estimand].whom}"

    @property
    def points(self) -> Array:
        """The grid as (g, k), whatever k is."""
        return self.grid.reshape(len(self.grid), -1)

    @property
    def residuals(self) -> Array:
        """From the inlier fit, one for each input row."""
        return self.observed.rows.expand(self.observed.residuals)

    def contrast(self, start: Any, end: Any, curve: str = "headline", *, comparison: str | None = None) -> Contrast:
        """The change in the outcome when the dose goes from `start` to `end`, as a "difference" or a "ratio".

        With several doses, each is a point of the grid. `curve` may also be "inliers" or "all_rows".
        """
        joints = {"headline": self.joint, "inliers": self.inliers.joint, "all_rows": self.all_rows.joint}
        check_choice("curve", curve, joints)
        dose, ends = self.observed.dose, []
        for name, value in (("start", start), ("end", end)):
            point = snapped(as_points(value, self.treatments, name), dose)
            if len(point) != 1:
                raise InputError(f"{name} holds {len(point)} doses. Give one.")
            if why := why_unsupported(point, dose)[0]:
                raise InputError(f"{name} is {self.dose_text(point[0])}, which is {why}. Choose a dose that occurs.")
            ends.append(point[0])
        return self._compared(joints[curve], ends, is_ratio(comparison or self.comparison))

    def _compared(self, joint: Joint, ends: list[Array], ratio: bool) -> Contrast:
        if ratio:
            levels, y = level_table([*map(self.dose_text, ends)], *joint.at(*ends), self.level), self.observed.outcome
            check_ratio(levels, self.meaning, self.level, y=y)
        found = joint.contrast(ends[0], ends[1], self.level, ratio=ratio)
        most = np.inf if ratio else float(np.ptp(mean_range(self.observed.outcome)))
        return replace(found, ci_lower=max(found.ci_lower, -most), ci_upper=min(found.ci_upper, most))

    def tail_advice(self) -> TailAdvice:
        """Tail diagnostics of the residuals, the causal tail coefficient, and the method that they favour."""
        return tail_advice(self.observed.residuals, self.observed.dose)

    def tail_values(self) -> Array:
        return self.observed.residuals

    def dose_text(self, point: Array) -> str:
        shown = (
            _dose_number(value, spread)
            for value, spread in zip(point, robust_scale(self.observed.dose)[1], strict=True)
        )
        return ", ".join(f"{name} = {value}" for name, value in zip(self.treatments, shown, strict=True))

    def headline(self) -> str:
        if not self.n_doubtful:
            return _sentence(self._finding(self.joint, self.meaning))
        mean = f"the mean of {self.outcome}{ESTIMANDS[self.estimand].whom}"
        errors, real = (self._finding(j, mean) for j in (self.but_errors or self.inliers.joint, self.all_rows.joint))
        own = "" if self.method in ("mean", "shift") else f"{_sentence(self._finding(self.joint, self.meaning))} "
        return own + both_readings(self.n_doubtful, errors, real)

    def _finding(self, joint: Joint, what: str) -> str:
        """One curve in a clause."""
        points, (values, errors, margins) = self.points, joint.on_grid(np.isfinite(self.estimate), self.level)
        known = np.flatnonzero(self.supported if self.supported.sum() > 1 else np.isfinite(values))
        low, high = int(known[values[known].argmin()]), int(known[values[known].argmax()])

        def at(i: int) -> str:
            return f"{number(values[i], errors[i])} at {self.dose_text(points[i])}"

        if len(known) == 1:
            ends = mean_range(self.observed.outcome)
            lower, upper = np.clip(values[low] + margins[low] * np.r_[-1, 1], *ends)
            limits = interval(lower, upper, self.level)
            return f"{what} is {at(low)} ({limits})"
        if len(self.treatments) > 1 and len(known) > 2:
            return f"over the grid, {what} is lowest, {at(low)}, and highest, {at(high)}"
        # The ends are fixed beforehand; an interval between the curve's own extremes would overstate the effect.
        first, last = known[np.argsort(points[known, 0], kind="stable")[[0, -1]]]
        change = self._compared(joint, [points[first], points[last]], ratio := self.comparison == "ratio")
        turns = [
            f"{word}, {at(i)}"
            for word, i in (("lowest", low), ("highest", high))
            if all(joint.contrast(points[i], points[end], self.level).p_value < 0.01 for end in (first, last))
        ]
        between = f", and between them it is {' and '.join(turns)}" if turns else ""
        return (
            f"from {self.dose_text(points[first])} to {self.dose_text(points[last])}, {what} changes by "
            f"{'a factor of ' * ratio}"
            f"{number(change.estimate, change.se)} ({interval(change.ci_lower, change.ci_upper, self.level)}){between}"
        )

    def details(self) -> list[str | pd.DataFrame]:
        facts = self.diagnostics
        rows = f"{facts['n_rejected']:,} of {plural(facts['n_rows'], 'row')}"
        text = f"{outliers_lead('curve', self.method)} {rows} ({facts['share_rejected']:.1%})"
        if facts["n_rejected"]:
            text += f", which hold {facts['outcome_share_rejected']:.1%} of the total absolute {self.outcome}"
        if "dose_explained" in facts:
            text += (
                f". The covariates predict {facts['dose_explained']:.0%} of the dose's variance, and weighting for "
                f"them leaves an effective {facts['effective_share']:.0%} of the rows"
            )
        if "split_sd" in facts:
            text += f". Between repeated splits the curve has a standard deviation of {number(facts['split_sd'])}"
        parts: list[str | pd.DataFrame] = [self.reason, self._short_table(), f"{text}."]
        parts += filter(None, [learners_text(facts)])
        if self.events is not None and len(self.events):
            events = self.events.head(EVENTS_SHOWN)
            events = events.assign(start=events["start"].map(value_text), end=events["end"].map(value_text))
            parts += [f"The outlying rows form {plural(len(self.events), 'event')}. The largest:", events]
        return [*parts, self._advice_text()] if facts["n_rejected"] else parts

    def _short_table(self) -> pd.DataFrame:
        shown = np.unique(np.linspace(0, len(self.grid) - 1, LINES_SHOWN).round().astype(int))
        table = self.to_frame().iloc[shown].round({"support": 0})
        doses = list(table.columns[: len(self.treatments)])
        for name, spread in zip(doses, robust_scale(self.observed.dose)[1], strict=True):
            table[name] = [_dose_number(value, spread) for value in table[name]]
        for name in ("inliers", "all_rows"):
            table[name] = [number(value, se) for value, se in zip(table[name], table["se"], strict=True)]
        note = [] if self.supported[shown].all() else ["support_note"]
        return table[[*doses, *_COLUMNS[:4], "inliers", "all_rows", "support", *note]]

    def _advice_text(self) -> str:
        try:
            return self.tail_advice().reason + " No robust method estimates the mean." * (self.method == "mean")
        except InputError as error:
            return f"The tail of the residuals could not be read. {error}"

    def to_frame(self) -> pd.DataFrame:
        """One line for each grid point."""
        columns = {name: getattr(self, name) for name in _COLUMNS}
        slopes, errors = (values.reshape(len(self.grid), -1).T for values in (self.slope, self.slope_se))
        for name, slope, error in zip(self.treatments, slopes, errors, strict=True):
            suffix = f"_{name}" if len(self.treatments) > 1 else ""
            columns |= {f"slope{suffix}": slope, f"slope_se{suffix}": error}
        for name, curve in (("inliers", self.inliers), ("all_rows", self.all_rows)):
            columns |= {name: curve.estimate, f"{name}_lower": curve.ci_lower, f"{name}_upper": curve.ci_upper}
        columns |= {"support": self.support, "support_note": self.support_note}
        return _beside(dict(zip(self.treatments, self.points.T, strict=True)), columns)

    def flagged_rows(self) -> pd.DataFrame:
        """The rejected rows by label, the farthest from the curve first."""
        seen = self.observed
        chosen = np.flatnonzero(self.outliers[seen.rows.kept])
        chosen = chosen[np.argsort(-np.abs(seen.residuals[chosen]), kind="stable")]
        given = {**dict(zip(self.treatments, seen.dose[chosen].T, strict=True)), self.outcome: seen.outcome[chosen]}
        residuals = seen.residuals[chosen]
        ours = {"row": seen.rows.labels[seen.rows.kept[chosen]], "expected": seen.outcome[chosen] - residuals}
        table = _beside(given, {**ours, "residual": residuals})
        return table[["row", *table.columns.drop("row")]]

    def row_frame(self) -> pd.DataFrame:
        """Each input row's doses, outcome, residual, weight and flag, under its label."""
        seen = self.observed
        given = dict(zip((*self.treatments, self.outcome), (*seen.dose.T, seen.outcome), strict=True))
        ours = {"residual": self.residuals, "weight": self.weights, "outlier": self.outliers}
        table = _beside({name: seen.rows.expand(values) for name, values in given.items()}, ours)
        return table.set_axis(seen.rows.index).rename_axis("row")

    def notable_rows(self) -> dict[str, pd.DataFrame]:
        count = int(self.outliers.sum())
        title = outliers_title(count, ROWS_LISTED, self.method)
        return {title: self.flagged_rows().head(ROWS_LISTED)} if count else {}


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _beside(users: dict[str, Array], ours: dict[str, Array]) -> pd.DataFrame:
    """The user's columns, renamed only where they clash with ours, and then ours."""
    return pd.DataFrame({**{f"{name} (data)" if name in ours else name: v for name, v in users.items()}, **ours})


def _dose_number(value: float, spread: float) -> str:
    """To a hundredth or so of the dose's spread, without trailing zeros."""
    return f"{round(float(value), 2 - int(np.floor(np.log10(spread)))) + 0.0:.12g}"
