"""`structural_dml`: the options, checked, and the path from them to a result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.censoring import described
from tailcause.data.options import as_setting, check_shared, nearest, refuse_unused
from tailcause.data.sample import Sample, prepare
from tailcause.data.scaling import robust_scale
from tailcause.data.units import with_units
from tailcause.diagnostics.additive import about_additive
from tailcause.errors import FitError, InputError
from tailcause.estimands.populations import estimand_of
from tailcause.families.counts import check_exposure, for_outcome
from tailcause.families.effects import check_effect
from tailcause.families.family import Family
from tailcause.families.registry import FAMILIES, get_family
from tailcause.inference.parallel import one_blas_thread
from tailcause.learners.foreign import check_learner
from tailcause.nuisance.benchmarks import columns_of
from tailcause.nuisance.overlap import Overlap, dose_findings
from tailcause.nuisance.treatment import fit_treatment, pooled
from tailcause.results.comparison import is_ratio
from tailcause.results.grouped import fit_by
from tailcause.structural.assembly import build_result
from tailcause.structural.benchmarks import family_strengths
from tailcause.structural.checked import Fitted
from tailcause.structural.comparison import compare_effects
from tailcause.structural.custom import custom_model
from tailcause.structural.given import across_units, among, describe, given_rows
from tailcause.structural.model import Model, family_model
from tailcause.structural.model_selection import select_model
from tailcause.structural.newton import UNFIT
from tailcause.structural.parametric import unit_entries
from tailcause.structural.peaks import over_threshold
from tailcause.structural.preconditions import check_bounds, check_outcome, check_treatment, check_uncapped
from tailcause.structural.route import choose_route
from tailcause.structural.targets import TAIL_TARGETS, TargetSet, ask
from tailcause.structural.term_selection import always_entered

MIN_ROWS = 15
_ROW_ARGUMENTS = ("Y", "T", "X", "data", "absorb", "clusters", "sample_weight", "exposure", "time")


@one_blas_thread()
def structural_dml(
    Y: Any,
    T: Any,
    X: Any = None,
    family: str | None = None,
    *,
    data: Any = None,
    target: str | None = None,
    estimand: str = "ate",
    comparison: str = "difference",
    effect: str = "both",
    period: float | Sequence[float] | None = None,
    threshold: float | None = None,
    contrast: Sequence[Any] | None = None,
    at: Any = None,
    given: Mapping[str, Any] | None = None,
    minima: bool = False,
    above: float | None = None,
    time: Any = None,
    season: bool | float = False,
    run_length: float | None = None,
    exposure: Any = None,
    censored: Any = None,
    truncated_at: Any = None,
    treated: Any = None,
    loss_fn: Callable[..., Any] | None = None,
    theta_dim: int | None = None,
    theta_start: Sequence[float] | None = None,
    target_fn: Callable[..., Any] | None = None,
    model: str = "auto",
    treatment_learner: Any = None,
    published: bool = False,
    hidden_dims: Sequence[int] | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    benchmark: Any = None,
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
    **fixed: float | None,
) -> Any:
    """The average effect of a treatment in a model whose first index is α(X) + β(X) T.

    Args:
        Y, T, X: The outcome, the treatment and the covariates: values, or column names in `data`.
        family: "gumbel" (the default), "gev" (the default for tail targets), or another registered family.
        target: "beta" (the default), "mean", "ame", "return_level", "exceedance" or "expected_shortfall".
        estimand: For a yes/no treatment, whose effect is averaged: "ate" (everyone), "att", "atc" or "overlap".
        comparison: "ratio" divides the levels at two treatments. The target is then "mean" unless it is given.
        effect: What the treatment moves: "both" the location and the scale; the location alone ("shift"); or the
            whole outcome, by a factor ("proportional").
        period: The return period in blocks, or a list of them. `threshold` is the exceedance's.
        contrast: Two treatments to compare; by default the two arms, or the quartiles. `at` asks for one level.
        given: The answer is for the rows that have these values, such as `{"station": "Leeds"}`, from a fit to all.
        minima: The outcome is a block minimum. The answer is in the outcome's own direction.
        above: For the gpd family, the threshold, which is otherwise chosen. With dates as `time`, periods are in years.
            `season` adjusts for a cycle, where True is a year, and peaks within `run_length` of another count once.
        exposure: For a family of counts, each row's time or size at risk. The answer is then about the rate.
        censored: For gamma, lognormal or weibull, which outcomes are only lower bounds: True and False, or the limit.
        truncated_at: For the same families, the least outcome that could have been recorded.
        treated: The level of a two-valued treatment that counts as treated.
        loss_fn: `loss_fn(y, t, theta)` for one row in `jax.numpy`, in place of a family; see `theta_dim`.
        target_fn: `target_fn(x, theta)` or `target_fn(x, theta, t)` for one row, in place of a named target.
        model: "auto", "constant", "linear" or "network". The last is cross-fitted; a learner or fold option asks
            for it.
        treatment_learner: A scikit-learn classifier for a yes/no treatment, or regressor for a dose.
        hidden_dims, epochs, lr: These put the published network, so set, in the place of the stack.
        published: Run the published recipe as written, for comparison.
        benchmark: Covariates, by name, with which the sensitivity analysis compares a missed confounder.
        absorb: Columns whose levels each get their own baseline in α, such as stations and years.
        by: A column of groups. One fit is made for each, and a `GroupedResult` is returned.
        fixed: A family's constant to hold, such as `scale=1.0`, `shape`, `df`, `overdispersion` or `precision`.

    Returns:
        A `StructuralResult`.
    """
    options: dict[str, Any] = {name: value for name, value in locals().items() if name not in ("by", "fixed")} | fixed
    check_shared(seed=seed, level=level, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs)
    _check_fixed_names(fixed, options)
    row_arguments = {name: options.pop(name) for name in _ROW_ARGUMENTS}
    bounds = {name: options.pop(name) for name in ("censored", "truncated_at")}
    if by is not None:
        refuse_unused("with by: it picks rows from one fit to all", given=given)
        numbers = {name: bounds.pop(name) for name in list(bounds) if isinstance(bounds[name], Real)}
        return fit_by(structural_dml, by, row_arguments | bounds, options | numbers)

    sample = prepare(
        **row_arguments, **bounds, treated=treated, stated=model in ("constant", "linear"), min_rows=MIN_ROWS
    )
    check_treatment(sample)
    check_learner("treatment_learner", treatment_learner, "predict_proba" if sample.binary else "predict")
    population = estimand_of(estimand, sample)
    if published:
        refuse_unused("with published=True, which averages over everyone", estimand=estimand != "ate" or None)
    held = {name: value for name, value in fixed.items() if value is not None}
    own_rows = None if given is None else given_rows(given, sample, X if data is None else data)
    chosen, cut = None, None
    if family != "gpd":
        refuse_unused("unless family='gpd'", above=above, time=time, season=season or None, run_length=run_length)
        del options["season"]
    if loss_fn is None:
        refuse_unused("without loss_fn", theta_dim=theta_dim, theta_start=theta_start)
        chosen = get_family(("gev" if target in TAIL_TARGETS else "gumbel") if family is None else family)
        if not chosen.extremes:
            refuse_unused(f"to the {chosen.name} family, which does not describe extremes", minima=minima or None)
        check_effect(chosen, effect)
        if exposure is not None:
            check_exposure(chosen, target)
        check_bounds(sample, chosen, options)
        if chosen.peaks:
            sample, cut = over_threshold(sample, options)
        else:
            check_outcome(sample, chosen)
        chosen = for_outcome(chosen, sample.y, sample.outcome, target)
        check_uncapped(sample, chosen, tail=target in TAIL_TARGETS, minima=minima)
        spreads = chosen.indices[0].units != "none" and len(chosen.indices) > 1 and not chosen.peaks
        sample = with_units(
            sample, _index_scale(sample, chosen, effect), stated=True, spreads=spreads, singled=own_rows
        )
        options["family"] = chosen.name
    else:
        refuse_unused("with loss_fn", family=family, minima=minima or None, effect=effect != "both" or None, **held)
        refuse_unused("with loss_fn", exposure=exposure, benchmark=benchmark, absorb=absorb)
        check_bounds(sample, None, options)
        sample = replace(with_units(sample, sample.y, stated=True, spreads=False), absorbed={})
    if given is not None and own_rows is not None:
        refuse_unused("with given", estimand=estimand != "ate" or None, family=family == "gpd" or None)
        sample, options["given"] = across_units(sample, own_rows), describe(given)
    masks = columns_of(benchmark, sample)
    options["benchmark"] = tuple(masks) or None
    x_scale = robust_scale(sample.x)
    x = sample.x - x_scale[0]
    x /= x_scale[1]

    def model_of(effect: str) -> Model:
        if chosen is None:
            assert loss_fn is not None
            return custom_model(sample, x, loss_fn, theta_dim, theta_start)
        return family_model(sample, x, chosen, held, effect, minima=minima, published=published, threshold=cut)

    def targets_of(fit: Model) -> TargetSet:
        question = {"contrast": contrast, "at": at, "period": period, "threshold": threshold}
        found = ask(fit, sample, target, target_fn, **question, ratio=is_ratio(comparison))
        return found if given is None or own_rows is None else among(found, given, own_rows, sample.weights)

    fit = model_of(effect)
    asked = targets_of(fit)
    if sample.nested and asked.name == "beta" and chosen is not None and chosen.outcomes.yes_no:
        fit = replace(fit, problem=replace(fit.problem, firth=True))
    problem, route = fit.problem, choose_route(fit, x.shape[1], options)
    fitters = route.folds.fitters(replace(sample, x=x))
    laws = [fit_treatment(fitter, problem.t, sample.binary, treatment_learner) for fitter in fitters]
    stated = published or model in ("constant", "linear")
    overlap = Overlap.of(sample, pooled(laws), population, stated=stated) if sample.binary else None
    if sample.absorbed or sample.decided:
        notes, findings = about_additive(sample)
        overlap = overlap and Overlap.even(sample, population)
    elif overlap is None:
        notes, findings = [], dose_findings(laws[:1], sample.treatments, sample.encoder.sources, stated=stated)
    else:
        overlap.refuse_unidentified(" or model='constant' to take the effect as the same for all")
        notes, findings = overlap.describe()
    asked, required = asked.over(overlap), unit_entries(fit, sample, model)
    try:
        form, splits, terms = select_model(
            problem, laws, overlap, asked, route, required=required, model=model, level=level, decided=sample.decided
        )
    except np.linalg.LinAlgError as error:
        raise FitError(f"The loss has no curvature left in some direction. {UNFIT}") from error
    fitted = Fitted(sample, replace(fit, problem=splits[0].problem), asked, splits[0], x, overlap, terms)
    settings = {name: as_setting(value) for name, value in options.items() if value is not None and name != "progress"}
    settings |= {"exposure": sample.exposure_name} if exposure is not None else {}
    settings |= {name: described(value) for name, value in bounds.items() if value is not None}
    settings |= {"absorb": tuple(sample.absorbed)} if sample.absorbed else {}
    result = build_result(
        fitted,
        splits,
        x_scale,
        form=form,
        reason=route.reason,
        notes=(*notes, *(_notes(fit, x) if form != "network" else ())),
        findings=findings,
        settings=settings,
    )
    if masks:
        result = result.benchmarked(lambda: family_strengths(masks, fitted, laws, form, treatment_learner))
    if published or sample.absorbed:
        return result
    answered = (lambda each: targets_of(each).over(overlap)) if form != "network" and target_fn is None else None
    answered = None if asked.ratio else answered
    outside = result.outside_range[sample.rows.kept]
    return replace(result, models=compare_effects(fit, terms, x, outside, model_of, answered))


def _index_scale(sample: Sample, family: Family, effect: str) -> Array:
    """The outcome on about the scale of the family's first index."""
    y = sample.y / (1 if sample.exposure is None else sample.exposure)
    if family.outcomes.yes_no or (family.indices[0].units == "outcome" and effect != "proportional"):
        return y
    return np.log(np.maximum(y, y[y > 0].min(initial=np.abs(y).max()) / 2))


def _check_fixed_names(fixed: dict[str, Any], options: dict[str, Any]) -> None:
    known = {index.option for family in FAMILIES.values() for index in family.indices if index.option}
    for name in fixed.keys() - known:
        raise InputError(f"structural_dml has no option {name!r}.{nearest(name, (options.keys() - {name}) | known)}")


def _notes(fit: Model, x: Array) -> tuple[str, ...]:
    if len(always_entered(fit.problem, x.shape[1])) == x.shape[1]:
        return ()
    return (
        f"The data are too few for all {x.shape[1]:,} covariate columns, so only those that predict the outcome or the "
        "treatment were adjusted for. Many weak confounders could be missed.",
    )
