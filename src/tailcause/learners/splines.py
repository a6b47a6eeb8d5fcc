"""Penalised splines with interactions and steps, under any loss."""

import numpy as np

from tailcause._types import Array
from tailcause.learners.design import Design
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.functions import Chain, Function, Layer
from tailcause.learners.ridge import FREE, Ridge, chunks
from tailcause.learners.search import LEADING
from tailcause.learners.task import Task
from tailcause.learners.terms import ONE, Atoms, Term

WIDEST_PRIOR = 5.0
"""The largest prior standard deviation of a coefficient. It keeps the fit finite where the arms separate."""
NEWTON_STEPS = 30


class SplineFit:
    """The terms are chosen, and their penalties set, from the task's own rows."""

    def __init__(self, dictionary: Dictionary, task: Task) -> None:
        self.task, self.index, k = task, task.loss.start, task.factors.shape[1]
        score, information = task.newton(self.index)
        self.mixtures = _mixtures(task, information)
        multipliers = (task.factors @ self.mixtures).astype(np.float32)
        self.design = design = Design(Atoms(dictionary, task.x), multipliers.T, k, multipliers[:, :k], np.full(k, FREE))
        design.terms, design.shared = [Term.of(0, dictionary.lines)], (score, task.groups)
        score = design.solve(self._newton)
        # Slopes that stand out get a penalty each, so that the others can be shrunk hard together.
        slopes = design.ridge.squared_z(k + np.arange(len(dictionary.lines)))
        strong = slopes > 2 * np.log(2 * len(slopes))
        design.terms = [Term.of(0, [line]) for line in dictionary.lines[strong]]
        design.terms += [Term.of(0, dictionary.lines[~strong])] * (not strong.all())
        # What moves the outcome is the likeliest to move the effect. Such slopes are shrunk together, not selected.
        leading = np.argsort(-slopes, kind="stable")[: min(max(strong.sum(), 3), LEADING)]
        design.terms += [Term.of(m, [dictionary.shapes[j][0] for j in leading]) for m in range(1, k)]
        design.grow(self._newton, score, slopes, leading[strong[leading]].tolist())

    def function(self, without: Array | None = None) -> Function:
        """θ(x); with `without`, only the columns that involve some covariate other than those."""
        atoms, products = self.design.atoms, [product for term in self._terms for product in term.products]
        weights = self._loadings * np.concatenate([term.sizes for term in self._terms]) * self.design.ridge.coefficients
        if without is not None:
            weights = weights * [not set(atoms.covariates(product)) <= set(without) for product in products]
        return Chain((atoms.function(products), Layer(weights.T, 0.0)))

    def held_out(self) -> Array:
        """θ at each row, (n, k), from one Newton step without that row. The terms and penalties stay as they are."""
        ridge, (score, information) = self.design.ridge, self.task.newton(self.index)
        products = np.vstack([self.design.products(term) for term in self._terms]).T
        residuals, loadings = score / information, self._loadings.T
        parts = (ridge.held_out_coefficients(residuals, rows) * products[rows] for rows in chunks(len(score)))
        return np.concatenate([part @ loadings for part in parts])

    @property
    def _terms(self) -> list[Term]:
        return [Term.of(k, [ONE]) for k in range(self.design.n_factors)] + self.design.terms

    @property
    def _loadings(self) -> Array:
        """(k, columns): how much of each column goes to each θ."""
        return self.mixtures[:, [term.multiplier for term in self._terms for _ in term.products]]

    def _newton(self, ridge: Ridge) -> Array:
        """Damped steps from the present index, of which the first few also tune the penalties."""
        task, known = self.task, self.task.loss.dispersion
        ridge.dependence *= np.mean(np.square(task.weights)) / task.weights.mean() ** 2
        for step in range(NEWTON_STEPS):
            score, information = task.newton(self.index)
            working, unit = self.index + score / information, information.mean()
            variance = None if known is None else known * task.weights.mean() / unit
            ridge.least = (variance or task.dispersion(score, information) / unit / 10) / WIDEST_PRIOR**2
            move = working - ridge.fit(working, information / unit, int(step < 3) if step else 4, variance) - self.index
            if task.loss.quadratic:
                self.index = self.index + move
                break
            # A stiffer penalty may rightly raise the loss a little.
            allowed = task.total(self.index) + (2 + ridge.dof) * ridge.variance * unit
            length = next((0.5**k for k in range(12) if task.total(self.index + 0.5**k * move) <= allowed), 0.0)
            self.index, gain = self.index + length * move, information @ np.square(move) / (ridge.variance * unit)
            if not length or gain < 2 + 0.02 * len(move) * (step > 0):
                break
        return task.newton(self.index)[0] / unit


def _mixtures(task: Task, information: Array) -> Array:
    """(k, m): the mixtures of the factors that a product may multiply. With two arms, a term may be one arm's alone."""
    centred, levels = task.centring(information), task.arms
    return centred if levels is None else np.column_stack([centred, np.linalg.inv(np.vander(levels, 2, True))])
