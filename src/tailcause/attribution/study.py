"""One record as it is fitted and saved: its extremes, their design, and the factual climate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution.records import Model, Records
from tailcause.data.encoding import Encoder
from tailcause.data.options import check_number, nearest, quoted
from tailcause.errors import InputError

CELLS = 10
"""To a standard deviation of each column."""


@dataclass(frozen=True)
class Study:
    """All that a fit needs, in the user's units and in time order."""

    model: Model
    y: Array
    """For the GPD, a row that is no peak holds the threshold."""
    design: Array
    """(n, k): the driver, then the encoded covariates."""
    reference: Array
    """(k,): the factual climate."""
    encoder: Encoder
    per_span: float = 1.0
    """The rows in the span that a probability is for."""
    counts: Array | None = None
    """How many rows each stands for, if some were merged."""

    @property
    def n_rows(self) -> int:
        return len(self.y) if self.counts is None else int(self.counts.sum())

    def merged(self) -> Study:
        """With one row for all that are no peak and lie together. They are most of a daily series, and most of a fit's
        time. Each cell is so small that its mean stands for it to second order."""
        peak = self.y != self.model.above
        cells = np.unique(np.round(CELLS * self.design[~peak] / self.unit), axis=0, return_inverse=True)[1]
        groups = pd.DataFrame(self.design[~peak]).groupby(cells.ravel())
        y = np.r_[self.y[peak], np.full(len(groups), self.model.above)]
        design, counts = np.vstack([self.design[peak], groups.mean()]), np.r_[np.ones(peak.sum()), groups.size()]
        return replace(self, y=y, design=design, counts=counts)

    @property
    def unit(self) -> Array:
        return self.design.std(axis=0)

    def point(self, driver: float | None, at: Any) -> Array:
        """The factual climate, but for what is given."""
        point = self.reference.copy()
        if driver is not None:
            check_number("driver", driver)
            point[0] = driver
        names = [each.name for each in self.encoder.covariates]
        if at is not None and not isinstance(at, Mapping):
            raise InputError(f"at is {at!r}, but must give covariates their values, as {{'enso': 0.5}} does.")
        for name, value in (at or {}).items():
            if name not in names:
                known = f"{nearest(name, names)} They are {quoted(names)}." if names else ""
                raise InputError(f"at names {name!r}, which is not among the covariates.{known}")
            others = {each.name: each.levels[0] if each.levels else np.nan for each in self.encoder.covariates}
            own = np.array(self.encoder.sources) == name
            point[1:][own] = self.encoder.transform(pd.DataFrame([others | {name: value}]))[0, own]
        return point


def records_of(studies: Sequence[Study], reference: Array | None = None) -> Records:
    """Of studies with one model and as many covariates. The shorter ones end in blanks."""
    shape = len(studies), max(len(study.y) for study in studies)
    y, x, counts = np.full(shape, np.nan), np.zeros((*shape, len(studies[0].reference))), np.ones(shape)
    for row, study in enumerate(studies):
        own = row, slice(len(study.y))
        y[own], x[own] = study.y, (study.design - (study.reference if reference is None else reference)) / study.unit
        counts[own] = 1 if study.counts is None else study.counts
    return Records.of(studies[0].model, y, x, counts)
