"""A season as covariates."""

import numpy as np

from tailcause._types import Array
from tailcause.data.dates import DAYS_PER_YEAR
from tailcause.errors import InputError


def harmonics(time: Array, is_date: bool, step: float, season: bool | float) -> dict[str, Array]:
    """The first two of a cycle of length `season`, where True is a year. `step` is the usual time between rows."""
    if season is False:
        return {}
    if season is True and not is_date:
        raise InputError(
            "season=True means a year, but time holds numbers and not dates. Give the season's length in the "
            "units of time, such as season=365.25 for days or season=12 for months."
        )
    period = DAYS_PER_YEAR if season is True else float(season)
    if not 1.9 * step <= period <= np.ptp(time) + 2 * step:
        raise InputError(
            f"season is {period:g}, but the time step is {step:.4g} and the series spans "
            f"{np.ptp(time):.4g}. A season must last at least two steps and fit within the series."
        )
    angle, columns = 2 * np.pi * (time - time.min()) / period, {}
    for harmonic in (1, 2):
        for wave in (np.cos, np.sin):
            # Sampled twice a cycle, a sine is zero throughout.
            if (values := wave(harmonic * angle)).std() > 0.1:
                columns[f"season ({wave.__name__} {harmonic})"] = values.round(9)
    return columns
