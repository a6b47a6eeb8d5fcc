"""From a checked sample to an average effect under any way of treating the wild rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.heterogeneous.models import CrossFitter, Learners, Prediction, problem_on
from tailcause.heterogeneous.overlap import Overlap
from tailcause.heterogeneous.rejection import Outcome, Rejection, judge_arm
from tailcause.heterogeneous.result import Answer
from tailcause.heterogeneous.xlearner import Learnt, x_learner
from tailcause.inference.folds import assign_folds
from tailcause.inference.influence import Uncertainty, average, pool_repeats, unseen_variance
from tailcause.inference.parallel import parallel_map
from tailcause.learners.predictor import Predictor
from tailcause.results.format1_predictors import effect_function

FEWEST_ROWS = 10
FEWEST_CLUSTERS = 4
LEARNER_FOLDS = 5
SPLINE_FOLDS = 20
"""Folds of the built-in splines cost almost nothing."""


def check_arms(sample: Sample, treated: Array, among: Array, context: str = "") -> int:
    """Refuse an arm that is too small to fit. Returns the independent rows or clusters in the smaller one."""
    assert sample.arms is not None
    sizes = []
    for label, arm in zip(sample.arms, (among & ~treated, among & treated), strict=True):
        rows = int(arm.sum())
        sizes.append(rows if sample.clusters is None else len(np.unique(sample.clusters[arm])))
        if rows < FEWEST_ROWS or sizes[-1] < FEWEST_CLUSTERS:
            seen, needed = plural(rows, "row"), f"{FEWEST_ROWS} rows"
            if sample.clusters is not None:
                seen, needed = f"{seen} in {plural(sizes[-1], 'cluster')}", f"{needed} in {FEWEST_CLUSTERS} clusters"
            raise InputError(
                f"{context}The arm {sample.treatments[0]} = {label} has {'only ' * (rows > 0)}{seen}, which is too "
                f"small to fit: each arm needs at least {needed}. Use data with more rows in that arm."
            )
    return min(sizes)


@dataclass(frozen=True)
class Estimated:
    """An answer, with its per-row values (n,) averaged over the repeated splits."""

    answer: Answer
    repeats: Array
    effects: Array
    psi: Array
    residual_square: Array


class Pipeline:
    """Finds the wild rows, the propensity and the overlap once; `estimate` then gives any number of answers."""

    def __init__(
        self,
        sample: Sample,
        learners: Learners,
        *,
        huber: bool,
        trim: float | None,
        seed: int,
        n_folds: int | None,
        n_repeats: int,
        n_jobs: int | None,
        progress: bool,
    ) -> None:
        self.sample, self.learners, self.n_jobs, self.progress = sample, learners, n_jobs, progress
        self.treated = treated = sample.t[:, 0] == sample.t.max()
        smaller_arm = check_arms(sample, treated, np.ones(len(treated), dtype=bool))
        self.n_folds = n_folds or self._default_folds(n_repeats, smaller_arm)
        self.fitters = [self._fitter(np.random.default_rng([seed, repeat])) for repeat in range(n_repeats)]

        # Either value of a yes/no outcome is ordinary, however rare.
        self.two_valued = bool(np.isin(sample.y, (sample.y.min(), sample.y.max())).all())
        self.rejection = Rejection.none(sample.y) if self.two_valued else self._judge(huber)

        fit_propensity = partial(CrossFitter.propensity, treated=treated)
        self.propensities: list[Prediction] = self._each(fit_propensity, self.fitters, "Fitting the propensity")
        self.propensity = np.mean([found.held_out for found in self.propensities], axis=0)
        self.overlap = Overlap.of(self.propensity, treated, sample.weights, trim)
        if trim is None:
            self.overlap.refuse_unidentified(sample, self.propensity)
        self.smaller_arm = smaller_arm if self.overlap.population.all() else self._check_trimmed()
        self.population = population = self.overlap.population
        self.clusters, self.crossed = among(sample.clusters, population), among(sample.crossed, population)

    def estimate(self, outcomes: Sequence[Outcome], level: float) -> list[Estimated]:
        splits = list(zip(self.fitters, self.propensities, strict=True))
        tasks = [(outcome, *split) for outcome in outcomes for split in splits]
        learnt = self._each(partial(_learn, self.treated, self.overlap), tasks, "Fitting the effects")
        return [
            self._pool(learnt[i * len(splits) : (i + 1) * len(splits)], outcome, level)
            for i, outcome in enumerate(outcomes)
        ]

    def _check_trimmed(self) -> int:
        sample, overlap = self.sample, self.overlap
        context = (
            f"The covariates, above all {sample.encoder.sources[overlap.telling_column(sample.x, self.propensity)]!r}, "
            f"all but decide the treatment: {np.mean(overlap.outside):.0%} of rows have a chance of treatment outside "
            f"{overlap.limits_text}, and were trimmed. "
        )
        return check_arms(sample, self.treated, overlap.population, context)

    def _default_folds(self, n_repeats: int, smaller_arm: int) -> int | None:
        """None leaves out one row at a time, which needs no random split."""
        clusters = self.sample.clusters
        if not self.learners.built_in:
            return min(LEARNER_FOLDS, smaller_arm)
        if clusters is not None:
            return min(SPLINE_FOLDS, int(clusters.max()) + 1)
        return None if n_repeats == 1 else SPLINE_FOLDS

    def _fitter(self, rng: np.random.Generator) -> CrossFitter:
        sample, folds = self.sample, None
        if self.n_folds is not None:
            folds = assign_folds(len(sample.y), self.n_folds, rng, clusters=sample.clusters, strata=self.treated)
        seed = int(rng.integers(2**32))
        return CrossFitter(
            sample.x, sample.weights, sample.clusters, folds, self.learners, seed, self.n_jobs, self.progress
        )

    def _judge(self, huber: bool) -> Rejection:
        sample, treated = self.sample, self.treated
        arms = [problem_on(arm, sample.y, sample.x, sample.weights, sample.clusters) for arm in (~treated, treated)]
        control, exposed = self._each(partial(judge_arm, huber=huber), arms, "Finding wild rows")
        return Rejection.join(control, exposed, treated)

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any], label: str) -> list[Any]:
        if not self.learners.built_in:  # the cores go to the learner's folds instead
            return [work(item) for item in items]
        return parallel_map(work, items, n_jobs=self.n_jobs, progress=label if self.progress else None)

    def _allowance(self, split: Learnt, used: Array) -> float:
        """The variance that the scores cannot show: from rare values that an arm missed, and from want of overlap.

        Where a row has no counterpart, nothing checks the model of its other outcome. That model may be out by as much
        as rows like it differ anyway: by their noise, and by the spread of their effects.
        """
        rows, weights = self.population & used, self.sample.weights
        shares = (weights * split.balance)[rows] / (weights @ self.population)
        unchecked = np.average(split.residuals[rows] ** 2, weights=weights[rows]) + split.effects[rows].var()
        return (
            unseen_variance(shares, split.residuals[rows], self.treated[rows]) + self.overlap.unmatched**2 * unchecked
        )

    def _pool(self, learnt: list[Learnt], outcome: Outcome, level: float) -> Estimated:
        weights = self.sample.weights[self.population]
        estimates, parts = zip(*(average(split.psi[self.population], weights) for split in learnt), strict=True)
        repeats = np.array(estimates)
        spreads = [Uncertainty.of(part, self.clusters, self.crossed) for part in parts]
        estimate, spread = pool_repeats(repeats[:, None], spreads)
        allowance = np.mean([self._allowance(split, outcome.used) for split in learnt])
        # The smaller arm's share of the variance is known no better than its size allows.
        spread = Uncertainty(spread.covariance + allowance, np.minimum(spread.dof, self.smaller_arm - 1))
        answer = Answer(
            estimate=estimate.item(),
            se=spread.se.item(),
            ci_lower=(estimate - spread.margin(level)).item(),
            ci_upper=(estimate + spread.margin(level)).item(),
            p_value=spread.p_value(estimate).item(),
            predictor=_predictor(self.sample, learnt),
        )
        return Estimated(
            answer,
            repeats,
            effects=np.mean([split.effects for split in learnt], axis=0),
            psi=np.mean([split.psi for split in learnt], axis=0),
            residual_square=np.mean([np.square(split.residuals) for split in learnt], axis=0) / outcome.used.mean(),
        )


def _learn(treated: Array, overlap: Overlap, task: tuple[Outcome, CrossFitter, Prediction]) -> Learnt:
    outcome, fitter, propensity = task
    return x_learner(fitter, treated, outcome, propensity, overlap)


def _predictor(sample: Sample, learnt: list[Learnt]) -> Predictor:
    """These models have the fields that format 1 gave them, so its translator serves."""

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {name: item if name == "fitted" else plain(item) for name, item in vars(value).items()}
        return tuple(map(plain, value)) if isinstance(value, tuple) else value

    return Predictor(sample.encoder, effect_function([plain(split.model) for split in learnt]))
