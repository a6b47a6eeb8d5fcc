"""A loss together with the standardised rows on which it is minimised."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy import jax.numpy as jnp

from tailcause._types import Array, Loss
from tailcause.data.clusters import among
from tailcause.data.thinning import thinned
from tailcause.families.family import Family
from tailcause.families.laws import Law
from tailcause.families.likelihoods import NO_POWER, POWER
from tailcause.families.survival import censored_loss
from tailcause.inference.influence import Uncertainty
from tailcause.structural import uncompiled
lazy from tailcause.structural.compiled import row_derivatives, row_values

MANY_ROWS = 200_000
"""Beyond this, the rows' Hessians are held in single precision, and their common pattern comes from this many."""
REGULAR, STEEPNESS = -0.5, 100.0
"""Below this shape the prior falls away, to nothing at -1, where the likelihood ceases to have a maximum."""


@dataclass(frozen=True)
class FamilyLoss:
    """A family's loss as a function of θ. Each coordinate of θ adds to one index, alone or multiplied by T."""

    family: Family
    index: tuple[int, ...]
    times_t: tuple[bool, ...]
    exact: bool = False
    factor: int = 0
    """Where θ holds the logs of the location and of the scale over it, the location's sign."""

    def indices(self, theta: Any, t: Any, fixed: Any, xp: Any = np) -> list[Any]:
        """The family's indices for θ of shape (..., d). `fixed` holds those the user gave, and zero for the rest."""
        found = [fixed[j] if j in self.index else fixed[j] + 0 * theta[..., 0] for j in range(len(self.family.indices))]
        for k, (j, times_t) in enumerate(zip(self.index, self.times_t, strict=True)):
            found[j] = found[j] + (theta[..., k] * t if times_t else theta[..., k])
        if self.factor:
            return [self.factor * xp.exp(found[0]), *(found[0] + log for log in found[1:2]), *found[2:]]
        return found

    def __call__(self, theta: Any, y: Any, t: Any, fixed: Any) -> Any:
        """For one row, in JAX. The last of `fixed` is the bounded loss's power."""
        return self.of_indices(fixed[-1], tuple(y) if jnp.ndim(y) else y, *self.indices(theta, t, fixed, jnp))

    def of_indices(self, power: Any, y: Any, *indices: Any) -> Any:
        """A censored `y` is a tuple, as `censored_loss` takes it."""
        if isinstance(y, tuple):
            return censored_loss(self.family, y, *indices)
        bounded = self.family.bounded_loss
        return self.family.loss(y, *indices) if self.exact or not bounded else bounded(y, *indices, power)

    def law(self, theta: Array, t: Any, fixed: Array) -> Law:
        return self.family.law(*self.indices(theta, t, fixed))

    def root_information(self, theta: Array, t: Array, fixed: Array) -> Array:
        """The root of each coordinate's information, signed as T is, (n, d)."""
        by_index = [np.sqrt(each) for each in self.information(self.indices(theta, t, fixed))]
        roots = np.empty_like(theta)
        for k, (j, times_t) in enumerate(zip(self.index, self.times_t, strict=True)):
            roots[:, k] = by_index[j] * t if times_t else by_index[j]
        return roots

    def information(self, indices: list[Array]) -> list[Any]:
        """On the constant of each index."""
        found = list(self.family.information(*(np.minimum(np.maximum(index, -30), 30) for index in indices)))
        if self.factor:
            found[0] = found[0] * indices[0] ** 2 + sum(found[1:2])
        return [each + 1e-12 for each in found]


@dataclass(frozen=True)
class Problem:
    """Minimise the weighted sum of loss(θ(X), y, t). The per-coordinate arrays have length d."""

    loss: Loss
    constants: Array
    y: Array
    t: Array
    weights: Array
    clusters: Array | None
    start: Array
    """The centre of the prior on each coordinate's constant."""
    constant_sd: Array
    term_sd: Array
    """The prior sd of a covariate's coefficient; zero where the coordinate does not depend on X."""
    main: Array
    """Whether each coordinate belongs to the first index. The others get simpler functions of X."""
    crossed: Array | None = None
    """A second grouping, which the errors follow too."""
    baselines: tuple[int, ...] = ()
    """The covariates that are indicators of the clusters' own units. They always enter α, and enter nothing else."""
    absorbed: tuple[Array, ...] = ()
    """Groupings whose levels each have a baseline in α. Until the last fit, the `baselines` stand for them."""
    inflation: float = 1.0
    """Of the sandwich's variance, for baselines that were fitted to all rows."""
    firth: bool = False
    """Whether a fit of terms takes Firth's penalty, which mends a slope but draws fitted chances towards a half."""
    strata: Array | None = None
    """For a logit, the units on whose counts the last fit of terms is conditioned."""
    offset: Array | float = 0.0
    """The log of each row's exposure. The loss adds it to the first index, so θ is per unit of exposure."""
    bounds: Array | None = None
    """(n, 2): whether y is only a lower bound, and the least that could have been recorded."""

    @property
    def observed(self) -> Array:
        """What the loss reads of each row's outcome."""
        return self.y if self.bounds is None else np.column_stack([self.y, self.bounds])

    def take(self, rows: Array) -> Problem:
        clusters, crossed = among(self.clusters, rows), among(self.crossed, rows)
        y, t, weights = self.y[rows], self.t[rows], self.weights[rows]
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        taken = replace(self, y=y, t=t, weights=weights, clusters=clusters, crossed=crossed, offset=offset)
        return taken if self.bounds is None else replace(taken, bounds=self.bounds[rows])

    @cached_property
    def has_offset(self) -> bool:
        return bool(np.any(self.offset))

    def exposed(self, theta: Array) -> Array:
        """θ (n, d) at each row's own exposure."""
        return theta + np.outer(self.offset, np.eye(1, theta.shape[1])) if self.has_offset else theta

    def law(self, theta: Array) -> Law:
        """Of each row's outcome, at its own treatment and exposure."""
        return self.family_loss.law(self.exposed(theta), self.t, self.constants)

    def root_information(self, theta: Array) -> Array:
        """Likewise; (n, d)."""
        return self.family_loss.root_information(self.exposed(theta), self.t, self.constants)

    @property
    def family_loss(self) -> FamilyLoss:
        assert isinstance(self.loss, FamilyLoss)
        return self.loss

    @property
    def kept_whole(self) -> Array | None:
        """The clusters that a fold may not split. A unit's baseline can only be learned from its own rows."""
        return None if self.baselines else self.clusters

    def uncertainty(self, contributions: Array) -> Uncertainty:
        spread = Uncertainty.of(contributions, self.clusters, self.crossed)
        if not self.is_likelihood or self.grouped:
            return spread
        # The variance is the model's, so it is no less sure for falling on a few rows.
        rows = self.weights.sum() ** 2 / (self.weights @ self.weights) - len(self.start)
        return replace(spread, dof=np.full(len(spread.dof), max(rows, 1)))

    @property
    def linear_score(self) -> bool:
        """Whether the first index's score is linear in it, so that one step from anywhere reaches its solution."""
        return (
            isinstance(self.loss, FamilyLoss)
            and self.loss.family.name in ("linear", "gaussian")
            and not self.loss.factor
        )

    @property
    def peaks(self) -> bool:
        return isinstance(self.loss, FamilyLoss) and self.loss.family.peaks

    @property
    def confounded(self) -> tuple[int, ...]:
        """The coordinates that are adjusted for the covariates in full: α, and the rate of peaks."""
        return (0, self.family_loss.index.index(1)) if self.peaks else (0,)

    @property
    def grouped(self) -> bool:
        return self.clusters is not None or self.crossed is not None

    def coordinate(self, index: int) -> int | None:
        """Where θ holds the constant of one of a family's indices, unless that is fixed."""
        return self.loss.index.index(index) if isinstance(self.loss, FamilyLoss) and index in self.loss.index else None

    def likelihood(self) -> Problem:
        """With a family's exact likelihood in place of its bounded loss."""
        return replace(self, constants=np.append(self.constants[:-1], NO_POWER))

    @property
    def is_likelihood(self) -> bool:
        return isinstance(self.loss, FamilyLoss) and bool(self.constants[-1] == NO_POWER)

    @property
    def bounded(self) -> bool:
        loss = self.loss
        return (
            isinstance(loss, FamilyLoss) and bool(loss.family.bounded_loss) and not (loss.exact or self.is_likelihood)
        )

    def values(self, theta: Array) -> Array:
        if not isinstance(loss := self.loss, FamilyLoss) or loss.family.program:
            return row_values(*self._compiled(theta), self.observed, self.t)
        return uncompiled.row_values(partial(loss.of_indices, self.constants[-1]), self.observed, self.indices(theta))

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """Each row's gradient (n, d) and Hessian (n, d, d)."""
        if not isinstance(loss := self.loss, FamilyLoss):
            return row_derivatives(*self._compiled(theta), self.observed, self.t)
        indices = self.indices(theta)
        if loss.family.program:
            gradient, hessian = row_derivatives(*self._compiled(theta), self.observed, self.t)
        else:
            of_indices = partial(loss.of_indices, self.constants[-1])
            gradient, hessian = uncompiled.row_derivatives(of_indices, self.observed, indices)
        if loss.factor:
            along = np.zeros_like(gradient)  # how the indices move with the log of the location
            along[:, 0], along[:, 1:2] = indices[0], 1
            hessian[:, 0] = np.einsum("nj,njk->nk", along, hessian)
            hessian[:, :, 0] = np.einsum("njk,nk->nj", hessian, along)
            hessian[:, 0, 0] += gradient[:, 0] * indices[0]
            gradient[:, 0] = np.einsum("nj,nj->n", along, gradient)
        # Each entry's rows lie together, which makes these products quick, and those of `Design.gram`.
        index, kind = np.array(loss.index), np.float32 if len(theta) > MANY_ROWS else float
        gradient, hessian = gradient.T[index], hessian.T.astype(kind, order="C", copy=False)[index[:, None], index]
        for k in np.flatnonzero(loss.times_t):
            for part in (gradient[k], hessian[k], hessian[:, k]):
                part *= self.t
        return gradient.T, hessian.T

    def indices(self, theta: Array) -> list[Array]:
        return self.family_loss.indices(self.exposed(theta), self.t, self.constants)

    def _compiled(self, theta: Array) -> tuple[Loss, Array, Array]:
        """A user's family is compiled as a function of its indices: the same program, whatever is fixed."""
        loss = self.loss
        if not isinstance(loss, FamilyLoss):
            return loss, self.constants, theta
        m = len(loss.family.indices)
        plain = replace(loss, index=tuple(range(m)), times_t=(False,) * m, factor=0)
        constants = np.append(np.zeros(m), self.constants[-1])
        return plain, constants, np.column_stack(self.indices(theta))

    def shape_penalty(self, theta: Array) -> tuple[int, float, float, float]:
        """The coordinate of a shape, and the value and two derivatives of its prior's wall, c (-1/2 - ξ)³ / (1 + ξ)."""
        loss = self.loss
        k = self.coordinate(len(loss.family.indices) - 1) if isinstance(loss, FamilyLoss) and loss.family.ends else None
        if k is None or (past := REGULAR - theta[:, k].mean()) <= 0:
            return 0, 0.0, 0.0, 0.0
        if (left := 1 + REGULAR - past) <= 0:
            return k, np.inf, 0.0, 0.0
        value = STEEPNESS * past**3 / left
        rate = 3 / past + 1 / left
        return k, value, -value * rate, value * (rate**2 - 3 / past**2 + 1 / left**2)

    def pattern(self, theta: Array, hessian: Array) -> Array:
        """M, (d, d), such that a row's expected Hessian is M times the outer product of its `root_information`.

        Taking M from the observed Hessians keeps it right when the noise is not of the family's exact shape.
        """
        if len(theta) > MANY_ROWS:
            rows = thinned(len(theta), MANY_ROWS)
            return self.take(rows).pattern(theta[rows], hessian[rows])
        constants = np.flatnonzero(~np.array(self.family_loss.times_t))
        roots = self.root_information(theta)[:, constants]
        # Rows count by their information, relative to a typical row's, so a row that has none cannot add noise.
        share = np.minimum(roots / np.median(roots, axis=0), 1)
        factor = share / roots * np.sqrt(self.weights)[:, None]
        total = np.einsum("nj,nk,njk->jk", factor, factor, hessian[:, constants[:, None], constants])
        of_index = np.unique(self.family_loss.index, return_inverse=True)[1]
        return positive(total / ((share.T * self.weights) @ share), 1e-3)[np.ix_(of_index, of_index)]

    def expected_hessian(self, theta: Array, hessian: Array) -> Array:
        """Each row's curvature given T and X, never negative. A custom loss has only the observed one to offer."""
        if not isinstance(self.loss, FamilyLoss):
            return positive(hessian, 0.0)
        roots = self.root_information(theta)
        return roots[:, :, None] * self.pattern(theta, hessian) * roots[:, None, :]

    def information_along(self, move: Array, theta: Array, hessian: Array) -> Array:
        """move' H move for each row's expected Hessian H, without forming H for a family."""
        if not isinstance(self.loss, FamilyLoss):
            return np.einsum("nj,njk,nk->n", move, positive(hessian, 0.0), move)
        pattern, scaled = self.pattern(theta, hessian), self.root_information(theta)
        scaled *= move
        return np.einsum("nj,jk,nk->n", scaled, pattern, scaled)


def positive(matrices: Array, floor: float) -> Array:
    """Symmetric matrices with each eigenvalue replaced by its size, and raised to `floor` times the largest."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.abs(values)
    values = np.maximum(values, floor * values.max(axis=-1, keepdims=True))
    return (vectors * values[..., None, :]) @ np.swapaxes(vectors, -1, -2)


def family_problem(
    family: Family,
    y: Array,
    t: Array | None,
    weights: Array,
    clusters: Array | None,
    fixed: dict[int, float],
    exact: bool = False,
    *,
    first_only: bool = False,
    factor: int = 0,
) -> Problem:
    """The problem of `family`, with the indices in `fixed` held.

    Without `t` no index has a slope, and with `first_only` only the first has.
    """
    coordinates = [
        (j, k == 1)
        for j, index in enumerate(family.indices)
        for k in range(1 if t is None or (j and first_only) else len(index.coefficients))
        if j not in fixed
    ]
    index, times_t = (np.array(part) for part in zip(*coordinates, strict=True))
    prior = np.array([family.indices[j].prior for j in index], dtype=float)
    varies = np.array([len(family.indices[j].coefficients) > 1 for j in index])
    free_level = np.array([j == 0 or family.indices[j].units != "none" for j in index])
    return Problem(
        FamilyLoss(family, tuple(index.tolist()), tuple(times_t.tolist()), exact, factor),
        np.array([*(fixed.get(j, 0.0) for j in range(len(family.indices))), POWER]),
        y,
        np.zeros(len(y)) if t is None else t,
        weights,
        clusters,
        start=np.where(times_t, 0.0, np.array(family.start(y), dtype=float)[index]),
        constant_sd=prior * np.where(times_t | ~varies, 1, np.where(free_level, 30, 3)),
        term_sd=prior * varies,
        main=index == 0,
    )
