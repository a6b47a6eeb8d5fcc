"""From a column to its fit, or with `by` to a table of fits: pick each sample, screen it, fit all at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.caps import refuse_cap
from tailcause.data.frames import resolve, shared_index
from tailcause.diagnostics.rows import ROWS_NAMED, listed
from tailcause.diagnostics.wording import finding
from tailcause.errors import FitError, InputError
from tailcause.extremes import screening
from tailcause.extremes.batch import TRUNCATED
from tailcause.extremes.fits import OPTIONAL, Fits, Samples, fit_samples
from tailcause.extremes.fitted import GroupedFits, TailFit, parameter_table
from tailcause.extremes.lone_values import lone_values
from tailcause.extremes.record import Record, Source
from tailcause.extremes.simulation import Model
from tailcause.inference.parallel import parallel_map
from tailcause.results.finding import Finding
from tailcause.results.grouped import Partition, grouped_fields

GROUPS_PER_TASK = 1_000


@dataclass(frozen=True)
class Pick:
    """The values of one series that are to be fitted."""

    positions: Array
    """Of the exact values within the series, in rising order of value."""
    origin: float
    total: int
    findings: tuple[Finding, ...] = ()
    bounds: Array | None = None
    rates: tuple[float, float] | None = None
    yearly: tuple[float, float] | None = None
    """These three are as in `Samples`."""


Picker = Callable[[Record], Pick]
"""May raise InputError."""


@dataclass(frozen=True)
class Outcome:
    """What became of several series. `fits` has those that are not in `errors`, in order."""

    fits: Fits
    errors: dict[int, ValueError]
    findings: dict[int, tuple[Finding, ...]]


def stack(picks: Sequence[tuple[Record, Pick]]) -> Samples:
    parts, each = [record.values[pick.positions] for record, pick in picks], [pick for _, pick in picks]
    optional = {name: [getattr(pick, name) for pick in each] for name in OPTIONAL}
    return Samples.stacked(parts, [pick.origin for pick in each], [pick.total for pick in each], **optional)


def fit_series(model: Model, pick: Picker, seed: int, series: Sequence[Record]) -> Outcome:
    errors: dict[int, ValueError] = {}
    findings: dict[int, list[Finding]] = defaultdict(list)
    picks = {}
    for index, record in enumerate(series):
        try:
            chosen = pick(record)
            if not len(chosen.positions):
                raise InputError(
                    "Every value to be fitted is only a bound, but a fit needs exact ones. Check censored."
                )
            refuse_cap(record.values[chosen.positions], "the sample", model.sign)
            picks[index] = chosen
            findings[index] += chosen.findings
        except InputError as error:
            errors[index] = error
    owners, samples = np.array(list(picks), dtype=int), stack([(series[i], each) for i, each in picks.items()])

    def name_rows(code: str, owner: int, part: slice, **more: Any) -> None:
        values, labels, positions = series[owner].values, series[owner].labels, picks[owner].positions[part]
        observed = model.own(values[positions[:ROWS_NAMED]])
        findings[owner].append(finding(code, **listed(labels[positions]), observed=observed, **more))

    if model.maxima and picks:
        low = screening.isolated_below(samples)
        if samples.bounds is not None:  # a truncated row cannot go without its truncation point
            low *= [not each[:, TRUNCATED].any() for each in samples.bounds]
        for row in np.flatnonzero(low).tolist():
            name_rows("low_outliers", owners[row], slice(low[row]), **({"minima": True} if model.minima else {}))
        samples = replace(
            samples, starts=samples.starts + low, counts=samples.counts - low, totals=samples.totals - low
        )

    distinct, tie_share = screening.tie_counts(samples)
    refused = (samples.counts < screening.MIN_SAMPLE) | screening.too_tied(distinct, tie_share)
    errors |= {
        owners[row]: InputError(screening.refusal(samples, row, model)) for row in np.flatnonzero(refused).tolist()
    }
    samples, owners = samples.take(~refused), owners[~refused]

    low, high = (
        lone_values(samples)
        if model.maxima
        else (np.zeros_like(owners), screening.isolated_above(samples, samples.origins))
    )
    for row in np.flatnonzero(low).tolist():
        name_rows("isolated_extremes", owners[row], slice(-samples.counts[row], 1 - samples.counts[row]))
    for row in np.flatnonzero(high).tolist():
        name_rows("isolated_extremes", owners[row], slice(-high[row], None))
    fits = fit_samples(model, samples, seed)
    for row, found in screening.fit_findings(fits, tie_share[~refused]):
        findings[owners[row]].append(found)
    for row in np.flatnonzero(~fits.ok).tolist():
        texts = [each.text for each in findings[owners[row]]]
        errors[owners[row]] = FitError(" ".join([screening.failure(fits, row), *texts]))
    return Outcome(fits.take(fits.ok), errors, {i: tuple(f) for i, f in findings.items() if f and i not in errors})


def fit_one(
    model: Model, pick: Picker, series: Record, name: str, notes: tuple[str, ...], settings: dict[str, Any]
) -> Any:
    outcome = fit_series(model, pick, settings["seed"], [series])
    if outcome.errors:
        raise outcome.errors[0]
    return TailFit.of(outcome.fits, name=name, findings=outcome.findings.get(0, ()), notes=notes, settings=settings)


def _join(parts: Sequence[Fits]) -> Fits:
    samples = Samples.joined([part.samples for part in parts])
    names = ("theta", "covariance", "loglik", "fit_p_value")
    return Fits(parts[0].model, samples, *(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def fit_column(
    model: Model,
    pick: Picker,
    source: Source,
    settings: dict[str, Any],
    by: Any,
    n_jobs: int | None,
    progress: bool,
    notes: tuple[str, ...] = (),
) -> Any:
    """One fit, or with `by` a table of them."""
    record, name, read = source.read(model)
    notes, settings = notes + read, settings | source.settings
    if by is None:
        return fit_one(model, pick, record, name, notes, settings)

    grouping = resolve(by, source.data, "by")
    shared_index([resolve(source.values, source.data, "values"), grouping])
    partition = Partition.of(grouping)
    series = [record.take(members) for members in partition.members]
    firsts = range(0, len(series), GROUPS_PER_TASK)
    outcomes = parallel_map(
        partial(fit_series, model, pick, settings["seed"]),
        [series[first : first + GROUPS_PER_TASK] for first in firsts],
        n_jobs=n_jobs,
        progress="Fitting groups" if progress else None,
    )
    errors: dict[str, str] = {}
    warned: dict[str, tuple[Finding, ...]] = {}
    for first, outcome in zip(firsts, outcomes, strict=True):
        errors |= {partition.groups[first + i]: str(error) for i, error in sorted(outcome.errors.items())}
        warned |= {partition.groups[first + i]: found for i, found in sorted(outcome.findings.items())}
    fits = _join([outcome.fits for outcome in outcomes])
    shared = grouped_fields(partition, parameter_table(fits), np.ones(len(series), dtype=int), errors, warned)
    shared |= {"notes": notes + partition.notes, "settings": settings | {"by": partition.by}}
    return GroupedFits(name=name, fits=fits, group_findings=warned, results=(None,) * len(series), **shared)
