"""What a check is given, and what it gives."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.structural.model import Model
from tailcause.structural.rungs import Split
from tailcause.structural.targets import Question

Finding: TypeAlias = tuple[dict[str, Any], str | None]

ALARM = 5e-4
"""The p-value below which a check warns. Several checks run on every fit, and clean data must stay quiet."""


@dataclass(frozen=True)
class Fitted:
    sample: Sample
    model: Model
    question: Question
    split: Split
    x: Array
    """The standardised covariates."""

    def labels(self, rows: Array) -> list[str]:
        return [self.sample.rows.label(i) for i in rows]
