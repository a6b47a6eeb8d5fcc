"""A series cut down to its peaks over a threshold, for models of both their rate and their size."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_number
from tailcause.extremes.blocks import cluster_peaks
from tailcause.extremes.gpd import bunching
from tailcause.extremes.simulation import Model
from tailcause.extremes.thresholds import Tail, check_threshold, choose
from tailcause.results.finding import Finding


@dataclass(frozen=True)
class PeakSeries:
    threshold: float
    values: Array
    """The series, with the threshold in place of all but its peaks."""
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, name: str, y: Array, times: Array, sign: int, above: float | None, run_length: float) -> PeakSeries:
        """`sign` is -1 for the lower tail. With a `run_length` of 0, every value beyond the threshold is a peak."""
        signed, notes = sign * y, []
        findings: tuple[Finding, ...] = ()
        if above is None:
            threshold, _, findings = choose(Tail.of(signed, name, sign=sign), name, sign=sign)
            notes.append(
                f"The threshold, {sign * threshold:.4g}, was chosen from the data; the intervals take it as given."
            )
        else:
            check_number("above", above)
            check_threshold(threshold := sign * above, signed, name, Model("gpd", "mle", sign < 0))
        peaks = np.flatnonzero(signed > threshold)
        if run_length:
            check_number("run_length", run_length, above=0)
            order = np.argsort(times, kind="stable")
            peaks = order[cluster_peaks(signed[order], times[order], threshold, run_length)[0]]
            notes.append(f"Values beyond the threshold within {run_length:g} of one another count once, by their peak.")
        elif len(np.unique(times)) == len(times):
            findings += bunching(y, np.flatnonzero(signed[np.argsort(times)] > threshold))
        values = np.full(len(y), float(sign * threshold))
        values[peaks] = y[peaks]
        return cls(float(sign * threshold), values, tuple(notes), findings)
