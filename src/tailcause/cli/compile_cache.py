"""JAX's cache of compiled programs. Only the command turns it on: the library changes no global setting."""

import re
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jax
from platformdirs import user_cache_path

_FAULT = r"Error (reading|writing) persistent compilation cache entry for '([\w.<>-]*)"


def keep_compiled_programs() -> None:
    """The cache holds machine code that JAX runs, so its folder is the user's alone. Without one, JAX just compiles."""
    with suppress(OSError):
        folder = user_cache_path("tailcause")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        warnings.filterwarnings("always", _FAULT)
        warnings.showwarning = partial(_heal, folder, warnings.showwarning)


def _heal(folder: Path, show: Any, message: Any, *where: Any) -> None:
    """JAX warns of a damaged entry and compiles the program again, but stores it only once the entry is gone."""
    if not (fault := re.match(_FAULT, str(message))):
        return show(message, *where)
    with suppress(OSError):
        for entry in folder.glob(f"{fault[2]}*"):
            entry.unlink()
