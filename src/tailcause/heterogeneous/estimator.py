"""`cate`: who gains how much from a yes/no treatment, when some rows are wild."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tailcause.data.options import check_choice, check_number, check_shared, quoted, refuse_unused
from tailcause.data.sample import Sample, prepare
from tailcause.data.thinning import thinned
from tailcause.errors import InputError
from tailcause.estimands.populations import estimand_of
from tailcause.heterogeneous.arms import several_arms
from tailcause.heterogeneous.assemble import assemble
from tailcause.heterogeneous.pipeline import Pipeline
from tailcause.heterogeneous.xlearner import Learners
from tailcause.inference.parallel import one_blas_thread
from tailcause.learners.foreign import check_learner
from tailcause.nuisance.benchmarks import columns_of, strengths
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.within import beside_absorbed
from tailcause.results.comparison import is_ratio
from tailcause.results.grouped import fit_by

METHODS = ("mean", "shift", "huber")
ABSURD_DISTANCE = 200.0
"""In widths of the middle 96% of a covariate."""


@one_blas_thread()
def cate(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    estimand: str = "ate",
    comparison: str = "difference",
    method: str | None = None,
    learner: Any = None,
    effect_learner: Any = None,
    propensity_learner: Any = None,
    trim: float | None = None,
    published: bool = False,
    benchmark: Any = None,
    treated: Any = None,
    control: Any = None,
    absorb: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    seed: int = 0,
    level: float = 0.95,
    n_folds: int | None = None,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """The effect of a yes/no treatment `T` on `Y`: on average, and as a function of the covariates `X`.

    Each of `Y`, `T`, `X`, `clusters`, `sample_weight` and `by` is values, or column names in `data`.
    Without `X`, the arms are compared as they are, as in an A/B test.
    Returns a `CateResult`; for three or more arms an `ArmsResult`; or with `by` a `GroupedResult` of them.

    estimand: whose effect is averaged: everyone's ("ate"), that of the treated ("att") or of the controls ("atc"), or
        each row's in proportion to the variance of its treatment ("overlap").
    comparison: "ratio" divides the arms' means. The effects of single rows stay differences.
    method: "mean" (the default) counts every row in full; "shift" is SHIFT, which rejects wild rows and refits;
        "huber" bounds their pull, and is the default with `published`.
    learner, effect_learner, propensity_learner: scikit-learn regressors for the outcome in each arm and for the
        effect, and a classifier for the treatment. The default is a stack of splines, a network and boosting.
    trim: leave out of the average the rows whose chance of treatment is below this or above 1 minus this. Without it
        no row is left out, and data in which much of the sample has no counterpart are refused; 0 fits those too.
    published: the source's recipe, which is the Huber X-learner on five folds with no trimming.
    benchmark: covariates, by name, with which the sensitivity analysis compares a missed confounder.
    treated: the level of `T` that counts as treated.
    control: the level of `T` that every other is compared with.
    absorb: columns whose levels each get their own baseline, in an additive model that needs no overlap.
    n_folds: by default 5, or 10 with few clusters. Under 400 rows, the splines leave out one row at a time.
    """
    check_shared(seed=seed, level=level, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs)
    if method is None:
        method = "huber" if published else "mean"
    check_choice("method", method, METHODS)
    learners = {"learner": learner, "effect_learner": effect_learner, "propensity_learner": propensity_learner}
    for name, given in learners.items():
        check_learner(name, given, "predict_proba" if name == "propensity_learner" else "predict")
    if trim is not None and trim != 0:
        check_number("trim", trim, above=0, below=0.5)
    if published and method != "huber":
        raise InputError(f"method is {method!r}, but published=True is the Huber X-learner. Leave one of them out.")
    is_ratio(comparison)

    settings = {
        "estimand": estimand,
        "comparison": comparison,
        "method": method,
        "trim": trim,
        "published": published,
        "treated": treated,
        "control": control,
        "seed": seed,
    }
    settings |= {"level": level, "n_folds": n_folds, "n_repeats": n_repeats, "benchmark": benchmark}
    rows = {"Y": Y, "T": T, "X": X, "data": data, "clusters": clusters, "sample_weight": sample_weight}
    rows["absorb"] = absorb
    if by is not None:
        return fit_by(cate, by, rows, settings | learners | {"n_jobs": n_jobs, "progress": progress})

    sample = prepare(**rows, treated=treated, control=control, several_arms=True)
    if sample.arms is None:
        raise InputError(
            f"The treatment {sample.treatments[0]!r} has {len(np.unique(sample.t)):,} different values. If they are "
            "arms, name the control (--control). If they are doses, use dose_response (the command 'curve')."
        )
    if sample.absorbed:
        refuse_unused("with absorb, which states its own model", **learners, trim=trim, published=published or None)
        settings["absorb"] = tuple(sample.absorbed)
    if not sample.x.shape[1]:
        fitting = {"trim": trim, "published": published or None, "n_folds": n_folds, "n_repeats": n_repeats - 1 or None}
        refuse_unused("without covariates that vary, where the arms are compared as they are", **learners, **fitting)
    if published:
        trim, n_folds = trim or 0, n_folds or 5
    own = any(given is not None for given in learners.values())
    plan = Plan(seed=seed, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs, progress=progress, own_learner=own)
    chosen = Learners(learner, effect_learner, propensity_learner, by_arm=published)
    named = {name: value for name, value in rows.items() if _is_names(value) and name in ("clusters", "sample_weight")}
    settings |= {name: repr(given) for name, given in learners.items() if given is not None} | named
    settings |= {"covariates": tuple(covariate.name for covariate in sample.encoder.covariates)}
    arms, sample = sample.arms, beside_absorbed(_without_absurd_covariates(sample))
    masks = columns_of(benchmark, sample)
    settings["benchmark"] = tuple(masks) or None
    if not sample.binary:
        refuse_unused("to three or more arms, which have no sensitivity bound", benchmark=benchmark)
        two_only = {"estimand": estimand != "ate" or None, "published": published or None, "trim": settings["trim"]}
        refuse_unused(
            "to three or more arms, which are compared over everyone", **two_only, effect_learner=effect_learner
        )
        return several_arms(sample, chosen, plan, settings | {"control": arms[0]})
    pipeline = Pipeline(sample, estimand_of(estimand, sample), chosen, plan, huber=method == "huber", trim=trim)
    result = assemble(pipeline, method, level, settings | {"treated": arms[1], "control": None})
    measure = partial(strengths, masks, pipeline.laws, pipeline.overlap, partial(pipeline.residuals, method))
    return result.benchmarked(partial(measure, propensity_learner)) if masks else result


def _is_names(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and len(value) <= 2)


def _without_absurd_covariates(sample: Sample) -> Sample:
    """A slipped digit would give its row an extreme propensity and an extreme residual at once."""
    low, high = np.quantile(sample.x[thinned(len(sample.x), 20_000)], [0.02, 0.98], axis=0, method="nearest")
    reach = np.where(high > low, ABSURD_DISTANCE * (high - low), np.inf)
    absurd = (sample.x < low - reach) | (sample.x > high + reach)
    if not absurd.any():
        return sample
    rows, columns = (np.flatnonzero(absurd.any(axis=axis)) for axis in (1, 0))
    note = (
        f"Values of {quoted(sample.encoder.names[j] for j in columns)} far beyond all others were pulled in to the "
        f"rest, in {sample.rows.text(rows)}. Make them blanks if they are codes."
    )
    return replace(sample, x=np.where(absurd, np.clip(sample.x, low, high), sample.x), notes=(*sample.notes, note))
