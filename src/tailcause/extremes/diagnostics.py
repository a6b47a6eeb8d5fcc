"""Every tail technique on one column, with a verdict. Only the verdict is computed until a table is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import numeric_column
from tailcause.data.options import check_choice, check_number, check_shared
from tailcause.data.rows import value_text
from tailcause.data.scaling import bin_edges, robust_scale
from tailcause.diagnostics.rows import ROWS_NAMED, listed
from tailcause.diagnostics.wording import finding
from tailcause.errors import FitError, InputError
from tailcause.extremes.fitted import GevFit, GpdFit
from tailcause.extremes.gev import fit_gev
from tailcause.extremes.gpd import Exceedances
from tailcause.extremes.hill import Hill, hill_of
from tailcause.extremes.moments import MOMENT_RANGE
from tailcause.extremes.pipeline import fit_one
from tailcause.extremes.record import Record
from tailcause.extremes.regime import judge, moments_statement
from tailcause.extremes.screening import MIN_SAMPLE
from tailcause.extremes.simulation import Model
from tailcause.extremes.thresholds import Tail, mean_excess_table, stability_table, tabulated
from tailcause.results.base import INTERNAL, Result
from tailcause.results.grouped import fit_by
from tailcause.results.text import number

CUTOFF_MADS, DRAWN_MADS, BINS = 3, 40, 80


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TailDiagnostics(Result):
    """The regime, and the tables behind it.

    For the lower tail, thresholds and levels are in the data's own sign, while `gpd`, `gev` and `hill` describe the
    negated values. For the absolute tail, everything describes the absolute values.
    """

    plot_module: ClassVar[str] = "tails"
    json_properties: ClassVar[tuple[str, ...]] = (
        "estimators",
        "histogram",
        "mean_excess",
        "stability",
        "return_levels",
    )

    name: str
    tail: str
    regime: str
    """"frechet" (heavy), "gumbel" (light), "weibull" (bounded) or "undetermined"."""
    reason: str
    moments: str
    """Says when the variance or the mean may not exist; otherwise empty."""
    shape: float
    """The GPD's, above `threshold`, with profile limits. NaN where nothing could be fitted."""
    shape_lower: float
    shape_upper: float
    threshold: float
    n_exceedances: int
    n: int
    cutoffs: tuple[float, float]
    """The median less and plus three robust standard deviations."""
    bin_edges: Array = field(metadata=INTERNAL)
    bin_counts: Array = field(metadata=INTERNAL)
    top: Tail = field(metadata=INTERNAL)

    @property
    def sign(self) -> int:
        return -1 if self.tail == "lower" else 1

    @property
    def _label(self) -> str:
        return {"upper": "{}", "lower": "minus {}", "absolute": "|{}|"}[self.tail].format(self.name)

    def _gpd(self, method: str) -> GpdFit:
        if np.isnan(self.threshold):
            raise FitError(self.reason)
        ranks = np.arange(len(self.top.values), 0, -1)  # rows are not kept, so a warning names a value by its rank
        rule = Exceedances(self.sign * self.threshold, total=self.n)
        return fit_one(Model("gpd", method), rule, Record(self.top.values, ranks), self._label, (), self.settings)

    @cached_property
    def gpd(self) -> GpdFit:
        """The likelihood fit above the threshold. Like `pwm`, `gev` and `hill`, it raises if there is none."""
        return self._gpd("mle")

    @cached_property
    def pwm(self) -> GpdFit:
        return self._gpd("pwm")

    @property
    def level_fit(self) -> GpdFit:
        """The fit behind `return_levels`: by likelihood, or by PWM where the likelihood has no maximum."""
        try:
            return self.gpd
        except FitError:
            return self.pwm

    @cached_property
    def hill(self) -> Hill:
        return hill_of(self.top, self._label, None, self.settings["level"])

    @cached_property
    def gev(self) -> GevFit:
        """The fit to the maxima of random blocks of about sqrt(n) values, so that the rows' order cannot matter."""
        blocks = max(int(self.n**0.5), MIN_SAMPLE)
        if self.n < 5 * blocks:
            raise InputError(f"{self.n} values are too few for block maxima.")
        places = np.random.default_rng(self.settings["seed"]).choice(self.n, len(self.top.values), replace=False)
        maxima = np.full(blocks, np.nan)
        np.fmax.at(maxima, places % blocks, self.top.values)
        return fit_gev(pd.Series(maxima, name=self._label), level=self.settings["level"], seed=self.settings["seed"])

    def _line(self, estimator: str, fit: Callable[[], Any]) -> tuple[str, float, float, float, float, str]:
        try:
            found = fit()
        except (InputError, FitError) as error:
            return estimator, np.nan, np.nan, np.nan, np.nan, "none: " + str(error).split(". ")[0].split(": ")[0]
        if isinstance(found, Hill):
            power_law = self.regime == "frechet" and not found.findings
            status = "" if power_law else "holds only for a power law from zero"
            return estimator, found.estimate, found.se, found.ci_lower, found.ci_upper, status
        beyond = found.method == "pwm" and max(found.shape, self.shape) >= MOMENT_RANGE
        status = f"out of range (shape below {MOMENT_RANGE})" if beyond else ""
        return estimator, found.shape, found.se["shape"], found.ci_lower["shape"], found.ci_upper["shape"], status

    @cached_property
    def estimators(self) -> pd.DataFrame:
        """The shape by each method, with a `status` where it does not apply."""
        lines = [
            self._line("GPD, likelihood", lambda: self.gpd),
            self._line("GPD, PWM", lambda: self.pwm),
            self._line("Hill", lambda: self.hill),
            self._line("GEV, random blocks", lambda: self.gev),
        ]
        return pd.DataFrame(lines, columns=["estimator", "estimate", "se", "ci_lower", "ci_upper", "status"])

    @property
    def histogram(self) -> pd.DataFrame:
        """The first and last bins count whatever lies too far out to draw."""
        return pd.DataFrame({"lower": self.bin_edges[:-1], "upper": self.bin_edges[1:], "count": self.bin_counts})

    @cached_property
    def mean_excess(self) -> pd.DataFrame:
        table = mean_excess_table(self.top, tabulated(self.top), self.settings["level"])
        return table.assign(threshold=self.sign * table["threshold"])

    @cached_property
    def stability(self) -> pd.DataFrame:
        table = stability_table(self.top, tabulated(self.top), self.settings["level"])
        return table.assign(threshold=self.sign * table["threshold"])

    @cached_property
    def return_levels(self) -> pd.DataFrame:
        """Levels for periods in observations, out to ten times the sample, with parametric-bootstrap limits.

        Those run low for a light tail, so the fit's default limits are beside them, as `default_lower` and `_upper`.
        """
        if not self.n_exceedances:
            return pd.DataFrame(columns=["period", "estimate", "ci_lower", "ci_upper"])
        periods = np.outer(10.0 ** np.arange(10), [1, 2, 5]).ravel()
        periods = periods[(periods > 1.2 * self.n / self.n_exceedances) & (periods <= 10 * self.n)]
        fit = self.level_fit
        simulated, default = fit.return_level(periods, interval="bootstrap"), fit.return_level(periods)
        table = simulated.table.assign(estimate=self.sign * simulated.estimate)
        for prefix, found in (("ci", simulated), ("default", default)):
            limits = np.sort(self.sign * np.array([found.ci_lower, found.ci_upper]), axis=0)
            table[f"{prefix}_lower"], table[f"{prefix}_upper"] = limits
        return table

    def headline(self) -> str:
        return f"The {self.tail} tail of {self.name} is {self.regime}. {self.reason}"

    def details(self) -> list[str | pd.DataFrame]:
        if not self.n_exceedances:
            return []
        chosen = "given" if self.settings["threshold"] is not None else "chosen from the data"
        return [
            *([self.moments] if self.moments else []),
            f"The threshold is {number(self.threshold)} ({chosen}), passed by {self.n_exceedances:,} of {self.n:,} "
            "values. The shape by each method, where positive means heavy:",
            self.estimators,
        ]

    def to_frame(self) -> pd.DataFrame:
        names = ("regime", "shape", "shape_lower", "shape_upper", "threshold", "n_exceedances")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


def _histogram(x: Array) -> tuple[tuple[float, float], Array, Array]:
    centre, spread = robust_scale(x[:: 1 + len(x) // 250_000])  # ample for lines on a plot
    low, high = max(x.min(), centre - DRAWN_MADS * spread), min(x.max(), centre + DRAWN_MADS * spread)
    edges = bin_edges(x - low, 0, high - low, BINS)
    counts = np.histogram(x - low, edges)[0]
    counts = np.concatenate([[np.count_nonzero(x - low < edges[0])], counts, [np.count_nonzero(x - low > edges[-1])]])
    cutoffs = float(centre - CUTOFF_MADS * spread), float(centre + CUTOFF_MADS * spread)
    return cutoffs, np.concatenate([[-np.inf], low + edges, [np.inf]]), counts


def tail_diagnostics(
    values: Any,
    *,
    data: Any = None,
    tail: str = "upper",
    threshold: float | None = None,
    level: float = 0.95,
    seed: int = 0,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Say how heavy the "upper", "lower" or "absolute" tail is, beyond `threshold` or one chosen from the data.

    Returns a `TailDiagnostics`, or with `by` one for each group. The values are taken to be independent.
    """
    check_choice("tail", tail, ("upper", "lower", "absolute"))
    check_shared(level=level, seed=seed, n_jobs=n_jobs)
    if threshold is not None:
        check_number("threshold", threshold)
    settings: dict[str, Any] = {"tail": tail, "threshold": threshold, "level": level, "seed": seed}
    if by is not None:
        options = settings | {"n_jobs": n_jobs, "progress": progress}
        return fit_by(tail_diagnostics, by, {"values": values, "data": data}, options)

    x, rows, name, notes = numeric_column(values, data)
    sign = -1 if tail == "lower" else 1
    shown = np.abs(x) if tail == "absolute" else x
    outward, cut = -x if tail == "lower" else shown, None if threshold is None else sign * float(threshold)
    top = Tail.of(outward, name, np.inf if cut is None else cut, sign)
    if cut is not None and (count := np.count_nonzero(top.values > cut)) < MIN_SAMPLE:
        raise InputError(
            f"The threshold {value_text(threshold)} leaves {count} of the {len(x):,} values of {name} beyond it (the "
            f"most extreme is {value_text(sign * top.values[-1])}), but {MIN_SAMPLE} are needed. Move it toward the "
            "middle, or leave it out to have one chosen."
        )
    verdict, findings = judge(top, name, cut, level), []
    if verdict.isolated:
        apart = np.flatnonzero(outward >= top.values[-verdict.isolated])
        apart = apart[np.argsort(-outward[apart], kind="stable")]
        labels = rows.labels[rows.kept[apart]]
        findings.append(finding("isolated_extremes", **listed(labels), observed=x[apart[:ROWS_NAMED]]))
    if verdict.count and top.unrounded() is not top:
        notes += ("The tail is coarsely rounded, so ties were spread over their cells for the regime and stability.",)
    cutoffs, edges, counts = _histogram(shown)
    return TailDiagnostics(
        name=name,
        tail=tail,
        regime=verdict.regime,
        reason=verdict.reason,
        moments=moments_statement(verdict),
        shape=verdict.shape,
        shape_lower=verdict.lower,
        shape_upper=verdict.upper,
        threshold=sign * verdict.threshold,
        n_exceedances=verdict.count,
        n=len(x),
        cutoffs=cutoffs,
        bin_edges=edges,
        bin_counts=counts,
        top=top,
        findings=tuple(findings),
        notes=notes,
        settings=settings,
    )
