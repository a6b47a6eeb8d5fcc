"""From the fitted curves to the result: in the user's row order, with its diagnostics and findings."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.data.yes_no import mean_range
from tailcause.diagnostics.blanks import about_blanks
from tailcause.dose import cautions
from tailcause.dose.bounded import within
from tailcause.dose.curves import Curve, on_grid
from tailcause.dose.grid import FEW_ROWS, THIN, Grid
from tailcause.dose.local import Smoothing
from tailcause.dose.methods import describe
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.pipeline import Analysis
from tailcause.dose.result import DoseResponse, Observed
from tailcause.dose.study import Study
from tailcause.dose.timeline import as_given
from tailcause.nuisance.allowance import allowance_findings
from tailcause.nuisance.balance import under_overlap, with_doses
from tailcause.results.balance import Balance


def assemble(
    analyses: list[Analysis],
    sample: Sample,
    study: Study,
    points: Grid,
    smoothing: Smoothing,
    nuisances: Nuisances,
    options: Options,
) -> DoseResponse:
    first, problem, grid = analyses[0], study.problem, points.doses

    def pooled(name: str) -> Curve:
        repeats = [getattr(analysis, name) for analysis in analyses]
        curve = Curve.of(repeats, smoothing.at_points.points, smoothing.cells.heaps, points.reached, options.level)
        return within(curve, mean_range(sample.y))

    inliers = pooled("inliers")
    all_rows = inliers if first.all_rows is first.inliers else pooled("all_rows")
    if first.headline is first.inliers:
        headline = inliers
    else:
        headline = all_rows if first.headline is first.all_rows else pooled("headline")
    support = on_grid(first.headline.effective_rows, points.reached, 0.0)
    notes = np.where(points.reached & (support < FEW_ROWS - 1e-6), THIN, points.notes)

    doubtful = first.outliers if first.but_errors is first.inliers else first.decision.errors
    events = None
    if study.timeline is not None:
        doses = dict(zip(sample.treatments, problem.dose.T, strict=True))
        labels = sample.rows.labels[sample.rows.kept[study.order]]
        events = study.timeline.events(first.outliers, first.residuals, doses, labels)
    # A default grid is ours to choose, so its thin ends and empty corners are marked without a warning.
    warned = notes if points.given else np.where((notes == THIN) | (grid.shape[1] > 1), "", notes)
    adjusted, residuals = study.unsorted(first.adjusted), study.unsorted(first.residuals)
    time = None if sample.time is None else as_given(sample.time, sample.time_is_date)
    covariates = tuple(dict.fromkeys(sample.encoder.sources))
    names = {"outcome": sample.outcome, "treatments": sample.treatments, "covariates": covariates}
    names |= {"absorb": tuple(sample.absorbed)} if sample.absorbed else {}
    return DoseResponse(
        outcome=sample.outcome,
        treatments=sample.treatments,
        level=options.level,
        estimand=options.estimand,
        comparison=options.comparison,
        method=options.method,
        reason=_reason(first, options),
        grid=grid[:, 0] if grid.shape[1] == 1 else grid,
        **{field.name: getattr(headline, field.name) for field in fields(Curve)},
        inliers=inliers,
        all_rows=all_rows,
        support=support,
        support_note=notes,
        weights=sample.rows.expand(study.unsorted(first.weights)),
        outliers=sample.rows.expand(study.unsorted(first.outliers), fill=False),
        events=events,
        n_doubtful=int(doubtful.sum()) if first.decision.errors.any() and first.decision.matters else 0,
        but_errors=None if first.but_errors is first.inliers else pooled("but_errors").joint,
        observed=Observed(sample.rows, sample.t, sample.y, adjusted, residuals, time),
        methods=describe(first, sample, study, smoothing, nuisances, options, names | options.settings()),
        covariate_balance=_balance(sample, study, nuisances, options, ~first.outliers | (options.method != "shift")),
        diagnostics=_diagnostics(analyses, study, smoothing, nuisances, options),
        findings=(
            *cautions.about_gathering(first, study, sample, events),
            *cautions.about_rejection(first, study, sample, options),
            *nuisances.findings,
            *about_blanks(sample),
            *allowance_findings(first.allowance, _slope_se(first, smoothing)),
            *cautions.about_support(warned),
            *cautions.about_precision(first, study, sample, options),
        ),
        notes=(*sample.notes, *study.notes, *nuisances.notes),
        settings=names | options.settings() | ({"grid": grid.squeeze().tolist()} if points.given else {}),
    )


def _balance(sample: Sample, study: Study, nuisances: Nuisances, options: Options, kept: Array) -> Balance | None:
    if nuisances.overlap is not None:
        return under_overlap(nuisances.overlap, kept, used=not options.published)
    names = (*sample.encoder.names, *study.covariate_names[len(sample.encoder.names) :])
    ordered = replace(sample, t=study.problem.dose, x=nuisances.fitters[0].x, weights=study.problem.weights)
    return with_doses(ordered, nuisances.ratio * kept, used=not options.published, names=names)


def _slope_se(analysis: Analysis, smoothing: Smoothing) -> float:
    """Of the straight line through the headline curve on the grid, in the first dose."""
    doses = smoothing.at_points.points[: smoothing.n_grid, 0]
    line = (doses - doses.mean()) / (np.square(doses - doses.mean()).sum() or 1)
    return float(np.sqrt(max(line @ analysis.headline.spread.covariance[: len(line), : len(line)] @ line, 0)))


def _reason(analysis: Analysis, options: Options) -> str:
    if options.published:
        return f"The estimate is the published {options.method!r} curve, whose intervals allow for none of its bias."
    counted = "the mean of all rows" if options.method == "mean" else f"the {options.method!r} curve, as asked"
    return f"The estimate is {counted}. {analysis.decision.advice}"


def _diagnostics(
    analyses: list[Analysis], study: Study, smoothing: Smoothing, nuisances: Nuisances, options: Options
) -> dict[str, Any]:
    first, problem = analyses[0], study.problem
    size = problem.weights * np.abs(problem.y)
    facts: dict[str, Any] = {
        "n_rows": len(size),
        "n_rejected": int(first.outliers.sum()),
        "share_rejected": float(first.outliers.mean()),
        "outcome_share_rejected": float(size[first.outliers].sum() / size.sum()),
        "cutoff": options.rejection_cutoff,
        "noise_scale": float(np.median(first.scale)),
    }
    if problem.dose.shape[1] == 1 and not smoothing.cells.discrete:
        own_units = options.published or options.bandwidth is not None
        facts["bandwidth"] = first.headline.bandwidth * (1 if own_units else smoothing.cells.dose_per_position)
    if problem.x.shape[1] and not options.published:
        facts |= {
            "dose_explained": max(law.explained for law in nuisances.laws),
            "effective_share": nuisances.effective_share,
            "n_weights_capped": int(np.count_nonzero(nuisances.ratio >= nuisances.cap * (1 - 1e-9))),
            "weight_cap": nuisances.cap,
            "cross_fitting": nuisances.fitters[0].description,
            "outcome_learners": first.members,
            "treatment_learners": nuisances.laws[0].fit.members,
            "bias_allowance": first.allowance / (_slope_se(first, smoothing) or 1),
        }
    if study.clusters is not None:
        facts["n_clusters"] = int(study.clusters.max()) + 1
    if len(analyses) > 1:
        splits = np.array([analysis.headline.values[: smoothing.n_grid] for analysis in analyses])
        facts["split_sd"] = float(np.sqrt(splits.var(axis=0, ddof=1).mean()))
    return facts
