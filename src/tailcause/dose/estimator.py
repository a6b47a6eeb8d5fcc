"""`dose_response`: from the user's columns to the curve."""

from dataclasses import fields
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import refuse_unused
from tailcause.data.sample import Sample, prepare
from tailcause.dose import cautions
from tailcause.dose.curves import Curve, on_grid
from tailcause.dose.grid import FEW_ROWS, THIN, make_grid, snapped, why_unsupported
from tailcause.dose.local import Layout
from tailcause.dose.options import Options
from tailcause.dose.overlap import Overlap, density_ratio
from tailcause.dose.pipeline import Analysis, analyse, fit_outcome
from tailcause.dose.published import analyse_published
from tailcause.dose.result import DoseResponse, Observed
from tailcause.dose.series import as_given
from tailcause.dose.study import Study
from tailcause.errors import InputError
from tailcause.results.grouped import fit_by
from tailcause.robust.smoother import Cells, Smoother
from tailcause.robust.variables import Variables

MAX_DOSES = 3
MIN_ROWS = 20


def dose_response(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    grid: Any = None,
    method: str = "auto",
    learner: Any = None,
    bandwidth: float | None = None,
    cutoff: float | None = None,
    welsch_constant: float | None = None,
    published: bool = False,
    time: Any = None,
    window: int | None = None,
    buffer: int | None = None,
    dose_lags: int | None = None,
    outcome_lags: int | None = None,
    trend: bool = False,
    season: bool | float = False,
    treated: Any = None,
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
    """The average outcome at each dose, adjusted for covariates, when some outcomes may be wild.

    Y, T, X: the outcome, one to three doses, and the confounders: values, or column names in `data`.
    grid: the doses at which to estimate, one row for each point. By default, even steps over the bulk of the doses.
    method: "auto" leads with the inlier curve if the rejected rows look like errors or change nothing, and else with
        the mean. Or "shift", "mean", "huber", "quantile", "winsor", "tukey", "gnc_fixed".
    learner: a scikit-learn regressor in place of the built-in outcome model. It is cross-fitted.
    bandwidth: the Gaussian kernel's standard deviation, in the dose's units. By default it comes from the data.
    cutoff: the rejection limit in robust standard deviations: 3.75, or 3 with `published`.
    welsch_constant: the Welsch loss's width in the same units: 2.985.
    published: run the SHIFT paper's pipeline, for comparison.
    time: dates or numbers, which make the rows a series. Then `window` is the rolling MAD's length (50 rows), `buffer`
        the rows between a test block and its training rows, and `dose_lags`, `outcome_lags`, `trend` and `season`
        (True for a year, or a length in the units of time) add covariates.
    treated: for a two-valued text treatment, the level coded 1.
    clusters, sample_weight: rows that share their noise, and sampling weights.
    by: fit each group of rows separately.
    n_folds, n_repeats: cross-fit the outcome model. Without these or a learner, no result depends on `seed`.

    Returns a `DoseResponse`, or with `by` a `GroupedResult` of them.

    >>> from tailcause import datasets
    >>> d = datasets.dose("sinusoidal", contamination=0.1)
    >>> curve = dose_response(d.Y, d.T, d.X)
    >>> curve.method, bool((curve.outliers == d.outliers).mean() > 0.99)
    ('shift', True)
    """
    given = locals()
    chosen = {field.name: given[field.name] for field in fields(Options)}
    options = Options(**chosen)
    options.check(has_time=time is not None, has_clusters=clusters is not None)
    columns = {"Y": Y, "T": T, "X": X, "data": data, "clusters": clusters, "sample_weight": sample_weight, "time": time}
    if by is not None:
        return fit_by(dose_response, by, columns, {**chosen, "grid": grid, "treated": treated})
    sample = prepare(**columns, treated=treated, max_treatments=MAX_DOSES, min_rows=MIN_ROWS)
    if sample.t.shape[1] > 1:
        refuse_unused("to several doses", published=published or None, bandwidth=bandwidth)
    if sample.x.shape[1] == 0 and not (dose_lags or outcome_lags or trend or season):
        splitting = {"learner": learner, "n_folds": n_folds, "n_repeats": n_repeats if n_repeats > 1 else None}
        refuse_unused("without covariates, since there is no outcome model to fit", **splitting)
    return _estimate(sample, snapped(make_grid(grid, sample.t, sample.treatments), sample.t), grid is not None, options)


def _estimate(sample: Sample, grid: Array, own_grid: bool, options: Options) -> DoseResponse:
    study = Study.of(sample, options)
    problem = study.problem
    notes = why_unsupported(grid, problem.dose)
    reached = notes == ""
    if not reached.any():
        spans = (
            f"{name} runs from {t.min():g} to {t.max():g}"
            for name, t in zip(sample.treatments, sample.t.T, strict=True)
        )
        raise InputError(f"No point of grid can be estimated: the first is {notes[0]}. {'; '.join(spans)}.")
    overlap = density_ratio(problem)
    overlap_warnings = cautions.about_overlap(overlap, study, sample)
    layout = _lay_out(study, grid[reached], overlap, options)
    analyses = _analyses(study, options, layout)
    first = analyses[0]

    curves: dict[int, Curve] = {}
    for name in ("inliers", "all_rows", "headline"):
        if id(getattr(first, name)) not in curves:
            repeats = [getattr(analysis, name) for analysis in analyses]
            curves[id(repeats[0])] = Curve.of(
                repeats, layout.at_points.points, layout.cells.heaps, reached, options.level
            )
    headline = curves[id(first.headline)]
    support = on_grid(first.headline.effective_rows, reached, 0.0)
    notes[reached & (support < FEW_ROWS - 1e-6)] = THIN

    events = None
    if study.timeline is not None:
        doses = dict(zip(sample.treatments, problem.dose.T, strict=True))
        labels = sample.rows.labels[sample.rows.kept[study.order]]
        events = study.timeline.events(first.outliers, first.residuals, doses, labels)
    # A default grid is ours to choose, so its thin ends and empty corners are marked without a warning.
    warned = notes if own_grid else np.where((notes == THIN) | (grid.shape[1] > 1), "", notes)
    adjusted, residuals = study.unsorted(first.adjusted), study.unsorted(first.residuals)
    time = None if sample.time is None else as_given(sample.time, sample.time_is_date)
    covariates = tuple(dict.fromkeys(sample.encoder.sources))
    settings = {
        "outcome": sample.outcome,
        "treatments": sample.treatments,
        "covariates": covariates,
    } | options.settings()
    return DoseResponse(
        outcome=sample.outcome,
        treatments=sample.treatments,
        level=options.level,
        method=first.method,
        reason=_reason(first, options),
        grid=grid[:, 0] if grid.shape[1] == 1 else grid,
        **{field.name: getattr(headline, field.name) for field in fields(Curve)},
        inliers=curves[id(first.inliers)],
        all_rows=curves[id(first.all_rows)],
        support=support,
        support_note=notes,
        weights=sample.rows.expand(study.unsorted(first.weights)),
        outliers=sample.rows.expand(study.unsorted(first.outliers), fill=False),
        events=events,
        observed=Observed(sample.rows, sample.t, sample.y, adjusted, residuals, time),
        diagnostics=_diagnostics(analyses, study, layout, overlap, options),
        warnings=(
            *cautions.about_gathering(first, study, sample, events),
            *cautions.about_rejection(first, study, sample, options),
            *overlap_warnings,
            *cautions.about_support(warned),
            *cautions.about_precision(first, study, sample),
        ),
        notes=(*sample.notes, *study.notes),
        settings=settings | ({"grid": grid.squeeze().tolist()} if own_grid else {}),
    )


def _lay_out(study: Study, grid: Array, overlap: Overlap, options: Options) -> Layout:
    problem = study.problem
    cells = Cells.of(problem.dose, Variables.of(problem.search_rows().dose))
    if cells.discrete:
        reason = f"to a dose with only {len(cells.heaps)} values, each of which is estimated from its own rows"
        refuse_unused(reason, bandwidth=options.bandwidth, published=options.published or None)
    points = grid
    if grid.shape[1] == 1:
        # The curve is also kept at every cell, so that any two doses can be contrasted later.
        further = np.concatenate([cells.centres[:, 0], [problem.dose.min(), problem.dose.max()]])
        if options.published:
            low, high = np.quantile(problem.dose, [0.05, 0.95])
            further = np.linspace(min(low, grid.min()), max(high, grid.max()), 41)
        points = np.concatenate([grid, np.setdiff1d(further, grid)[:, None]])
    at_cells, at_points = (Smoother(cells, at, options.bandwidth is not None) for at in (cells.centres, points))
    weights = problem.weights * overlap.ratio
    return Layout(cells, at_cells, at_points, len(grid), study.units, problem.weights, weights, options.bandwidth)


def _analyses(study: Study, options: Options, layout: Layout) -> list[Analysis]:
    if options.published:
        return [analyse_published(study, options, layout, repeat) for repeat in range(options.n_repeats)]
    first = fit_outcome(study.problem, study, options)
    return [analyse(study, options, layout, first, repeat) for repeat in range(options.n_repeats)]


def _reason(analysis: Analysis, options: Options) -> str:
    if options.method != "auto":
        return f"The headline is the {options.method!r} curve, because that method was asked for."
    if options.published:
        return "The headline is the inlier curve of the published recipe, whose intervals allow for none of its bias."
    return analysis.decision.reason


def _diagnostics(
    analyses: list[Analysis], study: Study, layout: Layout, overlap: Overlap, options: Options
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
    if problem.dose.shape[1] == 1 and not layout.cells.discrete:
        own_units = options.published or options.bandwidth is not None
        facts["bandwidth"] = first.headline.bandwidth * (1 if own_units else layout.cells.dose_per_position)
    if problem.x.shape[1] and not options.published:
        facts |= {
            "dose_explained": float(overlap.explained.max()),
            "effective_share": overlap.effective_share,
            "n_weights_capped": overlap.n_capped,
            "weight_cap": overlap.cap,
        }
    if study.clusters is not None:
        facts["n_clusters"] = int(study.clusters.max()) + 1
    if len(analyses) > 1:
        splits = np.array([analysis.headline.values[0][: layout.n_grid] for analysis in analyses])
        facts["split_sd"] = float(np.sqrt(splits.var(axis=0, ddof=1).mean()))
    return facts
