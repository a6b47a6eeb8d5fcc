"""What a spline fit is made of: products of atoms, each times a mixture of the factors."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.functions import Beside, Chain, Curves, Function, Products

ONE = -1
"""The atom that is 1 everywhere."""
FEWEST_BEYOND = 10
"""Rows on either side of a step."""

Product = tuple[int, int, int]


@dataclass(frozen=True)
class Term:
    """Columns that share a penalty: products of three atoms, each with its expected size, times one multiplier."""

    multiplier: int
    products: tuple[Product, ...]
    sizes: tuple[float, ...]
    free: bool = False
    """Whether it goes unshrunk."""

    @classmethod
    def of(cls, multiplier: int, atoms: Iterable[int], free: bool = False) -> Term:
        products = tuple((int(atom), ONE, ONE) for atom in atoms)
        return cls(multiplier, products, (1.0,) * len(products), free)

    def within(self, terms: list[Term]) -> bool:
        """Whether one of `terms` already holds these columns unshrunk."""
        return any(t.free and t.multiplier == self.multiplier and set(self.products) <= set(t.products) for t in terms)


class Atoms:
    """The dictionary's atoms on some rows, followed by the steps that a search has tried. A step's place is learned,
    so no dictionary could list it."""

    def __init__(self, dictionary: Dictionary, x: Array) -> None:
        self.dictionary, self.x, self.first_step = dictionary, np.asfortranarray(x), len(dictionary.owners)
        self.owners = [*dictionary.owners.tolist(), ONE]
        self._values = {ONE: np.ones(len(x), np.float32)}
        self._steps: dict[tuple[int, float], tuple[int, Curves]] = {}
        self._orders: dict[int, tuple[Array, Array]] = {}

    def __getitem__(self, atom: int) -> Array:
        if atom not in self._values:
            # Every covariate's line and shapes are searched, but few are given a spline.
            j = self.owners[atom]
            table, line, bends = self.dictionary.tables[j], int(self.dictionary.lines[j]), self.dictionary.bends[j]
            split = table.values.shape[1] - len(bends)
            first, last = (0, split) if atom < line + split else (split, None)
            values = Curves(j, table.knots, table.values[:, first:last])(self.x)
            self._values.update(enumerate(values.T.astype(np.float32), line + first))
        return self._values[atom]

    def product(self, atoms: Product) -> Array:
        first, second, third = atoms
        if second == ONE:
            return self[first]
        return self[first] * self[second] if third == ONE else self[first] * self[second] * self[third]

    def covariates(self, product: Product) -> list[int]:
        return [self.owners[atom] for atom in product if atom != ONE]

    def best_steps(self, j: int, scores: Array, variances: Array) -> list[int]:
        """For each row of `scores`, the step in covariate j at which their running sum strays furthest."""
        if j not in self._orders:
            order = np.argsort(column := self.x[:, j])
            cuts = np.flatnonzero(np.diff(column.take(order)) > 0)
            self._orders[j] = order, cuts[np.minimum(cuts + 1, len(order) - cuts - 1) >= FEWEST_BEYOND]
        order, cuts = self._orders[j]
        if not len(cuts):
            return []
        score, variance = (np.cumsum(each.take(order, axis=1), axis=1) for each in (scores, variances))
        share = variance.take(cuts, axis=1) / (variance[:, -1:] + 1e-30)
        gain = np.square(score.take(cuts, axis=1) - share * score[:, -1:]) / (share * (1 - share) + 1e-3)
        return [self._step(j, self.x[order[cut : cut + 2], j]) for cut in cuts[gain.argmax(axis=1)]]

    def _step(self, j: int, between: Array) -> int:
        if (j, between[0]) not in self._steps:
            atom, above = len(self.owners) - 1, self.x[:, j] > between[0]
            # A step that few rows pass is zero for the others, so that its products concern those rows alone.
            excess = np.count_nonzero(above) / len(above) - 0.5
            levels = np.array([-1.0, 1.0]) - np.sign(excess) * (abs(excess) > 0.3)
            self._values[atom] = np.float32(2) * above + np.float32(levels[0])
            self._steps[j, between[0]] = atom, Curves(j, between, levels[:, None])
            self.owners.insert(-1, j)
        return self._steps[j, between[0]][0]

    def function(self, products: list[Product]) -> Function:
        """The products as a function of x."""
        atoms = np.array(products)
        used = np.union1d(0, atoms[atoms != ONE])
        steps = (curve for atom, curve in self._steps.values() if atom in used)
        inputs = Beside((self.dictionary.function(used[used < self.first_step]), *steps))
        return Chain((inputs, Products(np.where(atoms == ONE, ONE, np.searchsorted(used, atoms)))))
