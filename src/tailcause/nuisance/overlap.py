"""The one overlap check: where rows have counterparts under another treatment, and the weights that balance them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.data.thinning import thinned
from tailcause.diagnostics.wording import finding, limits_text, site_hint
from tailcause.errors import InputError
from tailcause.estimands.populations import Estimand
from tailcause.inference.influence import unseen_variance
from tailcause.nuisance.treatment import SLICES, TreatmentLaw
from tailcause.results.finding import Finding

SCARCE = 0.04
"""An arm is scarce where its chance is below this share of its overall chance: 2% when the arms are equal."""
NOTABLE, TOO_MUCH = 0.025, 0.25
"""The shares of the population without a counterpart from which its average is warned of, and refused."""
POOR, DECIDED = 0.75, 0.9995
"""The same for the share of a dose's variance that the covariates predict."""
LEAST_CHANCE = 1e-4


@dataclass(frozen=True)
class Overlap:
    """Of two arms, for one estimand. Arrays have one entry for each row."""

    sample: Sample
    estimand: Estimand
    propensity: Array
    limits: tuple[float, float]
    """No row gets more weight than one at these propensities would in the average over everyone."""
    population: Array
    """The rows that were not trimmed."""
    names: Sequence[str]
    """Of the columns of x."""
    stated: bool
    """Whether a model that the caller stated, such as a baseline for each unit, speaks for rows with no counterpart."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        law: TreatmentLaw,
        estimand: Estimand,
        trim: float | None = None,
        names: Sequence[str] = (),
        *,
        stated: bool = False,
    ) -> Overlap:
        share, n = float(np.average(law.values, weights=sample.weights)), len(law.values)
        # In a large arm even a small chance gives counterparts. With equal arms this is 5 / (√n log n), the bound of
        # Gruber, Phillips, Lee and van der Laan (2022).
        sizes = 2.0 * np.array([law.values.sum(), n - law.values.sum()])
        scarce = np.minimum(SCARCE, 10 / (np.sqrt(sizes) * np.log(sizes))) * [share, 1 - share]
        low, high = (trim, 1 - trim) if trim else (float(scarce[0]), float(1 - scarce[1]))
        population = (law.mean >= low) & (law.mean <= high) if trim else np.ones(n, dtype=bool)
        return cls(
            sample,
            estimand,
            np.clip(law.mean, LEAST_CHANCE, 1 - LEAST_CHANCE),
            (low, high),
            population,
            (*sample.encoder.names, *names[len(sample.encoder.names) :]),
            stated or bool(sample.nested),
        )

    @classmethod
    def even(cls, sample: Sample, estimand: Estimand) -> Overlap:
        """As if the treatment had been given at random."""
        n, share = len(sample.y), np.average(sample.treated, weights=sample.weights)
        return cls(sample, estimand, np.full(n, share), (0, 1), np.ones(n, dtype=bool), sample.encoder.names, True)

    @cached_property
    def tilt(self) -> Array:
        """The weight that a row with these covariates has in the population, with mean 1."""
        tilt = self.estimand.tilt(self.propensity) * self.population
        return tilt / np.average(tilt, weights=self.sample.weights)

    @cached_property
    def share(self) -> Array:
        """The weight of the row's own effect, with mean 1. Given the covariates, its mean is `tilt`."""
        share = self.estimand.share(self.propensity, self.sample.treated) * self.population
        return share / np.average(share, weights=self.sample.weights)

    @cached_property
    def chances(self) -> Array:
        """(2, n): of the control and of the treated arm, raised where the weight would pass its bound."""
        least = np.outer([1 - self.limits[1], self.limits[0]], self.estimand.tilt(self.propensity))
        return np.maximum([1 - self.propensity, self.propensity], least)

    @cached_property
    def shortfall(self) -> Array:
        """How far the other arm's bounded weights fall short of a row: 1 at a chance of 0, and 0 at the limit."""
        return 1 - np.min([1 - self.propensity, self.propensity] / self.chances, axis=0)

    @cached_property
    def unmatched(self) -> float:
        """The share of the population for which the outcome model alone speaks."""
        return float(np.average(self.shortfall, weights=self.sample.weights * self.tilt))

    def balancing_weights(self, used: Array) -> Array:
        """Inverse chances, scaled so that with the tilt the `used` rows of each arm stand for the whole population."""
        inverse, counted = used / np.where(self.sample.treated, *self.chances[::-1]), self.sample.weights * self.tilt
        totals = np.bincount(self.sample.treated, counted * inverse) / counted.sum()
        return inverse / totals[self.sample.treated * 1]

    def unshown_variance(self, residuals: Array, effects: Array, used: Array) -> float:
        """Of the average effect, what its scores cannot show: rare values that an arm missed, and want of overlap."""
        rows = self.population & used
        shares = self.sample.weights * self.tilt * self.balancing_weights(used) / self.sample.weights.sum()
        noise = np.average(np.square(residuals), weights=self.sample.weights * self.tilt * used)
        return unseen_variance(shares[rows], residuals[rows], self.sample.treated[rows]) + self.unchecked(
            noise, effects
        )

    def unchecked(self, noise: float, effects: Array) -> float:
        """The variance for want of overlap.

        Where a row has no counterpart, nothing checks the model of its other outcome. That model may be out by as much
        as rows like it differ anyway: by their `noise` variance, and by the spread of their effects.
        """
        if self.stated:
            return 0.0
        weights = self.sample.weights * self.tilt
        spread = np.average(np.square(effects - np.average(effects, weights=weights)), weights=weights)
        return float(self.unmatched**2 * (noise + spread))

    def riesz_square(self) -> Array:
        """Values whose mean over the population is the second moment of the Riesz representer.

        For a calibrated propensity this is unbiased. The doubly robust score is not used: noise in the propensity
        pulls it down, and a sensitivity analysis would then reassure.
        """
        chances = self.chances
        return self.tilt * np.sum([1 - self.propensity, self.propensity] / np.square(chances), axis=0)

    def refuse_unidentified(self, remedy: str = "") -> None:
        if self.unmatched > TOO_MUCH and not self.stated:
            thin, column = self.shortfall > 0, self.telling_column()
            belied = np.abs(self.sample.treated - self.propensity)[thin] > 0.5
            if belied.sum() > 5 + 3 * np.minimum(self.propensity, 1 - self.propensity)[thin].sum():
                raise InputError(
                    f"The treatment's learner is too sure of itself. {self._thin()}, yet {belied.sum():,} of them are "
                    "in the unlikely arm. Give it larger leaves or a penalty, or use the built-in learner."
                )
            one_sided = {"ate": np.mean(self.propensity[self.shortfall > 0] < 0.5)}.get(self.estimand.name, 0.5)
            others = "estimand='att' or " * int(one_sided > 0.9) + "estimand='atc' or " * int(one_sided < 0.1)
            raise InputError(
                f"There is too little overlap. {self._thin()}, chiefly through {self.names[column]!r}, so much of "
                f"the sample has no counterpart in the other arm, and the average effect"
                f"{self.estimand.whom or ' over everyone'} is not identified. Pass {others}estimand='overlap' "
                f"(--estimand) for the effect among rows that have counterparts{remedy}, or drop covariates that "
                f"affect only the treatment.{site_hint(self._site(column))}"
            )

    def describe(self) -> tuple[list[str], list[Finding]]:
        """Notes and findings."""
        if not self.shortfall.any() and self.population.all():
            return [], []
        sample, column = self.sample, self.telling_column()
        name, values = self.names[column], sample.x[:, column]
        seen: dict[str, Any] = {"limits": self.limits, "site": self._site(column)}
        if not self.population.all():
            describe: Any = np.mean if np.isin(values, (0, 1)).all() else lambda v: np.quantile(v, [0.025, 0.975])
            seen |= {"n_trimmed": (~self.population).sum(), "n_left": self.population.sum(), "covariate": name}
            return [], [finding("trimmed", left=describe(values[self.population]), every=describe(values), **seen)]
        if self.unmatched <= NOTABLE:
            widened = "" if self.stated else ", and the interval is wider for that"
            return [f"{self._thin()}. Their effects rest on the outcome model{widened}."], []
        seen |= {"n_thin": np.count_nonzero(self.shortfall), "n_rows": len(values), "covariate": name}
        return [], [finding("poor_overlap", treatment=sample.treatments[0], **seen)]

    def telling_column(self) -> int:
        """The covariate that has most to do with lacking overlap."""
        thin = (self.shortfall > 0) | ~self.population
        return _telling(
            self.sample.x, np.array([thin & (self.propensity < 0.5), thin & (self.propensity >= 0.5)]) * 1.0
        )

    def _thin(self) -> str:
        thin = self.shortfall > 0
        rows = f"{plural(int(thin.sum()), 'row')} ({np.average(thin, weights=self.sample.weights):.1%})"
        return f"For {rows} the chance of treatment is outside {limits_text(self.limits)}"

    def _site(self, column: int) -> str | None:
        """Without `clusters`, a covariate of the site seems to decide a treatment that was given by site."""
        _, site, sizes = np.unique(self.sample.x[:, column], return_inverse=True, return_counts=True)
        whole = np.mean(np.bincount(site, self.sample.treated) % sizes == 0)
        likely = self.sample.clusters is None and _repeats(self.sample.x[:, column]) and whole >= 0.9
        return self.names[column] if likely else None


def _repeats(values: Array) -> bool:
    """Whether nearly every row shares its value, as at a site. A heap of zeros among earnings is not enough."""
    sizes = np.unique(values, return_counts=True)[1]
    return bool(np.mean(sizes > 1) >= 0.9 and sizes.mean() >= 3)


def treatment_chances(law: TreatmentLaw, overlap: Overlap | None) -> Array:
    """(values, n): the chance of each of the law's nodes, bounded as the weights are."""
    return np.broadcast_to(SLICES[:, None], law.nodes.shape) if overlap is None else overlap.chances


def dose_findings(
    laws: Sequence[TreatmentLaw], treatments: Sequence[str], covariates: Sequence[str], *, stated: bool = False
) -> list[Finding]:
    """Of the dose that the covariates predict best. One that they decide is refused, unless a model is `stated`."""
    law, name = max(zip(laws, treatments, strict=True), key=lambda each: each[0].explained)
    if law.explained < POOR:
        return []
    culprit = covariates[_telling(law.fitter.x, law.mean[None])]
    if law.explained > DECIDED and not stated:
        raise InputError(
            f"The treatment {name!r} is decided by the covariates, chiefly {culprit!r}, so its effect cannot be told "
            "from theirs. Leave that covariate out if it is not a confounder."
            + site_hint(culprit if law.fitter.groups is None and _repeats(law.t) else None)
        )
    return [finding("poor_overlap", treatment=name, n_rows=len(law.t), explained=law.explained, covariate=culprit)]


def _telling(x: Array, targets: Array) -> int:
    """The column of `x` whose value, or whose distance from its median, goes most with the rows of `targets`."""
    rows = thinned(len(x), 20_000)
    x, targets = x[rows], targets[:, rows] - targets[:, rows].mean(axis=1, keepdims=True)
    views = (x - x.mean(axis=0), np.abs(x - np.median(x, axis=0)))
    return int(np.max([np.abs(targets @ z).sum(axis=0) / (z.std(axis=0) + 1e-300) for z in views], axis=0).argmax())
