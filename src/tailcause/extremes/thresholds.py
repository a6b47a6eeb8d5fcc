"""Where the tail begins: the mean-excess and stability tables, and the automatic choice."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.caps import refuse_cap
from tailcause.data.columns import numeric_column, plural
from tailcause.data.options import check_shared
from tailcause.data.rows import value_text
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.bands import Bands
from tailcause.extremes.batch import Batch
from tailcause.extremes.fits import Fits, Samples, fit_samples
from tailcause.extremes.goodness import untie
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.profile import critical_value
from tailcause.extremes.screening import MIN_SAMPLE, tie_counts, too_tied
from tailcause.extremes.simulation import Model
from tailcause.results.base import Result
from tailcause.results.finding import Finding
from tailcause.results.text import number

GPD = Model("gpd", "mle")
FALSE_DISCOVERY_RATE = 0.05
N_CANDIDATES, N_TABULATED, MAX_THRESHOLDS = 8, 25, 1_000
MAX_EXCEEDANCES = 50_000_000
COARSE = 0.1
"""The share of the tail tied at one value from which rounding would bias the shape."""


@dataclass(frozen=True, eq=False)
class Tail:
    """The largest of `n` values, sorted. Nothing below them is needed, so a long sample is never sorted whole."""

    values: Array
    n: int

    @classmethod
    def of(cls, x: Array, name: str, threshold: float = np.inf, sign: int = 1) -> Tail:
        """Enough of `x` for every default table, and all of it above `threshold`. With `sign` -1, `x` was negated."""
        if len(x) < MIN_SAMPLE:
            seen = plural(len(x), "value")
            raise InputError(f"{name} has {seen}, but a tail needs at least {MIN_SAMPLE} to say anything. Use more.")
        if x.min() == x.max():
            raise InputError(f"{name} is constant at {value_text(sign * x[0])}, so it has no tail. Use another column.")
        below = len(x) - max(6 * _first_count(len(x)), 2_000, 1 + int(np.count_nonzero(x > threshold)))
        top = np.sort(np.partition(x, below)[below:] if below > 0 else x)
        refuse_cap(top, name, sign)
        return cls(top, len(x))

    def ladder(self, most: int, fewest: int, steps: int) -> Array:
        """Rising thresholds that leave from about `most` to `fewest` values above, each midway between two values."""
        wanted = np.minimum(np.rint(most * (fewest / most) ** np.linspace(0, 1, steps)), len(self.values) - 1)
        above = np.unique(np.searchsorted(self.values, self.values[-wanted.astype(int) - 1], side="right"))
        above = above[above <= len(self.values) - MIN_SAMPLE]
        return (self.values[above - 1] + self.values[above]) / 2

    def candidates(self) -> Array:
        first = _first_count(self.n)
        return self.ladder(first, max(min(first, 20), first // 30), N_CANDIDATES)

    @property
    def widest(self) -> int:
        """The most values that are ever treated as tail by default."""
        return max(min(self.n // 2, 5 * _first_count(self.n)), MIN_SAMPLE)

    def above(self, thresholds: Array) -> Samples:
        starts = np.searchsorted(self.values, thresholds, side="right")
        return Samples(self.values, starts, len(self.values) - starts, thresholds, np.full(len(starts), self.n))

    def unrounded(self) -> Tail:
        """With ties spread over their rounding cells, if the rounding is coarse."""
        counts = np.unique(self.values[-_first_count(self.n) :], return_counts=True)[1]
        if counts.max() < max(COARSE * counts.sum(), 3):
            return self
        return Tail(untie(Batch.full(self.values[None], True)).values[0], self.n)

    def scan(self, thresholds: Array) -> Fits:
        """GPD fits above each threshold that leaves enough distinct values."""
        samples = self.above(thresholds)
        usable = (samples.counts >= MIN_SAMPLE) & ~too_tied(*tie_counts(samples))
        return fit_samples(GPD, self.unrounded().above(thresholds[usable]))


def _first_count(n: int) -> int:
    """A tenth of 5,000 values, and a share that shrinks as the sample grows, so that the bias of the body does too."""
    return max(min(n // 2, round(1.7 * n ** (2 / 3))), MIN_SAMPLE)


def forward_stop(p_values: Array) -> int:
    """How many of the ordered hypotheses ForwardStop (G'Sell et al. 2016) rejects."""
    running = np.cumsum(-np.log1p(-np.minimum(p_values, 1 - 1e-12))) / np.arange(1, len(p_values) + 1)
    return int(np.flatnonzero(running <= FALSE_DISCOVERY_RATE).max(initial=-1)) + 1


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ThresholdTable(Result):
    """One line per threshold. The column `quantity`, between `ci_lower` and `ci_upper`, is the one to read."""

    plot_module: ClassVar[str] = "tail_fits"

    name: str
    quantity: str
    table: pd.DataFrame
    level: float

    def headline(self) -> str:
        expected = "is constant" if self.quantity == "shape" else "is a line that rises for a heavy tail"
        seen = f"{self.quantity.replace('_', ' ')} of {self.name} above {plural(len(self.table), 'threshold')}"
        return f"The {seen}: where the GPD holds, it {expected}."

    def details(self) -> list[str | pd.DataFrame]:
        return [self.table]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ThresholdChoice(ThresholdTable):
    """The chosen threshold, and the stability table of the candidates."""

    threshold: float
    n_exceedances: int

    def __float__(self) -> float:
        return self.threshold

    def headline(self) -> str:
        return f"The threshold for {self.name} is {number(self.threshold)}, with {self.n_exceedances:,} values above."


@np.errstate(all="ignore")
def mean_excess_table(tail: Tail, thresholds: Array, level: float) -> pd.DataFrame:
    samples = tail.above(thresholds)
    excesses = (samples[row] - threshold for row, threshold in enumerate(thresholds))
    moments = [(each.mean(), each.std(ddof=1)) if len(each) > 1 else (np.nan, np.nan) for each in excesses]
    mean, sd = np.reshape(moments, (-1, 2)).T
    se = sd / np.sqrt(samples.counts)
    limits = {
        "ci_lower": np.maximum(mean - critical_value(level) * se, 0),
        "ci_upper": mean + critical_value(level) * se,
    }
    return pd.DataFrame({"threshold": thresholds, "n_exceedances": samples.counts, "mean_excess": mean, **limits})


def shape_limits(fits: Fits, level: float) -> Array:
    """(fits, 3): the GPD's shape and its profile limits. -1 stands for "-1 or less", where no likelihood reaches."""
    # A fit on the floor has no observed information; any covariance of about the right size starts the search.
    rough = np.array([[0, 0, 0], [0, 2, -1], [0, -1, 1]]) / (10 * fits.samples.counts[:, None, None])
    started = replace(fits, covariance=np.where(fits.ok[:, None, None], fits.covariance, rough))
    limits = Bands(started, "profile", level, None, 0).parameter(SHAPE)
    return np.column_stack([np.where(fits.on_floor, -1, fits.theta[:, SHAPE]), limits])


def stability_table(tail: Tail, thresholds: Array, level: float) -> pd.DataFrame:
    """NaN where the exceedances are too few or too tied to fit."""
    fits = tail.scan(thresholds)
    fits = fits.take(fits.ok | fits.on_floor)
    (shape, lower, upper), scale, origins = shape_limits(fits, level).T, fits.natural()[0][:, 1], fits.samples.origins
    columns = {"shape": shape, "ci_lower": lower, "ci_upper": upper, "modified_scale": scale - shape * origins}
    fitted = pd.DataFrame({**columns, "fit_p_value": fits.fit_p_value}, origins).reindex(thresholds)
    counts = pd.DataFrame({"threshold": thresholds, "n_exceedances": tail.above(thresholds).counts})
    return counts.join(fitted.reset_index(drop=True))


def tabulated(tail: Tail) -> Array:
    return tail.ladder(tail.widest, max(MIN_SAMPLE, min(tail.widest // 2, 15), tail.widest // 500), N_TABULATED)


def _read(values: Any, data: Any, thresholds: Any, level: float) -> tuple[Tail, Array | None, dict[str, Any]]:
    check_shared(level=level)
    x, _, name, notes = numeric_column(values, data)
    given = None
    if thresholds is not None:
        given = np.unique(numeric_column(np.atleast_1d(thresholds), name="thresholds", measured=False)[0])
        if len(given) > MAX_THRESHOLDS:
            raise InputError(f"There are {len(given):,} thresholds; the limit is {MAX_THRESHOLDS:,}. Give fewer.")
        check_threshold(given[-1], x, name)
    tail = Tail.of(x, name, np.inf if given is None else given[0])
    if given is not None and (cells := int(tail.above(given).counts.sum())) > MAX_EXCEEDANCES:
        limit = f"the limit is {MAX_EXCEEDANCES:,}. Give fewer or higher ones."
        raise InputError(f"The thresholds have {cells:,} values above them in all; {limit}")
    if given is None and not len(tabulated(tail)):
        raise InputError(no_threshold(tail, name))
    return tail, given, {"name": name, "notes": notes, "level": level, "settings": {"level": level}}


def check_threshold(threshold: float, x: Array, name: str, model: Model = GPD) -> None:
    if threshold >= x.max():
        raise InputError(
            f"The threshold {value_text(model.own(threshold))} leaves nothing {model.word('above')} it: the "
            f"{model.word('largest')} value of {name} is {value_text(model.own(x.max()))}. {model.word('Lower')} it, "
            "or leave it out to have one chosen."
        )


def no_threshold(tail: Tail, name: str) -> str:
    distinct = plural(len(np.unique(tail.values[-_first_count(tail.n) :])), "distinct value")
    return (
        f"No threshold for {name} leaves {MIN_SAMPLE} exceedances free of heavy ties (the top of its {tail.n:,} rows "
        f"has {distinct}), so it needs more data or more digits."
    )


def mean_excess(values: Any, thresholds: Any = None, *, data: Any = None, level: float = 0.95) -> ThresholdTable:
    """The mean excess over each threshold. Its normal interval assumes a finite variance (shape under 0.5)."""
    tail, given, shared = _read(values, data, thresholds, level)
    table = mean_excess_table(tail, tabulated(tail) if given is None else given, level)
    return ThresholdTable(quantity="mean_excess", table=table, **shared)


def parameter_stability(
    values: Any, thresholds: Any = None, *, data: Any = None, level: float = 0.95
) -> ThresholdTable:
    """The GPD's shape, with profile limits, and its scale less shape times threshold, above each threshold."""
    tail, given, shared = _read(values, data, thresholds, level)
    table = stability_table(tail, tabulated(tail) if given is None else given, level)
    return ThresholdTable(quantity="shape", table=table, **shared)


def first_accepted(fits: Fits, sign: int = 1) -> tuple[float, tuple[Finding, ...]]:
    """Of fits at rising thresholds, the one to use, and a finding if the GPD was rejected at every one."""
    rejected = forward_stop(fits.fit_p_value)
    row = min(rejected, len(fits.theta) - 1)
    threshold = float(fits.samples.origins[row])
    if rejected == row or fits.fit_p_value[row] > 0.001:
        return threshold, ()
    return threshold, (finding("threshold_rejected", threshold=sign * threshold),)


def choose(
    tail: Tail, name: str, thresholds: Array | None = None, sign: int = 1
) -> tuple[float, int, tuple[Finding, ...]]:
    """The threshold, the number of values above it, and any finding."""
    fits = tail.scan(tail.candidates() if thresholds is None else thresholds)
    if not len(fits.theta):
        raise InputError(no_threshold(tail, name))
    threshold, findings = first_accepted(fits, sign)
    return threshold, int(tail.above(np.array([threshold])).counts[0]), findings


def choose_threshold(values: Any, thresholds: Any = None, *, data: Any = None, level: float = 0.95) -> ThresholdChoice:
    """The lowest threshold above which the GPD is not rejected, by the rule of Bader, Yan and Zhang (2018).

    Anderson-Darling tests at rising candidate `thresholds` are read in order, with ForwardStop at 5%.
    """
    tail, given, shared = _read(values, data, thresholds, level)
    threshold, count, findings = choose(tail, shared["name"], given)
    table = stability_table(tail, tail.candidates() if given is None else given, level)
    return ThresholdChoice(
        quantity="shape", table=table, threshold=threshold, n_exceedances=count, findings=findings, **shared
    )
