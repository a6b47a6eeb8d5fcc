"""Where both arms have rows to compare, and the weights that balance them there."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.results.text import number

SCARCE = 0.04
"""An arm is scarce where its chance is below this share of its overall chance: 2% when the arms are equal."""
NOTABLE, TOO_MUCH = 0.025, 0.25
"""The shares of the sample without a counterpart from which the average is warned of, and refused."""


@dataclass(frozen=True)
class Overlap:
    limits: tuple[float, float]
    """Propensities are clipped to this range."""
    outside: Array
    """The rows whose propensity lies beyond the limits."""
    population: Array
    """The rows that the average is over."""
    unmatched: float
    """The share of that population for which the other arm's clipped weights fall short: the outcome models alone
    speak for it. A row counts in full where its chance is 0, and not at all at the limit."""

    @classmethod
    def of(cls, propensity: Array, treated: Array, weights: Array, trim: float | None) -> "Overlap":
        share, n = float(np.average(treated, weights=weights)), len(treated)
        # In a large arm even a small chance gives counterparts. With equal arms this is 5 / (√n log n), the bound of
        # Gruber, Phillips, Lee and van der Laan (2022).
        sizes = 2.0 * np.array([treated.sum(), n - treated.sum()])
        scarce = np.minimum(SCARCE, 10 / (np.sqrt(sizes) * np.log(sizes))) * [share, 1 - share]
        low, high = (trim, 1 - trim) if trim else (float(scarce[0]), float(1 - scarce[1]))
        short = np.maximum(1 - np.minimum(propensity / low, (1 - propensity) / (1 - high)), 0)
        if trim:
            return cls((low, high), short > 0, short == 0, 0.0)
        return cls((low, high), short > 0, np.ones(n, dtype=bool), float(np.average(short, weights=weights)))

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

    def _found(self, sample: Sample) -> str:
        rows = f"{plural(int(self.outside.sum()), 'row')} ({np.average(self.outside, weights=sample.weights):.1%})"
        return f"For {rows} the chance of treatment is outside {self.limits_text}"

    def refuse_unidentified(self, sample: Sample, propensity: Array) -> None:
        if self.unmatched > TOO_MUCH:
            column = self.telling_column(sample.x, propensity)
            raise InputError(
                f"There is too little overlap. {self._found(sample)}, chiefly through "
                f"{sample.encoder.sources[column]!r}, so much of the sample has no counterpart in the other arm, and "
                "the average effect over everyone is not identified. Pass trim=0.05 (--trim 0.05) for the effect among "
                "the rows that have counterparts, or drop covariates that affect only the treatment."
                + _cluster_hint(sample, sample.encoder.names[column], sample.x[:, column])
            )

    def describe(self, sample: Sample, propensity: Array) -> tuple[list[str], list[str]]:
        """Notes and warnings."""
        if not self.outside.any():
            return [], []
        found, column = self._found(sample), self.telling_column(sample.x, propensity)
        name, values = sample.encoder.names[column], sample.x[:, column]
        if self.population.all():
            kept = f"{found}. Their effects rest on the outcome models, and the interval is wider for that."
            if self.unmatched <= NOTABLE:
                return [kept], []
            advice = "trim=0.05 gives the effect among the rows that have counterparts."
            return [], [f"Overlap is poor. {kept} {advice}{_cluster_hint(sample, name, values)}"]
        return [], [
            f"{found}, so they have too few counterparts in the other arm and were trimmed. The average is for the "
            f"{plural(int(self.population.sum()), 'row')} left, {self._who_remains(name, values)}. "
            f"Report it for that population only.{_cluster_hint(sample, name, values)}"
        ]

    def telling_column(self, x: Array, propensity: Array) -> int:
        """The covariate whose value, or whose distance from its median, has most to do with lacking overlap."""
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
