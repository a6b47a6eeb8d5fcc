"""A fitted function together with the way from the user's columns to its inputs."""

from dataclasses import dataclass
from typing import Any

from tailcause._types import Array
from tailcause.data.encoding import Encoder
from tailcause.learners.functions import Function, evaluate


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    function: Function
    """Of the encoded covariates, in the user's units, to outputs in the user's units."""

    def __call__(self, X: Any) -> Array:
        """(rows, outputs) for a table, matched by name, or an array, matched by position."""
        return evaluate(self.function, self.encoder.transform(X))
