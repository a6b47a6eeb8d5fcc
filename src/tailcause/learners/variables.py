"""Unit-free coordinates for the columns of a regression."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.data.scaling import robust_scale

TABLE_POINTS = 129
N_SHAPES = 3


@dataclass(frozen=True)
class Variables:
    """What was learnt about v columns. Every field has one entry per column along its first axis."""

    centre: Array
    spread: Array
    fence: Array
    """(v, 2): standardised values are clipped here, far outside the bulk, so that a miscoded one has bounded pull."""
    span: Array
    """(v, 2): the ends of `table`, as asinh of the standardised value. Stray values lie beyond them."""
    table: Array
    """(v, TABLE_POINTS): the position, from 0 to 1, at even steps along `span`."""

    @classmethod
    def of(cls, values: Array) -> Variables:
        ordered, n = np.sort(np.asfortranarray(values), axis=0), len(values)
        centre, spread = robust_scale(ordered)
        ordered = (ordered - centre) / spread
        trim = max(1, n // 100)
        low, high = ordered[trim], ordered[-1 - trim]
        reach = np.where(high > low, 3 * (high - low), np.abs(ordered[[0, -1]]).max(axis=0) + 1)
        # The largest value of a skewed column may be several times the next.
        room = np.clip(6 * np.abs(ordered[[1, -2]]), reach, 10 * reach)
        fence = np.column_stack([low - room[0], high + room[1]])
        z = np.clip(ordered, *fence.T)
        bulk = (z >= low - reach / 6) & (z <= high + reach / 6) | (high == low)
        span = np.arcsinh([np.where(bulk, z, np.inf).min(axis=0), np.where(bulk, z, -np.inf).max(axis=0)]).T
        span[:, 1] = np.maximum(span[:, 1], span[:, 0] + 1e-6)

        # Half a smoothed rank, so that resolution goes where the rows are, and half a distance, so that gaps remain.
        steps = np.linspace(0, 1, TABLE_POINTS)
        along = span[:, :1] + steps * np.diff(span)
        quantiles = np.arcsinh(z[((np.arange(32) + 0.5) * n / 32).astype(int)]).T
        rank = expit((along[:, :, None] - quantiles[:, None, :]) / 0.12).mean(axis=2)
        rank = (rank - rank[:, :1]) / (rank[:, -1:] - rank[:, :1])
        return cls(centre, spread, fence, span, (rank + steps) / 2)

    def take(self, columns: Array) -> Variables:
        return Variables(*(getattr(self, field.name)[columns] for field in fields(self)))

    def standard(self, values: Array) -> Array:
        return np.clip((values - self.centre) / self.spread, *self.fence.T)

    def position(self, z: Array) -> Array:
        """A smooth, increasing map of standardised values (n, v) to [0, 1]."""
        low, high = self.span.T
        step = np.clip((np.arcsinh(z) - low) / (high - low), 0, 1) * (TABLE_POINTS - 1)
        index = np.minimum(step.astype(int), TABLE_POINTS - 2)
        flat = index + TABLE_POINTS * np.arange(z.shape[1])
        left, right = self.table.take(flat), self.table.take(flat + 1)
        return left + (step - index) * (right - left)

    def place(self, values: Array) -> Array:
        """The position of raw values, continued beyond 0 and 1 so that a stray value stays far from the rest."""
        z, (low, high) = self.standard(values), np.sinh(self.span.T)
        return self.position(z) + (z - np.clip(z, low, high)) / (high - low)


@dataclass(frozen=True)
class Shapes:
    """For each of v columns a line, a bowl and an S. Interactions are products of these."""

    variables: Variables
    whitening: Array
    """(v, 1 + N_SHAPES, N_SHAPES): turns a constant and the raw shapes into centred, orthonormal ones."""

    @classmethod
    def of(cls, variables: Variables, values: Array) -> Shapes:
        raw = _raw_shapes(variables, values)
        # The ridge sends shapes that a two-valued column cannot take to nothing.
        root = np.linalg.cholesky(raw @ raw.mT / len(values) + np.diag([0, 1e-8, 1e-6, 1e-6]))
        return cls(variables, np.linalg.inv(root).mT[:, :, 1:])

    def __call__(self, values: Array) -> Array:
        """(n, v * N_SHAPES)"""
        shapes = self.whitening.mT @ _raw_shapes(self.variables, values)
        return shapes.reshape(values.shape[1] * N_SHAPES, len(values)).T


def _raw_shapes(variables: Variables, values: Array) -> Array:
    """(v, 1 + N_SHAPES, n)"""
    z = variables.standard(values)
    offset = variables.position(z).T - 0.5
    return np.stack([np.ones_like(offset), z.T, 4 * offset * offset, np.sin(np.pi * offset)], axis=1)


def cosine_basis(position: Array, count: int) -> Array:
    """(n, count): cos(k pi position) / k^2. A ridge on these is the curvature penalty of a cubic smoothing spline."""
    orders = np.arange(1, count + 1)
    return np.polynomial.chebyshev.chebvander(np.cos(np.pi * position), count)[:, 1:] / orders**2


def spline(position: Array, count: int) -> Array:
    """(n, count + 2): the waves, which are all flat at both ends, and two powers that free the ends."""
    offset = position - 0.5
    return np.vstack([2 * offset * offset, 4 * offset * offset * offset, cosine_basis(position, count).T]).T
