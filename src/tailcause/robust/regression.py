"""The robust outcome model: penalised splines with pairwise terms, fitted to the rows that survive rejection."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.robust import losses
from tailcause.robust.basis import Basis, chunks
from tailcause.robust.ridge import Ridge
from tailcause.robust.scale import Floor, NoiseModel, low_scale
from tailcause.robust.screening import Screen, linear_basis
from tailcause.robust.surface import with_surface

SEARCH_ROWS = 40_000
"""Terms and starting values are found on at most this many rows, and fewer if they are wide. The last fit uses all."""
SCREENING_ROUNDS = 2
SURFACE_ROUNDS = 3
SURFACE_CELLS = 2.8e8
"""A surface adds up to 180 columns. It is left out where the design would then have more cells than this."""
L1_STEPS = 7


@dataclass(frozen=True)
class Regression:
    """A fitted model, in the user's units. It can be saved."""

    basis: Basis
    coefficients: Array

    def predict(self, x: Array, dose: Array | None = None) -> Array:
        dose = x[:, :0] if dose is None else dose
        return np.concatenate([self.basis.design(x[rows], dose[rows]) @ self.coefficients for rows in chunks(len(x))])


@dataclass(frozen=True)
class Problem:
    """What is regressed on what: y (n,), x (n, p >= 0), dose (n, k >= 0) and sampling weights (n,) of mean 1."""

    y: Array
    x: Array
    dose: Array
    weights: Array
    units: Array | None = None
    """Codes from 0 for rows that share their noise: clusters, or stretches of time."""
    indicators: tuple[int, ...] = ()
    """The columns of x that give each unit its own baseline, and so are never shrunk."""

    @classmethod
    def of(
        cls, y: Array, x: Array, dose: Array | None = None, weights: Array | None = None, units: Array | None = None
    ) -> "Problem":
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        return cls(y, x, x[:, :0] if dose is None else dose, weights, units)

    def search_rows(self) -> "Problem":
        n = len(self.y)
        count = min(SEARCH_ROWS, max(6_000, 1_500_000 // (self.x.shape[1] + 1)))
        if n <= count:
            return self
        rows = np.sort(np.random.default_rng(0).choice(n, count, replace=False))
        units = None if self.units is None else self.units[rows]
        return replace(
            self, y=self.y[rows], x=self.x[rows], dose=self.dose[rows], weights=self.weights[rows], units=units
        )

    def linear_basis(self, bounded_y: Array) -> Basis:
        n_units = len(self.y) if self.units is None else len(np.unique(self.units))
        return linear_basis(bounded_y, self.x, self.dose, n_units, self.indicators).centred(self.x, self.weights)

    def ridge(self, basis: Basis) -> Ridge:
        return Ridge(basis.design(self.x, self.dose), basis.groups)


@dataclass(frozen=True)
class Fit:
    """A model and its residuals (n,), in the user's units. `ridge` holds the design and the weights of the last fit."""

    model: Regression
    residuals: Array
    ridge: Ridge
    spread: float
    """The unit of the outcome inside `ridge`."""

    @classmethod
    def of(cls, basis: Basis, ridge: Ridge, residuals: Array, centre: float, spread: float) -> "Fit":
        coefficients = ridge.coefficients * spread
        coefficients[0] += centre
        return cls(Regression(basis, coefficients), residuals * spread, ridge, spread)

    def held_out(self) -> Array:
        """Leave-one-out residuals."""
        return self.ridge.held_out(self.residuals)

    def refit(self, y: Array, weights: Array, units: Array | None = None) -> "Fit":
        """Weighted least squares of any outcome on the same terms, with the smoothing chosen anew."""
        centre = float(np.average(y, weights=weights))
        spread = float(np.sqrt(np.average(np.square(y - centre), weights=weights))) or 1.0
        ridge, standard = Ridge(self.ridge.design, self.ridge.groups), (y - centre) / spread
        if units is not None:
            ridge.allow_for(weights * ridge.fit(standard, weights), units)
        return Fit.of(self.model.basis, ridge, ridge.fit(standard, weights, tuning_steps=8), centre, spread)


@dataclass(frozen=True)
class RobustFit:
    """The fit to the kept rows, and for every row what it was judged by."""

    fit: Fit
    scale: Array
    """The standard deviation that the row's residual would have if the row were honest."""
    outliers: Array
    weights: Array
    """The Welsch weight, or 0 where rejected."""

    def reweighted(self, problem: Problem, loss: losses.Loss) -> Fit:
        """The same terms and scale under another loss, such as `losses.HUBER`."""
        ridge = Ridge(self.fit.ridge.design, self.fit.ridge.groups)
        ridge.penalties = self.fit.ridge.penalties.copy()
        centre, spread = float(np.median(problem.y)), self.fit.spread
        y, scale = (problem.y - centre) / spread, self.scale / spread
        z = loss.minimise(self.fit.residuals / self.scale, lambda w: ridge.fit(y, problem.weights * w) / scale)
        return Fit.of(self.fit.model.basis, ridge, z * scale, centre, spread)


def least_squares(problem: Problem) -> Fit:
    """The conditional mean, with no row rejected."""
    centre, spread = float(problem.y.mean()), float(problem.y.std()) or 1.0
    problem = replace(problem, y=(problem.y - centre) / spread)
    part = problem.search_rows()
    basis = part.linear_basis(part.y)
    ridge = part.ridge(basis)
    ridge.allow_for(part.weights * part.y, part.units)

    def solve(ridge: Ridge) -> tuple[Array, Array]:
        return ridge.fit(part.y, part.weights, tuning_steps=6), part.weights

    basis, ridge, residuals = grow(part, basis, ridge, solve, len(problem.y))
    if part is not problem:
        basis, ridge = on_all_rows(problem, basis, ridge)
        residuals = ridge.fit(problem.y, problem.weights, tuning_steps=6)
    return Fit.of(basis, ridge, residuals, centre, spread)


def grow(
    problem: Problem, basis: Basis, ridge: Ridge, solve: Callable[[Ridge], tuple[Array, Array]], n_rows: int
) -> tuple[Basis, Ridge, Array]:
    """From a linear basis, add the terms that the residuals call for, in a model that will have `n_rows`.

    `solve` fits a ridge, and returns its residuals and the weights under which they are to be screened.
    """
    residuals, weights = solve(ridge)
    # A spline in a covariate of the cluster can absorb the cluster's noise, so only the stiff fit shows that noise.
    stiff_scores = weights * residuals

    def widen(wider: Basis) -> None:
        nonlocal basis, ridge, residuals, weights
        basis = wider.centred(problem.x, problem.weights)
        ridge = problem.ridge(basis)
        ridge.allow_for(stiff_scores, problem.units)
        residuals, weights = solve(ridge)

    screen = Screen(basis, np.clip(problem.y, -3, 3), problem.x, problem.dose)
    for _ in range(SCREENING_ROUNDS):
        if (wider := screen.extend(basis, residuals, weights)) is basis:
            break
        widen(wider)
    affordable = n_rows * (len(basis.groups) + 180) <= SURFACE_CELLS
    if affordable and (surface := with_surface(basis, ridge, problem.x, residuals, problem.units)):
        for round_ in range(SURFACE_ROUNDS):
            surface = surface.refocused(problem.x, ridge.coefficients) if round_ else surface
            widen(surface)
    return basis, ridge, residuals


def on_all_rows(problem: Problem, basis: Basis, searched: Ridge) -> tuple[Basis, Ridge]:
    """The terms and penalties that were found on the search rows, ready to be fitted to every row."""
    basis = basis.centred(problem.x, problem.weights)
    ridge = problem.ridge(basis)
    # Sampling rows thinned each unit, and the design effect with it.
    ridge.dependence = 1 + (searched.dependence - 1) * len(problem.y) / len(searched.design)
    ridge.penalties = searched.penalties
    return basis, ridge


def robust_fit(
    problem: Problem,
    *,
    cutoff: float = losses.CUTOFF,
    welsch_constant: float = losses.WELSCH_CONSTANT,
    window: int | None = None,
) -> RobustFit:
    """A stiff L1 fit, then annealed Welsch loss, then least squares inside the cutoff.

    With `window`, rows are in time order and the scale follows a rolling MAD.
    """
    centre, spread = (float(value[0]) for value in robust_scale(problem.y[:, None]))
    problem = replace(problem, y=(problem.y - centre) / spread)
    welsch, part = losses.welsch(welsch_constant), problem.search_rows()
    basis, ridge, residuals, first_scale = _search(part, welsch, len(problem.y))
    if part is problem:
        spreads = ridge.residual_spread()
    else:
        found = Regression(basis, ridge.coefficients)
        basis, ridge = on_all_rows(problem, basis, ridge)
        residuals, spreads = problem.y - found.predict(problem.x, problem.dose), np.ones(len(problem.y))

    floor, scale = Floor(problem.y), np.full(len(residuals), first_scale)
    size = np.abs(residuals / spreads) / first_scale
    typical = np.where(size < 2 * cutoff, np.minimum(size, 3), 1.0)
    noise = NoiseModel(basis, problem.x, problem.dose, problem.y - residuals, typical, problem.units, window)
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
    return RobustFit(fit, scale * spread, ~kept, kept * welsch.weights(residuals / scale))


def _inside(z: Array, cutoff: float) -> Array:
    """The rows within the cutoff, but never fewer than half of them."""
    size = np.abs(z)
    return size <= max(cutoff, np.median(size))


def _search(problem: Problem, welsch: losses.Loss, n_rows: int) -> tuple[Basis, Ridge, Array, float]:
    """Find the bulk of the rows and the terms that it needs. Returns these, the residuals and one overall scale."""
    y, floor = problem.y, Floor(problem.y)
    basis = problem.linear_basis(np.clip(y, -3, 3))
    ridge = problem.ridge(basis)
    # A flexible start would follow the outliers wherever they are a local majority.
    ridge.penalties[1:] = len(y) / 400
    residuals, ridge.freedom = y, 0.0
    for _ in range(L1_STEPS):
        scale = max(low_scale(residuals, ridge.freedom), floor(residuals))
        residuals = ridge.fit(y, problem.weights * losses.HUBER.weights(4 * residuals / scale))
    scale = max(low_scale(residuals, ridge.freedom), floor(residuals))
    z = residuals / scale

    ridge.allow_for(problem.weights * z * welsch.weights(z), problem.units)

    def anneal(ridge: Ridge) -> tuple[Array, Array]:
        nonlocal z

        def refit(weights: Array) -> Array:
            nonlocal residuals, scale
            residuals = ridge.fit(y, problem.weights * weights, tuning_steps=2)
            # With this many rows to a column, leverage is too slight to pay for.
            studentised = residuals if len(y) > 100 * len(ridge.groups) else residuals / ridge.residual_spread()
            scale = max(low_scale(studentised), floor(residuals))
            return studentised / scale

        z = welsch.minimise(z, refit)
        return residuals, problem.weights * welsch.weights(z / 1.5)

    return *grow(problem, basis, ridge, anneal, n_rows), scale
