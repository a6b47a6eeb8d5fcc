"""The one way into every estimator: whatever the user holds, checked and turned into arrays."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data import clusters as grouping
from tailcause.data.absorbing import absorbed_codes, alone, has_many_levels
from tailcause.data.censoring import outcome_bounds
from tailcause.data.codes import without_codes
from tailcause.data.columns import is_text, numbers, plural, refuse_cell, times_of
from tailcause.data.dates import DAYS_PER_YEAR
from tailcause.data.encoding import Encoder, fit_encoder, is_constant
from tailcause.data.exposure import read_exposure
from tailcause.data.frames import Columns, as_frame, resolve, shared_index
from tailcause.data.identification import check_not_decided, linear_combination
from tailcause.data.limits import check_size
from tailcause.data.options import quoted, refuse_unused
from tailcause.data.ordering import canonical_order
from tailcause.data.rows import Rows, value_text
from tailcause.data.treatment import code_arms, code_treatment, read_treatment
from tailcause.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """The kept rows, in their canonical order and in the user's units."""

    y: Array
    """(n,)"""
    t: Array
    """(n, k)"""
    x: Array
    """(n, p): encoded and imputed, without constant or repeated columns; not standardised."""
    weights: Array
    """(n,) sampling weights, with mean 1."""
    clusters: Array | None
    """(n,) codes from 0. Folds and errors follow them."""
    crossed: Array | None
    """(n,) codes of a second grouping, which errors follow too: the user's, or rows that share their dose."""
    nested: tuple[Array, ...]
    """For each grouping whose units the covariates name, the columns of `x` that are their indicators."""
    time: Array | None
    """(n,), in days from 1970 if they were dates."""
    time_is_date: bool
    outcome: str
    treatments: tuple[str, ...]
    binary: bool
    """Whether there is one treatment, with two values."""
    arms: tuple[str, ...] | None
    """The labels of the control and the treated level. With more, `t` has an indicator for each after the first."""
    notes: tuple[str, ...]
    rows: Rows
    encoder: Encoder
    exposure: Array | None = None
    """(n,): the time or size at risk, all above 0."""
    exposure_name: str | None = None
    bounds: Array | None = None
    """(n, 2): whether the outcome is only a lower bound, and the least that could have been recorded."""
    absorbed: dict[str, Array] = field(default_factory=dict)
    """Codes from 0 for each column whose levels the caller has given a baseline each."""
    decided: bool = False
    """Whether the covariates decide the treatment, so that only a stated model can give its effect."""
    inflation: float = 1.0
    """The factor that makes up a variance for the baselines that were fitted to all rows."""
    missed_times: Array = field(default_factory=lambda: np.empty(0))
    """Of the rows that were left out for a blank. They happened all the same, and count in a yearly rate."""

    @cached_property
    def treated(self) -> Array:
        """For two arms, the rows of the treated one."""
        return self.t[:, 0] == self.t.max()

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the columns of `t`."""
        several = self.arms is not None and not self.binary
        return tuple(f"{self.treatments[0]} = {arm}" for arm in (self.arms or ())[1:]) if several else self.treatments

    @cached_property
    def arm(self) -> Array:
        """Each row's place in `arms`."""
        return self.treated * 1 if self.binary else (self.t @ np.arange(1, self.t.shape[1] + 1)).astype(int)

    @property
    def indicators(self) -> Array:
        """All the `nested` columns. Each gives a unit its own baseline, which no other cluster's rows can show."""
        return np.concatenate([np.empty(0, dtype=int), *self.nested])


def prepare(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    exposure: Any = None,
    censored: Any = None,
    truncated_at: Any = None,
    absorb: Any = None,
    stated: bool = False,
    treated: Any = None,
    control: Any = None,
    several_arms: bool = False,
    max_treatments: int = 1,
    min_rows: int = 10,
) -> Sample:
    """Make every check that does not depend on the estimator. Each argument is values, or names in `data`.

    A model that is `stated` to be linear in the covariates may go on though they decide the treatment.
    """
    optional = {"X": X, "clusters": clusters, "sample_weight": sample_weight, "time": time, "exposure": exposure}
    optional["absorb"] = absorb
    given, rows = _gather({"Y": Y, "T": T, **{k: v for k, v in optional.items() if v is not None}}, data)
    outcome, doses = given["Y"].only(), given["T"].series
    covariates = given.get("X", Columns("X", [], None, True))
    _check_roles(given, max_treatments)

    y, codes = without_codes(numbers(outcome, rows)[0], outcome.name, rows)
    read = [read_treatment(series, rows, codes) for series in doses]
    faults = [(f"a blank {outcome.name}", np.isnan(y)), *((f"a blank {r.name}", pd.isna(r.array)) for r in read)]
    times, time_is_date = None, False
    if time is not None:
        times, dates = times_of(given["time"].only(), rows)
        time_is_date = dates is not None
        if dates is not None and dates.is_360_day:
            times = times * (DAYS_PER_YEAR / 360)  # even steps, and a season that lasts a year
        faults.append((f"a blank {given['time'].only().name}", np.isnan(times)))
    at_risk: list[Array] = []
    if exposure is not None:
        values, unusable = read_exposure(given["exposure"].only(), y, rows, codes)
        at_risk, faults = [values], faults + unusable
    absorbed = {} if absorb is None else absorbed_codes(given["absorb"])
    faults += [(f"a blank {name}", levels < 0) for name, levels in absorbed.items()]
    weights, blank = np.ones(len(y)), np.any([mask for _, mask in faults], axis=0)
    if sample_weight is not None:
        weights = _weights(given["sample_weight"].only(), rows, ~blank)
        faults.append(("a weight of zero", weights == 0))
    if absorbed:
        usable = ~np.any([mask for _, mask in faults], axis=0)
        faults.append((f"no other row of the same {' or '.join(absorbed)}", alone(absorbed, usable)))
    rows, notes = _leave_out(rows, faults, min_rows, codes)
    y, weights = y[rows.kept], weights[rows.kept] / weights[rows.kept].max()
    if is_constant(y):
        raise InputError(
            f"The outcome {outcome.name!r} is constant: it is {value_text(y[0])} in every row used, so nothing "
            "has an effect on it. Use an outcome that varies."
        )

    t, arms = _coded(read, doses, rows.kept, notes, treated=treated, control=control, several_arms=several_arms)
    names = tuple(str(series.name) for series in doses) * (t.shape[1] // len(doses))

    groupings = []
    if clusters is not None:
        groupings = grouping.cluster_codes(given["clusters"], rows)
        covariates = grouping.naming_as_categories(covariates, given["clusters"], groupings, rows, t)
    many = partial(has_many_levels, t=t, arms=arms is not None, clusters=groupings)
    encoder, x, encoding_notes = fit_encoder(covariates, rows, many)

    others = (values[rows.kept] for values in (times, *at_risk, *absorbed.values()) if values is not None)
    bounds = outcome_bounds(censored, truncated_at, pd.Series(y, name=outcome.name), data, rows, notes)
    order = canonical_order(x, *t.T, y, weights, *groupings, *others, *(() if bounds is None else bounds.T))
    y, t, weights, rows = y[order], t[order], weights[order], rows.keep(order)
    for column in x.T:  # in place, as a wide table is most of a fit's memory
        column[:] = column[order]
    # In a panel of series, the first column tells the series apart, however fine it is.
    groupings = [pd.factorize(g[order])[0] for g in (grouping.coarsest(groupings) if time is None else groupings)]
    first, crossed = (*groupings, None, None)[:2]
    absorbed = {name: np.unique(levels[rows.kept], return_inverse=True)[1] for name, levels in absorbed.items()}
    decided = _check_separate(y, str(outcome.name), t, names, x, encoder, first, stated)
    nested = [grouping.nested_columns(x, each) for each in groupings]
    if crossed is None and len(names) == 1 and (time is None or first is not None):
        units = [*absorbed.values(), *(x[:, j].astype(int) for j in encoder.coded)]
        crossed = grouping.shared_doses(y, t[:, 0], x, first, units[0] if units else None)
        if crossed is not None:
            notes.append(
                f"Rows with the same {names[0]} share their residuals too, as stations in one year do, so the errors "
                f"are {'also ' * (first is not None)}clustered by its {len(np.unique(t)):,} values."
            )
    return Sample(
        y=y,
        t=t,
        x=x,
        weights=weights / weights.mean(),
        clusters=first,
        crossed=crossed,
        nested=tuple(columns for columns in nested if len(columns)),
        time=None if times is None else times[rows.kept],
        time_is_date=time_is_date,
        missed_times=np.empty(0) if times is None else times[blank & ~np.isnan(times)],
        outcome=str(outcome.name),
        treatments=names,
        binary=arms is not None and len(arms) == 2,
        arms=arms,
        notes=(*notes, *encoding_notes),
        rows=rows,
        encoder=encoder,
        absorbed=absorbed,
        decided=decided,
        bounds=None if bounds is None else bounds[order],
        exposure=at_risk[0][rows.kept] if at_risk else None,
        exposure_name=str(given["exposure"].only().name) if at_risk else None,
    )


def _coded(
    read: list[pd.Series],
    given: list[pd.Series],
    kept: Array,
    notes: list[str],
    *,
    treated: Any,
    control: Any,
    several_arms: bool,
) -> tuple[Array, tuple[str, ...] | None]:
    """The treatments as numbers, and the labels of any arms. A choice that the user may not expect goes in `notes`."""
    if control is not None or (several_arms and is_text(read[0]) and read[0].iloc[kept].nunique() > 2):
        refuse_unused("where a control is compared with every other arm", treated=treated)
        t, arms = code_arms(read[0], kept, given[0].dtype, control)
        if control is None:
            notes.append(f"{read[0].name} = {arms[0]} counts as the control; the option 'control' changes that.")
        return t, arms
    if len(read) > 1:
        refuse_unused("to several treatments", treated=treated)
    coded = [code_treatment(r, kept, series.dtype, treated) for r, series in zip(read, given, strict=True)]
    for r, (_, two) in zip(read, coded, strict=True):
        if two and (r.dtype != np.float64 or treated is not None):
            notes.append(f"{r.name} = {two[1]} counts as treated, against {two[0]}; the option 'treated' changes that.")
    return np.column_stack([values for values, _ in coded]), coded[0][1] if len(coded) == 1 else None


def _gather(arguments: dict[str, Any], data: Any) -> tuple[dict[str, Columns], Rows]:
    if data is not None and not isinstance(data, pd.DataFrame):
        frame = as_frame(data)
        labelled = [name for name, value in arguments.items() if isinstance(value, pd.Series | pd.DataFrame)]
        # A table without labels is paired by position, and is converted only once.
        index = arguments[labelled[0]].index if labelled else frame.index
        data = frame.set_axis(index) if len(index) == len(frame) else frame
    given = {argument: resolve(values, data, argument) for argument, values in arguments.items()}
    n = len(given["Y"].only())
    check_size(n, len(given["X"].series) if "X" in given else 0)
    return given, Rows.of(n, shared_index(given.values()))


def _check_roles(given: dict[str, Columns], max_treatments: int) -> None:
    outcome, doses = given["Y"], given["T"]
    if not 1 <= len(doses.series) <= max_treatments:
        wanted = "one" if max_treatments == 1 else f"between 1 and {max_treatments}"
        raise InputError(f"T has {plural(len(doses.series), 'column')}, but this estimator takes {wanted}.")
    for series in doses.series:
        if outcome.named and series.name == outcome.only().name and series.equals(outcome.only()):
            raise InputError(f"{series.name!r} is both the outcome and the treatment. Use two different columns.")


def _weights(series: pd.Series, rows: Rows, usable: Array) -> Array:
    weights, _ = numbers(series, rows)
    if (bad := (weights < 0) | (usable & np.isnan(weights))).any():
        refuse_cell(series, bad, rows, "but a weight must be zero or more. Correct it; 0 leaves the row out.")
    return weights


def _leave_out(rows: Rows, faults: list[tuple[str, Array]], min_rows: int, codes: list[str]) -> tuple[Rows, list[str]]:
    total = len(rows.labels)
    keep = np.ones(total, dtype=bool)
    reasons = []
    for reason, mask in faults:
        if count := np.count_nonzero(keep & mask):
            reasons.append(f"{count:,} with {reason}")
            keep &= ~mask
    n = int(keep.sum())
    notes = [*codes, f"Left out {plural(total - n, 'row')} of {total:,}: {', '.join(reasons)}."] if reasons else []
    if n < min_rows:
        raise InputError(" ".join([f"Only {plural(n, 'row')} can be used; at least {min_rows} are needed.", *notes]))
    return rows.keep(keep), notes


def _check_separate(
    y: Array,
    outcome: str,
    t: Array,
    names: tuple[str, ...],
    x: Array,
    encoder: Encoder,
    clusters: Array | None,
    stated: bool,
) -> bool:
    """The outcome, each treatment and the covariates must be different things. Returns `Sample.decided`."""
    for j in np.flatnonzero((x[:8] == y[:8, None]).all(axis=0)):
        if np.array_equal(x[:, j], y):
            raise InputError(
                f"The covariate {encoder.sources[j]!r} is a copy of the outcome {outcome!r}. "
                "Leave it out of the covariates."
            )
    for k, name in enumerate(names):
        try:
            check_not_decided(t[:, k], name, x, encoder, clusters)
        except InputError:
            if not stated or linear_combination(t[:, k], x, len(y)) is not None:
                raise
            return True
        if k and (involved := linear_combination(t[:, k], np.column_stack([t[:, :k], x]), len(y))) is not None:
            others = dict.fromkeys((*names[:k], *encoder.sources)[j] for j in involved)
            raise InputError(
                f"The treatment {name!r} is an exact linear combination of {quoted(others)}, so their effects cannot "
                "be told apart. Leave one of them out."
            )
    return False
