"""Exact first and second derivatives in NumPy, by forward differentiation (Griewank and Walther 2008, ch. 13).

A built-in likelihood has at most three indices, so this is as quick as a compiled program, and needs no compiler.
"""

from typing import Any

import numpy as np

from tailcause._types import Array


class Jet:
    """A `value` on n rows with its `slope` (m, n) and `bend` (m, m, n) in m variables. A bend of None is zero."""

    __slots__ = ("bend", "slope", "value")
    __array_ufunc__ = None  # so that `array * jet` is the jet's product

    def __init__(self, value: Array, slope: Array, bend: Array | None = None) -> None:
        self.value, self.slope, self.bend = value, slope, bend

    @classmethod
    def variables(cls, values: list[Array]) -> list[Jet]:
        return [cls(value, seed) for value, seed in zip(values, np.eye(len(values))[:, :, None], strict=True)]

    def through(self, value: Array, first: Any, second: Any) -> Jet:
        """A function of this jet, from its value and two derivatives."""
        bend = (second * self.slope)[:, None] * self.slope
        if self.bend is not None:
            bend += first * self.bend
        return Jet(value, first * self.slope, bend)

    def __getitem__(self, rows: Array) -> Jet:
        slope, bend = (
            each if each is None or each.shape[-1] == 1 else each[..., rows] for each in (self.slope, self.bend)
        )
        assert slope is not None
        return Jet(self.value[rows], slope, bend)

    def __add__(self, other: Any) -> Jet:
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.slope, self.bend)
        bend = other.bend if self.bend is None else self.bend if other.bend is None else self.bend + other.bend
        return Jet(self.value + other.value, self.slope + other.slope, bend)

    def __mul__(self, other: Any) -> Jet:
        if not isinstance(other, Jet):
            return Jet(self.value * other, self.slope * other, None if self.bend is None else self.bend * other)
        cross = self.slope[:, None] * other.slope
        bend = cross + cross.transpose(1, 0, 2)
        if self.bend is not None:
            bend = bend + self.bend * other.value
        if other.bend is not None:
            bend = bend + other.bend * self.value
        return Jet(self.value * other.value, self.slope * other.value + other.slope * self.value, bend)

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: float) -> Array:
        return self.value < other

    def __neg__(self) -> Jet:
        return self * -1.0

    def __sub__(self, other: Any) -> Jet:
        return self + -other

    def __rsub__(self, other: Any) -> Jet:
        return -self + other

    def __pow__(self, power: int) -> Jet:
        lower = self.value ** (power - 2)
        middle = lower * self.value
        return self.through(middle * self.value, power * middle, power * (power - 1) * lower)

    def __truediv__(self, other: Any) -> Jet:
        return self * (1 / other)

    def __rtruediv__(self, other: Any) -> Jet:
        value = other / self.value
        first = -value / self.value
        return self.through(value, first, -2 * first / self.value)


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, Jet) else x


def choose(condition: Array, yes: Any, no: Any) -> Jet:
    """`np.where` for two branches of which at least one is a jet."""
    parts = [(each.slope, each.bend) if isinstance(each, Jet) else (None, None) for each in (yes, no)]
    slope, bend = (
        None if a is None and b is None else np.where(condition, 0.0 if a is None else a, 0.0 if b is None else b)
        for a, b in zip(*parts, strict=True)
    )
    assert slope is not None
    return Jet(np.where(condition, value_of(yes), value_of(no)), slope, bend)


def scattered(part: Any, chosen: Array) -> Any:
    """An array or a jet on the `chosen` rows, as one on all rows that is zero on the others."""
    if isinstance(part, Jet):
        bend = None if part.bend is None else scattered(part.bend, chosen)
        return Jet(scattered(part.value, chosen), scattered(part.slope, chosen), bend)
    whole = np.zeros((*part.shape[:-1], len(chosen)))
    whole[..., chosen] = part
    return whole
