"""What can be wrong with a sample, before and after its fit, in words. Each check covers all samples at once."""

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.rows import value_text
from tailcause.extremes.fits import Fits, Samples
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.moments import MOMENT_RANGE
from tailcause.extremes.simulation import Model
from tailcause.results.text import number

MIN_SAMPLE = 10
MIN_DISTINCT = 4
TIES_WARNED, TIES_REFUSED = 0.35, 0.6
MISFIT = 1e-4
"""The p-value under which a fit is called poor. The test's approximation runs a little low this far out."""
MOST_ISOLATED, NEIGHBOURS = 20, 40


def _ties(values: Array) -> str:
    distinct, counts = np.unique(values, return_counts=True)
    commonest = f"{counts.max():,} of them tied at {value_text(distinct[counts.argmax()])}"
    return f"The {len(values):,} values have heavy ties: {plural(len(distinct), 'distinct value')}, {commonest}"


def tie_counts(samples: Samples) -> tuple[Array, Array]:
    """Each sample's number of distinct values, and the share of it taken by the commonest."""
    offsets = np.cumsum(samples.counts) - samples.counts
    values = samples.values[np.repeat(samples.starts - offsets, samples.counts) + np.arange(samples.counts.sum())]
    fresh = np.ones(len(values) + 1, dtype=bool)
    fresh[1:-1] = values[1:] != values[:-1]
    fresh[offsets] = True
    runs = np.flatnonzero(fresh)
    first_run = np.searchsorted(runs, offsets)
    longest = np.maximum.reduceat(np.append(np.diff(runs), 0), first_run)
    return np.diff(first_run, append=len(runs) - 1), longest / np.maximum(samples.counts, 1)


def too_tied(distinct: Array, share: Array) -> Array:
    return (distinct < MIN_DISTINCT) | (share >= TIES_REFUSED)


def refusal(samples: Samples, row: int, maxima: bool) -> str:
    """Why a sample that is too short or too tied cannot be fitted."""
    values, threshold = samples[row], value_text(samples.origins[row])
    if len(values) < MIN_SAMPLE:
        seen = plural(len(values), "value")
        if maxima:
            return f"The sample has {seen}, but a fit needs at least {MIN_SAMPLE}. Use a longer record."
        needed = f"a fit needs at least {MIN_SAMPLE}. Lower the threshold or use a longer record."
        return f"The threshold {threshold} leaves {seen} of {samples.totals[row]:,} above it, but {needed}"
    if values[0] == values[-1]:
        which = "values" if maxima else f"values above {threshold}"
        same = f"All {len(values):,} {which} are tied at {value_text(values[0])}"
        return f"{same}: a constant sample has no tail to fit. Check that this is the column you mean."
    return f"{_ties(values)}. That is too coarse for a continuous model. Use values with more digits, or other data."


def failure(fits: Fits, row: int) -> str:
    """Why a fit has no answer."""
    values, moments = fits.samples[row], "lmoments" if fits.model.maxima else "pwm"
    tied = f" {_ties(values)}." if len(np.unique(values)) < 0.75 * len(values) else ""
    if fits.model.method != "mle":
        return f"The sample's moments match no {fits.model.family.upper()}.{tied} Use method='mle'."
    if fits.on_floor[row]:
        return (
            f"The likelihood of these {len(values):,} values has no maximum: it rises as the shape falls to -1 and the "
            f"upper end point meets the largest value, {value_text(values[-1])}. A short record with a bounded tail, "
            f"or a cap on the values, does this.{tied} Use method={moments!r}, or more data."
        )
    whole = "If these are a whole series, take block_maxima first. Otherwise check" if fits.model.maxima else "Check"
    return (
        f"The fit to these {len(values):,} values did not converge: the likelihood was still rising at shape "
        f"{number(fits.theta[row, SHAPE])}, as it does when a few values lie far above a tight bunch.{tied} "
        f"{whole} the data, or use method={moments!r}."
    )


@np.errstate(all="ignore")
def isolated_above(samples: Samples, centres: Array, needed: float = 9) -> Array:
    """How many of each sample's largest values lie too far above the rest for even a power law to explain.

    Under a power law, j log(x_j / x_j+1) for the j-th largest distances from the centre are exponential with one mean.
    A gap counts when its chance is under exp(-needed).
    """
    depth = np.arange(MOST_ISOLATED + NEIGHBOURS + 1)
    last = samples.counts[:, None] - 1
    heights = samples.values[samples.starts[:, None] + np.maximum(last - depth, 0)] - centres[:, None]
    ratios = np.log(heights[:, :-1] / heights[:, 1:])
    usable = np.isfinite(ratios) & (heights[:, 1:] > 0) & (depth[1:] <= 0.6 * last)
    spacings = np.where(usable, ratios * depth[1:], 0)
    total, count = (np.cumsum(part[:, ::-1], axis=1)[:, ::-1][:, 1:] for part in (spacings, usable))
    # The chance of so large a spacing, given those below it, is (1 + spacing / total) ^ -count.
    surprise = count * np.log1p(spacings[:, :-1] / total)
    surprise += 3 * (ratios[:, :-1] > np.log(100))  # few real tails are heavy enough for such a leap
    apart = ((surprise > needed) & (ratios[:, :-1] > np.log(3)) & (total > 0) & (count > 2 * depth[1:-1]))[
        :, :MOST_ISOLATED
    ]
    return (apart * depth[1 : MOST_ISOLATED + 1]).max(axis=1)


def isolated_below(samples: Samples) -> Array:
    """How many of each sample's smallest maxima lie far below any GEV's reach, as a code such as -9999 does."""
    counts = samples.counts[:, None]
    depth = np.arange(min(max(samples.counts.max() // 4, 1), 1_000))
    places = (np.minimum(depth, counts - 1), np.minimum(depth + 1, counts - 1), counts * 9 // 10)
    low, following, high = (samples.values[samples.starts[:, None] + place] for place in places)
    apart = (following - low > 10 * (high - following)) & (high > following) & (depth < counts // 4)
    return (apart * (depth + 1)).max(axis=1) * (samples.counts >= MIN_SAMPLE)


def _moment_warning(model: Model, shape: float) -> str:
    name = "L-moment" if model.maxima else "PWM"
    return (
        f"The {name} shape, {number(shape)}, is out of that method's range (below {MOMENT_RANGE}). The estimate cannot "
        "pass 1 however heavy the tail, so it may be far too low. Use method='mle'."
    )


def fit_warnings(fits: Fits, tie_share: Array) -> list[tuple[int, str]]:
    """(row, warning) for fits that have an answer."""
    model, shape, ok = fits.model, fits.theta[:, SHAPE], fits.ok
    found = [
        (row, f"{_ties(fits.samples[row])}. The model is continuous, so its errors may be too small.")
        for row in np.flatnonzero(ok & (tie_share > TIES_WARNED)).tolist()
    ]
    if model.method != "mle":
        found += [
            (row, _moment_warning(model, shape[row])) for row in np.flatnonzero(ok & (shape >= MOMENT_RANGE)).tolist()
        ]
        outside = "Some values lie beyond the end point of this moment fit, so its highest levels are too low. "
        return found + [
            (row, outside + "Compare method='mle'.") for row in np.flatnonzero(ok & np.isinf(fits.loglik)).tolist()
        ]
    remedy = "Check that each is the maximum of a whole block." if model.maxima else "Try a higher threshold."
    for row in np.flatnonzero(ok & (fits.fit_p_value < MISFIT)).tolist():
        poor = f"The {model.family.upper()} fits these values poorly (Anderson-Darling p < {MISFIT:g})"
        advice = "Try family='gev'." if model.zero_shape else remedy
        found.append((row, f"{poor}, so its levels may be wrong by more than their intervals show. {advice}"))
    return found
