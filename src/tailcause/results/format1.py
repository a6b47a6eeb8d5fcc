"""From format 1, which tailcause 0.1.0 wrote, to the records of today.

The reader passes each record's fields through `upgraded`, innermost first. A field that is added without a default,
renamed or removed is dealt with in `CHANGES`, in the function for its record.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tailcause.learners.predictor import Predictor
from tailcause.results.finding import uncoded
from tailcause.results.format1_predictors import effect_function, theta_function

type Fields = dict[str, Any]

PARTS = frozenset(
    {
        *("robust regression", "robust variables", "robust basis", "robust surface"),
        *("structural predictor", "structural fit", "structural network"),
        *("cate effect model", "cate spline model", "cate learner model", "cate cut"),
    }
)
"""The records of the old predictors. They stay plain dicts until the record that holds them is upgraded."""
_TRANSLATED = ("warnings", "groups", "models", "predictor")
_TUPLES = ("warnings", "groups", "models", "fits", "steps", "widths")


def _cate_answer(fields: Fields) -> None:
    fields["predictor"] = Predictor(fields.pop("encoder"), effect_function(fields.pop("models")))


def _structural(fields: Fields) -> None:
    fields["predictor"] = Predictor(fields["predictor"]["encoder"], theta_function(fields["predictor"]))


def _tail_grouped(fields: Fields) -> None:
    """Only the table has each group's warnings, joined into one text."""
    texts = zip(fields["groups"], fields["table"]["warnings"], strict=True)
    fields["group_findings"] = {group: uncoded([text]) for group, text in texts if text}


CHANGES: dict[str, Callable[[Fields], None]] = {
    "cate answer": _cate_answer,
    "structural": _structural,
    "tail grouped": _tail_grouped,
}
"""By a record's name, what changes its fields in place."""


def upgraded(name: str, fields: Fields, spend: Callable[[int], None]) -> Fields:
    """The fields that the record `name` has today. `spend` is told first of the memory that this may take."""
    spend(sum(_memory(key, fields[key]) for key in _TRANSLATED if key in fields))
    if "warnings" in fields:
        fields["findings"] = uncoded(fields.pop("warnings"))
    if name in CHANGES:
        CHANGES[name](fields)
    return fields


def _memory(name: str, value: Any) -> int:
    """A bound in bytes on translating a field: arrays are copied, and each coefficient becomes a few monomials."""
    if isinstance(value, dict):
        return sum(_memory(key, item) for key, item in value.items())
    if isinstance(value, tuple | list):
        return sum(_memory(name, item) for item in value)
    if not isinstance(value, np.ndarray):
        return 0
    if name in _TUPLES or value.dtype.kind not in "biuf":
        raise TypeError(f"{name} is an array of {value.dtype}")
    return (600 if name in ("coefficients", "terms") else 24) * max(value.size, *value.shape, 1)
