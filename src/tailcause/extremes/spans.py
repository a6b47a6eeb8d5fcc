"""The span that a period counts, and that a probability or a cost is for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_number
from tailcause.extremes.fits import Fits

MAX_PERIOD = 1e15


@dataclass(frozen=True)
class Span:
    name: str
    """For example "year", "observation" or "365 observations"."""
    counts: Array
    """The observations in it, for each fit."""
    random: Array
    """Whether that count is only a mean, as for a list of claims."""
    noun: str

    @classmethod
    def of(cls, fits: Fits, observations: float | None) -> Span:
        """So many observations; if None, a year where the rows are dated, and otherwise one."""
        samples, noun = fits.samples, "block" if fits.model.maxima else "observation"
        per_year = samples.per_year
        annual = fits.model.maxima and np.all(per_year == 1)
        if (
            per_year is not None
            and samples.yearly is not None
            and (observations is None or annual and observations == 1)
        ):
            return cls("year", per_year, samples.yearly[:, 1] > 0, noun)
        count = 1 if observations is None else observations
        check_number("observations_per_period", count, above=0, below=MAX_PERIOD)
        name = noun if count == 1 else f"{count:g} {noun}s"
        return cls(name, np.full(len(fits.theta), count, dtype=float), np.zeros(len(fits.theta), dtype=bool), noun)

    @property
    def settings(self) -> dict[str, Any]:
        """The count is None where it differs between groups."""
        count = float(self.counts[0]) if np.ptp(self.counts) == 0 else None
        return {"observations_per_period": count, "observation": self.noun}

    @np.errstate(all="ignore")
    def chance(self, single: Array, rows: Array) -> tuple[Array, Array]:
        """The chance of at least one exceedance in the span, and its slope in the chance p of a `single` observation.

        For m independent observations it is 1 - (1 - p)^m, and for a Poisson number of them 1 - exp(-m p).
        """
        count, random = self.counts[rows], self.random[rows]
        hazard = count * np.where(random, single, -np.log1p(-single))
        return -np.expm1(-hazard), count * np.where(random, np.exp(-hazard), (1 - single) ** (count - 1))
