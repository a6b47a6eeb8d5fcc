"""Whether one value at an end of a record of maxima, such as a reading in other units, decides its fit."""

from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.diagnostics.rows import ROWS_NAMED, listed
from tailcause.diagnostics.wording import finding
from tailcause.extremes.cells import cell_samples
from tailcause.extremes.densities import gev_logpdf
from tailcause.extremes.fits import Samples, fit_samples
from tailcause.extremes.screening import isolated_above
from tailcause.extremes.simulation import Model
from tailcause.results.finding import Finding

DISPLACED = 7.81
"""The 95% point of chi-squared for the GEV's three parameters."""


@np.errstate(all="ignore")
def lone_values(samples: Samples) -> tuple[Array, Array]:
    """How many of each sample's smallest maxima, and of its largest, stand apart.

    One does if its gap is wider than the range of all the others. A heavy tail often leaves such a gap at the top, so
    there the value must also pull the GEV out of the others' confidence region (Cook and Weisberg 1982). In a short
    record this finds far more than `isolated_above`, which allows for any power law.
    """
    first, last = samples.starts, samples.starts + samples.counts - 1
    least, second, next_largest, largest = samples.values[np.array([first, first + 1, last - 1, last])]
    high = isolated_above(samples, least)
    suspect = (largest - next_largest > next_largest - least) & (high == 0) & (samples.bounds is None)
    if len(rows := np.flatnonzero(suspect)):
        model, whole = Model("gev", "mle", False), samples.take(rows)
        every = fit_samples(model, whole)
        others = fit_samples(model, replace(whole, counts=whole.counts - 1, totals=whole.totals - 1))
        location, scale, shape = every.natural()[0].T
        own = gev_logpdf((largest[rows] - location) / scale, shape) - np.log(scale)
        high[rows] = 2 * (others.loglik - (every.loglik - own)) > DISPLACED
    return (second - least > largest - second) * int(samples.bounds is None), high


def lone_findings(maxima: Array, observed: Array, labels: Array) -> list[Finding]:
    """For one record, whose `maxima` are the `observed` values on a scale on which they are alike."""
    low, high = (int(each[0]) for each in lone_values(cell_samples(maxima[None])))
    if not low + high:
        return []
    apart = np.delete(np.argsort(maxima), slice(low, len(maxima) - high))
    return [finding("isolated_extremes", **listed(labels[apart]), observed=observed[apart[:ROWS_NAMED]])]
