"""The robust outcome model: the learners' penalised splines, fitted to the rows that survive rejection."""

from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import median, robust_scale
from tailcause.data.thinning import thinned
from tailcause.learners.design import Design
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.functions import evaluate
from tailcause.learners.ridge import Ridge, product
from tailcause.learners.terms import Atoms, Term
from tailcause.robust import losses
from tailcause.robust.basis import Basis, Doses
from tailcause.robust.scale import Floor, NoiseModel, low_scale

SEARCH_ROWS = 40_000
"""Terms and starting values are found on at most this many rows, and fewer if they are wide. The last fit uses all."""
L1_STEPS = 7


@dataclass(frozen=True)
class Regression:
    """What is regressed on what: y (n,), x (n, p >= 0), dose (n, k >= 0) and sampling weights (n,) of mean 1."""

    y: Array
    x: Array
    dose: Array
    weights: Array
    units: Array | None = None
    """Codes from 0 for rows that share their noise: clusters, or stretches of time."""
    indicators: tuple[int, ...] = ()
    """The columns of x that give each unit its own baseline, and so are never shrunk."""
    population: Array | None = None
    """The weights by which the model is averaged over the covariates, if not the sampling weights."""

    @classmethod
    def of(
        cls, y: Array, x: Array, dose: Array | None = None, weights: Array | None = None, units: Array | None = None
    ) -> Regression:
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        return cls(y, x, x[:, :0] if dose is None else dose, weights, units)

    def search_rows(self) -> Regression:
        n = len(self.y)
        count = min(SEARCH_ROWS, max(6_000, 1_500_000 // (self.x.shape[1] + 1)))
        if n <= count:
            return self
        rows = thinned(n, count)
        units = None if self.units is None else self.units[rows]
        return Regression(self.y[rows], self.x[rows], self.dose[rows], self.weights[rows], units, self.indicators)

    @property
    def shares(self) -> Array:
        return self.weights if self.population is None else self.population


@dataclass(frozen=True)
class Fit:
    """A model and its residuals (n,), in the user's units. `ridge` holds the design and the weights of the last fit."""

    basis: Basis
    coefficients: Array
    residuals: Array
    ridge: Ridge
    spread: float
    """The unit of the outcome inside `ridge`."""

    @classmethod
    def of(cls, basis: Basis, ridge: Ridge, residuals: Array, centre: float, spread: float) -> Fit:
        coefficients = ridge.coefficients * spread
        coefficients[0] += centre
        return cls(basis, coefficients, residuals * spread, ridge, spread)

    def curve(self, dose: Array) -> Array:
        """The model averaged over the covariates."""
        coefficients = self.coefficients[: self.basis.n_dose_columns]
        return evaluate(lambda block: self.basis.doses.columns(block) @ coefficients, dose)

    def held_out(self) -> Array:
        """Leave-one-out residuals."""
        return self.ridge.held_out(self.residuals)

    def refit(self, y: Array, weights: Array, units: Array | None = None) -> Fit:
        """Weighted least squares of any outcome on the same terms, with the smoothing chosen anew."""
        centre = float(np.average(y, weights=weights))
        spread = float(np.sqrt(np.average(np.square(y - centre), weights=weights))) or 1.0
        ridge, standard = Ridge(self.ridge.design, self.ridge.groups), (y - centre) / spread
        if units is not None:
            ridge.allow_for(weights * ridge.fit(standard, weights), units)
        return Fit.of(self.basis, ridge, ridge.fit(standard, weights, tuning_steps=8), centre, spread)


@dataclass(frozen=True)
class RobustFit:
    """The fit to the kept rows, and for every row what it was judged by."""

    fit: Fit
    scale: Array
    """The standard deviation that the row's residual would have if the row were honest."""
    outliers: Array
    weights: Array
    """The Welsch weight, or 0 where rejected."""
    strength: Array
    """How much each covariate matters."""
    n_intricate: int

    def reweighted(self, problem: Regression, loss: losses.Loss) -> Fit:
        """The same terms and scale under another loss, such as `losses.HUBER`."""
        ridge = Ridge(self.fit.ridge.design, self.fit.ridge.groups)
        ridge.penalties = self.fit.ridge.penalties.copy()
        centre, spread = median(problem.y), self.fit.spread
        y, scale = (problem.y - centre) / spread, self.scale / spread
        z = loss.minimise(self.fit.residuals / self.scale, lambda w: ridge.fit(y, problem.weights * w) / scale)
        return Fit.of(self.fit.basis, ridge, z * scale, centre, spread)


def robust_fit(
    problem: Regression,
    dictionary: Dictionary,
    *,
    cutoff: float = losses.CUTOFF,
    welsch_constant: float = losses.WELSCH_CONSTANT,
    window: int | None = None,
) -> RobustFit:
    """A stiff L1 fit, then annealed Welsch loss, then least squares inside the cutoff.

    With `window`, rows are in time order and the scale follows a rolling MAD.
    """
    centre, spread = robust_scale(problem.y)
    problem = replace(problem, y=(problem.y - centre) / spread)
    welsch, part = losses.welsch(welsch_constant), problem.search_rows()
    doses = Doses.of(part.dose)
    design, residuals, first_scale = _search(part, doses, dictionary, welsch)
    found = Basis.of(doses, design)
    basis = found.centred(means := found.means(problem.x, problem.shares))
    ridge = Ridge(basis.design(problem.x, problem.dose), basis.groups)
    # Sampling rows thinned each unit, and the design effect with it.
    ridge.dependence = 1 + (design.ridge.dependence - 1) * len(problem.y) / len(part.y)
    ridge.penalties = design.ridge.penalties
    if part is problem:
        spreads = design.ridge.residual_spread()
    else:
        # The search's coefficients are for features that were not yet centred.
        beta = design.ridge.coefficients
        uncentred = np.bincount(basis.factor_of, means * beta[basis.n_dose_columns :], doses.n_factors)
        residuals = problem.y - product(ridge.design, beta) - evaluate(doses.factors, problem.dose) @ uncentred
        spreads = np.ones(len(problem.y))

    floor, scale = Floor(problem.y), np.full(len(residuals), first_scale)
    size = np.abs(residuals / spreads) / first_scale
    typical = np.where(size < 2 * cutoff, np.minimum(size, 3), 1.0)
    noise = NoiseModel(doses.variables, problem.x, problem.dose, problem.y - residuals, typical, problem.units, window)
    for _ in range(2):
        # Where the noise is wide the scale climbs a step at a time, as it takes in more rows.
        for _ in range(2 if window is None else 4):
            scale = noise.update(residuals / spreads, _inside(residuals / (spreads * scale), cutoff), floor(residuals))
        kept = _inside(residuals / (spreads * scale), cutoff)
        residuals = ridge.fit(problem.y, problem.weights * kept, tuning_steps=2)
        spreads = ridge.residual_spread()
    fit = Fit.of(basis, ridge, residuals, centre, spread)
    # A rejected row with wild covariates would look ordinary beside the model's uncertainty out there. A kept
    # row that a term fits exactly would have a scale near zero, too small for any later fit's residual.
    scale = scale * np.where(kept, np.maximum(spreads, 0.7), 1)
    return RobustFit(
        fit, scale * spread, ~kept, kept * welsch.weights(residuals / scale), design.strength, design.n_intricate
    )


def _inside(z: Array, cutoff: float) -> Array:
    """The rows within the cutoff, but never fewer than half of them."""
    size = np.abs(z)
    return size <= max(cutoff, median(size))


def _search(
    problem: Regression, doses: Doses, dictionary: Dictionary, welsch: losses.Loss
) -> tuple[Design, Array, float]:
    """Find the bulk of the rows and the terms that it needs. Returns these, the residuals and one overall scale."""
    y, floor, factors = problem.y, Floor(problem.y), doses.factors(problem.dose)
    design = Design(Atoms(dictionary, problem.x), factors.T, len(factors.T), doses.columns(problem.dose), doses.groups)
    (design.terms, order), design.linear = _lines(problem, design), problem.indicators
    residuals, scale, z = y, 1.0, y

    def start(ridge: Ridge) -> Array:
        nonlocal residuals, scale, z
        # A flexible start would follow the outliers wherever they are a local majority.
        ridge.penalties[1:], ridge.dof = len(y) / 400, 0.0
        for _ in range(L1_STEPS):
            scale = max(low_scale(residuals, ridge.dof), floor(residuals))
            residuals = ridge.fit(y, problem.weights * losses.HUBER.weights(4 * residuals / scale))
        scale = max(low_scale(residuals, ridge.dof), floor(residuals))
        z = residuals / scale
        ridge.allow_for(problem.weights * z * welsch.weights(z), problem.units)
        return anneal(ridge)

    def anneal(ridge: Ridge) -> Array:
        nonlocal z

        def refit(weights: Array) -> Array:
            nonlocal residuals, scale
            residuals = ridge.fit(y, problem.weights * weights, tuning_steps=2)
            # With this many rows to a column, leverage is too slight to pay for.
            studentised = residuals if len(y) > 100 * len(ridge.groups) else residuals / ridge.residual_spread()
            scale = max(low_scale(studentised), floor(residuals))
            return studentised / scale

        z = welsch.minimise(z, refit)
        return ridge.weights * residuals

    score = design.solve(start)
    design.shared = score, problem.units
    design.grow(anneal, score, design.ridge.squared_z(len(doses.groups) + np.argsort(order)))
    return design, residuals, scale


def _lines(problem: Regression, design: Design) -> tuple[list[Term], Array]:
    """A line in each covariate, and the covariates in their order there.

    Shrinking a confounder's slope leaves part of its confounding in, so only the least relevant are ever shrunk.
    """
    lines, n = design.atoms.dictionary.lines, len(problem.y)
    targets = np.column_stack([np.clip(problem.y, -3, 3), problem.dose])
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-12)
    relevance = np.array(
        [np.abs(design.atoms[line] @ targets).max() / (design.atoms[line].std() + 1e-6) for line in lines]
    )
    relevance[list(problem.indicators)] = np.inf
    order, n_units = (
        np.argsort(-relevance.round(2), kind="stable"),
        n if problem.units is None else len(np.unique(problem.units)),
    )
    free, shrunk = np.split(lines[order], [len(problem.indicators) + min(n // 8, n_units // 4)])
    return [Term.of(0, atoms, free=atoms is free) for atoms in (free, shrunk) if len(atoms)], order
