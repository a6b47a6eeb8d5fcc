"""A target for the rows that have given values, such as one site's return level from a fit to all sites."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import as_text
from tailcause.data.options import nearest
from tailcause.data.rows import value_text
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.structural.targets import Part, Target, TargetSet


def given_rows(given: Any, sample: Sample, data: Any) -> Array:
    """Which of the sample's rows have all these values."""
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"given is {given!r}, but must give columns their values, as {{'station': 'Leeds'}} does.")
    rows = np.ones(len(sample.y), dtype=bool)
    for name, value in given.items():
        column = sample.rows.take(name, data, "given")
        if column.dtype.kind in "iuf":
            rows &= np.isclose(column.astype(float), pd.to_numeric(value, errors="coerce"), rtol=1e-12, atol=0)
        else:
            rows &= (as_text(column) == value_text(value)).to_numpy(bool, na_value=False)
        if not rows.any():
            hint = "" if column.dtype.kind in "iuf" else nearest(value, as_text(column).dropna().unique()[:1000])
            raise InputError(f"No row that was used has {describe(given)}.{hint} Give values that occur together.")
    return rows


def describe(given: Mapping[str, Any]) -> str:
    return " and ".join(f"{name} = {value_text(value)}" for name, value in given.items())


def across_units(sample: Sample, rows: Array) -> Sample:
    """A unit's scores sum to zero about its own baseline, so clustering by unit would hide that baseline's error."""
    groupings = [each for each in (sample.clusters, sample.crossed) if each is not None]
    kept = [each for each in groupings if np.ptp(each[rows]) or not _has_baselines(sample, each)]
    if len(kept) == len(groupings):
        return sample
    note = "The answer is for one unit, so its errors are not clustered by unit."
    first, crossed = (*kept, None, None)[:2]
    return replace(sample, clusters=first, crossed=crossed, notes=(*sample.notes, note))


def _has_baselines(sample: Sample, codes: Array) -> bool:
    """Whether some of the columns that give units their baselines are constant within this grouping's levels."""
    columns = pd.DataFrame({j: sample.x[:, each[0]] for j, each in enumerate(sample.nested) if len(each)})
    return bool((columns.groupby(codes).nunique() == 1).all().any())


@dataclass(frozen=True)
class Among:
    """A `Part` whose weighted mean is that of some rows alone. They are not a sample, so they add no error."""

    part: Part
    weights: Array
    rows: Array

    def about(self, theta: Array, t: Array) -> Part:
        factor, here = self.rows / np.average(self.rows, weights=self.weights), self.part(theta, t)
        mean = np.average(here[self.rows], weights=self.weights[self.rows])
        return lambda moved, t: mean + np.where(self.rows, factor * (self.part(moved, t) - here), 0)

    def __call__(self, theta: Array, t: Array) -> Array:
        return np.full(len(theta), np.average(self.part(theta, t)[self.rows], weights=self.weights[self.rows]))


def among(asked: TargetSet, given: Mapping[str, Any], rows: Array, weights: Array) -> TargetSet:
    def narrowed(target: Target) -> Target:
        parts, unbounded = (tuple(Among(p, weights, rows) for p in each) for each in (target.parts, target.unbounded))
        return replace(target, parts=parts, unbounded=unbounded)

    targets, arms = (tuple(map(narrowed, each)) for each in (asked.targets, asked.arms))
    return replace(asked, targets=targets, arms=arms, given=describe(given))
