"""How wide the honest noise is, row by row, when some rows are wild."""

import numpy as np
from scipy.special import ndtri
lazy from scipy.ndimage import maximum_filter1d, median_filter

from tailcause._types import Array
from tailcause.data.scaling import MAD_TO_SD, median
from tailcause.learners.ridge import Ridge, chunks
from tailcause.learners.variables import Variables, cosine_basis

SMALLEST_SCALE = 1e-3
"""As a share of the outcome's spread. Without it, noise-free data would have rows rejected for rounding error."""
SCALE_COVARIATES = 6


def mad(residuals: Array) -> float:
    """The median absolute residual, as a normal standard deviation."""
    return MAD_TO_SD * median(np.abs(residuals))


def low_scale(residuals: Array, fitted_terms: float = 0.0) -> float:
    """A standard deviation from the smallest third of |residual|, which holds up when the MAD's half is too many.

    An L1 fit passes through as many rows as it has terms, so that many of the smallest are skipped.
    """
    skipped = min(int(fitted_terms), len(residuals) // 2)
    rank = skipped + (len(residuals) - skipped) // 3
    return float(np.partition(np.abs(residuals), rank)[rank] / ndtri(2 / 3))


class Floor:
    """The least scale allowed. Where many rows share one outcome, both they and the others count as ordinary.

    Zeros in spending would otherwise make the scale zero, or be rejected as a block. A shared value that is absurdly
    far from the rest, such as a code for "missing", gets no such protection.
    """

    def __init__(self, y: Array) -> None:
        values, counts = np.unique(y, return_counts=True)
        shared = y == values[counts.argmax()]
        self.sides: tuple[Array, ...] = ()
        # Where the outcome is a count or a yes or no, a residual of one step is ordinary however good the model.
        common = counts >= 5
        in_steps = common.sum() > 1 and counts[common].sum() >= 0.8 * len(y)
        self.least = max(SMALLEST_SCALE, np.diff(values[common]).min() / 2 if in_steps else 0)
        if max(0.1 * len(y), 5) <= counts.max() <= len(y) - 3:
            others = y[~shared]
            distance = abs(median(others) - y[shared][0])
            if shared.mean() >= 0.4 or distance <= 30 * mad(others - median(others)):
                self.sides = (shared, ~shared)

    def __call__(self, residuals: Array) -> float:
        return max([self.least, *(median(np.abs(residuals[side])) / 2 for side in self.sides)])


class NoiseModel:
    """The MAD of the kept rows, times a smooth function of the doses, the fitted value and a few covariates.

    With `window`, rows are in time order and a rolling MAD multiplies it too.
    """

    def __init__(
        self,
        doses: Variables,
        x: Array,
        dose: Array,
        fitted: Array,
        size: Array,
        units: Array | None,
        window: int | None,
    ) -> None:
        """`size` is a bounded |residual|, which picks the covariates."""
        step = -(-len(x) // 40_000)
        variables = Variables.of(x[::step])
        sampled, centred = variables.standard(x[::step]), size[::step] - size[::step].mean()
        strength = np.abs(centred @ sampled) / (sampled.std(axis=0) + 1e-12)
        top = np.argsort(-strength.round(6), kind="stable")[:SCALE_COVARIATES]
        covariates, level = variables.take(top), Variables.of(fitted[::step, None])
        n_smooth = dose.shape[1] + 1
        groups = np.repeat(np.arange(1 + n_smooth + len(top)), [1] + [5] * n_smooth + [1] * len(top))
        design = np.empty((len(x), len(groups)), order="F")
        for rows in chunks(len(x)):
            parts = (doses, dose[rows]), (level, fitted[rows, None]), (covariates, x[rows, top])
            *smooth, lines = (each.position(each.standard(values)) for each, values in parts)
            waves = (cosine_basis(along, 5) for along in np.hstack(smooth).T)
            design[rows] = np.column_stack([np.ones(len(lines)), *waves, lines - 0.5])
        self.ridge = Ridge(design, groups, start=10.0)
        # Twice the evidence is asked for: a scale that follows chance dips rejects honest rows there.
        self.ridge.allow_for(size - size.mean(), units)
        self.ridge.dependence *= 2
        self.window = window
        self.pattern, self.drift = np.zeros(len(x)), np.ones(len(x))

    def update(self, residuals: Array, kept: Array, floor: float) -> Array:
        """One step of a log-linear fit to |residual| among the kept rows. Returns each row's scale."""
        size = np.abs(residuals) / self.drift
        ratio = size / np.exp(self.pattern)
        ratio = np.minimum(ratio / max(mad(ratio[kept]), floor), 3)
        working = self.pattern + ratio / max(ratio[kept].mean(), 0.1) - 1
        pattern = working - self.ridge.fit(working, kept.astype(float), tuning_steps=3)
        self.pattern = np.clip(pattern - pattern[kept].mean(), -3, 3)
        scale = np.exp(self.pattern)
        scale *= max(mad((size / scale)[kept]), SMALLEST_SCALE)
        if self.window is not None:
            self.drift = _rolling_drift(np.abs(residuals) / scale, kept, self.window)
        # The scale of a short sample is itself uncertain, which fattens the tails of the standardised residuals.
        return np.maximum(scale * self.drift * (1 + 8 / kept.sum()), floor)


def _rolling_drift(size: Array, kept: Array, window: int) -> Array:
    """The rolling MAD of the kept rows over their overall MAD, drawn toward 1 so that a flat run cannot reach zero."""
    rows = np.flatnonzero(kept)
    rolling = median_filter(size[rows], size=min(window, len(rows)), mode="reflect")
    # At the edge of a stormy stretch the median still reads calm, so the wider of the neighbouring windows counts.
    rolling = maximum_filter1d(rolling, window // 3 + 1)
    ratio = np.interp(np.arange(len(size)), rows, rolling) / max(median(size[rows]), 1e-3)
    return np.sqrt(0.7 * np.square(ratio) + 0.3)
