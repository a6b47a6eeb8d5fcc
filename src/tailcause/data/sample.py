"""The one way into every estimator: whatever the user holds, checked and turned into arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.codes import missing_codes
from tailcause.data.columns import as_text, numbers, plural, refuse_cell
from tailcause.data.encoding import Encoder, fit_encoder, is_constant
from tailcause.data.frames import Columns, as_frame, resolve, shared_index
from tailcause.data.identification import check_not_decided, linear_combination
from tailcause.data.limits import check_size
from tailcause.data.options import quoted, refuse_unused
from tailcause.data.rows import Rows, value_text
from tailcause.data.treatment import code_treatment, read_treatment
from tailcause.errors import InputError

MOST_CODES = 0.4


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """The kept rows, in input order and in the user's units."""

    y: Array
    """(n,)"""
    t: Array
    """(n, k)"""
    x: Array
    """(n, p): encoded and imputed, without constant or repeated columns; not standardised."""
    weights: Array
    """(n,) sampling weights, with mean 1."""
    clusters: Array | None
    """(n,) codes from 0."""
    time: Array | None
    """(n,), in days from 1970 if they were dates."""
    time_is_date: bool
    outcome: str
    treatments: tuple[str, ...]
    binary: bool
    """Whether there is one treatment, with two values."""
    arms: tuple[str, str] | None
    """The labels of the control and the treated level, if binary."""
    notes: tuple[str, ...]
    rows: Rows
    encoder: Encoder


def prepare(
    Y: Any,
    T: Any,
    X: Any = None,
    *,
    data: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    treated: Any = None,
    max_treatments: int = 1,
    min_rows: int = 10,
) -> Sample:
    """Make every check that does not depend on the estimator. Each argument is values, or names in `data`."""
    optional = {"X": X, "clusters": clusters, "sample_weight": sample_weight, "time": time}
    given, rows = _gather({"Y": Y, "T": T, **{k: v for k, v in optional.items() if v is not None}}, data)
    outcome, doses = given["Y"].only(), given["T"].series
    covariates = given.get("X", Columns("X", [], None, True))
    _check_roles(given, max_treatments)

    y, _ = numbers(outcome, rows)
    read = [read_treatment(series, rows) for series in doses]
    faults = [(f"a blank {outcome.name}", np.isnan(y)), *((f"a blank {r.name}", pd.isna(r.array)) for r in read)]
    times, time_is_date = None, False
    if time is not None:
        times, time_is_date = numbers(given["time"].only(), rows, dates=True)
        faults.append((f"a blank {given['time'].only().name}", np.isnan(times)))
    weights = np.ones(len(y))
    if sample_weight is not None:
        weights = _weights(given["sample_weight"].only(), rows, ~np.any([mask for _, mask in faults], axis=0))
        faults.append(("a weight of zero", weights == 0))
    rows, notes = _leave_out(rows, faults, min_rows)
    y, weights = y[rows.kept], weights[rows.kept] / weights[rows.kept].max()
    if is_constant(y):
        raise InputError(
            f"The outcome {outcome.name!r} is constant: it is {value_text(y[0])} in every row used, so nothing "
            "has an effect on it. Use an outcome that varies."
        )
    _check_not_mostly_codes(y, str(outcome.name))

    if len(doses) > 1:
        refuse_unused("to several treatments", treated=treated)
    coded = [code_treatment(r, rows.kept, series.dtype, treated) for r, series in zip(read, doses, strict=True)]
    t, names = np.column_stack([values for values, _ in coded]), tuple(str(series.name) for series in doses)
    for name, r, (_, arms) in zip(names, read, coded, strict=True):
        if arms and (r.dtype != np.float64 or treated is not None):
            notes.append(f"{name} = {arms[1]} counts as treated, against {arms[0]}; the option 'treated' changes that.")

    codes = None if clusters is None else _cluster_codes(given["clusters"].only(), rows)
    encoder, x, encoding_notes = fit_encoder(covariates, rows)
    _check_separate(y, str(outcome.name), t, names, x, encoder, codes)
    return Sample(
        y=y,
        t=t,
        x=x,
        weights=weights / weights.mean(),
        clusters=codes,
        time=None if times is None else times[rows.kept],
        time_is_date=time_is_date,
        outcome=str(outcome.name),
        treatments=names,
        binary=len(coded) == 1 and coded[0][1] is not None,
        arms=coded[0][1] if len(coded) == 1 else None,
        notes=(*notes, *encoding_notes),
        rows=rows,
        encoder=encoder,
    )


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


def _check_not_mostly_codes(y: Array, name: str) -> None:
    """A robust fit rejects a minority of codes. Near a half, it would take them for the data."""
    codes = missing_codes(y)
    if (share := np.isin(y, codes).mean()) > MOST_CODES:
        raise InputError(
            f"The outcome {name!r} is {' or '.join(map(value_text, codes))} in {share:.0%} of rows, which looks like a "
            f"code for a missing value. Make those cells blank, as --missing {','.join(map(value_text, codes))} does."
        )


def _weights(series: pd.Series, rows: Rows, usable: Array) -> Array:
    weights, _ = numbers(series, rows)
    if (bad := (weights < 0) | (usable & np.isnan(weights))).any():
        refuse_cell(series, bad, rows, "but a weight must be zero or more. Correct it; 0 leaves the row out.")
    return weights


def _leave_out(rows: Rows, faults: list[tuple[str, Array]], min_rows: int) -> tuple[Rows, list[str]]:
    total = len(rows.labels)
    keep = np.ones(total, dtype=bool)
    reasons = []
    for reason, mask in faults:
        if count := np.count_nonzero(keep & mask):
            reasons.append(f"{count:,} with {reason}")
            keep &= ~mask
    n = int(keep.sum())
    notes = [f"Left out {plural(total - n, 'row')} of {total:,}: {', '.join(reasons)}."] if reasons else []
    if n < min_rows:
        raise InputError(" ".join([f"Only {plural(n, 'row')} can be used; at least {min_rows} are needed.", *notes]))
    return rows.keep(keep), notes


def _cluster_codes(series: pd.Series, rows: Rows) -> Array:
    series = series.iloc[rows.kept]
    codes, distinct = pd.factorize(series if pd.api.types.is_numeric_dtype(series) else as_text(series))
    if (codes < 0).any():
        refuse_cell(series, codes < 0, rows, "but every row needs a cluster. Fill it in, or remove the row.")
    if len(distinct) < 2:
        raise InputError(
            f"Column {series.name!r} puts every row in one cluster, {value_text(distinct[0])!r}, so no error can be "
            "estimated. Use a finer grouping, or leave clusters out."
        )
    return codes


def _check_separate(
    y: Array, outcome: str, t: Array, names: tuple[str, ...], x: Array, encoder: Encoder, clusters: Array | None
) -> None:
    """The outcome, each treatment and the covariates must be different things."""
    for j in np.flatnonzero((x[:8] == y[:8, None]).all(axis=0)):
        if np.array_equal(x[:, j], y):
            raise InputError(
                f"The covariate {encoder.sources[j]!r} is a copy of the outcome {outcome!r}. "
                "Leave it out of the covariates."
            )
    for k, name in enumerate(names):
        check_not_decided(t[:, k], name, x, encoder, clusters)
        if k and (involved := linear_combination(t[:, k], np.column_stack([t[:, :k], x]), len(y))) is not None:
            others = dict.fromkeys((*names[:k], *encoder.sources)[j] for j in involved)
            raise InputError(
                f"The treatment {name!r} is an exact linear combination of {quoted(others)}, so their effects cannot "
                "be told apart. Leave one of them out."
            )
