"""Sharp steps in one or two covariates, such as an eligibility rule, which splines would round off."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.inference.influence import unit_sums
from tailcause.robust.regression import Problem

SEARCH_ROWS = 8_000
SEARCH_COVARIATES = 10
ATTEMPTS = 4
FEWEST_ROWS = 10
NEEDED_GAIN = 16.0
"""The fall in the sum of squares, in noise variances, that makes a cut worth a look."""
NEEDED_Z = 3.5
"""How clearly the sharp step must beat its rounded version."""
ROUNDING = 0.04
"""In ranks from 0 to 1."""


@dataclass(frozen=True)
class Cut:
    """The rows on one `side` (1 above, -1 below) of a `value` of a covariate."""

    column: int
    value: float
    side: int

    def holds(self, x: Array) -> Array:
        return self.side * (x[:, self.column] - self.value) > 0


Step = tuple[Cut, ...]


def with_steps(x: Array, steps: tuple[Step, ...]) -> Array:
    """`x`, and an indicator for each step."""
    return np.column_stack([x, *(_inside(step, x) for step in steps)]) if steps else x


def _inside(step: Step, x: Array) -> Array:
    return np.logical_and.reduce([cut.holds(x) for cut in step])


def find_steps(problem: Problem) -> tuple[Step, ...]:
    """Greedy cuts in the residuals of a linear fit. One that a smooth rise explains as well is left to the splines."""
    every = slice(None, None, -(-len(problem.y) // SEARCH_ROWS))
    x, root = problem.x[every], np.sqrt(problem.weights[every])
    y, units = problem.y[every], None if problem.units is None else problem.units[every]
    if len(y) < 10 * FEWEST_ROWS or np.ptp(y) == 0:
        return ()
    y = root * (y - y.mean()) / y.std()
    cutter = _Cutter(x, root, y)
    lines = x[:, cutter.columns]
    frame = np.column_stack([np.ones(len(y)), (lines - lines.mean(axis=0)) / (lines.std(axis=0) + 1e-300)])
    known = np.empty((len(y), 0))
    for column in frame.T:
        known = _extended(known, column * root)
    found = []
    for _ in range(ATTEMPTS):
        step = cutter.best_step(_beyond(known, y))
        if not step:
            break
        known = _extended(known, root * np.prod([cutter.rounded(cut) for cut in step], axis=0))
        sharp = _beyond(known, root * _inside(step, x))
        scores = unit_sums(sharp * _beyond(known, y), units)
        if sharp @ sharp > 1e-3 and scores.sum() ** 2 > NEEDED_Z**2 * (scores @ scores):
            found.append(step)
            known = _extended(known, sharp)
    return tuple(found)


def _beyond(orthonormal: Array, values: Array) -> Array:
    return values - orthonormal @ (values @ orthonormal)


def _extended(orthonormal: Array, column: Array) -> Array:
    new = _beyond(orthonormal, column)
    size = np.linalg.norm(new)
    return np.column_stack([orthonormal, new / size]) if size > 1e-6 * np.linalg.norm(column) else orthonormal


class _Cutter:
    """Finds the cuts that best part a set of residuals, each given times the `root` of its weight."""

    def __init__(self, x: Array, root: Array, y: Array) -> None:
        self.x, self.root = x, root
        self.columns, self.order = np.arange(x.shape[1]), np.argsort(x.T, axis=1)
        self.sorted = np.take_along_axis(x.T, self.order, axis=1)
        if x.shape[1] > SEARCH_COVARIATES:
            best = np.argsort(-self._gains(y, np.ones(len(y), dtype=bool)).max(axis=1))[:SEARCH_COVARIATES]
            self.columns, self.order, self.sorted = self.columns[best], self.order[best], self.sorted[best]

    def best_step(self, residuals: Array) -> Step:
        needed = NEEDED_GAIN * np.mean(np.square(residuals)) + 1e-20 * len(residuals)
        gain, first = self._best_cut(residuals, np.ones(len(residuals), dtype=bool))
        if gain < needed:
            return ()
        halves = [first, Cut(first.column, first.value, -first.side)]
        (gain, second), first = max(
            ((self._best_cut(residuals, half.holds(self.x)), half) for half in halves), key=lambda found: found[0][0]
        )
        if gain < needed:
            return (first,)
        corners = [(first, Cut(second.column, second.value, side)) for side in (1, -1)]
        return max([(first,), *corners], key=lambda step: self._contrast(residuals, _inside(step, self.x)))

    def rounded(self, cut: Cut) -> Array:
        ordered = self.sorted[self.columns == cut.column][0]
        ranks = np.searchsorted(ordered, self.x[:, cut.column]) + np.searchsorted(
            ordered, self.x[:, cut.column], "right"
        )
        return expit(cut.side * (ranks / 2 - np.searchsorted(ordered, cut.value)) / (ROUNDING * len(ordered)))

    def _contrast(self, residuals: Array, inside: Array) -> float:
        mass, total = self.root[inside] @ self.root[inside], self.root @ self.root
        return float((self.root[inside] @ residuals[inside]) ** 2 / (mass * (1 - mass / total)))

    def _best_cut(self, residuals: Array, among: Array) -> tuple[float, Cut]:
        gains = self._gains(residuals, among)
        row, place = np.unravel_index(gains.argmax(), gains.shape)
        values = self.sorted[row][among[self.order[row]]]
        below = np.count_nonzero(among[self.order[row, : place + 1]])
        return float(gains[row, place]), Cut(
            int(self.columns[row]), float(values[max(below - 1, 0) : below + 1].mean()), 1
        )

    def _gains(self, residuals: Array, among: Array) -> Array:
        """(covariates, rows - 1): the fall in the sum of squares from a cut after each row."""
        weights, scores = self.root**2 * among, self.root * residuals * among
        count, mass, score = (np.cumsum(values[self.order], axis=1)[:, :-1] for values in (among, weights, scores))
        allowed = (np.diff(self.sorted) > 0) & (count >= FEWEST_ROWS) & (count <= among.sum() - FEWEST_ROWS)
        share = mass / weights.sum()
        return np.divide(
            np.square(score - share * scores.sum()),
            mass * (1 - share),
            out=np.zeros_like(mass),
            where=allowed & (share > 0) & (share < 1),
        )
