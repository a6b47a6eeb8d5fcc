"""One arm's quantiles and expected shortfalls: from its weighted values, and beyond the last few from their GPD."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcause._types import Array
from tailcause.data.caps import tied_at_cap
from tailcause.data.clusters import among
from tailcause.data.columns import plural
from tailcause.errors import InputError
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.screening import too_tied
from tailcause.inference.influence import Uncertainty, unit_sums
from tailcause.quantiles.balance import Arm, Errors
from tailcause.quantiles.tail import LOG_RATE, Tail, fit_tail
from tailcause.results.text import number

# These count rows of equal weight. Uneven weights need more.
JOIN = 15
"""The data speak for a quantile that has this many values beyond it."""
FEWEST_BEYOND = 4
"""Or this many, where no GPD can be fitted. With fewer to be expected, a sample has none over 2.5% of the time."""
FEWEST_EXCEEDANCES, MOST_EXCEEDANCES, MOST_SHARE = 20, 300, 1 / 3
"""With a limit on the count, the threshold rises as the sample grows, and the bias of the GPD falls."""
HEAP_SHARE = 0.1
"""Of the exceedances. No GPD is fitted across a larger heap."""
NUDGE = 1e-3
"""The step of a numerical derivative, in standard errors."""


@dataclass(frozen=True)
class Estimate:
    """`moved(z)` is the estimate moved by z standard errors, which for a quantile is not a straight line in z."""

    moved: Callable[[float], float]
    se: float
    dof: float
    errors: Errors
    """Of a weighted mean whose error is in proportion to the estimate's."""
    extrapolated: bool = False


class Side:
    """An arm seen from its top, or with `sign` -1 from its bottom. Throughout, p is the chance of lying further out."""

    def __init__(self, arm: Arm, sign: int) -> None:
        self.arm, self.sign = arm, sign
        self.values, self.weights = sign * arm.y[::sign], arm.weights[::sign]
        self.reached = np.cumsum(self.weights)
        self._sizes = np.maximum.accumulate(np.square(self.reached) / np.cumsum(np.square(self.weights)))
        # Ties are not split, so that the chance of passing the join is known.
        self.n_join = int(np.count_nonzero(self.values >= self.values[self._count(JOIN) - 1]))
        self.rate = float(self.reached[self.n_join - 1])
        self.n_at_end = int(np.count_nonzero(self.values == self.values[0]))

    def quantile(self, p: float) -> Estimate:
        if not self._within(p, self.rate) and self.tail:
            return self._beyond(self.tail, p, shortfall=False)
        if not self._within(p, self.reached[self._count(FEWEST_BEYOND) - 1]) and not self.heaped:
            raise self._refusal(p, "quantile")
        # Woodruff's (1952) interval, which inverts that of the distribution function and so needs no density.
        beyond = np.clip((p - self.reached) / self.weights + 1, 0, 1)
        spread = self.arm.uncertainty(errors := self._errors(beyond[:, None]))
        step = spread.se.item() / (2 * np.sqrt(p * (1 - p)))

        def moved(z: float) -> float:
            return self._observed(np.sin(np.clip(np.arcsin(np.sqrt(p)) - self.sign * z * step, 0, np.pi / 2)) ** 2)

        return Estimate(moved, (moved(2) - moved(-2)) / 4, spread.dof.item(), errors)

    def shortfall(self, p: float) -> Estimate:
        """The mean beyond the quantile q, as q + E[(Y - q)+] / p (Rockafellar and Uryasev 2002), which allows ties."""
        if not (tail := self.tail) and not self.heaped:
            raise self._refusal(p, "expected shortfall")
        if tail and tail.theta[SHAPE] >= 1 and not tail.logarithmic:
            raise InputError(
                f"In the arm {self.arm.name}, the tail's shape is estimated at {number(tail.theta[SHAPE])}. From 1 on "
                "a tail has no mean, so there is no expected shortfall. Use target='quantile'."
            )
        if tail and not self._within(p, self.rate):
            return self._beyond(tail, p, shortfall=True)
        q = self.sign * self._observed(p)
        excess = np.clip(self.values - q, 0, tail.join - q if tail else np.inf) / p
        body = q + self.weights @ excess
        if not tail:
            return self._smooth(lambda shift: body + shift[0], excess[:, None])

        def total(shift: Array) -> float:
            theta = tail.theta + shift[:3]
            rate = np.exp(theta[LOG_RATE])
            return body + shift[3] + rate / p * (tail.level(rate, theta, shortfall=True) - tail.join)

        return self._smooth(total, np.column_stack([tail.influence, excess]), tail)

    @cached_property
    def heaped(self) -> bool:
        """Whether the values end at 0, at a cap, or in a heap, which is then taken to be their limit.

        The last cell of a count is no heap: were the cells to keep thinning as they do, the next would be near empty.
        """
        if tied_at_cap(self.values[MOST_EXCEEDANCES::-1]):
            return True
        rest = self.values[self.n_at_end :]
        n_next = np.count_nonzero(rest == rest[:1])
        return self.values[0] == 0 or self.n_at_end >= max(JOIN, FEWEST_BEYOND * n_next / self.n_at_end)

    @cached_property
    def tail(self) -> Tail | None:
        """None where the values end in a heap, or are too few or too tied."""
        most = min(self._count(MOST_EXCEEDANCES), int(np.searchsorted(self.reached, MOST_SHARE + 1e-9)))
        most = self._above_heaps(int(np.count_nonzero(self.values > self.values[most])))
        fewest = max(self._count(FEWEST_EXCEEDANCES), self.n_join + 1)
        counts = [count for halvings in range(most.bit_length()) if (count := most >> halvings) >= fewest]
        ties = np.unique(self.values[:most], return_counts=True)[1]
        if not counts or self.heaped or too_tied(np.array(len(ties)), np.array(ties.max() / most)):
            return None
        outermost = self.arm.rows[:: self.sign][: self.n_join]
        units = unit_sums(self.weights[: self.n_join], among(self.arm.sample.clusters, outermost))
        return fit_tail(self.values, self.weights, self.n_join, units @ units / self.rate, counts, self.uncertainty)

    def _above_heaps(self, count: int) -> int:
        """How many of these outermost values lie beyond any heap among them, such as one of several policy limits."""
        _, firsts, sizes = np.unique(-self.values[:count], return_index=True, return_counts=True)
        heaps = firsts[sizes >= HEAP_SHARE * count].tolist()
        return next((first for first in heaps if tied_at_cap(self.values[first:][MOST_EXCEEDANCES::-1])), count)

    def uncertainty(self, values: Array) -> Uncertainty:
        return self.arm.uncertainty(self._errors(values))

    def _errors(self, values: Array) -> Errors:
        """`values` (rows, k) follow this side's order and sign."""
        return self.arm.errors(self.sign * values[:: self.sign])

    def _count(self, size: int) -> int:
        """How many of the outermost rows have about this effective size, (Σw)² / Σw²; or all of them."""
        return min(int(np.searchsorted(self._sizes, size - 0.5)) + 1, len(self._sizes))

    @staticmethod
    def _within(p: float, rate: float) -> bool:
        return p >= rate * (1 - 1e-9)

    def _observed(self, p: float) -> float:
        """The weighted quantile, which on a step is the mean of its two ends. The data set no limit beyond theirs."""
        if p <= 0 and not self.heaped:
            return self.sign * np.inf
        ends = np.searchsorted(self.reached[:-1], [p * (1 - 1e-9), p * (1 + 1e-9)])
        return self.sign * float(self.values[ends].mean()) + 0.0

    def _beyond(self, tail: Tail, p: float, shortfall: bool) -> Estimate:
        # A rounded outcome's quantile lies up to half a cell from that of the smooth curve through it.
        gaps = -np.diff(self.values[: tail.n_exceedances])
        cell = gaps[gaps > 0].min() if not shortfall and (gaps == 0).any() else 0.0
        found = self._smooth(lambda shift: tail.level(p, tail.theta + shift, shortfall), tail.influence, tail)
        return replace(found, moved=lambda z: found.moved(z) + np.sign(z) * cell / 2, extrapolated=True)

    def _smooth(self, function: Callable[[Array], float], influence: Array, tail: Tail | None = None) -> Estimate:
        """For a function of the shift in some parameters, which move along the line that changes it most cheaply.

        The shape's error grows as 1 + ξ, so a step is even in log(1 + ξ), and goes further toward a heavier tail. As
        that allows for the skew, a tail's degrees of freedom are only those of passing the join.
        """
        parts = self.uncertainty(influence)
        steps = NUDGE * parts.se + 1e-150
        gradient = np.array([function(step) - function(-step) for step in np.diag(steps)]) / (2 * steps)
        spread = self.arm.uncertainty(errors := self._errors(influence @ gradient[:, None]))
        direction = parts.covariance @ gradient / (spread.se.item() or 1)
        bend = direction[SHAPE] / max(1 + tail.theta[SHAPE], 0.5) if tail else 0.0

        def moved(z: float) -> float:
            with np.errstate(over="ignore", invalid="ignore"):
                return self.sign * function(direction * from_gumbel(self.sign * z, bend))

        return Estimate(moved, spread.se.item(), parts.dof[LOG_RATE], errors)

    def _refusal(self, p: float, what: str) -> InputError:
        middle = self.values[int(np.searchsorted(self.reached, MOST_SHARE))]
        outer = self.values[self.values > middle]
        size = self._sizes[len(outer) - 1] if len(outer) else 0
        worth = f", whose uneven weights make them count as {size:.0f}" * bool(size < len(outer) - 1)
        remedy = "Ask for quantiles nearer the median" if what == "quantile" else "Use target='quantile'"
        return InputError(
            f"The {what} at {1 - p if self.sign > 0 else p:.12g} has too few values behind it. It needs a model of the "
            f"tail, but of the {plural(len(self.values), 'row')} in the arm {self.arm.name}, {self.arm.sample.outcome} "
            f"is {'above' if self.sign > 0 else 'below'} {number(self.sign * middle)} in only {len(outer):,}{worth}, "
            f"with {plural(len(np.unique(outer)), 'different value')}. A tail needs {FEWEST_EXCEEDANCES} rows of equal "
            f"weight in the outer third, free of heavy ties and above any heap. {remedy}, or use more data."
        )
