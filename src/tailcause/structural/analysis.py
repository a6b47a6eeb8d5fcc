"""The path of `structural_dml` from its options to a result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.censoring import described
from tailcause.data.options import as_setting, refuse_unused
from tailcause.data.sample import Sample, prepare
from tailcause.data.scaling import robust_scale
from tailcause.data.units import with_units
from tailcause.diagnostics.additive import about_additive
from tailcause.errors import FitError
from tailcause.estimands.populations import Estimand, estimand_of
from tailcause.families.counts import check_exposure, for_outcome
from tailcause.families.effects import check_effect
from tailcause.families.family import Family
from tailcause.families.registry import get_family
from tailcause.inference.parallel import one_blas_thread
from tailcause.learners.foreign import check_learner
from tailcause.nuisance.benchmarks import columns_of
from tailcause.nuisance.overlap import Overlap, dose_findings
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment, pooled
from tailcause.results.comparison import is_ratio
from tailcause.results.finding import Finding
from tailcause.results.grouped import SHORT_GROUP
from tailcause.results.postponed import Postponed
from tailcause.structural.assembly import build_result
from tailcause.structural.checked import Fitted
from tailcause.structural.comparison import compare_effects
from tailcause.structural.model import Model, family_model
from tailcause.structural.model_selection import select_model
from tailcause.structural.newton import UNFIT
from tailcause.structural.parametric import unit_entries
from tailcause.structural.peaks import Threshold, over_threshold
from tailcause.structural.preconditions import check_bounds, check_outcome, check_treatment, check_uncapped
from tailcause.structural.result import StructuralResult
from tailcause.structural.route import choose_route
from tailcause.structural.targets import TAIL_TARGETS, TargetSet, ask
from tailcause.structural.term_selection import always_entered
lazy from tailcause.structural.benchmarks import family_strengths
lazy from tailcause.structural.conditional import for_panel
lazy from tailcause.structural.custom import custom_model
lazy from tailcause.structural.given import across_units, among, describe, given_rows

MIN_ROWS = 15
ROW_ARGUMENTS = ("Y", "T", "X", "data", "absorb", "clusters", "sample_weight", "exposure", "time")
BOUNDS = ("censored", "truncated_at")
POSTPONED = ("models", "coefficients", "curves", "levels", "covariate_balance")
"""These take more than half of a short record's time."""


def analyse_briefly(**arguments: Any) -> StructuralResult:
    """For one short group among many: the same result, whose `POSTPONED` parts are worked out when first read."""
    if len(arguments["Y"]) >= SHORT_GROUP:
        return analyse(**arguments)
    later: dict[str, Any] = dict.fromkeys(POSTPONED, Postponed(partial(analyse, **arguments)))
    return replace(analyse(brief=True, **arguments), **later)


@one_blas_thread()
def analyse(*, fixed: dict[str, Any], brief: bool = False, **options: Any) -> StructuralResult:
    """`options` are those of `structural_dml`, and `brief` leaves the `POSTPONED` parts unfinished."""
    rows, bounds = ({name: options.pop(name, None) for name in names} for names in (ROW_ARGUMENTS, BOUNDS))
    options |= {"progress": options.get("progress", False), **fixed}
    model, estimand, given, learner = (options[name] for name in ("model", "estimand", "given", "treatment_learner"))
    published, stated = options["published"], model in ("constant", "linear")
    sample = prepare(**rows, **bounds, treated=options["treated"], stated=stated, min_rows=MIN_ROWS)
    check_treatment(sample)
    check_learner("treatment_learner", learner, "predict_proba" if sample.binary else "predict")
    population = estimand_of(estimand, sample)
    if published:
        refuse_unused("with published=True, which averages over everyone", estimand=estimand != "ate" or None)
    held = {name: value for name, value in fixed.items() if value is not None}
    own_rows = None if given is None else given_rows(given, sample, rows["X" if rows["data"] is None else "data"])
    sample, family, cut = _with_family(sample, options, rows, held, own_rows)
    if given is not None and own_rows is not None:
        refuse_unused("with given", estimand=estimand != "ate" or None, family=cut and True)
        sample, options["given"] = across_units(sample, own_rows), describe(given)
    masks = columns_of(options["benchmark"], sample)
    options["benchmark"] = tuple(masks) or None
    x_scale = robust_scale(sample.x)
    x = sample.x - x_scale[0]
    x /= x_scale[1]

    def model_of(effect: str) -> Model:
        if family is None:
            return custom_model(sample, x, options["loss_fn"], options["theta_dim"], options["theta_start"])
        return family_model(
            sample, x, family, held, effect, minima=options["minima"], published=published, threshold=cut
        )

    def targets_of(fit: Model) -> TargetSet:
        question = {name: options[name] for name in ("contrast", "at", "period", "threshold")}
        found = ask(
            fit, sample, options["target"], options["target_fn"], **question, ratio=is_ratio(options["comparison"])
        )
        return found if given is None or own_rows is None else among(found, given, own_rows, sample.weights)

    fit = model_of(options["effect"])
    asked = targets_of(fit)
    if (sample.nested or sample.absorbed) and family is not None and family.outcomes.yes_no:
        fit = replace(fit, problem=for_panel(fit.problem, sample, asked.name))
        asked = replace(asked, arms=(), level_of="") if fit.problem.firth else asked  # its chances are biased
    problem, route = fit.problem, choose_route(fit, x.shape[1], options)
    asked = asked.headline_only() if brief and not (sample.absorbed or route.cross_fit) else asked
    fitters = route.folds.fitters(replace(sample, x=x))
    laws = [fit_treatment(fitter, problem.t, sample.binary, learner) for fitter in fitters]
    overlap, notes, findings = _overlap(sample, laws, population, stated=stated or published)
    asked, required, level = asked.over(overlap), unit_entries(fit, sample, model), options["level"]
    try:
        form, splits, terms = select_model(
            problem, laws, overlap, asked, route, required=required, model=model, level=level, decided=sample.decided
        )
    except np.linalg.LinAlgError as error:
        raise FitError(f"The loss has no curvature left in some direction. {UNFIT}") from error
    fitted = Fitted(sample, replace(fit, problem=splits[0].problem), asked, splits[0], x, overlap, terms)
    settings = {name: as_setting(value) for name, value in options.items() if value is not None and name != "progress"}
    settings |= {"exposure": sample.exposure_name} if rows["exposure"] is not None else {}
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
        brief=brief,
    )
    if masks:
        result = result.benchmarked(lambda: family_strengths(masks, fitted, laws, form, learner))
    if published or sample.absorbed or brief:
        return result
    answerable = form != "network" and options["target_fn"] is None and not asked.ratio
    answered = (lambda each: targets_of(each).over(overlap)) if answerable else None
    outside = result.outside_range[sample.rows.kept]
    return replace(result, models=compare_effects(fit, terms, x, outside, model_of, answered))


def _with_family(
    sample: Sample, options: dict[str, Any], rows: dict[str, Any], held: dict[str, Any], own_rows: Array | None
) -> tuple[Sample, Family | None, Threshold | None]:
    """The sample as the family needs it, the family unless the loss is the user's, and the GPD's threshold."""
    name, target, effect, minima = (options[name] for name in ("family", "target", "effect", "minima"))
    if name != "gpd":
        peaks = {"above": options["above"], "time": rows["time"], "season": options.pop("season") or None}
        refuse_unused("unless family='gpd'", **peaks, run_length=options["run_length"])
    if options["loss_fn"] is not None:
        refuse_unused("with loss_fn", family=name, minima=minima or None, effect=effect != "both" or None, **held)
        refuse_unused("with loss_fn", exposure=rows["exposure"], benchmark=options["benchmark"], absorb=rows["absorb"])
        check_bounds(sample, None, options)
        return replace(with_units(sample, sample.y, stated=True, spreads=False), absorbed={}), None, None
    refuse_unused("without loss_fn", theta_dim=options["theta_dim"], theta_start=options["theta_start"])
    family, cut = get_family(("gev" if target in TAIL_TARGETS else "gumbel") if name is None else name), None
    if not family.extremes:
        refuse_unused(f"to the {family.name} family, which does not describe extremes", minima=minima or None)
    check_effect(family, effect)
    if rows["exposure"] is not None:
        check_exposure(family, target)
    check_bounds(sample, family, options)
    if family.peaks:
        sample, cut = over_threshold(sample, options)
    else:
        check_outcome(sample, family)
    family = for_outcome(family, sample.y, sample.outcome, target)
    check_uncapped(sample, family, tail=target in TAIL_TARGETS, minima=minima)
    spreads = family.indices[0].units != "none" and len(family.indices) > 1 and not family.peaks
    sample = with_units(sample, _index_scale(sample, family, effect), stated=True, spreads=spreads, singled=own_rows)
    options["family"] = family.name
    return sample, family, cut


def _overlap(
    sample: Sample, laws: list[TreatmentLaw], population: Estimand, *, stated: bool
) -> tuple[Overlap | None, list[str], list[Finding]]:
    """For two arms their overlap; and what there is to say of how far the covariates decide the treatment."""
    overlap = Overlap.of(sample, pooled(laws), population, stated=stated) if sample.binary else None
    if sample.absorbed or sample.decided:
        return overlap and Overlap.even(sample, population), *about_additive(sample)
    if overlap is None:
        return None, [], dose_findings(laws[:1], sample.treatments, sample.encoder.sources, stated=stated)
    overlap.refuse_unidentified(" or model='constant' to take the effect as the same for all")
    return overlap, *overlap.describe()


def _index_scale(sample: Sample, family: Family, effect: str) -> Array:
    """The outcome on about the scale of the family's first index."""
    y = sample.y / (1 if sample.exposure is None else sample.exposure)
    if family.outcomes.yes_no or (family.indices[0].units == "outcome" and effect != "proportional"):
        return y
    return np.log(np.maximum(y, y[y > 0].min(initial=np.abs(y).max()) / 2))


def _notes(fit: Model, x: Array) -> tuple[str, ...]:
    if len(always_entered(fit.problem, x.shape[1])) == x.shape[1]:
        return ()
    return (
        f"The data are too few for all {x.shape[1]:,} covariate columns, so only those that predict the outcome or the "
        "treatment were adjusted for. Many weak confounders could be missed.",
    )
