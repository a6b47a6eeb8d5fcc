"""Row-wise JAX functions, compiled once for a fixed block of rows, so that no row count ever compiles again."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import numpy as np

from tailcause._types import Array

Loss: TypeAlias = Callable[[Any, Any, Any, Any], Any]
"""A hashable function of one row: (theta, y, t, constants) -> a number."""

BLOCK = 2048


@partial(jax.jit, static_argnums=0)
def _values(loss: Loss, constants: Any, theta: Any, y: Any, t: Any) -> tuple[Any, ...]:
    return (jax.vmap(loss, (0, 0, 0, None))(theta, y, t, constants),)


@partial(jax.jit, static_argnums=0)
def _derivatives(loss: Loss, constants: Any, theta: Any, y: Any, t: Any) -> tuple[Any, ...]:
    def score(*row: Any) -> tuple[Any, Any]:
        gradient = jax.grad(loss)(*row, constants)
        return gradient, gradient

    hessian, gradient = jax.vmap(jax.jacfwd(score, has_aux=True))(theta, y, t)
    return gradient, hessian


def _in_blocks(program: Any, loss: Loss, constants: Array, *rows: Array) -> list[Array]:
    n = len(rows[0])
    found: list[Array] = []
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        for start in range(0, n, BLOCK):
            stop = min(start + BLOCK, n)
            padded = np.minimum(np.arange(start, start + BLOCK), n - 1)
            parts = [np.asarray(part) for part in program(loss, constants, *(a.take(padded, axis=0) for a in rows))]
            found = found or [np.empty((n, *part.shape[1:])) for part in parts]
            for whole, part in zip(found, parts, strict=True):
                whole[start:stop] = part[: stop - start]
    return found


def row_values(loss: Loss, constants: Array, theta: Array, y: Array, t: Array) -> Array:
    """`loss` on each row, (n,)."""
    return _in_blocks(_values, loss, constants, theta, y, t)[0]


def row_derivatives(loss: Loss, constants: Array, theta: Array, y: Array, t: Array) -> tuple[Array, Array]:
    """Each row's gradient (n, d) and Hessian (n, d, d) in theta."""
    gradient, hessian = _in_blocks(_derivatives, loss, constants, theta, y, t)
    return gradient, hessian
