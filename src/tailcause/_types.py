"""Type names used across the package."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
