"""`dose_response`: from the user's columns to the curve."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import refuse_unused
from tailcause.data.sample import prepare
from tailcause.data.units import with_units
from tailcause.dose.assembly import assemble
from tailcause.dose.grid import Grid
from tailcause.dose.local import Smoothing
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.pipeline import analyse
from tailcause.dose.published import analyse_published
from tailcause.dose.study import Study
from tailcause.errors import InputError
from tailcause.inference.parallel import one_blas_thread, parallel_map
from tailcause.learners.variables import Variables
from tailcause.results.grouped import fit_by
from tailcause.robust.smoother import Cells, Smoother

MAX_DOSES = 3
MIN_ROWS = 20


@one_blas_thread()
def dose_response(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    grid: Any = None,
    estimand: str = "ate",
    comparison: str = "difference",
    method: str | None = None,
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
    """The average outcome at each dose, adjusted for covariates, when some outcomes may be wild.

    Y, T, X: the outcome, one to three doses, and the confounders: values, or column names in `data`.
    grid: the doses at which to estimate, one row for each point. By default, even steps over the bulk of the doses.
    estimand: for a yes/no treatment, whose outcomes are averaged: "ate" (everyone), "att", "atc" or "overlap".
    comparison: "ratio" makes the headline and `contrast` divide the outcome at one dose by that at another.
    method: "mean" (the default) counts every row. "shift" is SHIFT, the mean of the rows that are not wild, and the
        default with `published`. Or "huber", "quantile", "winsor", "tukey", "gnc_fixed".
    learner: a scikit-learn regressor in place of the built-in outcome model. It is cross-fitted.
    bandwidth: the Gaussian kernel's standard deviation, in the dose's units. By default it comes from the data.
    cutoff: the rejection limit in robust standard deviations: 3.75, or 3 with `published`.
    welsch_constant: the Welsch loss's width in the same units: 2.985.
    published: run the SHIFT paper's pipeline, for comparison.
    time: dates or numbers, which make the rows a series. Then `window` is the rolling MAD's length (50 rows), `buffer`
        the rows between a test block and its training rows, and `dose_lags`, `outcome_lags`, `trend` and `season`
        (True for a year, or a length in the units of time) add covariates.
    treated: for a two-valued text treatment, the level coded 1.
    clusters, sample_weight: rows that share their noise (one column or two), and sampling weights.
    absorb: columns whose levels each get their own baseline, in an additive model that needs no overlap.
    by: fit each group of rows separately.
    n_folds, n_repeats: cross-fit the outcome model. By default that is done only where its splines leave a pattern.

    Returns a `DoseResponse`, or with `by` a `GroupedResult` of them.

    >>> from tailcause import datasets
    >>> d = datasets.dose("sinusoidal", contamination=0.1)
    >>> curve = dose_response(d.Y, d.T, d.X, method="shift")
    >>> bool((curve.outliers == d.outliers).mean() > 0.99)
    True
    """
    if method is None:
        method = "shift" if published else "mean"
    given = locals()
    chosen = {field.name: given[field.name] for field in fields(Options)}
    options = Options(**chosen)
    options.check(has_time=time is not None, has_clusters=clusters is not None)
    columns = {"Y": Y, "T": T, "X": X, "data": data, "clusters": clusters, "sample_weight": sample_weight, "time": time}
    columns["absorb"] = absorb
    if by is not None:
        return fit_by(dose_response, by, columns, {**chosen, "grid": grid, "treated": treated})
    sample = prepare(**columns, treated=treated, max_treatments=MAX_DOSES, min_rows=MIN_ROWS)
    if method not in ("mean", "shift") and len(np.unique(sample.y)) == 2:
        raise InputError(f"{sample.outcome} has two values, so method={method!r} would not give its rate. Use 'mean'.")
    if sample.t.shape[1] > 1:
        refuse_unused("to several doses", published=published or None, bandwidth=bandwidth)
    if sample.x.shape[1] == 0 and not (dose_lags or outcome_lags or trend or season):
        splitting = {"learner": learner, "n_folds": n_folds, "n_repeats": n_repeats if n_repeats > 1 else None}
        refuse_unused("without covariates, since there is no outcome model to fit", **splitting)

    if sample.absorbed:
        fitting = {
            "learner": learner,
            "published": published or None,
            "n_folds": n_folds,
            "n_repeats": n_repeats - 1 or None,
        }
        refuse_unused("with absorb, which states its own model", **fitting)

    sample = with_units(sample, sample.y, stated=True, curved=True)
    study, points = Study.of(sample, options), Grid.of(grid, sample.t, sample.treatments)
    nuisances = Nuisances.of(sample, study, options)
    study = study.adjusting(nuisances.bends(), nuisances.population)
    smoothing = _lay_out(study, points.doses[points.reached], nuisances.ratio, options, sample.inflation)
    work = partial(analyse_published if published else analyse, study, options, smoothing, nuisances)
    label = "Fitting the curve" if progress else None
    analyses = parallel_map(work, range(n_repeats), n_jobs=n_jobs, progress=label)
    result = assemble(analyses, sample, study, points, smoothing, nuisances, options)
    if comparison == "ratio":
        result.headline()  # refuses a ratio whose base may be zero
    return result


def _lay_out(study: Study, grid: Array, ratio: Array, options: Options, inflation: float) -> Smoothing:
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
    weights = problem.weights * ratio
    units, bandwidth, baselines = study.groupings, options.bandwidth, bool(problem.indicators)
    return Smoothing(
        cells, at_cells, at_points, len(grid), units, problem.shares, weights, bandwidth, baselines, inflation
    )
