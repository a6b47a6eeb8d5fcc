"""What a fitted tail is asked: return levels, quantiles, exceedance probabilities and expected shortfall."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import numeric_column
from tailcause.data.options import check_number, refuse_unused
from tailcause.data.rows import value_text
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.bands import Bands
from tailcause.extremes.densities import LEAST_CHANCE, to_gumbel
from tailcause.extremes.fits import Fits
from tailcause.extremes.likelihood import LOG_SCALE, SHAPE
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.spans import MAX_PERIOD, Span
from tailcause.results import text
from tailcause.results.base import Result
from tailcause.results.finding import Finding

FAR = 4
"""A level is far beyond the data when a record this many times as long would be expected to hold it only once."""
MAX_POINTS = 1_000
LINES_SHOWN = 60
CAUTIONS = {
    "far beyond the data": "extrapolation",
    "not bounded by the data": "unbounded_interval",
    "below the threshold": "below_threshold",
    "above the threshold": "below_threshold",
    "infinite mean": "infinite_mean",
    "across zero": "level_across_zero",
}
"""The marks in an answer's table, with the code of the finding that each raises."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TailEstimate(Result):
    """Floats for one question to one fit; otherwise arrays, with groups first and questions last."""

    plot_module: ClassVar[str] = "tail_fits"

    quantity: str
    """For example "return level"."""
    given: str
    """The column of `table` that holds the question: "period", "probability", "value" or "layer"."""
    estimate: Any
    se: Any
    ci_lower: Any
    ci_upper: Any
    level: float
    interval: str
    table: pd.DataFrame
    """The same numbers, each with its `caution`."""
    span: str = ""
    """What a period counts, or a probability or cost is for: "year", "observation", "block" or a number of those."""

    @property
    def unit(self) -> str:
        """The span in words."""
        span = self.span
        if not span and self.given == "period":  # a file saved without it
            count, noun = self.settings["observations_per_period"], self.settings["observation"]
            span = noun if count == 1 else f"{count:g} {noun}s"
        if self.given == "period":
            return f"in {span}s" if span.isalpha() else f"in spans of {span}"
        return span and f"per {span}"

    def headline(self) -> str:
        # A period read in the wrong unit is the easiest mistake to make here, so the unit is always stated.
        unit = f" ({self.unit})" if self.unit else ""
        if len(self.table) > 1:
            return f"The {self.quantity} by {self.given}{unit}, with {100 * self.level:g}% {self.interval} limits."
        line = self.table.iloc[0]
        limits = text.interval(line["ci_lower"], line["ci_upper"], self.level)
        return (
            f"The {self.quantity} for {self.given} {value_text(line[self.given])}{unit} is "
            f"{text.number(line['estimate'], line['se'])} ({limits}, {self.interval})"
            f"{'; ' + line['caution'] if line['caution'] else ''}."
        )

    def details(self) -> list[str | pd.DataFrame]:
        table = self.table.drop(columns=["span"] + ["caution"] * (not self.table["caution"].any()), errors="ignore")
        more = [f"These are the first {LINES_SHOWN} of {len(table):,} lines."] if len(table) > LINES_SHOWN else []
        return [table.head(LINES_SHOWN), *more] if len(table) > 1 else []

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


def _points(values: Any, name: str, above: float | None = None, below: float | None = None) -> Array:
    points, _, _, blanks = numeric_column(np.atleast_1d(values), name=name, measured=False)
    if blanks or len(points) > MAX_POINTS:
        raise InputError(f"{name} has blanks or over {MAX_POINTS:,} entries. Give one number, or a short list.")
    for extreme in (points.min(), points.max()):
        check_number(name, extreme, above=above, below=below)
    return points


class TailQuestions:
    """The methods that a single fit and a table of fits share.

    `interval` is "profile" (the default for likelihood fits), "fiducial" (for moment fits), "bootstrap" (parametric,
    percentile) or "delta". The two that simulate take `n_draws`, 1,000 by default, and use the fit's seed.
    """

    fits: Fits
    settings: dict[str, Any]
    findings: tuple[Finding, ...]
    """The fit's, which every number drawn from it repeats."""

    def _keys(self) -> tuple[pd.DataFrame, Array] | None:
        """For a table of fits: each group's key, and which groups have a fit."""
        return None

    def _bands(self, interval: str | None, level: float | None, n_draws: int | None, span: Span | None = None) -> Bands:
        level = self.settings["level"] if level is None else level
        return Bands(
            self.fits, interval, level, n_draws, self.settings["seed"], span is not None and span.name == "year"
        )

    def _period_variates(self, period: Any, span: Span) -> tuple[Array, Array]:
        if self.fits.model.maxima:
            periods = _points(period, "period", 1, MAX_PERIOD)
            return periods, gumbel_variate(1 / periods, True) + np.log(span.counts[:, None])
        periods = _points(period, "period", 0, MAX_PERIOD)
        return periods, self._variates(1 / (periods * span.counts[:, None]))

    def _variates(self, beyond: Array) -> Array:
        """(fits, questions) Gumbel variates for the chances that one observation is larger."""
        return gumbel_variate(beyond / self.fits.samples.rate[:, None], self.fits.model.maxima)

    def _quantile_variates(self, probabilities: Array) -> Array:
        return self._variates(probabilities if self.fits.model.minima else 1 - probabilities)

    def return_level(
        self,
        period: Any,
        *,
        observations_per_period: float | None = None,
        interval: str | None = None,
        level: float | None = None,
        n_draws: int | None = None,
    ) -> TailEstimate:
        """The level exceeded once in `period` periods on average, for one period or several.

        A period is `observations_per_period` long: by default a year for a dated series, and otherwise one observation.
        """
        span = Span.of(self.fits, observations_per_period)
        periods, g = self._period_variates(period, span)
        return self._levels(
            "return level", "period", period, periods, g, self._bands(interval, level, n_draws, span), span
        )

    def quantile(
        self, probability: Any, *, interval: str | None = None, level: float | None = None, n_draws: int | None = None
    ) -> TailEstimate:
        """The value that one observation stays below with this probability: the value at risk.

        For minima the tail is at small probabilities, such as 0.01.
        """
        points = _points(probability, "probability", 0, 1)
        bands = self._bands(interval, level, n_draws)
        return self._levels(
            "quantile",
            "probability",
            probability,
            points,
            self._quantile_variates(points),
            bands,
            Span.of(self.fits, 1),
        )

    def expected_shortfall(
        self,
        probability: Any = None,
        *,
        period: Any = None,
        observations_per_period: float | None = None,
        interval: str | None = None,
        level: float | None = None,
        n_draws: int | None = None,
    ) -> TailEstimate:
        """The mean of the values beyond the quantile at `probability`, or beyond the return level for `period`."""
        if self.fits.model.maxima:
            raise InputError("Expected shortfall applies to a fit to exceedances, not to maxima. Use fit_gpd.")
        if (probability is None) == (period is None):
            raise InputError("Expected shortfall needs either a probability, such as 0.99, or period=, but not both.")
        span = Span.of(self.fits, 1 if period is None else observations_per_period)
        bands = self._bands(interval, level, n_draws, span)
        if period is None:
            refuse_unused("without period", observations_per_period=observations_per_period)
            points = _points(probability, "probability (for a return period, use period=)", 0, 1)
            g = self._quantile_variates(points)
            return self._levels("expected shortfall", "probability", probability, points, g, bands, span)
        points, g = self._period_variates(period, span)
        return self._levels("expected shortfall", "period", period, points, g, bands, span)

    @np.errstate(all="ignore")
    def exceedance_probability(
        self,
        value: Any,
        *,
        observations_per_period: float | None = None,
        interval: str | None = None,
        level: float | None = None,
        n_draws: int | None = None,
    ) -> TailEstimate:
        """The chance that `value` is passed in one period, as in `return_level`; for minima, passed downward."""
        span = Span.of(self.fits, observations_per_period)
        points, bands, samples = _points(value, "value"), self._bands(interval, level, n_draws, span), self.fits.samples
        outward = self.fits.model.own(points)
        covered = (outward > samples.origins[:, None]) | self.fits.model.maxima
        rows, columns = np.nonzero(covered)
        g, se, limits = bands.variates(rows, outward[columns])
        rate, tail = samples.rate[rows], np.exp(-np.array([g, limits[:, 1], limits[:, 0]]))
        chance = np.minimum(rate * (-np.expm1(-tail) if self.fits.model.maxima else tail), 1)
        slope = rate * tail[0] * (np.exp(-tail[0]) if self.fits.model.maxima else 1)
        spanned, stretch = span.chance(chance, rows)
        lower, upper = np.minimum(spanned[1], 1 - LEAST_CHANCE), np.maximum(spanned[2], LEAST_CHANCE)
        numbers = np.array([spanned[0], stretch[0] * slope * se, lower, upper])
        cautions = np.where(chance[0] / rate * samples.resolved[rows] * FAR < 1, "far beyond the data", "")
        quantity = "non-exceedance probability" if self.fits.model.minima else "exceedance probability"
        return self._answer(quantity, "value", value, points, covered, numbers, cautions, bands, span)

    @np.errstate(all="ignore")
    def layer_cost(
        self,
        attachment: Any,
        limit: Any = np.inf,
        *,
        observations_per_period: float | None = None,
        interval: str | None = None,
        level: float | None = None,
        n_draws: int | None = None,
    ) -> TailEstimate:
        """The expected cost of the layer "`limit` xs `attachment`": the mean of min(max(X - attachment, 0), limit).

        It is summed over one period, as in `return_level`: a year's claims if they are dated, and otherwise one.
        """
        model, samples = self.fits.model, self.fits.samples
        if model.maxima or model.minima:
            raise InputError("A layer's cost needs a fit to all the losses above a threshold. Use fit_gpd on them.")
        span = Span.of(self.fits, observations_per_period)
        starts, limits = _points(attachment, "attachment"), np.ravel(limit)
        if limits.dtype.kind not in "iuf" or not (limits > 0).all() or len({1, len(starts), len(limits)}) > 2:
            raise InputError(
                f"limit is {limit!r}, but must be the layer's width: above 0, and one for each attachment."
            )
        starts, limits = np.broadcast_arrays(starts, limits.astype(float))
        widths = ["unlimited" if np.isinf(each) else value_text(each) for each in limits]
        names = np.array([f"{width} xs {value_text(start)}" for width, start in zip(widths, starts, strict=True)])
        covered, bands = starts >= samples.origins[:, None], self._bands(interval, level, n_draws, span)
        rows, columns = np.nonzero(covered)
        numbers = span.counts[rows] * bands.layers(rows, starts[columns], (starts + limits)[columns])
        theta = self.fits.theta[rows]
        g = to_gumbel((starts[columns] - samples.origins[rows]) * np.exp(-theta[:, LOG_SCALE]), theta[:, SHAPE])
        conditions = [np.isinf(numbers[0]), samples.resolved[rows] * np.exp(-g) * FAR < 1, np.isinf(numbers[3])]
        cautions = np.select(conditions, ["infinite mean", "far beyond the data", "not bounded by the data"], "")
        asked = attachment if np.ndim(attachment) else limit
        return self._answer("expected cost", "layer", asked, names, covered, numbers, cautions, bands, span)

    def _levels(
        self, quantity: str, given: str, asked: Any, points: Array, g: Array, bands: Bands, span: Span
    ) -> TailEstimate:
        covered = (g > 1e-9) | self.fits.model.maxima
        rows, g, shortfall = np.nonzero(covered)[0], g[covered], quantity == "expected shortfall"
        infinite = (self.fits.theta[rows, SHAPE] >= 1) & shortfall
        numbers = np.tile([[np.inf], [np.nan], [np.nan], [np.inf]], len(rows))
        given_threshold = self.settings.get("threshold") is not None
        estimate, se, limits = bands.levels(rows[~infinite], g[~infinite], shortfall, given_threshold)
        numbers[:, ~infinite] = estimate, se, *limits.T
        far = self.fits.samples.resolved[rows] * np.exp(-g) * FAR < 1
        samples = self.fits.samples
        least, greatest = (samples.values[samples.starts + place][rows] for place in (0, samples.counts - 1))
        across = (least >= 0) & (numbers[0] < 0) | (greatest <= 0) & (numbers[0] > 0)
        conditions = [infinite, across, far, np.isinf(numbers[2:]).any(axis=0)]
        marks = ["infinite mean", "across zero", "far beyond the data", "not bounded by the data"]
        cautions = np.select(conditions, marks, "")
        if self.fits.model.minima:
            numbers = numbers[[0, 1, 3, 2]] * [[-1], [1], [-1], [-1]]
        return self._answer(quantity, given, asked, points, covered, numbers, cautions, bands, span)

    def _answer(
        self,
        quantity: str,
        given: str,
        asked: Any,
        points: Array,
        covered: Array,
        numbers: Array,
        cautions: Array,
        bands: Bands,
        span: Span,
    ) -> TailEstimate:
        """Lay out the `numbers` (4, covered questions) over every group and question."""
        grouping, samples, model = self._keys(), self.fits.samples, self.fits.model
        short = "above the threshold" if model.minima else "below the threshold"
        lies = "starts" if given == "layer" else "lies at or"
        if not covered.any() or (grouping is None and not covered.all()):
            raise InputError(
                f"The {given} {value_text(points[np.argmin(covered[0])])} {lies} {short}, "
                f"{text.number(model.own(samples.origins[0]))}, which 1 in {1 / samples.rate[0]:.3g} "
                "observations passes, and the model says nothing there. Ask about a rarer level"
                + (", such as 0.01 for minima" if given == "probability" and model.minima else "")
                + (", or give observations_per_period." if given == "period" and span.name == "observation" else ".")
            )
        keys, fitted = grouping or (pd.DataFrame(index=[0]), np.array([True]))
        answered = np.zeros((len(keys), len(points)), dtype=bool)
        answered[fitted] = covered
        full = np.full((4, *answered.shape), np.nan)
        notes = np.repeat(np.where(fitted, short, "no fit")[:, None], len(points), 1).astype(object)
        full[:, answered], notes[answered] = numbers, cautions
        names = ("estimate", "se", "ci_lower", "ci_upper")
        lines = {given: np.tile(points, len(keys)), **dict(zip(names, full.reshape(4, -1), strict=True))}
        table = pd.DataFrame({**lines, "caution": notes.ravel(), "span": span.name})
        if grouping is not None:
            keys = keys.rename(columns=lambda name: f"by {name}" if name in table else name)
            table = keys.iloc[np.repeat(np.arange(len(keys)), len(points))].reset_index(drop=True).join(table)
        shaped = full.reshape(4, *([len(keys)] if grouping else []), *([len(points)] if np.ndim(asked) else []))
        asked_of = {"quantity": quantity, "given": given, "grouped": grouping is not None}
        findings = tuple(
            finding(code, **asked_of, points=points[(notes == caution).any(axis=0)][:10], caution=caution)
            for caution, code in CAUTIONS.items()
            if (notes == caution).any()
        )
        return TailEstimate(
            quantity=quantity,
            given=given,
            **dict(zip(names, shaped.tolist() if shaped.ndim == 1 else shaped, strict=True)),
            level=bands.level,
            interval=bands.kind,
            table=table,
            findings=findings + self.findings,
            span=span.name,
            settings=span.settings,
        )
