"""Where both arms have rows to compare, and the weights that balance them there."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.results.text import number

SCARCE = 0.04
"""An arm is scarce where its chance is below this share of its overall chance: 2% when the arms are equal."""
TOLERATED_SHARE = 0.05
"""Up to this share of rows may lack overlap and stay in the average, carried by the outcome models."""
THIN = 0.1
"""Once rows must be trimmed the population changes anyway, so the limit moves in to where errors are reliable."""


@dataclass(frozen=True)
class Overlap:
    limits: tuple[float, float]
    """Propensities are clipped to this range."""
    outside: Array
    """The rows whose propensity lies beyond the limits."""
    population: Array
    """The rows that the average is over."""

    @classmethod
    def of(cls, propensity: Array, treated: Array, weights: Array, trim: float | None) -> "Overlap":
        share = float(np.average(treated, weights=weights))

        def beyond(limits: tuple[float, float]) -> Array:
            return (propensity < limits[0]) | (propensity > limits[1])

        limits = (trim, 1 - trim) if trim else (SCARCE * share, 1 - SCARCE * (1 - share))
        if trim is None and np.average(beyond(limits), weights=weights) > TOLERATED_SHARE:
            limits = (THIN * share, 1 - THIN * (1 - share))
        elif not trim:
            return cls(limits, beyond(limits), np.ones(len(treated), dtype=bool))
        return cls(limits, beyond(limits), ~beyond(limits))

    def inverse_chance(self, propensity: Array, treated: Array) -> Array:
        chance = np.clip(propensity, *self.limits)
        return 1 / np.where(treated, chance, 1 - chance)

    def balancing_weights(self, propensity: Array, treated: Array, used: Array, weights: Array) -> Array:
        """The Riesz representer, scaled so that the `used` rows of each arm stand for the whole population."""
        inverse, counted = self.inverse_chance(propensity, treated) * used, weights * self.population
        totals = np.bincount(treated, counted * inverse) / counted.sum()
        return inverse / np.where(treated, totals[1], -totals[0])

    def riesz_square(self, propensity: Array, treated: Array) -> Array:
        """The doubly robust score for the second moment of the representer."""
        own, other = self.inverse_chance(propensity, treated), self.inverse_chance(propensity, ~treated)
        return 2 * (own + other) - np.square(own)

    @property
    def limits_text(self) -> str:
        return f"{100 * self.limits[0]:.3g}% to {100 * self.limits[1]:.4g}%"

    def describe(self, sample: Sample, propensity: Array) -> tuple[list[str], list[str]]:
        """Notes and warnings."""
        if not self.outside.any():
            return [], []
        share = np.average(self.outside, weights=sample.weights)
        rows = f"{plural(int(self.outside.sum()), 'row')} ({share:.1%})"
        found = f"For {rows} the chance of treatment is outside {self.limits_text}"
        if self.population.all():
            kept = f"{found}; their weights were capped, so their effects rest on the outcome models."
            if share <= TOLERATED_SHARE:
                return [kept], []
            return [], [f"{kept} The interval may be too narrow: trim them, as the default does."]
        column = self.telling_column(sample.x, propensity)
        name, values = sample.encoder.names[column], sample.x[:, column]
        return [], [
            f"{found}, so they have too few counterparts in the other arm and were trimmed. The average is for the "
            f"{plural(int(self.population.sum()), 'row')} left, {self._who_remains(name, values)}. "
            f"Report it for that population only.{_cluster_hint(sample, name, values)}"
        ]

    def telling_column(self, x: Array, propensity: Array) -> int:
        """The covariate whose value, or whose distance from its median, has most to do with being trimmed."""
        step = 1 + len(propensity) // 20_000
        x, outside, low = x[::step], self.outside[::step], propensity[::step] <= self.limits[0]
        sides = np.array([outside & low, outside & ~low], dtype=float)
        sides -= sides.mean(axis=1, keepdims=True)
        views = (x - x.mean(axis=0), np.abs(x - np.median(x, axis=0)))
        return int(np.max([np.abs(sides @ z).sum(axis=0) / (z.std(axis=0) + 1e-300) for z in views], axis=0).argmax())

    def _who_remains(self, name: str, values: Array) -> str:
        if np.isin(values, (0, 1)).all():
            return f"of which {values[self.population].mean():.0%} have {name} (of all rows, {values.mean():.0%})"
        left, every = (np.quantile(v, [0.025, 0.975]) for v in (values[self.population], values))
        return (
            f"95% of which have {name} from {number(left[0])} to {number(left[1])} "
            f"(of all rows, {number(every[0])} to {number(every[1])})"
        )


def _cluster_hint(sample: Sample, name: str, values: Array) -> str:
    """Without `clusters`, a covariate of the site seems to decide a treatment that was given by site."""
    _, site, sizes = np.unique(values, return_inverse=True, return_counts=True)
    treated = np.bincount(site, sample.t[:, 0] == sample.t.max())
    if sample.clusters is not None or 3 * len(sizes) > len(values) or np.mean(treated % sizes == 0) < 0.9:
        return ""
    return f" Rows that share a value of {name} share their treatment: if whole sites were treated, give clusters."
