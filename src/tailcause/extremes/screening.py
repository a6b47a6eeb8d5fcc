"""What can be wrong with a sample, before and after its fit. Each check covers all samples at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.rows import value_text
from tailcause.diagnostics.tail_wording import ties_text
from tailcause.diagnostics.wording import finding
from tailcause.extremes.fits import Fits, Samples
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.moments import MOMENT_RANGE
from tailcause.extremes.simulation import Model
from tailcause.results.finding import Finding
from tailcause.results.text import number

MIN_SAMPLE = 10
MIN_DISTINCT = 4
TIES_WARNED, TIES_REFUSED = 0.35, 0.6
MISFIT = 1e-4
"""The p-value under which a fit is called poor. The test's approximation runs a little low this far out."""
MOST_ISOLATED, NEIGHBOURS = 20, 40


def _ties(values: Array) -> dict[str, Any]:
    distinct, counts = np.unique(values, return_counts=True)
    return {
        "n_rows": len(values),
        "n_distinct": len(distinct),
        "n_tied": counts.max(),
        "value": distinct[counts.argmax()],
    }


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


def refusal(samples: Samples, row: int, model: Model) -> str:
    """Why a sample that is too short or too tied cannot be fitted."""
    values, threshold = model.own(samples[row]), value_text(model.own(samples.origins[row]))
    above = model.word("above")
    if len(values) < MIN_SAMPLE:
        seen = plural(len(values), "value" if samples.bounds is None else "exact value")
        if model.maxima:
            return f"The sample has {seen}, but a fit needs at least {MIN_SAMPLE}. Use a longer record."
        needed = f"a fit needs at least {MIN_SAMPLE}. {model.word('Lower')} the threshold or use a longer record."
        return f"The threshold {threshold} leaves {seen} of {samples.totals[row]:,} {above} it, but {needed}"
    if values[0] == values[-1]:
        which = "values" if model.maxima else f"values {above} {threshold}"
        same = f"All {len(values):,} {which} are tied at {value_text(values[0])}"
        return f"{same}: a constant sample has no tail to fit. Check that this is the column you mean."
    ties = ties_text(**_ties(values))
    return f"{ties}. That is too coarse for a continuous model. Use values with more digits, or other data."


def failure(fits: Fits, row: int) -> str:
    """Why a fit has no answer."""
    values, moments = fits.model.own(fits.samples[row]), "lmoments" if fits.model.maxima else "pwm"
    word = fits.model.word
    tied = f" {ties_text(**_ties(values))}." if len(np.unique(values)) < 0.75 * len(values) else ""
    if fits.model.method != "mle":
        return f"The sample's moments match no {fits.model.family.upper()}.{tied} Use method='mle'."
    if fits.samples.bounds is not None and len(fits.samples.bounds[row]):
        return (
            f"The likelihood of these {len(values):,} exact values and their bounds has no maximum: it was still "
            f"rising at shape {number(fits.theta[row, SHAPE])}. Too little is known exactly to place the distribution. "
            + ("Try family='gumbel', or fit_gpd." if fits.model.maxima else "Fit more of the values.")
        )
    if fits.on_floor[row]:
        return (
            f"The likelihood of these {len(values):,} values has no maximum: it rises as the shape falls to -1 and the "
            f"{word('upper')} end point meets the {word('largest')} value, {value_text(values[-1])}. A short record "
            f"with a bounded tail, or a cap on the values, does this.{tied} Use method={moments!r}, or more data."
        )
    whole = "If these are a whole series, take block_maxima first. Otherwise check" if fits.model.maxima else "Check"
    return (
        f"The fit to these {len(values):,} values did not converge: the likelihood was still rising at shape "
        f"{number(fits.theta[row, SHAPE])}, as it does when a few values lie far {word('above')} a tight bunch.{tied} "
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


def fit_findings(fits: Fits, tie_share: Array) -> Iterator[tuple[int, Finding]]:
    """(row, finding) for fits that have an answer."""
    model, shape, ok = fits.model, fits.theta[:, SHAPE], fits.ok
    for row in np.flatnonzero(ok & (tie_share > TIES_WARNED)).tolist():
        yield row, finding("heavy_ties", **_ties(model.own(fits.samples[row])))
    if model.method == "mle":
        for row in np.flatnonzero(ok & (fits.fit_p_value < MISFIT)).tolist():
            evidence = {"test": "anderson_darling", "p_value": fits.fit_p_value[row]}
            yield row, finding("poor_fit", family=model.family, target="levels", **evidence)
        return
    for row in np.flatnonzero(ok & (shape >= MOMENT_RANGE)).tolist():
        yield row, finding("moment_shape_range", method=model.method, shape=shape[row], limit=MOMENT_RANGE)
    for row in np.flatnonzero(ok & np.isinf(fits.loglik)).tolist():
        yield row, finding("data_beyond_end_point")
