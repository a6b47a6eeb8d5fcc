"""Do the rejected rows look like errors, or like real extremes? This is advice: it never changes an estimate."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import unit_sums
from tailcause.robust.losses import CUTOFF

HANDFUL = 5
NEGLIGIBLE = 0.5
"""A shift of the answer, in its standard errors, that is not worth a word."""
SIGNIFICANT = 3.7
"""The |z| at which two-sided rejections no longer count as cancelling."""


@dataclass(frozen=True)
class Decision:
    real_tail: bool
    """Whether rejected rows that continue from the bulk move the answer, so that the inliers' is not the mean."""
    errors: Array
    """The rejected rows that stand apart from the bulk."""
    matters: bool
    """Whether rejection moves the answer by more than NEGLIGIBLE."""
    advice: str
    """One sentence."""


def decide(
    residuals: Array,
    scale: Array,
    outliers: Array,
    dose: Array,
    weights: Array,
    *,
    units: Array | None = None,
    cutoff: float = CUTOFF,
    noun: str = "curve",
) -> Decision:
    """Judge the rejected rows by the residuals of the robust fit. `dose` is (n, k); `noun` names the answer.

    Rows that stand apart are errors. Whatever else was rejected continues from the bulk, and may be left out only if
    that changes nothing, or if it falls on both sides of a symmetric bulk and cancels.
    """
    count = int(outliers.sum())
    if count == 0:
        return Decision(False, outliers, False, f"No row is an outlier, so the two {noun}s are the same.")
    lean = _lean(residuals[~outliers] / scale[~outliers])
    errors = _errors(residuals, scale, outliers, cutoff, lean)
    for values in dose.T:
        errors &= ~_whole_ranges(values, outliers)
    tail = outliers & ~errors

    scores = _dose_polynomials(dose) * (weights * residuals)[:, None]
    noise = np.sqrt(np.square(unit_sums(scores * ~outliers[:, None], units)).sum(axis=0))
    noise += 1e-3 * np.median(scale)

    def shift(rows: Array) -> float:
        return float(np.sqrt(np.mean(np.square(scores[rows].sum(axis=0) / noise))))

    def cancel(rows: Array) -> bool:
        sums = unit_sums(scores * rows[:, None], units)
        evidence = np.abs(sums.sum(axis=0)) / (np.sqrt(np.square(sums).sum(axis=0)) + 1e-300)
        above = int((residuals[rows] > 0).sum())
        return bool(min(above, rows.sum() - above) >= max(0.2 * rows.sum(), 2) and evidence.max() < SIGNIFICANT)

    real_tail = not (shift(tail) < NEGLIGIBLE or (lean == 0 and (cancel(tail) or cancel(outliers))))
    matters = shift(outliers) >= NEGLIGIBLE

    rejected = "the 1 outlying row" if count == 1 else f"the {count:,} outlying rows"
    if real_tail:
        advice = real_tail_advice("the outlying values continue from the bulk as a real tail would", errors, noun)
    elif matters and errors.sum() >= tail.sum():
        advice = (
            f"{rejected.capitalize()} stand{'s' * (count == 1)} apart from the bulk, as errors do. If that is what "
            f"{'it is' if count == 1 else 'they are'}, the inlier {noun} (method='shift') is the one to report."
        )
    else:
        but = f", but for {_far(errors)}" if matters and errors.any() else ""
        advice = f"The two {noun}s agree within sampling error{but}; leaving out {rejected} only buys precision."
    return Decision(real_tail, errors, matters, advice)


def real_tail_advice(why: str, errors: Array, noun: str) -> str:
    but = f", apart from {_far(errors)}" if errors.any() else ""
    return f"The inlier {noun} is not the mean: {why}{but}."


def _far(errors: Array) -> str:
    return f"{errors.sum():,} that {'stands' if errors.sum() == 1 else 'stand'} far apart"


def _whole_ranges(dose: Array, outliers: Array) -> Array:
    """The rows in a range of doses that lost every row, over more doses than chance allows. They are its effect."""
    _, level = np.unique(dose, return_inverse=True)
    survives = np.bincount(level, ~outliers) > 0
    run = np.cumsum(survives)
    chance = min(2 * outliers.mean(), 0.6)
    long = np.bincount(run, ~survives) >= max(np.log(1e-4 / len(survives)) / np.log(chance), HANDFUL)
    return (long[run] & ~survives)[level]


def _dose_polynomials(dose: Array) -> Array:
    """Orthonormal polynomials in the rank of each dose: the ways in which rejection could bend the answer."""
    columns = [np.ones(len(dose))]
    for values in dose.T:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        rank = ((np.cumsum(counts) - counts / 2) / len(values) - 0.5)[level]
        columns += [rank**power for power in range(1, min(len(counts), 4 if dose.shape[1] == 1 else 3))]
    return np.linalg.qr(np.column_stack(columns))[0]


def _lean(z: Array) -> int:
    """1 or -1 if the kept rows are clearly skewed up or down, which shows a real tail on that side; else 0."""
    z = (z - z.mean()) / (z.std() + 1e-3)
    score = z * (z * z - 3)
    clear = abs(score.mean()) > max(0.3, 4 * score.std() / np.sqrt(len(z)))
    return int(np.sign(score.mean())) if clear else 0


def _errors(residuals: Array, scale: Array, outliers: Array, cutoff: float, lean: int) -> Array:
    """The rejected rows that lie beyond a gap, or in a cluster with a bounded tail."""
    size, isolated, clustered = np.abs(residuals), np.zeros_like(outliers), np.zeros_like(outliers)
    z = size / scale
    for sign in (1, -1):
        side = sign * residuals > 0
        rejected = side & outliers
        beyond = rejected & (z >= _beyond_gap(np.sort(z[side])[::-1], int(rejected.sum()), cutoff))
        rest = rejected & ~beyond
        isolated |= beyond
        # A symmetric bulk has as many honest rows just past the cutoff on this side as on the other.
        honest = int((outliers & ~side & (z < 2 * cutoff)).sum())
        far = np.flatnonzero(rest)[np.argsort(z[rest])][honest if lean == 0 and 5 * honest <= rest.sum() else 0 :]
        if 10 * rest.sum() < beyond.sum():  # the near end of a large cluster
            clustered |= rest
        elif _bounded(z[far], scale[far], cutoff):
            clustered |= rest & (size > np.median(size[rest]) / 2) if sign == lean else rest
    errors = isolated | clustered
    long, short = outliers & (lean * residuals > 0), errors & (lean * residuals < 0)
    if short.sum() <= HANDFUL or (isolated & long).sum() > HANDFUL:
        return errors
    # Errors that hide in the real tail would bias the mean once their mirror image on the other side was gone.
    typical = np.median(size[short])
    mirrored = (size[long] > typical).sum() >= short.sum() / 4
    return isolated & (size > 3 * typical) if mirrored else errors


def _bounded(z: Array, scale: Array, cutoff: float) -> bool:
    """Whether these rejected values form a far cluster with an end.

    Excesses from an exponential tail have a Gini index of 1/2 with variance 1/(12 (count - 1)), and heavier tails
    more. Below 0.4 the generalised Pareto shape is under -1/2.
    """
    if len(z) <= HANDFUL or np.median(z) <= 1.5 * cutoff:
        return False
    excess = np.maximum(z - cutoff, 0)
    return min(_gini(excess), _gini(excess * scale)) < min(0.4, 0.5 - 3.3 / np.sqrt(12 * (len(z) - 1)))


def _beyond_gap(descending: Array, rejected: int, cutoff: float) -> float:
    """The smallest value above a gap that the tail below it cannot explain, or infinity.

    In a Pareto tail, rank times the log ratio of neighbours is exponential, with the tail's shape as its mean. The
    values are shifted first: near the bulk, even a light tail has large log ratios.
    """
    logs = np.log(np.maximum(descending, 1.0))
    gaps, shifted = -np.diff(logs, append=0.0), np.log(np.append(descending, 1.0).clip(1) + 2)
    for rank in np.flatnonzero(gaps[:rejected] > np.log(1.5))[::-1] + 1:
        below = shifted[rank : rank + 21]
        shape = max(float(np.mean(below[:-1] - below[-1])) if len(below) > 3 else 0.5, 0.15)
        gap, above = gaps[rank - 1], descending[:rank]
        if rank <= HANDFUL:
            errorlike = gap > np.log(2.5) and above[-1] > 2 * cutoff
        else:  # Many values with a long tail of their own are a second population, such as hospital stays.
            tight = _gini(above) < (0.33 if gap > np.log(2.5) else 0.25)
            errorlike = (tight and above[-1] > 1.5 * cutoff) or gap > np.log(100)
        if errorlike and min(rank, HANDFUL) * (shifted[rank - 1] - shifted[rank]) > min(7 * shape, np.log(50)):
            return float(above[-1])
    return np.inf


def _gini(values: Array) -> float:
    n = len(values)
    return float((2 * np.arange(n) - n + 1) @ np.sort(values) / max((n - 1) * values.sum(), 1e-300))
