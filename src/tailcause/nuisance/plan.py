"""How the rows are dealt into folds, by one rule for every estimator."""

from dataclasses import dataclass

import numpy as np

from tailcause.data.sample import Sample
from tailcause.inference.folds import Folds, assign_folds
from tailcause.learners.crossfit import CrossFitter
from tailcause.learners.dictionary import Dictionary

SHORT = 400
"""With fewer rows than this there are by default no folds."""
FOLDS = 5
MORE_FOLDS = 10
"""With fewer than SHORT clusters, or rows in an arm, each fold can spare fewer of them."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The caller's options."""

    seed: int = 0
    n_folds: int | None = None
    n_repeats: int = 1
    n_jobs: int | None = None
    progress: bool = False
    own_learner: bool = False

    def fitters(self, sample: Sample) -> list[CrossFitter]:
        """One for each repeat. A cluster stays whole, unless the covariates give it a baseline that only its own rows
        can show."""
        n, whole = len(sample.y), None if sample.nested else sample.clusters
        units, n_folds = n if whole is None else int(whole.max()) + 1, self.n_folds
        strata = sample.arm if sample.arms else None
        scarce = min(units, n if strata is None else np.bincount(strata).min()) < SHORT
        if n_folds is None and (n >= SHORT or whole is not None or self.own_learner or self.n_repeats > 1):
            n_folds = min(MORE_FOLDS if scarce and not self.own_learner else FOLDS, units)
        dealt = [
            n_folds and Folds.of(assign_folds(n, n_folds, self.rng(repeat), clusters=whole, strata=strata))
            for repeat in range(self.n_repeats)
        ]
        return self.over(sample, [folds or None for folds in dealt])

    def over(self, sample: Sample, dealt: list[Folds | None]) -> list[CrossFitter]:
        rows = sample.x, sample.weights, sample.clusters, Dictionary.of(sample.x)
        return [
            CrossFitter(*rows, folds, self.seed + repeat, self.n_jobs, self.progress)
            for repeat, folds in enumerate(dealt)
        ]

    def rng(self, repeat: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, repeat])
