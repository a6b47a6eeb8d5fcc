"""Which of the three kinds of tail the data show, if any, and why.

Above any finite threshold a normal sample has a negative GPD shape, and a gamma sample may have a positive one, though
both are of the Gumbel kind. So the sign of the shape, even a significant one, does not settle the regime.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.extremes.fits import Fits
from tailcause.extremes.likelihood import SHAPE
from tailcause.extremes.screening import isolated_above
from tailcause.extremes.thresholds import Tail, forward_stop, no_threshold, shape_limits

FEW = 50
"""With fewer exceedances the tests' approximations are poor, and only overwhelming evidence names a regime."""
EVIDENCE, OVERWHELMING = 1.96, 3.9
"""Signed roots of the deviance against the exponential."""
MILDEST_POWER = 0.1
GUMBEL_SHAPES = (-0.3, 0.15)
CLEAR_LEAD = 3.0
"""A margin of log-likelihood."""
SUSPECT = 3.0
"""Minus the log chance of a gap from which a heavy verdict must also hold without the values beyond it."""
NORMAL_PER_VALUE = 0.004
"""Half of what the normal gains on the GPD, for each value, over the upper half of a normal sample."""
CUTS = np.sinh(np.linspace(-2.5, 4.5, 700))
"""Where a normal's tail may begin, in its standard deviations."""


@dataclass(frozen=True)
class Verdict:
    regime: str
    reason: str
    threshold: float = np.nan
    count: int = 0
    shape: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    isolated: int = 0
    """How many of the largest values stand apart from the rest."""


def _excesses(fits: Fits, row: int) -> Array:
    return fits.samples[row] - fits.samples.origins[row]


def _against_exponential(fits: Fits, row: int) -> float:
    excesses = _excesses(fits, row)
    gain = fits.loglik[row] + len(excesses) * (1 + np.log(excesses.mean()))
    return float(np.sign(fits.theta[row, SHAPE]) * np.sqrt(2 * max(gain, 0)))


def _lead_over_normal(fits: Fits, row: int) -> tuple[float, float]:
    """The GPD's log-likelihood less that of the best normal tail that starts this far out, and of the best of any."""
    excesses = _excesses(fits, row)
    count, mean = len(excesses), excesses.mean()
    square = np.mean((excesses / mean) ** 2)
    # The excess is (Z - cut) / precision for a standard normal Z above the cut; the best precision solves a quadratic.
    precision = (np.sqrt(CUTS**2 + 4 * square) - CUTS) / (2 * square)
    energy = (precision**2 * square + 2 * precision * CUTS + CUTS**2 + np.log(2 * np.pi)) / 2
    lead = fits.loglik[row] - count * (np.log(precision / mean) - energy - log_ndtr(-CUTS))
    return lead[-ndtri(min(count / fits.samples.totals[row], 0.5)) <= CUTS].min(), lead.min()


def _ends_sharply(tail: Tail, fits: Fits, row: int, automatic: bool) -> bool:
    """Whether a GPD of negative shape beats the normal's tail, and is not just the far side of a normal bump."""
    lead, over_any = _lead_over_normal(fits, row)
    if over_any < -CLEAR_LEAD:
        return False
    # The GPD's end point flatters short samples, which must therefore show more.
    narrow = min(0.7 + 150 / fits.samples.counts[row], CLEAR_LEAD)
    if lead > CLEAR_LEAD or not automatic:
        return lead > narrow
    # A mild bound shows only over a wider range. A narrow lead is chance if that whole range is plainly normal.
    wide = tail.scan(tail.ladder(tail.widest, fits.samples.counts[0], 4)[:-1])
    leads = [_lead_over_normal(wide, each)[0] for each in range(len(wide.theta)) if wide.theta[each, SHAPE] < 0]
    plainly_normal = bool(leads) and leads[0] < -NORMAL_PER_VALUE * wide.samples.counts[0]
    return max([lead, *leads]) > (CLEAR_LEAD if plainly_normal else narrow)


def _fades(fits: Fits, row: int) -> bool:
    """Whether the shape is far lower above some higher threshold, as it is for a second bump and not a power law."""
    counts, shapes = fits.samples.counts, fits.theta[:, SHAPE]
    se = (1 + shapes[row]) * np.sqrt(1 / counts[row + 1 :] - 1 / counts[row])
    return bool(((shapes[row + 1 :] < shapes[row] - 4 * se) & (shapes[row + 1 :] < 0)).any())


def _name(tail: Tail, fits: Fits, row: int, automatic: bool, limits: tuple[float, float]) -> tuple[str, str]:
    """The regime, and the clause that completes its reason."""
    count, shape = fits.samples.counts[row], fits.theta[row, SHAPE]
    needed, evidence = OVERWHELMING if count < FEW else EVIDENCE, _against_exponential(fits, row)
    if evidence > needed:
        if shape < MILDEST_POWER:
            return "undetermined", "which could be a very mild power law or a long exponential-type tail"
        if _fades(fits, row):
            return "undetermined", "but it turns negative further out, as with a second group of values"
        return (
            "frechet",
            "so the tail is heavy, like a power law (or a lognormal, which looks the same over this range)",
        )
    if evidence < -needed and _ends_sharply(tail, fits, row, automatic):
        return "weibull", "and the tail ends more sharply than even a normal one, so it looks bounded"
    if count < FEW:
        return "undetermined", "and so few values cannot tell the kinds of tail apart"
    if GUMBEL_SHAPES[0] < limits[0] and limits[1] < GUMBEL_SHAPES[1]:
        if evidence < -needed:
            return "gumbel", "much as a normal tail has at this depth, so it is light, with no clear sign of a bound"
        return "gumbel", "so over this range the tail is light, like an exponential or a normal one"
    if evidence < -needed:
        return "undetermined", "so the tail is not heavy, but could be bounded or of the normal kind"
    return "undetermined", "which fits more than one kind of tail"


def _judge(tail: Tail, name: str, threshold: float | None, level: float) -> Verdict:
    fits = tail.scan(tail.candidates() if threshold is None else np.array([threshold]))
    if not len(fits.theta):
        return Verdict("undetermined", no_threshold(tail, name))
    row = min(forward_stop(fits.fit_p_value), len(fits.theta) - 1)
    origin = float(fits.samples.origins[row])
    count = int(tail.above(np.array([origin])).counts[0])
    if not (fits.ok | fits.on_floor)[row]:
        return Verdict("undetermined", f"The GPD fit to the {count:,} most extreme values did not converge.", origin)
    chosen = fits.take(np.array([row]))
    shape, lower, upper = shape_limits(chosen, level)[0].tolist()
    # The regime does not depend on the level at which the user wants intervals.
    standard = (lower, upper) if level == 0.95 else tuple(shape_limits(chosen, 0.95)[0, 1:])
    regime, clause = _name(tail, fits, row, threshold is None, standard)
    if fits.fit_p_value[row] < 0.001 and fits.ok[row]:
        regime, clause = "undetermined", "but the GPD does not describe them, as with a mixture or a cap"
    size = "-1 or less" if shape == -1 else f"{shape:.2f} ({100 * level:g}% interval {lower:.2f} to {upper:.2f})"
    reason = f"The {count:,} most extreme values have a GPD shape of {size}, {clause}."
    return Verdict(regime, reason, origin, count, shape, lower, upper)


@np.errstate(all="ignore")
def judge(tail: Tail, name: str, threshold: float | None, level: float) -> Verdict:
    """The verdict at the automatic threshold or a given one. A few isolated values cannot make a tail heavy."""
    verdict = _judge(tail, name, threshold, level)
    if not verdict.count:
        return verdict
    origin = tail.candidates()[:1] if threshold is None else np.array([threshold])
    verdict = replace(verdict, isolated=int(isolated_above(tail.above(origin), origin)[0]))
    suspects = int(isolated_above(tail.above(origin), origin, SUSPECT)[0]) if verdict.regime == "frechet" else 0
    suspects = verdict.isolated or suspects
    if (
        not suspects
        or _judge(Tail(tail.values[:-suspects], tail.n - suspects), name, threshold, level).regime == "frechet"
    ):
        return verdict
    apart = plural(suspects, "isolated value")
    reason = f"The tail is decided by {apart} far beyond the rest, and is not clearly heavy otherwise."
    return replace(verdict, regime="undetermined", reason=reason)


def moments_statement(verdict: Verdict) -> str:
    """Whether the variance and the mean exist, in plain words; empty where the tail casts no doubt on them."""
    for limit, moment, spoiled in (
        (1.0, "mean and the variance", "averages may never settle"),
        (0.5, "variance", "ordinary standard errors are unreliable"),
    ):
        if verdict.shape >= limit and verdict.lower > 0:
            return f"The {moment} may not exist: the shape is estimated at {limit:g} or more, so {spoiled}."
    if verdict.upper >= 0.5:
        moment, limit = ("mean and the variance", 1) if verdict.upper >= 1 else ("variance", 0.5)
        return f"The {moment} may not exist: the data do not rule out a shape of {limit:g} or more."
    return ""
