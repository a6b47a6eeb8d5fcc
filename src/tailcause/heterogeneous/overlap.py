"""Where both arms have rows to compare, and the weights that balance them there."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.diagnostics.wording import finding, limits_text, site_hint
from tailcause.errors import InputError
from tailcause.results.finding import Finding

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
        return limits_text(self.limits)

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
                + site_hint(_site(sample, column))
            )

    def describe(self, sample: Sample, propensity: Array) -> tuple[list[str], list[Finding]]:
        """Notes and findings."""
        if not self.outside.any():
            return [], []
        if self.population.all() and self.unmatched <= NOTABLE:
            rest = "Their effects rest on the outcome models, and the interval is wider for that."
            return [f"{self._found(sample)}. {rest}"], []
        column, count = self.telling_column(sample.x, propensity), self.outside.sum()
        seen = {"limits": self.limits, "covariate": sample.encoder.names[column], "site": _site(sample, column)}
        if self.population.all():
            name = sample.treatments[0]
            return [], [finding("poor_overlap", treatment=name, n_rows=len(sample.y), n_thin=count, **seen)]
        values = sample.x[:, column]
        indicator = np.isin(values, (0, 1)).all()
        left, every = (
            v.mean() if indicator else np.quantile(v, [0.025, 0.975]) for v in (values[self.population], values)
        )
        return [], [finding("trimmed", n_trimmed=count, n_left=self.population.sum(), left=left, every=every, **seen)]

    def telling_column(self, x: Array, propensity: Array) -> int:
        """The covariate whose value, or whose distance from its median, has most to do with lacking overlap."""
        step = 1 + len(propensity) // 20_000
        x, outside, low = x[::step], self.outside[::step], propensity[::step] <= self.limits[0]
        sides = np.array([outside & low, outside & ~low], dtype=float)
        sides -= sides.mean(axis=1, keepdims=True)
        views = (x - x.mean(axis=0), np.abs(x - np.median(x, axis=0)))
        return int(np.max([np.abs(sides @ z).sum(axis=0) / (z.std(axis=0) + 1e-300) for z in views], axis=0).argmax())


def _site(sample: Sample, column: int) -> str | None:
    """Without `clusters`, a covariate of the site seems to decide a treatment that was given by site."""
    values = sample.x[:, column]
    _, site, sizes = np.unique(values, return_inverse=True, return_counts=True)
    treated = np.bincount(site, sample.t[:, 0] == sample.t.max())
    if sample.clusters is not None or 3 * len(sizes) > len(values) or np.mean(treated % sizes == 0) < 0.9:
        return None
    return sample.encoder.names[column]
