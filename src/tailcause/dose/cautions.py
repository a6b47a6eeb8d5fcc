"""What a reader must know before quoting a curve. Each function gives its findings, often none."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.data.sample import Sample
from tailcause.diagnostics.rows import listed
from tailcause.diagnostics.wording import finding
from tailcause.dose.options import Options
from tailcause.dose.pipeline import Analysis
from tailcause.dose.study import Study
from tailcause.results.finding import Finding

FEW_CLUSTERS = 20
EDGE = 0.05
"""The share of rows at either end that count as the highest or the lowest doses."""
GATHERING = 8.0
"""The least count times squared Kuiper distance that is called gathering; chance reaches it about once in 100,000."""


def about_rejection(analysis: Analysis, study: Study, sample: Sample, options: Options) -> Iterator[Finding]:
    decision = analysis.decision
    if decision.real_tail and options.method != "mean":
        yield finding("real_tail", outcome=sample.outcome, n_rows=analysis.outliers.sum())
    if len(apart := np.flatnonzero(decision.errors)):
        apart = apart[np.argsort(-np.abs(analysis.residuals[apart]), kind="stable")]
        yield finding(
            "gross_outliers",
            outcome=sample.outcome,
            **listed(sample.rows.labels[sample.rows.kept[study.order[apart]]]),
            worst=study.problem.y[apart[0]],
            expected=study.problem.y[apart[0]] - analysis.residuals[apart[0]],
            included=options.method == "mean",
            real_tail=decision.real_tail,
        )


def about_gathering(analysis: Analysis, study: Study, sample: Sample, events: pd.DataFrame | None) -> Iterator[Finding]:
    """Rejected rows that keep to some doses may be what those doses do."""
    if not analysis.decision.matters and not analysis.decision.errors.any():
        return
    outliers = analysis.outliers
    if study.timeline is not None:
        groups = study.timeline.event_codes(outliers)
    else:
        groups = np.arange(outliers.sum()) if study.clusters is None else study.clusters[outliers]
    for name, dose in zip(sample.treatments, study.problem.dose.T, strict=True):
        event = {} if events is None else _event_at_edge(events, dose, analysis, groups)
        if where := event or _crowded_range(dose, outliers, len(np.unique(groups))):
            yield finding("concentrated_outliers", treatment=name, **where)


def _event_at_edge(events: pd.DataFrame, dose: Array, analysis: Analysis, codes: Array) -> dict[str, Any]:
    excess = np.bincount(codes, analysis.residuals[analysis.outliers])
    largest, event = np.abs(excess).argmax(), events.iloc[0]
    if event["rows"] < 2 or abs(excess[largest]) < 0.25 * np.abs(excess).sum():
        return {}
    during = dose[analysis.outliers][codes == largest]
    # An outcome lags its dose, so the event's peak dose counts, so long as the rest lean the same way.
    for word, sign in (("highest", 1), ("lowest", -1)):
        peak, usual = (sign * during).max(), np.median(sign * during)
        if np.mean(sign * dose >= peak) <= EDGE and np.mean(sign * dose >= usual) <= 4 * EDGE:
            span = {end: value_text(event[end]) for end in ("start", "end")}
            return {"edge": word, **span, "n_rows": int(event["rows"]), "peak": sign * peak}
    return {}


def _crowded_range(dose: Array, outliers: Array, n_independent: int) -> dict[str, Any]:
    """The range of doses with the greatest surplus of rejected rows, if Kuiper's test finds it beyond chance."""
    values, level = np.unique(dose, return_inverse=True)
    surplus = np.bincount(level, outliers / outliers.sum() - 1 / len(dose))
    running = np.concatenate([[0], np.cumsum(surplus)])
    if n_independent * np.ptp(running) ** 2 < GATHERING * (1 - outliers.mean()):
        return {}
    stop = int((running - np.minimum.accumulate(running)).argmax())
    start = int(running[:stop].argmin())
    inside = (level >= start) & (level < stop)
    shares = {"share": outliers[inside].mean(), "share_elsewhere": outliers[~inside].mean()}
    return {"low": values[start], "high": values[stop - 1], **shares}


def about_support(notes: Array) -> Iterator[Finding]:
    reasons, counts = np.unique(notes[notes != ""], return_counts=True)
    if len(reasons):
        yield finding("extrapolation", n_points=len(notes), reasons=dict(zip(reasons.tolist(), counts, strict=True)))


def about_precision(analysis: Analysis, study: Study, sample: Sample, options: Options) -> Iterator[Finding]:
    if study.n_clusters is not None and study.n_clusters < FEW_CLUSTERS:
        yield finding("few_clusters", n_clusters=study.n_clusters, enough=FEW_CLUSTERS)
    squares = np.square(study.problem.weights * analysis.residuals) * ~analysis.decision.errors
    top = int(squares.argmax())
    if options.method == "mean" and analysis.outliers[top] and squares[top] > 0.5 * squares.sum():
        row = sample.rows.label(study.order[top])
        yield finding("influential_row", row=row, share=squares[top] / squares.sum(), variance="residuals")
