"""What a check is given, and what it gives."""

from dataclasses import dataclass
from typing import Any

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.nuisance.overlap import Overlap
from tailcause.results.finding import Finding
from tailcause.structural.model import Model
from tailcause.structural.parametric import Split
from tailcause.structural.series import Series
from tailcause.structural.targets import TargetSet

type Checked = tuple[dict[str, Any], Finding | None]
"""A check's diagnostics, and its finding if the estimate may mislead."""

ALARM = 5e-4
"""The p-value below which a check warns. Several checks run on every fit, and clean data must stay quiet."""


@dataclass(frozen=True)
class Fitted:
    sample: Sample
    model: Model
    asked: TargetSet
    split: Split
    x: Array
    """The standardised covariates."""
    overlap: Overlap | None
    terms: Series

    @property
    def weights(self) -> Array:
        """Each row's in the population that is averaged over."""
        return self.model.problem.weights * (1 if self.overlap is None else self.overlap.tilt)

    def labels(self, rows: Array) -> list[str]:
        return [self.sample.rows.label(i) for i in rows]
