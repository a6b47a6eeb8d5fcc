"""The columns of a spline fit, and how they grow: a line in each covariate, then the terms that the scores call for."""

from collections.abc import Callable, Collection, Iterable

import numpy as np

from tailcause._types import Array
from tailcause.learners.ridge import FREE, Ridge
from tailcause.learners.search import Search
from tailcause.learners.terms import ONE, Atoms, Product, Term

ROUNDS = 7
KEPT_EVIDENCE = 3.0
"""A term goes again unless it adds this much to twice the log marginal likelihood."""
SLACK = 4.0
"""About what the marginal likelihood has already charged a single column, of its cost in the search."""
STRONG_EVIDENCE = 100.0

type Solver = Callable[[Ridge], Array]
"""Fits a ridge, with weights of about 1. Returns each row's weighted score, on the scale of the ridge's outcome."""


class Design:
    """The `fixed` columns (n, f) in their penalty `groups`, then the terms.

    `multipliers` (m, n) are what a term may be multiplied by. The first is 1, and the first `n_factors` span the rest.
    """

    def __init__(self, atoms: Atoms, multipliers: Array, n_factors: int, fixed: Array, groups: Array) -> None:
        self.atoms, self.multipliers, self.n_factors = atoms, np.ascontiguousarray(multipliers, np.float32), n_factors
        self.fixed, self.fixed_groups = fixed.T, groups
        self.terms: list[Term] = []
        self.strength = np.zeros(len(atoms.dictionary.lines))
        """How much each covariate matters, as a guide to where else to look."""
        self.shared: tuple[Array, Array | None] = np.empty(0), None
        """Scores, and the groups within which they may be alike."""
        self.linear: Collection[int] = ()
        """The covariates that enter as a line, and in no other term."""
        self._places: dict[tuple[int, Product, float], int] = {}
        """Of the terms' columns in the latest ridge."""
        self._tried: set[Term] = set()
        self._penalties: dict[Term | int, float] = {}

    @property
    def groups(self) -> Array:
        """The penalty group of each column."""
        shrunk = [not term.free for term in self.terms]
        own = (self.fixed_groups.max() + np.cumsum(shrunk)) * shrunk
        return np.r_[self.fixed_groups, np.repeat(own, [len(term.products) for term in self.terms])].astype(int)

    @property
    def n_intricate(self) -> int:
        """The terms that are products, plus the steps. A strong step counts thrice: its edge may be askew."""
        evidence, count = self._evidence(), 0
        for term in self.terms:
            step = max(term.products[0]) >= self.atoms.first_step
            count += (term.products[0][1] != ONE) + step * (3 if evidence.get(term, 0) > STRONG_EVIDENCE else 1)
        return count

    def products(self, term: Term) -> Array:
        """(columns, n), before the multiplier."""
        return np.array([self.atoms.product(each) * size for each, size in zip(term.products, term.sizes, strict=True)])

    def solve(self, solver: Solver) -> Array:
        """Fit the present terms, from the penalties that each last had. Returns the scores."""
        self.ridge = self._next_ridge()
        self._tried.update(self.terms)
        self.ridge.penalties[1:] = [self._penalties.get(each, 1.0) for each in self._shrunk()]
        self.ridge.allow_for(*self.shared)
        score = solver(self.ridge)
        self._penalties.update(zip(self._shrunk(), self.ridge.penalties[1:], strict=True))
        return score

    def _next_ridge(self) -> Ridge:
        """Of the present terms. It takes over from the latest ridge the columns that they share."""
        keys = [(term.multiplier, *each) for term in self.terms for each in zip(term.products, term.sizes, strict=True)]
        first, places = len(self.fixed), [self._places.get(key, -1) for key in keys]
        columns = np.empty((first + len(keys), self.fixed.shape[1]), self.fixed.dtype)
        columns[:first] = self.fixed
        for column, place, (m, product, size) in zip(columns[first:], places, keys, strict=True):
            if place < 0:
                column[:] = self.atoms.product(product) * size * self.multipliers[m]
            else:
                column[:] = self.ridge.design[:, place]
        ridge = Ridge(columns.T, self.groups)
        if self._places:
            ridge.inherit(self.ridge, np.array([*range(first), *places]))
        self._places = {key: place for place, key in enumerate(keys, first)}
        return ridge

    def grow(self, solver: Solver, score: Array, slopes: Array, strong: Iterable[int] = ()) -> None:
        """From a fit of lines, with its `score` and the squared z statistic of each covariate's slope.

        The `strong` covariates are the likeliest to bend too faintly for the search. Their bends are shrunk together.
        """
        # A spline in a covariate of the cluster can absorb the cluster's noise, so only this stiff fit shows it.
        self.shared, self.strength, lines = (score, self.shared[1]), slopes, self.terms
        search = Search(self.atoms, self.multipliers, self.n_factors, self.linear)
        for _ in range(ROUNDS if len(slopes) else 0):
            found = search.terms(self.ridge, score, self.terms, self.strength)
            tried = {*self._tried, *lines}
            if not (new := [term for term in found if term not in tried and not term.within(lines)]):
                break
            self.terms = self.terms + new
            score = self.solve(solver)
            evidence = self._evidence()
            if self._prune(search, evidence, lines):
                score = self.solve(solver)
            self.strength = slopes.copy()
            for term in self.terms[len(lines) :]:  # a bend says more about where else to look than a slope does
                self.strength[self.atoms.covariates(term.products[0])] += 10 * max(evidence[term], 0)
            if not set(new) & set(self.terms):
                break
        found = self.terms[len(lines) :]
        alone = (term.products[0] for term in found if not term.multiplier and term.products[0][1] == ONE)
        bent = {self.atoms.owners[atom] for atom, _, _ in alone if atom not in self.atoms.dictionary.lines}
        if faint := [atom for j in strong if j not in bent for atom in search.shapes_of[j][1:3]]:
            lines = [*lines, Term.of(0, faint)]
            self.terms = lines + found
        self.solve(solver)
        while self._prune(search, self._evidence(), lines):
            self.solve(solver)
        self.n_found = len(self.terms) - len(lines)

    def _prune(self, search: Search, evidence: dict[Term | int, float], lines: list[Term]) -> bool:
        """Drop the terms that no longer earn their cost. Two may each make the other look idle, so of those in the
        same covariates only the weakest goes, along with any that are shrunk to nothing."""
        dof = dict(zip(self._shrunk(), self.ridge.group_dof()[1:], strict=True))
        weakest: dict[frozenset[int], Term] = {}
        idle = set()
        for term in sorted(self.terms[len(lines) :], key=evidence.__getitem__):
            cost = search.cost(term.multiplier, term.products[0]) - SLACK if len(term.products) == 1 else 0
            if dof[term] < 0.1:
                idle.add(term)
            elif evidence[term] < max(KEPT_EVIDENCE, cost):
                weakest.setdefault(frozenset(self.atoms.covariates(term.products[0])), term)
        self.terms = [term for term in self.terms if term not in idle and term not in weakest.values()]
        return bool(idle or weakest)

    def _evidence(self) -> dict[Term | int, float]:
        return dict(zip(self._shrunk(), self.ridge.evidence()[1:], strict=True))

    def _shrunk(self) -> list[Term | int]:
        return [*range(FREE + 1, self.fixed_groups.max() + 1), *(term for term in self.terms if not term.free)]
