"""What an additive model assumes, and the design in which it is known to mislead."""

import numpy as np
import pandas as pd

from tailcause.data.fixed_effects import FixedEffects
from tailcause.data.sample import Sample
from tailcause.diagnostics.wording import finding
from tailcause.results.finding import Finding

STAYING = 0.9
"""The share of the units that switch which must never switch back, for the treatment to count as adopted."""


def about_additive(sample: Sample) -> tuple[list[str], list[Finding]]:
    """Notes and findings."""
    notes, findings = [], []
    if sample.decided:
        findings.append(finding("additive_identification", treatment=sample.treatments[0]))
    if sample.absorbed:
        each = " and ".join(f"{name} ({codes.max() + 1:,} levels)" for name, codes in sample.absorbed.items())
        trends = ", which makes their trends parallel" * (len(sample.absorbed) > 1)
        notes.append(
            f"Each level of {each} has its own baseline. The model is additive: a baseline is taken to be the same "
            f"under any treatment and in all of a level's rows{trends}. That assumption, not overlap, identifies the "
            "effect. If the effect differs between levels, those in which the treatment varies most count most."
        )
    return notes, findings + _staggered(sample)


def _staggered(sample: Sample) -> list[Finding]:
    """Periods are put in order by how much they add to the chance of treatment, so their labels need not sort."""
    if not sample.binary or len(sample.absorbed) < 2:
        return []
    treated, effects = sample.treated, FixedEffects(list(sample.absorbed.values()))
    scores = effects.split(effects.regress(treated[:, None] * 1.0, sample.x[:, :0], sample.weights)[0][:, 0].round(6))
    for unit, codes in sample.absorbed.items():
        for (period, times), score in zip(sample.absorbed.items(), scores, strict=True):
            when = pd.Series(score[times])
            last, first = when[~treated].groupby(codes[~treated]).max(), when[treated].groupby(codes[treated]).min()
            gaps = (first - last).dropna()
            # With one date of adoption, no unit that switches is still untreated when another has begun.
            if period != unit and last[gaps.index].max() >= first[gaps.index].min() and np.mean(gaps > 0) >= STAYING:
                return [finding("staggered_adoption", treatment=sample.treatments[0], groupings=[unit, period])]
    return []
