"""Parameter draws by simulation, for a model with location 0 and scale 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.extremes.batch import CELLS, Batch
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.mle import maximum_likelihood
from tailcause.extremes.moments import l_moments, moment_estimates
from tailcause.extremes.solvers import increasing_root

LARGEST_SIMULATED = 2_000
"""Longer samples are simulated at this size, and their errors shrunk by the square-root law."""
SHAPE_GRID = 0.01
"""Samples of one size whose shapes round alike share their draws, shifted by the difference."""
FIDUCIAL_SHAPES = (-6.0, 6.0)
OPPOSITES = {"above": "below", "largest": "smallest", "maxima": "minima", "upper": "lower", "Lower": "Raise"}


@dataclass(frozen=True)
class Model:
    """What is fitted, and how."""

    family: str
    """"gev", "gumbel" or "gpd"."""
    method: str
    """"mle", "lmoments" or "pwm"."""
    minima: bool = False
    """Whether the lower tail is meant. The samples and parameters are then those of the negated values."""

    @property
    def sign(self) -> int:
        return -1 if self.minima else 1

    def own(self, values: Any) -> Any:
        """Fitted values in the data's own sign, or the reverse."""
        return self.sign * values + 0.0

    def word(self, upper: str) -> str:
        """A word about the upper tail, turned for the lower."""
        return OPPOSITES[upper] if self.minima else upper

    @property
    def maxima(self) -> bool:
        return self.family != "gpd"

    @property
    def zero_shape(self) -> bool:
        return self.family == "gumbel"

    @np.errstate(all="ignore")
    def by_moments(self, batch: Batch) -> Array:
        return moment_estimates(batch, np.zeros(len(batch.counts)) if self.zero_shape else None)


def _refit(model: Model, g: Array, shape: float) -> Array:
    """The parametric bootstrap. Refits that end on an edge are kept: leaving them out would narrow the interval."""
    batch = Batch.full(from_gumbel(g, shape), model.maxima)
    return maximum_likelihood(batch, model.zero_shape).theta if model.method == "mle" else model.by_moments(batch)


def _invert(model: Model, g: Array, shape: float) -> Array:
    """For each row of noise, the parameters under which that noise would have given the estimates (0, 0, shape).

    Their quantiles are exact limits for the shape, since each row's moment estimate rises with the true shape.
    """

    def sample(shapes: Array, rows: Array) -> Batch:
        return Batch.full(from_gumbel(g[rows], shapes[:, None]), model.maxima)

    def straightened(batch: Batch) -> Array:
        mean, spread, third = l_moments(batch)
        return np.arctanh(np.clip(third / spread if model.maxima else 2 * spread / mean - 1, -1, 1))

    every, shapes = np.arange(len(g)), np.full(len(g), shape)
    if not model.zero_shape:
        ratio = 2 * from_gumbel(np.log(3), shape) / from_gumbel(np.log(2), shape) - 3
        seen = np.arctanh(ratio if model.maxima else shape / (2 - shape))

        def gap(points: Array, rows: Array) -> Array:
            return straightened(sample(points, rows)) - seen

        start = gap(shapes, every)
        shapes = increasing_root(gap, (shapes, start), shapes - start, FIDUCIAL_SHAPES, 1e-3).clip(*FIDUCIAL_SHAPES)
    fitted = moment_estimates(sample(shapes, every), np.full(len(g), shape))
    return np.stack([-fitted[:, LOC] * np.exp(-fitted[:, LOG_SCALE]), -fitted[:, LOG_SCALE], shapes], axis=1)


class Simulator:
    """Bootstrap or fiducial draws of (loc, log scale, shape) around fits."""

    def __init__(self, model: Model, kind: str, n_draws: int, seed: int) -> None:
        self.model, self.n_draws, self.seed = model, n_draws, seed
        self._estimate = _refit if kind == "bootstrap" else _invert
        self._errors: dict[tuple[int, float], Array] = {}

    @np.errstate(all="ignore")
    def _standard_errors(self, size: int, shape: float) -> Array:
        generator = np.random.default_rng(self.seed)
        noise = generator.gumbel if self.model.maxima else generator.exponential
        each = max(1, 4 * CELLS // size)
        counts = [min(each, self.n_draws - done) for done in range(0, self.n_draws, each)]
        draws = np.concatenate([self._estimate(self.model, np.sort(noise(size=(n, size))), shape) for n in counts])
        return draws[np.isfinite(draws).all(axis=1)] - [0, 0, shape]

    def draws(self, theta: Array, count: int) -> Array:
        """(draws, 3) for one fit `theta` to a sample of `count` values."""
        # Moment estimates stay under 1, where their formulas end.
        highest = np.inf if self.model.method == "mle" else 1 - SHAPE_GRID / 10
        key = min(count, LARGEST_SIMULATED), min(round(theta[SHAPE] / SHAPE_GRID) * SHAPE_GRID, highest)
        if key not in self._errors:
            self._errors[key] = self._standard_errors(*key)
        return theta + self._errors[key] * np.sqrt(key[0] / count) * [np.exp(theta[LOG_SCALE]), 1, 1]
