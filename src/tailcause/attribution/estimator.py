"""`attribute`: how much likelier, and how much more intense, a driver such as global warming made an event."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution.profiles import Fit, event_answers
from tailcause.attribution.question import Question, model_of
from tailcause.attribution.records import LOC, LOG_SCALE, SHAPE
from tailcause.attribution.result import Attribution, Interval, fitted
from tailcause.attribution.study import Study, prepare_study
from tailcause.data.frames import resolve
from tailcause.data.gridded import is_grid
from tailcause.data.options import as_setting, check_shared, refuse_unused
from tailcause.data.sample import Sample, prepare
from tailcause.diagnostics.wording import finding
from tailcause.extremes.batch import Batch
from tailcause.extremes.goodness import anderson_darling
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.screening import MISFIT
from tailcause.inference.parallel import one_blas_thread
from tailcause.results.finding import Finding
from tailcause.results.grouped import fit_by
from tailcause.results.text import number
lazy from tailcause.attribution.maps import attribute_grid

PERSISTENT = 3.0
"""The z statistic from which one value is taken to follow the last."""


@one_blas_thread()
def attribute(
    Y: Any,
    driver: Any,
    X: Any = None,
    *,
    data: Any = None,
    effect: str | None = None,
    event: Any = None,
    event_year: int | None = None,
    factual: float | None = None,
    counterfactual: float | None = None,
    offset: float | None = None,
    at: Any = None,
    family: str = "gev",
    minima: bool = False,
    exclude_event: bool = False,
    time: Any = None,
    months: Any = None,
    start_month: int | None = None,
    min_coverage: float | None = None,
    above: float | None = None,
    run_length: float | None = None,
    by: Any = None,
    level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Any:
    """Compare an event in the factual climate with the same event in a counterfactual one.

    Y, driver, X: the record, the driver and any further covariates: values, or column names in `data`. `Y` may also be
        an xarray DataArray with a time dimension, for which a Dataset of maps is returned.
    effect: "shift" if the driver moves the distribution, or "proportional" if it multiplies it.
    event, factual: the event's value and the driver's at the time. `event_year` takes both from the record.
    counterfactual, offset: the driver in the other climate, as a value or as a distance such as -1.2.
    at: the covariates' values in both climates, by name. By default the event year's, or else their means.
    family: "gev", "gumbel", "gpd", "normal", "lognormal" or "gamma".
    minima: low values are the extreme ones.
    exclude_event: leave the event out of the fit.
    time: each row's year or date. Of several dates a year the extreme is taken, as `block_maxima` does with `months`,
        `start_month` and `min_coverage`.
    above, run_length: for the GPD, the threshold, which is otherwise chosen; and the distance within which values
        beyond it count once, by default a day if there are dates.

    Returns an `Attribution`, or with `by` a `GroupedResult` of them.
    """
    settings = {
        name: value for name, value in locals().items() if name not in ("Y", "driver", "X", "data", "time", "by")
    }
    check_shared(level=level, n_jobs=n_jobs)
    model = model_of(family, effect, minima, above)
    asked = Question(event, event_year, factual, counterfactual, offset, exclude_event)
    blocks = {"months": months, "start_month": start_month, "min_coverage": min_coverage}
    if is_grid(Y):
        if getattr(Y, "attrs", {}).get("extreme") == "minimum":
            model = replace(model, sign=-1)
        unused = {"X": X, "data": data, "at": at, "by": by, "run_length": run_length, **blocks}
        refuse_unused(
            "to a grid, which holds one value a year: take block_maxima first", **unused, family=family == "gpd" or None
        )
        return attribute_grid(Y, driver, time, model, asked, level, n_jobs)
    if by is not None:
        return fit_by(attribute, by, {"Y": Y, "driver": driver, "X": X, "data": data, "time": time}, settings)

    order = np.arange(len(resolve(Y, data, "Y").only())) if time is None else time
    sample = prepare(Y, _named(driver, data), X, data=data, time=order)
    times = None if time is None else sample.rows.take(time, data, "time")
    ready = prepare_study(sample, times, model, asked, at, blocks, run_length)
    study, fit = ready.study, fitted(ready.study, level)
    then = (ready.counterfactual - study.reference[0]) / study.unit[0]
    answers = event_answers(fit, np.array([ready.event]), then, study.per_span)
    intervals: dict[str, Any] = {name: Interval(*values[:, 0].tolist()) for name, values in answers.items()}
    diagnostics, findings = _checks(fit, sample.outcome)
    unshown = ("n_jobs", "progress", "at")
    return Attribution(
        outcome=sample.outcome,
        driver=sample.treatments[0],
        family=family,
        effect=str(effect),
        event=ready.event,
        factual=float(study.reference[0]),
        counterfactual=ready.counterfactual,
        span=ready.span,
        level=level,
        **intervals,
        parameters=_parameters(sample, study, fit),
        loglik=_log_likelihood(study, fit),
        study=study,
        methods=_methods(sample, study),
        diagnostics=diagnostics,
        findings=(*ready.findings, *findings),
        notes=ready.notes,
        settings={
            name: as_setting(value) for name, value in settings.items() if value is not None and name not in unshown
        },
    )


def _named(driver: Any, data: Any) -> Any:
    given = resolve(driver, data, "driver")
    return driver if given.named else {"driver": given.only().to_numpy() if given.index is None else given.only()}


def _methods(sample: Sample, study: Study) -> str:
    model, names = study.model, [each.name for each in study.encoder.covariates]
    values = f"{study.n_rows:,} values"
    if model.above is not None:
        values = f"the {np.sum(study.y != model.above):,} peaks beyond {model.above:g}, and their rate, among {values}"
    moves = "multiplied by the exponential of" if model.proportional else "shifted by"
    held = [f"{name} = {number(value)}" for name, value in zip(study.encoder.names, study.reference[1:], strict=True)]
    both = f" Both climates have {', '.join(held)}." if held else ""
    return (
        f"A {model.family} distribution, {moves} a line in {' and '.join([*sample.treatments, *names])}, was fitted by "
        f"maximum likelihood to {values} of {sample.outcome} (Philip et al. 2020).{both} Intervals are from the "
        "profile likelihood (Coles 2001), and take the values as independent. The trend is the driver's effect only "
        "if nothing else that changed with it moved the outcome."
    )


def _log_likelihood(study: Study, fit: Fit) -> float:
    """In the outcome's own units."""
    known = fit.records.known[0]
    stretch = np.log(study.y[known]).sum() if study.model.logged else known.sum() * np.log(fit.records.spread[0])
    return float(fit.loglik[0] - stretch)


def _parameters(sample: Sample, study: Study, fit: Fit) -> pd.DataFrame:
    records, model, theta = fit.records, study.model, fit.theta[0]
    spread, scale = records.spread[0], records.spread[0] * np.exp(theta[LOG_SCALE])
    per_unit = (records.log_factor(np.ones(1))[0] if model.proportional else model.sign * spread) / study.unit
    location = float(records.restore(theta[LOC])[0])
    names = [
        f"{'log factor' if model.proportional else 'shift'} per unit of {name}"
        for name in (*sample.treatments, *sample.encoder.names)
    ]
    names += {"lognormal": ["median", "sd of the log"], "gamma": ["mean", "sd / mean"], "normal": ["mean", "sd"]}.get(
        model.family, ["location", "scale"]
    )
    estimate = np.r_[theta[:LOC] * per_unit, location, scale, theta[SHAPE]]
    se = np.sqrt(fit.covariance[0].diagonal()) * np.abs(np.r_[per_unit, location if model.logged else spread, scale, 1])
    return pd.DataFrame({"parameter": [*names, "shape"], "estimate": estimate, "se": se})[records.free]


@np.errstate(all="ignore")
def _checks(fit: Fit, outcome: str) -> tuple[dict[str, Any], list[Finding]]:
    """Of each value's chance under its own climate, which is uniform and independent if the model is right."""
    records, theta, known = fit.records, fit.theta[0], fit.records.known[0]

    def chance(z: Array) -> Array:
        return records.law.sf(records.carried(z, records.x @ theta[:LOC]) - theta[LOC], *theta[LOG_SCALE:])[known]

    chances, maxima = chance(records.z[0]), records.model.above is None
    if not maxima:
        chances = chances / chance(records.standardise(np.full(1, records.model.above)))
    variates = np.sort(gumbel_variate(chances.clip(1e-15, 1 - 1e-15), maxima))
    p_value = float(
        anderson_darling(Batch.full(variates[None], maxima), np.zeros((1, 3)), not records.law.has_shape)[0]
    )
    memory = float(np.corrcoef(chances[1:], chances[:-1])[0, 1])
    findings = []
    if p_value < MISFIT:
        evidence = {"test": "anderson_darling", "p_value": p_value, "outcome": outcome}
        findings.append(finding("poor_fit", family=records.model.family, target="other", **evidence))
    if memory * np.sqrt(len(chances)) > PERSISTENT:
        findings.append(finding("persistent_values", outcome=outcome, correlation=memory))
    return {"n_values": len(chances), "fit_p_value": p_value, "autocorrelation": memory}, findings
