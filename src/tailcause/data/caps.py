"""Values tied at a cap, such as a policy limit or the top of a gauge. Each says only that the truth was beyond it."""

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.errors import InputError

FEWEST = 3
"""Two equal values may be one event recorded twice."""
NEIGHBOURS, RESOLVING = 10, 50
CHANCE = 1e-4


def tied_at_cap(ascending: Array) -> int:
    """The ties at the largest value, if they are more than rounding explains; or else 0.

    Were there no cap, the top rounding cell would be no fuller than the cells just below it.
    """
    if len(ascending) < FEWEST or ascending[-FEWEST] != ascending[-1]:
        return 0
    distinct, counts = np.unique(ascending, return_counts=True)
    if len(distinct) < 2:
        return 0
    near, tied = distinct[-1 - NEIGHBOURS :], int(counts[-1])
    cell, rows = np.diff(distinct[-RESOLVING:]).min(), int(counts[-1 - NEIGHBOURS :].sum())
    # One value lies in the top cell by definition.
    return tied if special.bdtrc(tied - 2, rows - 1, cell / (np.ptp(near) + cell)) < CHANCE else 0


def refuse_cap(ascending: Array, name: str, sign: int = 1) -> None:
    """With `sign` -1 the values were negated."""
    if tied := tied_at_cap(ascending):
        option, cap = "censored" if sign > 0 else "at_most", value_text(sign * ascending[-1] + 0.0)
        families = ", or in structural_dml with the gamma, lognormal or weibull family" * (sign > 0)
        raise InputError(
            f"In {name}, the {tied:,} {'largest' if sign > 0 else 'smallest'} values are tied at "
            f"{cap}, which is more ties than rounding explains. That looks like a cap, "
            "such as a policy limit or the end of a gauge's range. Such values are censored: fitted as exact, they "
            f"would make the tail far too light. Mark them with {option}={cap} (--{option.replace('_', '-')}) in "
            f"fit_gpd or fit_gev{families}. Or use the values before the cap, or ask about the mean of the capped "
            "outcome, with cate, dose_response or the linear family."
        )
