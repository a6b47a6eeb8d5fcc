"""The terms that a spline fit lacks: a shortlist by score tests, then forward selection within it.

A column must earn about twice the log of the number of its rivals, as in the risk inflation criterion (Foster and
George 1994). It brings along the whole spline, or the whole interaction, of which it is a part.
"""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from tailcause._types import Array
from tailcause.learners.ridge import Ridge, chunks
from tailcause.learners.terms import ONE, Atoms, Product, Term

SHORTLIST = 40
PER_ROUND = 12
LEADING = 10
"""Steps and bends in products are sought in this many covariates, the strongest so far."""
SHAPE_SIZES = (1.0, 0.5, 0.4)
"""How large a line, a bowl and an S are expected to be in an interaction."""
LEAST_COST = 5.0
"""In chi-squared, beyond what the number of rivals calls for. A false term harms more than a faint one helps."""
SHAPE_COSTS = (0.0, 2.0, 3.5, 5.0, 6.0, 10.0)
"""What finer shapes must earn beyond a line, in chi-squared; and last a step, whose place is sought too."""

Candidate = tuple[int, Product]


class Search:
    """`multipliers` (m, n) are what a product may be multiplied by. The first `n_factors` span the rest.

    No term is sought in the `closed` covariates.
    """

    def __init__(self, atoms: Atoms, multipliers: Array, n_factors: int, closed: Collection[int] = ()) -> None:
        self.closed = set(closed)
        self.atoms, self.multipliers, self.n_factors = atoms, multipliers, n_factors
        self.shapes_of = [own.tolist() for own in atoms.dictionary.shapes]
        self.rank = {atom: rank for own in self.shapes_of for rank, atom in enumerate(own)}
        self.ranks = self.rank | {int(own[0]): 1 for own in atoms.dictionary.bends if len(own)}

    def terms(self, ridge: Ridge, score: Array, known: list[Term], strength: Array) -> list[Term]:
        """`score` is the ridge's weighted residual."""
        # A pooled variance would let one wild row bring a term in, and a row's own would hide a term that fits few.
        noise = (np.square(score) + score @ score / ridge.weights.sum() * ridge.weights) / 2
        scores, noises = (self.multipliers * score).astype(np.float32), (self.multipliers**2 * noise).astype(np.float32)
        ranked = np.argsort(-strength, kind="stable").tolist()
        listed = self._alone(scores, noises, ranked[:LEADING]) + self._products(scores, noises, known, ranked)
        chosen = self._forward(list(dict.fromkeys(listed)), ridge, score)
        return list(dict.fromkeys(term for each in chosen for term in self._with_relatives(*each)))

    def _alone(self, scores: Array, noises: Array, leading: list[int]) -> list[Candidate]:
        shapes = np.array(list(self.rank))
        tables = (np.array([self.atoms[atom] for atom in own]) for own in self.shapes_of)
        statistic = np.hstack([np.square(scores @ each.T) / (noises @ np.square(each).T + 1e-30) for each in tables])
        # What the fit has taken from a leading covariate hides the rest of its pattern from this rough test.
        statistic += 4 * np.isin(self.atoms.dictionary.owners[shapes], leading)
        found = [(m, (int(shapes[k]), ONE, ONE)) for m, k in _largest(statistic, SHORTLIST)]
        for j in leading:
            if len(self.shapes_of[j]) > 1:
                found += [(m, (step, ONE, ONE)) for m, step in enumerate(self.atoms.best_steps(j, scores, noises))]
        return found

    def _products(self, scores: Array, noises: Array, known: list[Term], ranked: list[int]) -> list[Candidate]:
        """A *parent*, of one or two atoms, times a *partner*."""
        atoms, shapes_of = self.atoms, self.shapes_of
        singles = [term.products[0] for term in known if len(term.products) == 1]
        steps = sorted({atom for product in singles for atom in product if atom >= atoms.first_step})
        leading = [atom for j in ranked[:LEADING] for atom in shapes_of[j][:3]] + steps
        partners = np.array(leading + [shapes_of[j][0] for j in ranked[LEADING:]])
        parents = [(atom, ONE, ONE) for atom in partners[: len(leading) + 2 * LEADING].tolist()]
        parents += [(shapes_of[i][0], shapes_of[j][0], ONE) for i, j in combinations(ranked[:5], 2)]
        parents += [product for product in singles if product[1] != ONE and product[2] == ONE][: 2 * LEADING]
        left, right = np.array([atoms.product(each) for each in parents]), np.array([atoms[a] for a in partners])
        sums, variances = np.zeros((2, self.n_factors, len(left), len(right)))
        for rows in chunks(left.shape[1]):
            sums += (left[:, rows] * scores[: self.n_factors, None, rows]) @ right[:, rows].T
            variances += (np.square(left[:, rows]) * noises[: self.n_factors, None, rows]) @ np.square(right[:, rows]).T
        statistic, owners = np.square(sums) / (variances + 1e-30), np.array(atoms.owners)
        distinct = (owners[np.array(parents)][:, :, None] != owners[partners]).all(axis=1)
        statistic = np.where(distinct, statistic - 4 * (np.array(parents)[:, 1:2] != ONE), -np.inf)
        further, found = list(range(self.n_factors, len(scores))), []
        for m, row, column in _largest(statistic, SHORTLIST // (1 + bool(further))):
            first, second, third = sorted([*parents[row][:2], int(partners[column])], reverse=True)
            found += [(each, (first, second, third)) for each in (m, *further) if distinct[row, column]]
        return found

    def _forward(self, listed: list[Candidate], ridge: Ridge, score: Array) -> list[Candidate]:
        """Each step takes the column that gains most beyond the fit and the columns before it, less its cost."""
        columns = np.empty((len(listed), len(score)), np.float32)
        for column, (m, product) in zip(columns, listed, strict=True):
            np.multiply(self.atoms.product(product), self.multipliers[m], out=column)
        crossed, right, squares, own = _moments(columns, ridge, score)
        variance = np.clip((own / (squares + 1e-30) + ridge.variance) / 2, ridge.variance, 2.5 * ridge.variance)
        # Of the columns' cross product beyond the fit, only the diagonal and the rows of those chosen are needed.
        slopes, weights = crossed @ ridge.inverse, ridge.weights.astype(np.float32)
        left = squares - (slopes * crossed).sum(axis=1) + 1e-4 * squares + 1
        cost = np.array([self.cost(*each) for each in listed])
        chosen, least, taken = [], 0.0, np.empty((0, len(listed)))
        for _ in range(min(PER_ROUND, len(score) // 40)):
            gain = np.square(right) / left / variance
            best = int(np.argmax(gain - cost))
            if gain[best] < max(cost[best], least):
                break
            # Beside a large find, small ones may be its shadow. They can wait for the next round.
            least, cost[best] = least or gain[best] / 100, np.inf
            row = columns @ (columns[best] * weights) - slopes @ crossed[best] - taken[:, best] @ taken
            row[best] = left[best]
            row /= (size := np.sqrt(left[best]))
            right, left, taken = right - row * right[best] / size, left - np.square(row), np.vstack([taken, row])
            left[best] = 1
            chosen.append(listed[best])
        return chosen

    def cost(self, multiplier: int, product: Product) -> float:
        if self.closed.intersection(self.atoms.covariates(product)):
            return np.inf
        p, atoms = len(self.shapes_of), [atom for atom in product if atom != ONE]
        rivals = p * (min(p, 2 * LEADING) / 2 + 0.5) ** (len(atoms) - 1)
        return (
            LEAST_COST
            + 2 * np.log(rivals)
            + sum(SHAPE_COSTS[self.ranks.get(atom, -1)] for atom in atoms)
            + 2 * (multiplier > 0)
        )

    def _with_relatives(self, multiplier: int, product: Product) -> list[Term]:
        dictionary, own = self.atoms.dictionary, Term(multiplier, (product,), (1.0,))
        if product[2] != ONE or max(product) >= self.atoms.first_step:
            return [own]
        i, *other = self.atoms.covariates(product)
        if not other:
            line = Term.of(multiplier, self.shapes_of[i][:1] if multiplier else [dictionary.lines[i]])
            bends = np.split(dictionary.bends[i], [1]) if self.rank[product[0]] else []
            return [line, *(Term.of(multiplier, atoms) for atoms in bends)]
        pairs = [(a, b, ONE) for a in self.shapes_of[i][:3] for b in self.shapes_of[other[0]][:3]]
        sizes = tuple(SHAPE_SIZES[self.rank[a]] * SHAPE_SIZES[self.rank[b]] for a, b, _ in pairs)
        return [own, Term(multiplier, tuple(pairs), sizes)]


def _moments(columns: Array, ridge: Ridge, score: Array) -> tuple[Array, ...]:
    """The columns' weighted products with the design, their products with the score, and their sums of squares under
    the weights and under the squared score."""
    count = len(columns)
    crossed, right, squares = np.zeros((count, len(ridge.groups))), np.zeros(count), np.zeros((2, count))
    weights, single = ridge.weights.astype(ridge.design.dtype), np.array([score, ridge.weights, score**2], np.float32)
    for rows in chunks(len(score)):
        block = columns[:, rows]
        crossed += block @ (ridge.design[rows] * weights[rows, None])
        right += block @ single[0, rows]
        squares += np.matvec(np.square(block), single[1:, rows])
    return crossed, right, *squares


def _largest(values: Array, count: int) -> list[list[int]]:
    """The indices of the largest values, in order."""
    order = np.argsort(-values, axis=None)[:count]
    return np.column_stack(np.unravel_index(order, values.shape)).tolist()
