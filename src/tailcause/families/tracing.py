"""A user's function, known by what it computes now.

JAX finds compiled programs again by the function object, but a function may read values that have since changed.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import jax

from tailcause.errors import InputError
from tailcause.families.settings import pinned


@dataclass(frozen=True)
class Traced:
    """Equal to another when both trace to the same program, constants included."""

    function: Callable[..., Any] = field(compare=False)
    program: str

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def traced(name: str, signature: str, function: Callable[..., Any], *shapes: tuple[int, ...]) -> Traced:
    """Refuse a function that JAX cannot trace on one row, or that returns more than one number."""
    advice = f"Write it as {signature} for one row, in jax.numpy, with jnp.where in place of if."
    try:
        with pinned():
            # A new function object, or JAX would hand back the trace that it made last time.
            trace = jax.jit(lambda *row: function(*row)).trace(*(jax.ShapeDtypeStruct(s, np.float64) for s in shapes))
            lowered = trace.lower()
    except Exception as error:
        raise InputError(f"{name} failed on one row ({str(error).partition(chr(10))[0]}). {advice}") from error
    if (shape := getattr(lowered.out_info, "shape", None)) != ():
        raise InputError(f"{name} returned shape {shape}, not one number. {advice}")
    digest = hashlib.sha256(lowered.as_text().encode())
    # A large constant is not in the text: the program reads it from where it lay when the program was made.
    for constant in map(np.asarray, trace.jaxpr.consts):
        if constant.nbytes > jax.config.values["jax_embedded_constants_max_bytes"] >= 0:
            digest.update(constant.tobytes() + str(constant.ctypes.data).encode())
    return Traced(function, digest.hexdigest())
