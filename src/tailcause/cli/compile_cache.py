"""JAX's cache of compiled programs. Only the command turns it on: the library changes no global setting."""

from contextlib import suppress

import jax
from platformdirs import user_cache_path


def keep_compiled_programs() -> None:
    """The cache holds machine code that JAX runs, so its folder is the user's alone. Without one, JAX just compiles."""
    with suppress(OSError):
        folder = user_cache_path("tailcause")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
