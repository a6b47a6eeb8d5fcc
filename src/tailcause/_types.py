"""Type names used across the package."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Loss = Callable[[Any, Any, Any, Any], Any]
"""A hashable function of one row, for JAX: (theta, y, t, constants) -> a number."""
