"""What a reader must know before quoting a curve. Each function gives its warnings, often none."""

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.rows import rows_text, value_text
from tailcause.data.sample import Sample
from tailcause.dose.options import Options
from tailcause.dose.overlap import Overlap
from tailcause.dose.pipeline import Analysis
from tailcause.dose.study import Study
from tailcause.errors import InputError
from tailcause.results.text import number
from tailcause.robust.decision import HANDFUL

POOR_OVERLAP = 0.75
NO_OVERLAP = 0.9995
FEW_CLUSTERS = 20
EDGE = 0.05
"""The share of rows at either end that count as the highest or the lowest doses."""
GATHERING = 8.0
"""The least count times squared Kuiper distance that is called gathering; chance reaches it about once in 100,000."""


def about_rejection(analysis: Analysis, study: Study, sample: Sample, options: Options) -> list[str]:
    decision, outliers = analysis.decision, analysis.outliers
    found = []
    if decision.real_tail and options.method != "mean":
        found.append(
            f"The {plural(int(outliers.sum()), 'rejected row')} look like a real tail, so this curve is not the mean "
            f"of {sample.outcome}. For the mean use method='mean', or read all_rows."
        )
    named = np.flatnonzero(decision.errors)
    if len(named) == 0:
        return found
    named = named[np.argsort(-np.abs(analysis.residuals[named]), kind="stable")]
    rows = rows_text(sample.rows.labels[sample.rows.kept[study.order[named]]])
    value = study.problem.y[named[0]]
    seen = (
        f"{sample.outcome} stands far apart in {rows}; at worst it is {number(value)} where "
        f"{number(value - analysis.residuals[named[0]])} was expected."
    )
    if decision.real_tail and len(named) > HANDFUL:
        seen += " The outcome also has a real tail, and real values as large as these cannot be told from them."
    if options.method == "mean":
        remedy = "make them blank" if decision.real_tail else "use method='shift'"
        return [f"{seen} The estimate includes such values. Check them: if they are errors, {remedy}."]
    return [
        *found,
        f"{seen} The estimate sets such values aside. Check them: if they are real, all_rows is the answer.",
    ]


def about_gathering(analysis: Analysis, study: Study, sample: Sample, events: pd.DataFrame | None) -> list[str]:
    """Rejected rows that keep to some doses may be what those doses do."""
    if not analysis.decision.matters and not analysis.decision.errors.any():
        return []
    outliers, ending = analysis.outliers, "The curve with them is all_rows, shown beside the other."
    if study.timeline is not None:
        groups = study.timeline.event_codes(outliers)
    else:
        groups = np.arange(outliers.sum()) if study.clusters is None else study.clusters[outliers]
    found = []
    for name, dose in zip(sample.treatments, study.problem.dose.T, strict=True):
        event = "" if events is None else _event_at_edge(events, name, dose, analysis, groups)
        if text := event or _crowded_range(name, dose, outliers, len(np.unique(groups))):
            found.append(f"{text}, so they may be the effect and not errors. {ending}")
    return found


def _event_at_edge(events: pd.DataFrame, name: str, dose: Array, analysis: Analysis, codes: Array) -> str:
    excess = np.bincount(codes, analysis.residuals[analysis.outliers])
    largest, event = np.abs(excess).argmax(), events.iloc[0]
    if event["rows"] < 2 or abs(excess[largest]) < 0.25 * np.abs(excess).sum():
        return ""
    during = dose[analysis.outliers][codes == largest]
    # An outcome lags its dose, so the event's peak dose counts, so long as the rest lean the same way.
    for word, sign in (("highest", 1), ("lowest", -1)):
        peak, usual = (sign * during).max(), np.median(sign * during)
        if np.mean(sign * dose >= peak) <= EDGE and np.mean(sign * dose >= usual) <= 4 * EDGE:
            return (
                f"The rejected rows from {value_text(event['start'])} to {value_text(event['end'])} form an event at "
                f"the {word} doses ({plural(int(event['rows']), 'row')}, {name} reaching {number(sign * peak)})"
            )
    return ""


def _crowded_range(name: str, dose: Array, outliers: Array, n_independent: int) -> str:
    """The range of doses with the greatest surplus of rejected rows, if Kuiper's test finds it beyond chance."""
    values, level = np.unique(dose, return_inverse=True)
    surplus = np.bincount(level, outliers / outliers.sum() - 1 / len(dose))
    running = np.concatenate([[0], np.cumsum(surplus)])
    if n_independent * np.ptp(running) ** 2 < GATHERING * (1 - outliers.mean()):
        return ""
    stop = int((running - np.minimum.accumulate(running)).argmax())
    start = int(running[:stop].argmin())
    inside = (level >= start) & (level < stop)
    return (
        f"The rejected rows gather at {name} from {number(values[start])} to {number(values[stop - 1])} "
        f"({outliers[inside].mean():.0%} of the rows there, {outliers[~inside].mean():.0%} elsewhere)"
    )


def _least_free(overlap: Overlap, study: Study, sample: Sample) -> tuple[str, str]:
    """The dose that the covariates predict best, and the covariate that does most to predict it."""
    worst, problem = int(overlap.explained.argmax()), study.problem.search_rows()
    bins = pd.DataFrame(problem.x).rank(pct=True).mul(20).astype(int)
    dose = pd.Series(problem.dose[:, worst]).rank()
    culprit = int(np.argmax([dose.groupby(bins[j]).transform("mean").var() for j in bins]))
    return sample.treatments[worst], study.covariate_names[culprit]


def refuse_no_overlap(overlap: Overlap, study: Study, sample: Sample) -> None:
    if overlap.explained.max() > NO_OVERLAP:
        name, culprit = _least_free(overlap, study, sample)
        raise InputError(
            f"The treatment {name!r} is decided by the covariates, chiefly {culprit!r}, so its effect cannot be told "
            "from theirs. Leave that covariate out if it is not a confounder."
        )


def about_overlap(overlap: Overlap, study: Study, sample: Sample) -> list[str]:
    if (explained := overlap.explained.max()) < POOR_OVERLAP:
        return []
    name, culprit = _least_free(overlap, study, sample)
    return [
        f"Overlap is poor: the covariates, chiefly {culprit!r}, predict {explained:.1%} of the variance of {name}. "
        f"{plural(overlap.n_capped, 'weight')} had to be capped at {overlap.cap:.3g}. No row was trimmed, so the "
        f"curve is still for all {len(sample.y):,} rows, but it leans on the outcome model for doses that a row could "
        "hardly have had. Trust contrasts between nearby doses most."
    ]


def about_support(notes: Array) -> list[str]:
    reasons, counts = np.unique(notes[notes != ""], return_counts=True)
    if len(reasons) == 0:
        return []
    listed = "; ".join(f"{reason}: {count:,}" for reason, count in zip(reasons, counts, strict=True))
    return [
        f"{counts.sum():,} of {plural(len(notes), 'grid point')} lack support ({listed}). Do not quote the curve "
        "there; support_note marks them."
    ]


def about_precision(analysis: Analysis, study: Study, sample: Sample, options: Options) -> list[str]:
    found = []
    if study.n_clusters is not None and study.n_clusters < FEW_CLUSTERS:
        found.append(
            f"There are only {study.n_clusters} clusters, so the errors are themselves uncertain and the intervals "
            f"may be too narrow. They are dependable from about {FEW_CLUSTERS}."
        )
    squares = np.square(study.problem.weights * analysis.residuals) * ~analysis.decision.errors
    top = int(squares.argmax())
    if options.method == "mean" and analysis.outliers[top] and squares[top] > 0.5 * squares.sum():
        found.append(
            f"Row {sample.rows.label(study.order[top])} alone holds {squares[top] / squares.sum():.0%} of the "
            "residual variance. With a tail this heavy the mean is poorly known, whatever its interval says. "
            "Consider method='quantile', or the logarithm of the outcome."
        )
    return found
