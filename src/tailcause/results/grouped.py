"""One fit per group (`by=`), gathered into one table."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import as_text, plural
from tailcause.data.frames import Columns, as_frame, resolve, shared_index
from tailcause.data.options import nearest, quoted
from tailcause.data.rows import labels_of, value_text
from tailcause.errors import FitError, InputError
from tailcause.inference.parallel import parallel_map
from tailcause.results.base import INTERNAL, Result
from tailcause.results.finding import Finding
from tailcause.results.wording import finding

LINES_SHOWN = 60
GROUPS_TOLD = 12
GROUPS_NAMED = 5
LINES_PER_GROUP = 12
"""A group's table that is longer than this is a curve or a record, which its sentence and the plot show better."""
SHORT_GROUP, SMALL_GROUP = 400, 10_000
"""Mean rows. A short group's fit is nearly all overhead, and a small one's gains more from a process than a thread."""

type Part = dict[str, Any]
"""One group's rows of each argument."""
type Together = Callable[[dict[str, Any], list[Part]], Sequence[Result | str]]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GroupedResult(Result):
    """The fits of all groups. `result["north"]` is one group's own result, and `to_frame()` the table of all."""

    plot_module: ClassVar[str] = "grouped"

    by: tuple[str, ...]
    table: pd.DataFrame
    """The group, its `n_rows`, the lines of its own table, its `warnings`, and the `error` if it failed."""
    groups: tuple[str, ...]
    errors: dict[str, str]
    """The reason, for each group that failed."""
    results: tuple[Result | None, ...] = field(metadata=INTERNAL)

    def __len__(self) -> int:
        return len(self.groups)

    def __iter__(self) -> Any:
        return iter(self.groups)

    def __contains__(self, group: Any) -> bool:
        return value_text(group) in self.groups

    def __getitem__(self, group: Any) -> Any:
        name = value_text(group)
        if name in self.errors:
            raise FitError(f"The group {name!r} could not be fitted. {self.errors[name]}")
        if name not in self.groups:
            raise KeyError(f"No group is {name!r}.{nearest(name, self.groups)} They are {quoted(self.groups)}.")
        return self.results[self.groups.index(name)]

    def headline(self) -> str:
        failed = f"; {len(self.errors):,} failed" if self.errors else ""
        named = "" if self.by == ("by",) else f" of {' and '.join(self.by)}"
        fitted = len(self.groups) - len(self.errors)
        return f"Fitted {fitted:,} of {plural(len(self.groups), 'group')}{named}{failed}."

    def details(self) -> list[str | pd.DataFrame]:
        table = self.table.drop(columns=["warnings", "error"])
        fitted = [(group, each) for group, each in zip(self.groups, self.results, strict=True) if each is not None]
        long = len(table) > LINES_PER_GROUP * len(self.groups)
        # The table does not say what was estimated, so at least one group is put in words.
        told = fitted[: LINES_SHOWN if long else GROUPS_TOLD if len(fitted) <= GROUPS_TOLD else 1]
        parts: list[str | pd.DataFrame] = [f"Group {group}: {each.headline()}" for group, each in told]
        parts += [] if long else [table.head(LINES_SHOWN)]
        if long or len(table) > LINES_SHOWN:
            parts.append(f"The whole table has {len(table):,} lines: see to_frame(), or --csv or --json.")
        return parts

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


def group_codes(columns: Sequence[pd.Series]) -> tuple[Array, list[Any]]:
    """Each row's group (-1 where a column is blank) and the groups' keys in order: tuples, for several columns."""
    codes, levels = [], []
    for series in columns:
        ordered = isinstance(series.dtype, pd.CategoricalDtype) or series.dtype.kind in "biufM"
        code, distinct = pd.factorize(series if ordered else as_text(series), sort=True)
        codes.append(code)
        levels.append(labels_of(pd.Index(np.asarray(distinct))))
    if len(columns) == 1:
        return codes[0], list(levels[0])
    table = np.column_stack(codes)
    filled = (table >= 0).all(axis=1)
    joint = np.full(len(table), -1)
    combinations, joint[filled] = np.unique(table[filled], axis=0, return_inverse=True)
    return joint, [tuple(level[code] for level, code in zip(levels, row, strict=True)) for row in combinations]


@dataclass(frozen=True)
class Partition:
    """The input's rows, sorted into groups."""

    by: tuple[str, ...]
    keys: list[Any]
    members: list[Array]
    """The positions of each group's rows."""
    notes: tuple[str, ...]

    @cached_property
    def groups(self) -> tuple[str, ...]:
        return tuple(value_text(key) for key in self.keys)

    @classmethod
    def of(cls, by: Columns) -> Partition:
        if not by.series:
            raise InputError("by is empty. Give the column that names each row's group.")
        names = tuple(str(series.name) for series in by.series)
        codes, keys = group_codes(by.series)
        if not keys:
            raise InputError(f"{quoted(names)} is blank in every row, so there are no groups. Use another column.")
        blank, *members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes + 1))[:-1])
        left_out = f"Left out {plural(len(blank), 'row')} of {len(codes):,} with a blank {' or '.join(names)}."
        return cls(names, keys, members, (left_out,) if len(blank) else ())


def fit_by(
    function: Callable[..., Result],
    by: Any,
    row_arguments: dict[str, Any],
    options: dict[str, Any],
    *,
    together: Together | None = None,
    batch: int = 1,
    own_code: bool = False,
) -> GroupedResult:
    """Call `function` on each group's rows.

    `row_arguments` has `data` and every argument with one entry per row; `options` has the rest. Each group gets the
    same options and seed, so its result is that of a separate call on its rows, which keep their labels.
    `together` is a quicker way to those results, for a `batch` of short groups at a time. Options that hold or name the
    caller's `own_code` may not travel, nor mean the same later, so they get neither that nor processes.
    """
    data = None if row_arguments.get("data") is None else as_frame(row_arguments["data"])
    given = {k: resolve(v, data, k) for k, v in row_arguments.items() if k != "data" and v is not None}
    grouping = resolve(by, data, "by")
    index = shared_index([*given.values(), grouping])
    partition = Partition.of(grouping)
    index = pd.RangeIndex(len(grouping.series[0])) if index is None else index
    whole = {name: _sliceable(columns, index) for name, columns in given.items() if columns.series}
    parts = [{name: values.take(rows, axis=0) for name, values in whole.items()} for rows in partition.members]
    quiet = {name: value for name, value in options.items() if name != "progress"}
    label = "Fitting groups" if options.get("progress") else None
    plain = not (own_code or any(callable(value) or hasattr(value, "fit") for value in quiet.values()))
    rows = sum(map(len, partition.members)) / len(parts)
    if together is None or not plain or rows >= SHORT_GROUP:
        together, batch = partial(one_by_one, function), 1
    else:
        quiet = deepcopy(quiet)  # a postponed fit must not see the caller's lists change
    tasks = [parts[first : first + batch] for first in range(0, len(parts), batch)]
    label = f"{label}, {batch} at a time" if label and batch > 1 else label
    small = plain and rows < SMALL_GROUP
    found = parallel_map(partial(together, quiet), tasks, n_jobs=options.get("n_jobs"), progress=label, small=small)
    fits = gather(partition, [outcome for outcomes in found for outcome in outcomes])
    treatments = {group: part.get("T") for group, part in zip(fits, parts, strict=True) if group not in fits.errors}
    named = isinstance(t := whole.get("T"), pd.Series) and (t.dtype.kind == "O" or options.get("control") is not None)
    return replace(fits, findings=(*_about_arms(treatments), *fits.findings)) if named else fits


def _about_arms(treatments: dict[str, Any]) -> list[Finding]:
    """Of the first two groups whose treatments have different levels."""
    first: dict[tuple[str, ...], str] = {}
    for group, treatment in treatments.items():
        first.setdefault(tuple(sorted(as_text(treatment).dropna().unique())), group)
    return [finding("different_arms", groups=[*first.values()][:2], arms=[*first][:2])] if len(first) > 1 else []


def _sliceable(columns: Columns, index: pd.Index) -> Any:
    if len(columns.series) == 1:
        return columns.only().set_axis(index)
    frame = pd.concat([series.set_axis(index) for series in columns.series], axis=1)
    return frame if columns.named else frame.to_numpy()


def one_by_one[Out](function: Callable[..., Out], options: dict[str, Any], parts: list[Part]) -> list[Out | str]:
    """Each group's result, or the reason why it has none."""
    outcomes: list[Out | str] = []
    for rows in parts:
        try:
            outcomes.append(function(**rows, **options))
        except (ValueError, ArithmeticError) as error:
            outcomes.append(str(error))
    return outcomes


def gather(partition: Partition, outcomes: Sequence[Result | str]) -> GroupedResult:
    """One table from each group's result, or the reason why it has none."""
    by_group = dict(zip(partition.groups, outcomes, strict=True))
    errors = {group: outcome for group, outcome in by_group.items() if isinstance(outcome, str)}
    fitted = {group: outcome for group, outcome in by_group.items() if not isinstance(outcome, str)}
    frames = {group: result.to_frame() for group, result in fitted.items()}
    fields = grouped_fields(
        partition,
        pd.concat(frames.values(), ignore_index=True) if frames else pd.DataFrame(),
        np.array([len(frames.get(group, ())) for group in by_group]),
        errors,
        {group: result.findings for group, result in fitted.items() if result.findings},
    )
    fields["notes"] += _notes(fitted)
    settings = next(iter(fitted.values())).settings | {"by": partition.by}
    return GroupedResult(**fields, results=tuple(fitted.get(group) for group in by_group), settings=settings)


def _notes(fitted: dict[str, Result]) -> tuple[str, ...]:
    """What was done to every group is said once, and the rest by group."""
    counts = Counter(note for result in fitted.values() for note in set(result.notes))
    shared = [note for note in next(iter(fitted.values())).notes if counts[note] == len(fitted)]
    own = {group: " ".join(note for note in result.notes if note not in shared) for group, result in fitted.items()}
    lines = [f"Group {group}: {text}" for group, text in own.items() if text]
    if (rest := len(lines) - GROUPS_NAMED) > 0:
        lines[GROUPS_NAMED:] = [f"{plural(rest, 'more group')} likewise; see the notes of a call on one group."]
    return (*shared, *lines)


def grouped_fields(
    partition: Partition,
    lines: pd.DataFrame,
    line_counts: Array,
    errors: dict[str, str],
    warned: dict[str, tuple[Finding, ...]],
) -> dict[str, Any]:
    """The fields of a `GroupedResult` but its results and settings.

    `lines` has the tables of the groups that were fitted, in order, and `line_counts` the length of every group's.
    """
    groups = partition.groups
    if len(errors) == len(groups):
        reasons = list(dict.fromkeys(errors.values()))
        if len(reasons) == 1:
            raise InputError(f"{reasons[0]} (This stopped every group.)")
        raise FitError(f"None of the {len(groups):,} groups could be fitted. For {groups[0]!r}: {reasons[0]}")
    failed = np.array([group in errors for group in groups])
    owner = np.repeat(np.arange(len(groups)), np.where(failed, 1, line_counts))
    lines = lines.set_axis(np.flatnonzero(~failed[owner])).reindex(range(len(owner)))
    texts = {group: " ".join(each.text for each in found) for group, found in warned.items()}
    lines = lines.assign(
        warnings=[texts.get(groups[i], "") for i in owner], error=[errors.get(groups[i], "") for i in owner]
    )
    if "n_rows" not in lines:
        lines.insert(0, "n_rows", np.array([len(rows) for rows in partition.members])[owner])
    keys = pd.DataFrame(partition.keys, columns=[f"by {name}" if name in lines else name for name in partition.by])
    return {
        "by": partition.by,
        "table": pd.concat([keys.iloc[owner].reset_index(drop=True), lines], axis=1),
        "groups": groups,
        "errors": errors,
        "notes": partition.notes,
        "findings": (*_first(errors, _failed, "error"), *_first(warned, _warned, "warnings")),
    }


def _failed(group: str, error: str) -> Finding:
    return finding("group_failed", group=group, error=error)


def _warned(group: str, found: tuple[Finding, ...]) -> Finding:
    return finding("group_warned", group=group, codes=[f.code for f in found], warnings=[f.text for f in found])


def _first(groups: dict[str, Any], tell: Callable[[str, Any], Finding], column: str) -> list[Finding]:
    """A finding for each of the first few groups, and one that counts the rest."""
    told, rest = [tell(group, groups[group]) for group in list(groups)[:GROUPS_NAMED]], len(groups) - GROUPS_NAMED
    return [*told, finding("more_groups", n_groups=rest, column=column)] if rest > 0 else told
