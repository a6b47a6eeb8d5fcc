"""The units of a panel, each described by a few numbers.

A model that is fitted to some clusters cannot learn the indicator of another. It can learn how the outcome follows a
unit's baseline, its usual treatment and its spread. With the first two as covariates, least squares gives the
fixed-effects slope and its clustered error (after Mundlak 1978). The third lets the noise and the effect grow with the
unit.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.data.absorbing import inflation, names_clusters
from tailcause.data.encoding import Summaries, is_constant
from tailcause.data.fixed_effects import FixedEffects
from tailcause.data.options import quoted
from tailcause.data.sample import Sample
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError

STEPS = 12
BOUND = 3.0
"""Residuals count as at most this many spreads, so that a wild value cannot move its unit."""
UNEQUAL = 1e-3
"""The p-value below which units are taken to differ in spread."""
FEWEST_VARYING = 8
SPREAD, LOG_SPREAD = "spread", "log spread"
SINGLED = "given level"


@dataclass(frozen=True)
class _Grouping:
    source: str
    codes: Array
    columns: Array
    """Of `x`: the units' indicators, the one that holds their codes, or none if they are absorbed."""
    coded: bool = False

    def summaries(self, x: Array, values: dict[str, Array]) -> Summaries:
        """An absorbed unit is no covariate, so a prediction is for the average one."""
        table, names = np.column_stack(list(values.values())), tuple(f"{self.source}'s {name}" for name in values)
        if not len(self.columns):
            table = table[self.codes].mean(axis=0, keepdims=True)
        elif not self.coded:
            patterns = x[np.ix_(np.unique(self.codes, return_index=True)[1], self.columns)]
            table = np.linalg.lstsq(np.insert(patterns, 0, 1, axis=1), table)[0]
        return Summaries(self.source, names, self.columns, table, self.coded)


def _groupings(sample: Sample) -> list[_Grouping]:
    sources, found = np.array(sample.encoder.sources), []
    for columns in sample.nested:
        source = " and ".join(names) if len(names := dict.fromkeys(sources[columns])) <= 2 else "unit"
        found.append(_Grouping(source, units_marked(sample.x[:, columns]), columns))
    found += [_Grouping(str(sources[j]), sample.x[:, j].astype(int), np.array([j]), True) for j in sample.encoder.coded]
    return found + [_Grouping(name, codes, np.empty(0, dtype=int)) for name, codes in sample.absorbed.items()]


def with_units(
    sample: Sample,
    outcome: Array,
    *,
    stated: bool = False,
    spreads: bool = True,
    curved: bool = False,
    singled: Array | None = None,
) -> Sample:
    """The sample with each unit's baseline, usual treatment and, if they differ, spread in `outcome` as covariates.

    These take the place of indicators and codes. But where the baselines are `stated` to add to the outcome,
    indicators stay; and the numbers that stand for units which are absorbed, or which name the clusters, become
    `nested` columns. With `curved`, they serve a curve in the dose, and not only a line. If units differ in
    spread, the one that holds all the `singled` rows gets an indicator.
    """
    groupings, clusters = _groupings(sample), (sample.clusters, sample.crossed)
    summed = [each for each in groupings if each.coded or not len(each.columns) or not stated]
    if not (summed or (groupings and spreads)):
        return sample
    effects, doses = FixedEffects([each.codes for each in groupings]), dict(zip(sample.labels, sample.t.T, strict=True))
    others = np.delete(sample.x, np.concatenate([each.columns for each in groupings]), axis=1)
    if curved and summed and sample.arms is None:
        for name, t in list(doses.items()):
            position = pd.Series(t).rank(pct=True).to_numpy() - 0.5
            doses |= {f"{name}, rank to the power {power}": position**power for power in (2, 3)}
    t = np.column_stack(list(doses.values()))
    usual, within = effects.regress(t, others, sample.weights)
    if sample.absorbed or sample.encoder.coded:
        check_varies_within(sample, within, [each.source for each in groupings])
    baselines, log_spreads = robust_baselines(outcome, np.column_stack([t, others]), effects, sample.weights)

    kept = np.ones(sample.x.shape[1], dtype=bool)
    summaries, columns, own, absorbed = [], [], [], dict(sample.absorbed)
    for each, baseline, means, logs in zip(
        groupings, *map(effects.split, (baselines, usual)), log_spreads, strict=True
    ):
        values = {}
        if replaced := any(each is other for other in summed):
            kept[each.columns] = False
            values = {"baseline": baseline} | {f"usual {name}": v for name, v in zip(doses, means.T, strict=True)}
        if additive := stated and replaced and (not each.coded or names_clusters(each.codes, clusters)):
            absorbed[each.source] = each.codes
        values |= {SPREAD: np.exp(logs), LOG_SPREAD: logs} if spreads else {}
        if spreads and singled is not None and logs.any() and len(unit := np.unique(each.codes[singled])) == 1:
            values[SINGLED] = 1.0 * (np.arange(len(logs)) == unit)
        if values := {name: v for name, v in values.items() if not is_constant(v)}:
            summaries.append(each.summaries(sample.x, values))
            columns += [v[each.codes] for v in values.values()]
            own += [additive and name not in (SPREAD, LOG_SPREAD, SINGLED) for name in values]
    place = np.cumsum(kept) - 1
    nested = [place[each] for each in sample.nested if stated] + [kept.sum() + np.flatnonzero(own)] * any(own)
    return replace(
        sample,
        x=np.column_stack([sample.x[:, kept], *columns]),
        encoder=replace(sample.encoder, summaries=tuple(summaries), replaced=tuple(np.flatnonzero(~kept).tolist())),
        nested=tuple(nested),
        absorbed=absorbed if stated else {},
        inflation=inflation([each.codes for each in summed], clusters) if summed else 1.0,
    )


def check_varies_within(sample: Sample, within: Array, sources: list[str]) -> None:
    """`within` is what the units and the covariates leave of each treatment."""
    for name, t, left in zip(sample.labels, sample.t.T, within.T, strict=False):
        if left.std() < 1e-4 * t.std() or np.count_nonzero(np.abs(left) > 1e-4 * t.std()) < FEWEST_VARYING:
            raise InputError(
                f"With a baseline for each level of {quoted(sources)}, the treatment {name!r} has next to no variation "
                "left, so its effect cannot be told from theirs. If it was given to whole levels, make that column "
                "the clusters and leave it out of absorb and the covariates."
            )


def summary_columns(sample: Sample, name: str) -> tuple[int, ...]:
    """Where `x` holds the summaries of this name, such as SPREAD."""
    wanted = {f"{each.source}'s {name}" for each in sample.encoder.summaries}
    return tuple(j for j, each in enumerate(sample.encoder.names) if each in wanted)


def units_marked(indicators: Array) -> Array:
    """Codes from 0, which are the same for rows with the same indicators."""
    keys = np.random.default_rng(0).integers(2**44, size=indicators.shape[1]).astype(float)
    return pd.factorize(indicators @ keys)[0]


def robust_baselines(y: Array, x: Array, effects: FixedEffects, weights: Array) -> tuple[Array, list[Array]]:
    """Each level's baseline under a bounded score, in the units of `y` but from any origin; and for each grouping its
    log spreads, which are 0 where they do not clearly differ."""
    units = effects.groupings
    centre, spread = robust_scale(y)
    y = (y - centre) / spread
    residuals = y - pd.Series(y).groupby(units[0]).transform("median").to_numpy()
    logs = [np.zeros(unit.max() + 1) for unit in units]
    for _ in range(STEPS):
        relative = np.exp(sum(log[unit] for log, unit in zip(logs, units, strict=True)))
        size = np.abs(residuals) / relative
        size /= max(np.quantile(size, 0.7), size.mean() / 100, 1e-9)
        baselines, left = effects.regress(y[:, None], x, weights / relative**2 / np.maximum(size / BOUND, 1) ** 2)
        residuals = left[:, 0]
        size = np.minimum(size, BOUND)
        for k, unit in enumerate(units):
            logs[k] = _shrunk_means(logs[k][unit] + size / max(size.mean(), 1e-9) - 1, unit)
    # Where most outcomes are one value, most baselines tie, and their rounding errors must not pass for a spread.
    return spread * baselines[:, 0].round(9), logs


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
