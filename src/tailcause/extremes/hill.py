"""Hill's estimate of the shape of a power-law tail."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from tailcause._types import Array
from tailcause.data.columns import numeric_column, plural
from tailcause.data.options import check_number, check_shared
from tailcause.data.rows import value_text
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.profile import SIDES, critical_value
from tailcause.extremes.screening import MIN_SAMPLE
from tailcause.extremes.thresholds import Tail
from tailcause.results.base import Result
from tailcause.results.finding import Finding
from tailcause.results.grouped import fit_by
from tailcause.results.text import interval, number

PATH_POINTS = 300
BIAS_SHOWS = 1.25
"""Guillou and Hall's critical value."""
UNDERSMOOTHING = 3
"""Where their test sees the bias it is already about two standard errors; at a third of that k it is under a half."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Hill(Result):
    """`estimate` is the shape xi. The tail index `alpha` is its reciprocal."""

    plot_module: ClassVar[str] = "tail_fits"
    json_properties: ClassVar[tuple[str, ...]] = ("alpha",)

    name: str
    estimate: float
    se: float
    ci_lower: float
    ci_upper: float
    level: float
    k: int
    threshold: float
    """The (k + 1)th largest value."""
    path: pd.DataFrame
    """The estimate and its limits over k."""

    @property
    def alpha(self) -> float:
        return 1 / self.estimate

    def headline(self) -> str:
        return (
            f"Hill's shape (xi) for {self.name} is {number(self.estimate, self.se)} "
            f"({interval(self.ci_lower, self.ci_upper, self.level)}), from the {self.k:,} largest values."
        )

    def details(self) -> list[str | pd.DataFrame]:
        return [
            f"The tail index alpha = 1 / xi is {number(self.alpha, self.alpha / self.k**0.5)}. The estimate assumes a "
            f"power law above {number(self.threshold)}, and is positive whatever the tail."
        ]

    def to_frame(self) -> pd.DataFrame:
        names = ("estimate", "se", "ci_lower", "ci_upper", "alpha", "k", "threshold")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


def _default_k(spacings: Array) -> int:
    """A share of the k from which Guillou and Hall's (2001) test for a trend in the spacings stays significant."""
    k = np.arange(1.0, len(spacings) + 1)
    total = np.cumsum(spacings)
    with np.errstate(all="ignore"):
        trend = np.nan_to_num(np.sqrt(3 / k) * (k + 1 - 2 * np.cumsum(k * spacings) / total))
    squares = np.concatenate([[0], np.cumsum(trend**2)])
    centre = np.arange(1, 2 * len(k) // 3 + 1)
    half = centre // 2
    quiet = (squares[centre + half] - squares[centre - half - 1]) / (2 * half + 1) < BIAS_SHOWS**2
    start = int(np.flatnonzero(quiet).max(initial=0)) + 1
    return min(max(start // UNDERSMOOTHING, MIN_SAMPLE, int(np.argmax(total > 0)) + 1), len(spacings))


def _bias_corrected_limits(spacings: Array, level: float) -> Array:
    """Limits for the spacings' trend line at rank 0, which the leading term of Hill's bias does not reach."""
    k = len(spacings)
    intercept = np.mean(spacings * (4 - 6 * (np.arange(k) + 0.5) / k))
    return intercept + SIDES * critical_value(level) * 2 * spacings.mean() / np.sqrt(k)


def _disagreement(tail: Tail, threshold: float, estimate: float, k: int) -> tuple[Finding, ...]:
    """Under a power law through zero, Hill's estimate and the GPD's shape differ only by chance."""
    fits = tail.scan(np.array([threshold]))
    if not len(fits.theta) or k < 30:
        return ()
    shape = fits.theta[0, SHAPE]
    if abs(estimate - shape) < 4 * np.sqrt((1 + 2 * estimate) / k) + 8 / k:
        return ()
    return (finding("not_power_law", gpd_shape=shape),)


def hill_of(tail: Tail, name: str, k: int | None, level: float, notes: tuple[str, ...] = ()) -> Hill:
    positive = tail.values[tail.values > 0][::-1]
    if len(positive) <= (MIN_SAMPLE if k is None else k):
        raise InputError(
            f"{name} has {plural(len(positive), 'positive value')}, but Hill's estimate takes logs of the largest "
            f"{(MIN_SAMPLE if k is None else k) + 1:,}. Use a smaller k, or fit_gpd, which needs no sign."
        )
    ks = np.arange(1, len(positive))
    spacings = ks * np.log(positive[:-1] / positive[1:])
    estimates = np.cumsum(spacings) / ks
    chosen = _default_k(spacings[: tail.widest]) if k is None else int(k)
    if estimates[chosen - 1] == 0:
        tied = f"The {chosen + 1:,} largest values of {name} are all tied at {value_text(positive[0])}"
        raise InputError(f"{tied}, so they show no power law. Use a larger k, or check for a cap.")
    shown = np.union1d(
        np.rint(np.geomspace(2, min(max(tail.widest, chosen), int(ks[-1])), PATH_POINTS)).astype(int), chosen
    )
    estimate = estimates[shown - 1]
    # For a Pareto tail, k times the estimate over the truth is exactly gamma with shape k.
    lower, upper = (estimate * shown / gammaincinv(shown, 0.5 + side * level / 2) for side in (1, -1))
    line = {"threshold": positive[shown], "estimate": estimate, "ci_lower": lower, "ci_upper": upper}
    at = int(np.searchsorted(shown, chosen))
    answer: dict[str, Any] = {column: float(values[at]) for column, values in line.items()}
    if k is None:
        # A k read from the data runs large exactly when chance hides the bias, so the Pareto limits alone fall short.
        low, high = _bias_corrected_limits(spacings[: 2 * chosen], level).tolist()
        answer |= {"ci_lower": max(min(answer["ci_lower"], low), 0.0), "ci_upper": max(answer["ci_upper"], high)}
    return Hill(
        name=name,
        **answer,
        se=answer["estimate"] / chosen**0.5,
        level=level,
        k=chosen,
        path=pd.DataFrame({"k": shown, **line}),
        findings=_disagreement(tail, answer["threshold"], answer["estimate"], chosen),
        notes=notes,
        settings={"k": k, "level": level},
    )


def hill(
    values: Any,
    k: int | None = None,
    *,
    data: Any = None,
    level: float = 0.95,
    by: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """The mean log of the `k` largest values less the log of the next. By default `k` is chosen from the data.

    The estimate follows a change of scale but not a shift. With `by`, there is one estimate for each group.
    """
    check_shared(level=level, n_jobs=n_jobs)
    if k is not None:
        check_number("k", k, above=1, integer=True)
    if by is not None:
        work = {"k": k, "level": level}
        return fit_by(hill, by, {"values": values, "data": data}, work | {"n_jobs": n_jobs, "progress": progress})
    x, _, name, notes = numeric_column(values, data)
    lowest = np.inf if k is None else np.partition(x, -min(k + 1, len(x)))[-min(k + 1, len(x))]
    return hill_of(Tail.of(x, name, np.nextafter(lowest, -np.inf)), name, k, level, notes)
