"""Checks on the options that the public functions share."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from tailcause.errors import InputError

MAX_FOLDS = 100
MAX_REPEATS = 1_000


def nearest(word: Any, choices: Iterable[Any]) -> str:
    """' Did you mean ...?' where a choice is close to `word`, and otherwise nothing."""
    spelt = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(word).casefold(), spelt, n=1)
    return f" Did you mean {spelt[close[0]]!r}?" if close else ""


def quoted(items: Iterable[Any], most: int = 12) -> str:
    """The first few items, in quotation marks, for a message."""
    texts = [repr(str(item)[:60]) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    known = list(choices)
    if not isinstance(value, str) or value not in known:
        raise InputError(f"{name} is {value!r}, but must be one of {quoted(known, 30)}.{nearest(value, known)}")


def check_number(
    name: str, value: Any, *, above: float | None = None, below: float | None = None, integer: bool = False
) -> None:
    """Require a finite number strictly between the limits given."""
    number = isinstance(value, Integral) or (not integer and isinstance(value, Real) and math.isfinite(value))
    if number and not isinstance(value, bool) and (above is None or value > above) and (below is None or value < below):
        return
    limits = []
    if above is not None:
        limits.append(f"at least {math.floor(above) + 1:,}" if integer else f"above {above:g}")
    if below is not None:
        limits.append(f"at most {math.ceil(below) - 1:,}" if integer else f"below {below:g}")
    wanted = ("a whole number" if integer else "a finite number") + (", " if limits else "") + " and ".join(limits)
    raise InputError(f"{name} is {value if isinstance(value, Real) else repr(value)}, but must be {wanted}.")


def check_switch(name: str, value: Any) -> None:
    if value not in (True, False):
        raise InputError(f"{name} is {value!r}, but must be True or False.")


def check_shared(
    *, seed: int = 0, level: float = 0.95, n_folds: int | None = None, n_repeats: int = 1, n_jobs: int | None = None
) -> None:
    check_number("seed", seed, above=-1, below=2**32, integer=True)
    if isinstance(level, Real) and 50 <= level < 100:
        raise InputError(f"level is {level:g}, but must be a share between 0 and 1. Use {level / 100:g}.")
    check_number("level", level, above=0, below=1)
    if n_folds is not None:
        check_number("n_folds", n_folds, above=1, below=MAX_FOLDS + 1, integer=True)
    check_number("n_repeats", n_repeats, above=0, below=MAX_REPEATS + 1, integer=True)
    if n_jobs is not None and n_jobs != -1:
        check_number("n_jobs (unless -1, for every core)", n_jobs, above=0, below=1025, integer=True)


def refuse_unused(reason: str, **options: Any) -> None:
    """Refuse any option that is not None. `reason` completes "period does not apply ...": "to a mean target"."""
    given = [name for name, value in options.items() if value is not None]
    if given:
        verb, pronoun = ("does", "it") if len(given) == 1 else ("do", "them")
        raise InputError(f"{' and '.join(given)} {verb} not apply {reason.rstrip('.')}. Leave {pronoun} out.")


def as_setting(value: Any) -> Any:
    """An option as a value that can be saved."""
    if hasattr(value, "get_params"):
        return repr(value)
    if callable(value):
        return getattr(value, "__name__", "a function")
    plain = np.asarray(value).tolist()
    return tuple(plain) if isinstance(plain, list) else plain if isinstance(plain, str | int | float) else str(plain)
