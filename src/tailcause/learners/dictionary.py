"""The functions of single covariates from which spline terms are multiplied together. They depend on x alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.learners.functions import Beside, Curves, Function
from tailcause.learners.variables import Variables, spline

SETUP_ROWS = 20_000
KNOTS = 24
N_SHAPES = 5
"""A line, a bowl, an S and two finer waves, orthonormal. Products are made of the first three."""
LARGEST = 5.0
"""In standard deviations. In a product, or times the treatment, a line stops here: few rows would check it beyond."""


@dataclass(frozen=True)
class Dictionary:
    """Each covariate has a table of *atoms*, all level beyond its data: its line, its shapes, its square, then a spline
    basis.

    Atoms are numbered through all the tables. A covariate with two values has only its line, which is also its shape.
    """

    tables: tuple[Curves, ...]

    @classmethod
    def of(cls, x: Array) -> Dictionary:
        return cls(()).extended(x)

    def extended(self, x: Array) -> Dictionary:
        """For `x` whose first columns are those that it has."""
        known, n_cosines = len(self.tables), min(int(2.2 * len(x) ** 0.2), 14)
        ordered = np.sort(np.asfortranarray(x[thinned(len(x), SETUP_ROWS), known:]), axis=0)
        variables = Variables.of(ordered)
        added = (_table(known + j, each, variables.take(np.array([j])), n_cosines) for j, each in enumerate(ordered.T))
        return Dictionary((*self.tables, *added))

    @cached_property
    def owners(self) -> Array:
        """The covariate of each atom."""
        return np.array([j for j, table in enumerate(self.tables) for _ in table.values.T], dtype=int)

    @cached_property
    def lines(self) -> Array:
        return np.searchsorted(self.owners, np.arange(len(self.tables)))

    @cached_property
    def shapes(self) -> list[Array]:
        counts = (min(len(table.knots) - 1, N_SHAPES) for table in self.tables)
        return [line + (count > 1) + np.arange(count) for line, count in zip(self.lines, counts, strict=True)]

    @cached_property
    def bends(self) -> list[Array]:
        """The square, then the spline basis."""
        ends = np.r_[self.lines, len(self.owners)][1:]
        return [np.arange(shapes[-1] + 1, end) for shapes, end in zip(self.shapes, ends, strict=True)]

    def function(self, atoms: Array) -> Function:
        """These atoms, which must be in rising order, as a function of x."""
        parts, owners = [], self.owners[atoms]
        for j in np.unique(owners):
            table, columns = self.tables[j], atoms[owners == j] - self.lines[j]
            knots = slice(None) if columns.any() else [0, -1]  # a line needs only its ends
            parts.append(Curves(int(j), table.knots[knots], table.values[knots][:, columns]))
        return Beside(tuple(parts))


def _table(column: int, ordered: Array, variable: Variables, n_cosines: int) -> Curves:
    ordered = np.clip(ordered, *(variable.centre + variable.spread * variable.fence[0]))
    knots = np.unique(ordered)
    if len(knots) > 2 * KNOTS:
        low, high = variable.span[0]
        even = variable.centre + variable.spread * np.sinh(np.linspace(low, high, KNOTS)[1:-1])
        knots = np.unique(np.r_[ordered[np.linspace(0, len(ordered) - 1, KNOTS).astype(int)], even])
    if len(knots) == 1:
        return Curves(column, knots + [0, 1 + abs(knots[0])], np.zeros((2, 1)))
    line = (knots - ordered.mean()) / ordered.std()
    if len(knots) == 2:
        return Curves(column, knots, line[:, None] / max(np.abs(line).max() / LARGEST, 1))
    share = np.bincount(np.searchsorted((knots[1:] + knots[:-1]) / 2, ordered), minlength=len(knots)) / len(ordered)
    position = variable.position(variable.standard(knots[:, None]))[:, 0]
    bends = [np.square(2 * position - 1), np.cos(np.pi * np.outer(position, [1, 4, 5]))]
    raw = np.column_stack([np.ones(len(knots)), np.clip(line, -LARGEST, LARGEST), *bends])
    root = np.linalg.cholesky((raw.T * share) @ raw + np.diag([0] + [1e-6] * N_SHAPES))
    shapes = np.linalg.solve(root, raw.T).T[:, 1 : len(knots)].clip(-2 * LARGEST, 2 * LARGEST)
    # The spline is coarse where rows are few, so it would spend many degrees of freedom on a plain parabola.
    basis = np.column_stack([np.square(raw[:, 1]) / 2, spline(position, min(n_cosines, len(knots) - 2))])
    return Curves(column, knots, np.column_stack([line, shapes, basis - share @ basis]))
