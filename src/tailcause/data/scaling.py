"""A centre and a spread that wild values do not move."""

from typing import Any

import numpy as np

from tailcause._types import Array

MAD_TO_SD = 1.482602218505602


def median(values: Array) -> float:
    """Of one or more values, none of them NaN. NumPy's own takes five times as long, to look for those."""
    ordered, middle = np.partition(values, len(values) // 2), len(values) // 2
    return float(ordered[middle] if len(values) % 2 else (ordered[:middle].max() + ordered[middle]) / 2)


def robust_scale(values: Array) -> tuple[Any, Any]:
    """The median and a positive spread of each column: scalars for (n,), and (p,) for (n, p).

    The spread is the normal-consistent MAD. Where over a third of the values tie at the median, as in a dummy or an
    outcome that is mostly zeros, the MAD collapses, so it is the median distance of the other values (1 for a dummy).
    Both follow a change of units; only a constant column has the fixed spread 1.
    """
    values = np.asarray(values, dtype=float)
    if values.ndim == 2:
        both = np.array([robust_scale(column) for column in values.T]).reshape(-1, 2)
        return both[:, 0], both[:, 1]
    centre = median(values)
    distance = np.abs(values - centre)
    untied = distance[distance > 8 * np.finfo(float).eps * abs(centre)]
    if 3 * len(untied) >= 2 * len(values):
        return centre, MAD_TO_SD * median(distance)
    return centre, median(untied) if len(untied) else 1.0


def bin_edges(values: Array, low: float, high: float, most: int) -> Array:
    """Even bins from `low` to `high`. Where values are rounded, each bin holds as many possible ones as the next."""
    distinct = np.unique(values[(values >= low) & (values <= high)])
    step = np.diff(distinct).min() if len(distinct) > 2 else 0.0
    if step * 50 * most > high - low:
        ticks = (distinct - distinct[0]) / step
        if np.abs(ticks - ticks.round()).max() < 0.01:
            size = np.ceil((ticks[-1].round() + 1) / most)
            return distinct[0] + step * (size * np.arange(ticks[-1].round() // size + 2) - 0.5)
    return np.linspace(low, high, most + 1)
