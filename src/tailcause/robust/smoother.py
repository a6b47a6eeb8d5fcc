"""The local polynomial smoother. It works on cells of rows with like doses, so its cost is linear in the rows."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tailcause._types import Array
from tailcause.learners.variables import Variables
from tailcause.robust.basis import FEW_LEVELS, heaps_of

CANDIDATES = 11
CAUTION = 1.5
"""Each degree of freedom is charged this much, since plain risk estimates undersmooth now and then."""


def local_fit(powers: Array, weights: Array, terms: int) -> Array:
    """The weighted least-squares solution for the first few coefficients, as a matrix to apply to weighted outcomes.

    `powers` is (..., m, q) and `weights` (..., m); the answer is (..., m, terms).
    """
    moments = np.swapaxes(powers * weights[..., None], -1, -2) @ powers
    size = np.sqrt(np.einsum("...ii->...i", moments) + 1e-100)
    identity = np.eye(powers.shape[-1])
    scaled = moments / size[..., None] / size[..., None, :] + 1e-11 * identity
    return powers @ (np.linalg.solve(scaled, identity[:, :terms] / size[..., None]) / size[..., None])


@dataclass(frozen=True)
class Cells:
    """Rows grouped by dose."""

    index: Array
    """(n,) the cell of each row."""
    centres: Array
    """(cells, k)"""
    heaps: Array
    """Doses that are estimated from their own rows alone, and that lend nothing to their neighbours."""
    exponents: Array
    """(q, k): the monomials of the local polynomial, by degree."""
    variables: Variables

    @classmethod
    def of(cls, dose: Array, variables: Variables) -> Cells:
        n, k = dose.shape
        bins = int(np.clip((n / 8) ** (1 / k), *{1: (60, 200), 2: (9, 24), 3: (6, 9)}[k]))
        position, heaps = variables.place(dose), heaps_of(dose)
        key, levels = np.zeros(n, dtype=int), []
        for values, along in zip(dose.T, position.T, strict=True):
            distinct, level = np.unique(values, return_inverse=True)
            if len(distinct) > max(bins, FEW_LEVELS):
                level = np.rint((np.clip(along, -2, 3) + 2) * (bins - 1)).astype(int)
            key = key * 2048 + level
            levels.append(len(distinct))
        if len(heaps) == 1:
            key[dose[:, 0] == heaps[0]] = -1
        _, first, index = np.unique(key, return_index=True, return_inverse=True)
        # Measured from a member, so that a cell of equal doses has exactly that dose as its centre.
        offsets = [np.bincount(index, values - values[first][index]) for values in dose.T]
        centres = dose[first] + np.column_stack(offsets) / np.bincount(index)[:, None]

        # A cubic has the bias of a far narrower local line, which is what lets its intervals cover.
        degree = 3 if n >= {1: 0, 2: 150, 3: 600}[k] else 2
        every = [e for e in product(*(range(min(count, degree + 1)) for count in levels)) if sum(e) <= degree]
        exponents = np.array(sorted(every, key=lambda e: (sum(e), [-power for power in e])))
        return cls(index, centres, heaps, exponents, variables)

    @property
    def discrete(self) -> bool:
        return len(self.heaps) > 1

    @property
    def dose_per_position(self) -> float:
        """For one dose, what a step of 1 in position is worth in its units, over the middle half of the rows."""
        middle = np.quantile(self.centres[self.index], [0.25, 0.75], axis=0)
        if middle[0] == middle[1]:
            middle = self.centres[[self.centres.argmin(), self.centres.argmax()]]
        return float(np.ptp(middle) / np.ptp(self.variables.place(middle)))

    def sums(self, values: Array) -> Array:
        return np.bincount(self.index, values, len(self.centres))


class Smoother:
    """Local fits at `points` (g, k) under a Gaussian kernel.

    Distance is measured on the doses' positions, from 0 to 1, so that windows widen where rows are sparse. With
    `dose_units` it is measured on the doses themselves.
    """

    def __init__(self, cells: Cells, points: Array, dose_units: bool = False) -> None:
        self.cells, self.points = cells, points
        variables = cells.variables
        here, there = points, cells.centres
        if not dose_units:
            here, there = (variables.place(values) for values in (here, there))
        self.squares = np.square(there - here[:, None]).sum(axis=2)
        self.is_heap = np.isin(cells.centres[:, 0], cells.heaps)
        self.squares[:, self.is_heap] = np.inf
        nearest = min(2 * len(cells.exponents), len(there) - 1 - int(self.is_heap.sum()))
        self.narrowest = np.partition(self.squares, nearest, axis=1)[:, nearest, None] / 4
        offsets = (variables.standard(cells.centres) - variables.standard(points)[:, None]).transpose(2, 0, 1)
        ladder = np.cumprod([np.ones_like(offsets), *[offsets] * cells.exponents.max()], axis=0)
        self.powers = np.ones((len(points), len(there), len(cells.exponents)))
        for term, exponents in enumerate(cells.exponents):
            for axis in np.flatnonzero(exponents):
                self.powers[:, :, term] *= ladder[exponents[axis]][axis]

    def kernel(self, bandwidth: float) -> Array:
        """(g, cells). A window always reaches enough cells to fix its polynomial."""
        if self.cells.discrete:
            return (self.points == self.cells.centres.T).astype(float)
        return np.exp(-0.5 * self.squares / np.maximum(bandwidth**2, self.narrowest))

    def operator(self, bandwidth: float, mass: Array, slopes: bool = False) -> Array:
        """(1 or 1 + k, g, cells): applied to the cells' weighted sums of outcomes, it gives values, then slopes.

        `mass` is the cells' sums of weights.
        """
        centres, own = self.cells.centres, np.where(mass > 0, 1 / np.maximum(mass, 1e-100), 0)
        if self.cells.discrete:
            at = self.kernel(bandwidth)
            return np.stack([at * own, at @ np.gradient(np.diag(own), centres[:, 0], axis=0)][: 1 + slopes])
        kernel = self.kernel(bandwidth)
        operator = local_fit(self.powers, kernel * mass, 1 + slopes * centres.shape[1]).transpose(2, 0, 1) * kernel
        if slopes:
            operator[1:] /= self.cells.variables.spread[:, None, None]
        operator[0, np.isin(self.points[:, 0], self.cells.heaps)] = self.is_heap * own
        return operator


def choose_bandwidth(smoother: Smoother, mass: Array, totals: Array, covariance: Array) -> float:
    """Average the log bandwidths by how low their estimated risk (Mallows' Cp) is.

    `smoother` is at the cells' centres; `totals` are their weighted sums of outcomes, with that `covariance`.
    An average moves smoothly with the data, where the minimum jumps.
    """
    k = smoother.points.shape[1]
    # Wider than this, the fit is one global polynomial whose bias the risk estimate is too noisy to see.
    widest = 0.46 * np.sqrt(k) * len(smoother.cells.index) ** (-1 / 9)
    candidates = np.geomspace(0.7 * len(mass) ** (-1 / k), widest, CANDIDATES if k == 1 else 6)
    means = totals / np.maximum(mass, 1e-100)
    risks, noises = [], []
    for bandwidth in candidates:
        operator = smoother.operator(bandwidth, mass)[0]
        optimism = np.einsum("ij,ij", operator, covariance)
        risks.append(mass @ np.square(means - operator @ totals) + 2 * CAUTION * optimism)
        noises.append(optimism / (operator.diagonal() @ mass))
    excess = (np.array(risks) - min(risks)) / (2.5 * max(float(np.median(noises)), 1e-100))
    return float(np.exp(np.average(np.log(candidates), weights=np.exp(-np.minimum(excess, 50)))))
