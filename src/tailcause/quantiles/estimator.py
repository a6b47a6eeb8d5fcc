"""`quantile_effects`: the options, and the path from a table to a result."""

from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.arms import check_arms
from tailcause.data.options import check_choice, check_number, check_shared, refuse_unused
from tailcause.data.sample import prepare
from tailcause.data.units import with_units
from tailcause.errors import InputError
from tailcause.estimands.populations import ESTIMANDS
from tailcause.inference.parallel import one_blas_thread
from tailcause.learners.foreign import check_learner
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.treatment import fit_treatment, pooled
from tailcause.quantiles.assemble import assemble
from tailcause.quantiles.balance import OutcomeModel
from tailcause.results.comparison import is_ratio
from tailcause.results.grouped import fit_by

USUAL = {"quantile": (0.1, 0.25, 0.5, 0.75, 0.9), "upper": (0.9, 0.95, 0.99), "lower": (0.01, 0.05, 0.1)}
MOST_QUANTILES = 200


@one_blas_thread()
def quantile_effects(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    quantiles: Any = None,
    target: str = "quantile",
    tail: str | None = None,
    comparison: str = "difference",
    estimand: str = "ate",
    propensity_learner: Any = None,
    treated: Any = None,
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
    """The quantiles of `Y` if everyone had the yes/no treatment `T`, against those if nobody had, adjusted for `X`.

    Each of `Y`, `T`, `X`, `clusters`, `sample_weight` and `by` is values, or column names in `data`.
    Returns a `QuantileEffects`, or with `by` a `GroupedResult` of them.

    quantiles: probabilities between 0 and 1, answered in the order given. Beyond an arm's last 15 values, at either
        end, a generalised Pareto tail continues it.
    target: "quantile", or "expected_shortfall", the mean beyond the quantile.
    tail: whether an expected shortfall is the mean above ("upper") or below ("lower"). It is needed below the median.
    comparison: "difference", or "ratio", whose interval is made on the log scale.
    estimand: whose outcomes: everyone's ("ate"), the treated's ("att"), the controls' ("atc"), or "overlap".
    propensity_learner: a scikit-learn classifier for the treatment, in place of the default stack.
    treated: the level of `T` that counts as treated.
    absorb: columns of many levels to adjust for. Each level needs rows of both arms.
    """
    check_shared(seed=seed, level=level, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs)
    check_choice("target", target, ("quantile", "expected_shortfall"))
    is_ratio(comparison)
    check_choice("estimand", estimand, ESTIMANDS)
    check_learner("propensity_learner", propensity_learner, "predict_proba")
    asked, tail = _question(quantiles, target, tail)
    if X is None:
        unused = {"propensity_learner": propensity_learner, "n_folds": n_folds, "n_repeats": n_repeats - 1 or None}
        refuse_unused("without covariates, as no model is learned", **unused)

    settings: dict[str, Any] = {"quantiles": tuple(asked.tolist()), "target": target, "tail": tail}
    settings |= {"comparison": comparison, "estimand": estimand, "treated": treated, "seed": seed, "level": level}
    settings |= {"n_folds": n_folds, "n_repeats": n_repeats}
    rows = {"Y": Y, "T": T, "X": X, "data": data, "clusters": clusters, "sample_weight": sample_weight}
    rows["absorb"] = absorb
    if by is not None:
        running = {"propensity_learner": propensity_learner, "n_jobs": n_jobs, "progress": progress}
        return fit_by(quantile_effects, by, rows, settings | running)

    sample = prepare(**rows, treated=treated)
    if sample.arms is None:
        raise InputError(
            f"The treatment {sample.treatments[0]!r} has {len(np.unique(sample.t)):,} different values, but "
            "quantile_effects compares two. Keep the rows of two of them."
        )
    check_arms(sample, np.ones(len(sample.y), dtype=bool))
    settings |= {"treated": sample.arms[1], "covariates": tuple(each.name for each in sample.encoder.covariates)}
    settings |= {name: rows[name] for name in ("absorb", "clusters", "sample_weight") if _is_names(rows[name])}
    if own := propensity_learner is not None:
        settings["propensity_learner"] = repr(propensity_learner)

    sample = with_units(sample, sample.y)
    plan = Plan(seed=seed, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs, progress=progress, own_learner=own)
    laws = [fit_treatment(fitter, sample.t[:, 0], True, propensity_learner) for fitter in plan.fitters(sample)]
    overlap = Overlap.of(sample, pooled(laws), ESTIMANDS[estimand])
    overlap.refuse_unidentified()
    return assemble(overlap, OutcomeModel.of(laws, overlap), settings)


def _is_names(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and len(value) <= 2)


def _question(quantiles: Any, target: str, tail: str | None) -> tuple[Array, str | None]:
    """The probabilities, and for an expected shortfall its tail."""
    if target == "quantile":
        refuse_unused("to quantiles: for the lower tail, ask for small ones, such as 0.001", tail=tail)
    elif tail is not None:
        check_choice("tail", tail, ("upper", "lower"))
    if quantiles is None:
        quantiles = USUAL[target if target == "quantile" else tail or "upper"]
    given = np.ravel(np.array(quantiles, dtype=object))
    if not 1 <= len(given) <= MOST_QUANTILES:
        raise InputError(f"quantiles has {len(given):,} values, but needs from 1 to {MOST_QUANTILES}.")
    for each in given:
        check_number("A value in quantiles (0.99 for the 99th percentile)", each, above=0, below=1)
    if target == "expected_shortfall" and tail is None:
        if given.min() < 0.5:
            raise InputError(
                f"The expected shortfall at {given.min():g} may mean the mean below that quantile or the mean above "
                "it. Give tail='lower' (--tail lower) or tail='upper'."
            )
        tail = "upper"
    return given.astype(float), tail
