"""From prepared records to their results. Records that share a model are fitted as one batch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution.climbing import maximum_likelihood
from tailcause.attribution.preparation import Prepared
from tailcause.attribution.profiles import Fit, event_answers
from tailcause.attribution.records import LOC, LOG_SCALE, SHAPE
from tailcause.attribution.result import Attribution, Interval, no_maximum
from tailcause.attribution.study import Study, records_of
from tailcause.data.options import as_setting
from tailcause.data.sample import Sample
from tailcause.diagnostics.wording import finding
from tailcause.errors import FitError
from tailcause.extremes.batch import Batch
from tailcause.extremes.goodness import anderson_darling
from tailcause.extremes.mle import gumbel_variate
from tailcause.extremes.screening import MISFIT
from tailcause.results.finding import Finding
from tailcause.results.text import number

PERSISTENT = 3.0
"""The z statistic from which one value is taken to follow the last."""


def answers(records: Sequence[Prepared], settings: dict[str, Any]) -> list[Attribution | FitError]:
    batches = defaultdict(list)
    found: dict[int, Attribution | FitError] = {}
    for place, each in enumerate(records):
        batches[each.study.model, len(each.study.reference), len(each.study.y).bit_length()].append(place)
    for places in batches.values():
        found |= dict(zip(places, _batch([records[place] for place in places], settings), strict=True))
    return [found[place] for place in range(len(records))]


def _batch(batch: Sequence[Prepared], settings: dict[str, Any]) -> list[Attribution | FitError]:
    best = maximum_likelihood(records := records_of([each.study for each in batch]))
    found: list[Attribution | FitError] = [
        no_maximum(each.study, best.converged[row], each.findings) for row, each in enumerate(batch)
    ]
    if not len(rows := np.flatnonzero(best.interior).tolist()):
        return found
    fit, fitted = Fit.of(records, best, settings["level"]), [batch[row] for row in rows]
    then = [(each.counterfactual - each.study.reference[0]) / each.study.unit[0] for each in fitted]
    events, spans = np.array([(each.event, each.study.per_span) for each in fitted]).T
    quantities = event_answers(fit, events, np.array(then), spans)
    for k, row in enumerate(rows):
        intervals = {name: Interval(*values[:, k].tolist()) for name, values in quantities.items()}
        found[row] = _result(batch[row], fit.take(np.array([k])), intervals, settings)
    return found


def _result(ready: Prepared, fit: Fit, intervals: dict[str, Any], settings: dict[str, Any]) -> Attribution:
    sample, study = ready.sample, ready.study
    diagnostics, findings = _checks(fit, sample.outcome)
    unshown = ("n_jobs", "progress", "at")
    return Attribution(
        outcome=sample.outcome,
        driver=sample.treatments[0],
        family=study.model.family,
        effect=str(settings["effect"]),
        event=ready.event,
        factual=float(study.reference[0]),
        counterfactual=ready.counterfactual,
        span=ready.span,
        level=fit.level,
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
    stretch = (
        np.log(study.y[known[: len(study.y)]]).sum()
        if study.model.logged
        else known.sum() * np.log(fit.records.spread[0])
    )
    return float(fit.loglik[0] - stretch)


def _parameters(sample: Sample, study: Study, fit: Fit) -> pd.DataFrame:
    records, model, theta = fit.records, study.model, fit.theta[0]
    spread, scale = records.spread[0], records.spread[0] * np.exp(theta[LOG_SCALE])
    per_unit = (records.log_factor(np.ones(1))[0] if model.proportional else model.sign * spread) / study.unit
    location = float(records.restore(theta[LOC])[0])
    names = [
        f"{'log factor' if model.proportional else 'shift'} per unit of {name}"
        for name in (*sample.treatments, *study.encoder.names)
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
        return records.law.sf(records.carried(z, records.x[0] @ theta[:LOC]) - theta[LOC], *theta[LOG_SCALE:])[known]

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
