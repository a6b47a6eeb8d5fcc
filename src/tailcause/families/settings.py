"""The JAX settings that the losses are written for."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy import jax


@contextmanager
def pinned(x64: bool = True) -> Iterator[None]:
    """For this thread alone, whatever the user has set for their own programs."""
    with (
        jax.enable_x64(x64),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield
