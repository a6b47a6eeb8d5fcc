"""The units of a panel, each described by a few numbers.

A model that is fitted to some clusters cannot learn the indicator of another. It can learn how the outcome follows a
unit's baseline, its usual treatment and its spread. With the first two as covariates, least squares gives the
fixed-effects slope and its clustered error (after Mundlak 1978). The third lets the noise and the effect grow with the
unit.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.data.encoding import Summaries, is_constant
from tailcause.data.sample import Sample
from tailcause.data.scaling import robust_scale

STEPS = 12
BOUND = 3.0
"""Residuals count as at most this many spreads, so that a wild value cannot move its unit."""
UNEQUAL = 1e-3
"""The p-value below which units are taken to differ in spread."""
SPREAD, LOG_SPREAD = "spread", "log spread"


def with_units(sample: Sample, outcome: Array | None, *, keep_indicators: bool) -> Sample:
    """The sample with its units' spreads as covariates, if they differ, judged on `outcome` (or not at all, if None).

    Without `keep_indicators`, their baselines and usual treatments take the indicators' place.
    """
    if not sample.nested or outcome is None:
        return sample
    units = [pd.factorize(_pattern(sample.x[:, columns]))[0] for columns in sample.nested]
    others = np.delete(sample.x, sample.indicators, axis=1)
    baselines, log_spreads = _robust_fit(outcome, np.column_stack([sample.t, others]), units, sample.weights)
    doses = {} if keep_indicators else dict(zip(sample.labels, sample.t.T, strict=True))
    usual = {f"usual {name}": _fixed_effects(t, others, units, sample.weights)[0] for name, t in doses.items()}
    summaries = []
    for k, (columns, unit) in enumerate(zip(sample.nested, units, strict=True)):
        values = {} if keep_indicators else {"baseline": baselines[k]}
        values |= {name: each[k] for name, each in usual.items()}
        values |= {SPREAD: np.exp(log_spreads[k]), LOG_SPREAD: log_spreads[k]}
        if values := {name: each for name, each in values.items() if not is_constant(each)}:
            sources = dict.fromkeys(np.array(sample.encoder.sources)[columns])
            source = " and ".join(sources) if len(sources) <= 2 else "unit"
            patterns = sample.x[np.ix_(np.unique(unit, return_index=True)[1], columns)]
            matrix = np.linalg.lstsq(np.insert(patterns, 0, 1, axis=1), np.column_stack(list(values.values())))[0]
            summaries.append(Summaries(source, tuple(f"{source}'s {name}" for name in values), columns, matrix))
    if not summaries:
        return sample
    replaced = () if keep_indicators else tuple(sample.indicators.tolist())
    encoder = replace(sample.encoder, summaries=tuple(summaries), replaced=replaced)
    nested = sample.nested if keep_indicators else ()
    return replace(sample, x=encoder.summarised(sample.x), encoder=encoder, nested=nested)


def summary_columns(sample: Sample, name: str) -> tuple[int, ...]:
    """Where `x` holds the summaries of this name, such as SPREAD."""
    wanted = {f"{each.source}'s {name}" for each in sample.encoder.summaries}
    return tuple(j for j, each in enumerate(sample.encoder.names) if each in wanted)


def _pattern(indicators: Array) -> Array:
    """A whole number that is the same for rows with the same indicators."""
    return indicators @ np.random.default_rng(0).integers(2**44, size=indicators.shape[1]).astype(float)


def _fixed_effects(y: Array, x: Array, units: list[Array], weights: Array) -> tuple[list[Array], Array]:
    """Weighted least squares with a level for each unit. Returns the levels for each grouping, and the residuals."""
    table = np.column_stack([y, x - x.mean(axis=0)])
    size = table[:, 1:].std(axis=0) + 1e-300
    table[:, 1:] /= size
    means = [np.zeros((unit.max() + 1, table.shape[1])) for unit in units]
    for _ in range(1 if len(units) == 1 else 30):  # crossed groupings are swept out in turn
        for unit, mean in zip(units, means, strict=True):
            step = (
                np.column_stack([np.bincount(unit, weights * c) for c in table.T]) / np.bincount(unit, weights)[:, None]
            )
            mean += step
            table -= step[unit]
    gram = (table.T * weights) @ table / weights.sum()
    # The ridge gives no slope to a covariate that is constant within units: their levels hold its part.
    mix = np.r_[1, -np.linalg.solve(gram[1:, 1:] + 1e-10 * np.eye(len(size)), gram[1:, 0])]
    return [mean @ mix for mean in means], table @ mix


def _robust_fit(y: Array, x: Array, units: list[Array], weights: Array) -> tuple[list[Array], list[Array]]:
    """Each unit's baseline under a bounded score, and its log spread, which is 0 where they do not clearly differ."""
    centre, spread = robust_scale(y)
    y = (y - centre) / spread
    residuals = y - pd.Series(y).groupby(units[0]).transform("median").to_numpy()
    logs = [np.zeros(unit.max() + 1) for unit in units]
    for _ in range(STEPS):
        relative = np.exp(sum(log[unit] for log, unit in zip(logs, units, strict=True)))
        size = np.abs(residuals) / relative
        size /= max(np.quantile(size, 0.7), size.mean() / 100, 1e-9)
        baselines, residuals = _fixed_effects(y, x, units, weights / relative**2 / np.maximum(size / BOUND, 1) ** 2)
        size = np.minimum(size, BOUND)
        for k, unit in enumerate(units):
            logs[k] = _shrunk_means(logs[k][unit] + size / max(size.mean(), 1e-9) - 1, unit)
    return baselines, logs


def _shrunk_means(values: Array, unit: Array) -> Array:
    """The units' means less their average, by one-way analysis of variance with random effects."""
    counts = np.bincount(unit)
    means = np.bincount(unit, values - values.mean()) / counts
    # Each unit's baseline has used up one of its rows.
    within_dof, between_dof = len(values) - 2 * len(counts), len(counts) - 1
    if within_dof < 1:
        return np.zeros(len(counts))
    within = np.square(values - values.mean() - means[unit]).sum() / within_dof + 1e-12
    between = (counts - 1) @ np.square(means) / between_dof
    if special.fdtrc(between_dof, within_dof, between / within) > UNEQUAL:
        return np.zeros(len(counts))
    variance = (between - within) / np.mean(counts - 1)
    return means * variance / (variance + within / np.maximum(counts - 1, 1e-9))
