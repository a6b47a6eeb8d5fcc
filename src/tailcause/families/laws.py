"""The fitted distribution of each row, in NumPy: what the targets and the residual checks ask of a family."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.extremes.densities import endless_to_gumbel, from_gumbel, to_gumbel


class Law(Protocol):
    """The part of a frozen `scipy.stats` distribution that is used here."""

    def mean(self) -> Array: ...
    def sf(self, y: Any) -> Array: ...
    def isf(self, chance: Any) -> Array: ...


def scipy_law(name: str, *shapes: Any, **placement: Any) -> Law:
    """`scipy.stats` is slow to import, and the Gumbel and GEV do without it."""
    return _Frozen(getattr(import_module("scipy.stats"), name), shapes, placement)


class _Frozen:
    """A SciPy distribution with its parameters. SciPy's own takes a millisecond to make, and a fit makes hundreds."""

    def __init__(self, distribution: Any, shapes: tuple[Any, ...], placement: dict[str, Any]) -> None:
        self.parts = distribution, shapes, placement

    def __getattr__(self, name: str) -> Any:
        distribution, shapes, placement = super().__getattribute__("parts")
        method = getattr(distribution, name)
        return lambda *values, **options: method(*values, *shapes, **placement, **options)


@dataclass(frozen=True)
class Extreme:
    """The GEV; the Gumbel where the shape is zero."""

    location: Array
    scale: Array
    shape: Array

    def mean(self) -> Array:
        finite = self.shape < 1
        shape = np.where(finite & (np.abs(self.shape) > 1e-7), self.shape, 1e-7)
        standard = np.expm1(special.gammaln(1 - shape)) / shape
        return np.where(finite, self.location + self.scale * standard, np.inf)

    def sf(self, y: Any, rows: int | None = None) -> Array:
        """With `rows`, a bounded tail goes on beyond the reach of a record of that length."""
        z = (y - self.location) / self.scale
        g = to_gumbel(z, self.shape) if rows is None else endless_to_gumbel(z, self.shape, rows)
        return -np.expm1(-np.exp(-np.maximum(g, -50)))

    def isf(self, chance: Any) -> Array:
        return self.location + self.scale * from_gumbel(-np.log(-np.log1p(-chance)), self.shape)

    def end(self) -> Array:
        return self.location - self.scale / np.minimum(self.shape, -1e-9)


@dataclass(frozen=True)
class Peaks:
    """A draw from the GPD with chance `rate`, and otherwise zero."""

    scale: Array
    rate: Array
    shape: Array

    def excess(self, y: float) -> Array:
        """The mean of max(Y - y, 0), for y of 0 or more."""
        mean = self.sf(y) * (self.scale + self.shape * y) / np.maximum(1 - self.shape, 1e-300)
        return np.where(self.shape < 1, mean, np.inf)

    def mean(self) -> Array:
        return self.excess(0.0)

    def sf(self, y: Any, peaks: int | None = None) -> Array:
        """With `peaks`, a bounded tail goes on beyond the reach of a record that has so many."""
        z = np.maximum(y, 0) / self.scale
        g = to_gumbel(z, self.shape) if peaks is None else endless_to_gumbel(z, self.shape, peaks)
        return np.where(y < 0, 1.0, self.rate * np.exp(-g))

    def isf(self, chance: Any) -> Array:
        return self.scale * from_gumbel(np.log(np.maximum(self.rate / chance, 1)), self.shape)

    def end(self) -> Array:
        return -self.scale / np.minimum(self.shape, -1e-9)


def given_peak(law: Law) -> Law:
    """The law of a peak's size. Any other law is itself."""
    return replace(law, rate=np.ones_like(law.rate)) if isinstance(law, Peaks) else law


@dataclass(frozen=True)
class CensoredNormal:
    """max(0, a normal variable)."""

    location: Array
    scale: Array

    def mean(self) -> Array:
        z = self.location / self.scale
        return self.scale * (z * special.ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))

    def sf(self, y: Any) -> Array:
        return np.where(y < 0, 1.0, special.ndtr((self.location - y) / self.scale))

    def isf(self, chance: Any) -> Array:
        return np.maximum(0, self.location - self.scale * special.ndtri(chance))


@dataclass(frozen=True)
class ZeroInflated:
    """Zero with chance `zero`, and otherwise a draw from `counts`."""

    counts: Law
    zero: Array

    def mean(self) -> Array:
        return (1 - self.zero) * self.counts.mean()

    def sf(self, y: Any) -> Array:
        return np.where(y < 0, 1.0, (1 - self.zero) * self.counts.sf(y))

    def isf(self, chance: Any) -> Array:
        return np.maximum(0, self.counts.isf(np.minimum(1, chance / (1 - self.zero))))
