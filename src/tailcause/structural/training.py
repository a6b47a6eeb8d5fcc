"""The size and training of the published network, as the caller sets them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcause.data.options import check_number
from tailcause.errors import InputError

OPTIONS = ("hidden_dims", "epochs", "lr")


@dataclass(frozen=True)
class Training:
    hidden_dims: tuple[int, ...] = (32, 32)
    epochs: int = 200
    lr: float = 0.03


PUBLISHED = Training(hidden_dims=(64, 32), lr=0.01)


def as_asked(default: Training, options: dict[str, Any]) -> Training:
    training = replace(default, **{name: options[name] for name in OPTIONS if options[name] is not None})
    widths = training.hidden_dims
    if np.ndim(widths) != 1 or not 0 < len(widths) <= 8:
        raise InputError(f"hidden_dims is {widths!r}, but must list 1 to 8 widths, as [64, 32] does.")
    for width in widths:
        check_number("each of hidden_dims", width, above=0, below=2049, integer=True)
    check_number("epochs", training.epochs, above=0, integer=True)
    check_number("lr", training.lr, above=0, below=1)
    return replace(training, hidden_dims=tuple(int(width) for width in widths))
