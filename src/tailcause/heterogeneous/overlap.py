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
        low, high = (trim, 1 - trim) if trim else (SCARCE * share, 1 - SCARCE * (1 - share))
        outside = (propensity < low) | (propensity > high)
        trimmed = np.average(outside, weights=weights) > TOLERATED_SHARE if trim is None else trim > 0
        return cls((low, high), outside, ~(outside & trimmed))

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
        found = f"For {plural(int(self.outside.sum()), 'row')} ({share:.1%}) the chance of treatment is outside {self.limits_text}"
        if self.population.all():
            kept = f"{found}; their weights were capped, so their effects rest on the outcome models."
            return (
                ([kept], [])
                if share <= TOLERATED_SHARE
                else ([], [f"{kept} The interval may be too narrow; leave out trim=0."])
            )
        return [], [
            f"{found}, so they have too few counterparts in the other arm and were trimmed. The average is for the "
            f"{plural(int(self.population.sum()), 'row')} left, {self._who_remains(sample, propensity)}. "
            "Report it for that population only."
        ]

    def _who_remains(self, sample: Sample, propensity: Array) -> str:
        """By the covariate that has most to do with being trimmed."""
        step = 1 + len(propensity) // 20_000
        x, outside = sample.x[::step], self.outside[::step]
        sides = np.column_stack([outside & (propensity[::step] < 0.5), outside & (propensity[::step] >= 0.5)])
        distance = np.abs(x - np.median(x, axis=0))
        strength = [
            np.abs((sides - sides.mean(axis=0)).T @ z).sum(axis=0) / (z.std(axis=0) + 1e-300) for z in (x, distance)
        ]
        column = int(np.max(strength, axis=0).argmax())
        name, values = sample.encoder.names[column], sample.x[:, column]
        if np.isin(values, (0, 1)).all():
            return f"of which {values[self.population].mean():.0%} have {name} (of all rows, {values.mean():.0%})"
        left, every = (
            " to ".join(map(number, np.quantile(v, [0.025, 0.975]))) for v in (values[self.population], values)
        )
        return f"95% of which have {name} from {left} (of all rows, {every})"
