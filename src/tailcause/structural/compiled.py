"""A user's JAX functions, compiled once for a fixed block of rows, so that no row count ever compiles again."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tailcause._types import Array, Loss
from tailcause.families.settings import pinned

BLOCK = 2048


@partial(jax.jit, static_argnums=0)
def _values(loss: Loss, constants: Any, theta: Any, y: Any, t: Any) -> tuple[Any, ...]:
    return (jax.vmap(loss, (0, 0, 0, None))(theta, y, t, constants),)


@partial(jax.jit, static_argnums=0)
def _derivatives(loss: Loss, constants: Any, theta: Any, y: Any, t: Any) -> tuple[Any, ...]:
    """The gradient's columns, then the Hessian's upper triangle. Stacked in XLA they run up to 50 times slower."""

    def total(columns: list[Any]) -> Any:
        return jax.vmap(lambda row, y, t: loss(jnp.stack(row), y, t, constants))(columns, y, t).sum()

    d = theta.shape[1]
    gradient, along = jax.linearize(jax.grad(total), list(theta.T))
    rows = [along([jnp.full(len(t), float(j == k)) for k in range(d)])[j:] for j in range(d)]
    return (*gradient, *(entry for row in rows for entry in row))


def _in_blocks(program: Any, loss: Loss, constants: Array, outputs: int, *rows: Array) -> Array:
    n = len(rows[0])
    found = np.empty((outputs, n))
    with pinned(), jax.default_device(jax.devices("cpu")[0]):
        for start in range(0, n, BLOCK):
            padded = np.minimum(np.arange(start, start + BLOCK), n - 1)
            parts = program(loss, constants, *(a.take(padded, axis=0) for a in rows))
            for whole, part in zip(found, parts, strict=True):
                whole[start : start + BLOCK] = np.asarray(part)[: n - start]
    return found.T


def row_values(loss: Loss, constants: Array, theta: Array, y: Array, t: Array) -> Array:
    """`loss` on each row, (n,)."""
    return _in_blocks(_values, loss, constants, 1, theta, y, t)[:, 0]


def row_derivatives(loss: Loss, constants: Array, theta: Array, y: Array, t: Array) -> tuple[Array, Array]:
    """Each row's gradient (n, d) and Hessian (n, d, d) in theta."""
    d = theta.shape[1]
    upper = np.triu_indices(d)
    place = np.empty((d, d), dtype=int)
    place[upper] = place.T[upper] = d + np.arange(len(upper[0]))
    found = _in_blocks(_derivatives, loss, constants, place.max() + 1, theta, y, t)
    return found[:, :d].copy(), found[:, place]
