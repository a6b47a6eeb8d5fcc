"""Ask each arm for what the caller wants, and gather the answers, with their findings, into a result."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tailcause.diagnostics.blanks import about_blanks
from tailcause.diagnostics.rows import ROWS_NAMED, listed
from tailcause.diagnostics.wording import finding
from tailcause.extremes.fits import Samples
from tailcause.extremes.likelihood import LOG_SCALE, SHAPE
from tailcause.extremes.screening import isolated_above
from tailcause.nuisance.balance import between_arms
from tailcause.nuisance.overlap import Overlap
from tailcause.quantiles.balance import Arm, OutcomeModel
from tailcause.quantiles.contrast import ROLES, contrast
from tailcause.quantiles.distribution import Side
from tailcause.quantiles.methods import describe
from tailcause.quantiles.result import QuantileEffects
from tailcause.quantiles.tail import Tail
from tailcause.results.finding import Finding

FEW_CLUSTERS = 20


def assemble(overlap: Overlap, model: OutcomeModel, settings: dict[str, Any]) -> QuantileEffects:
    sample, quantiles, shortfall = overlap.sample, np.array(settings["quantiles"]), settings["tail"] is not None
    upper = np.full(len(quantiles), settings["tail"] == "upper") if shortfall else quantiles >= 0.5
    signs, chances = np.where(upper, 1, -1).tolist(), np.where(upper, 1 - quantiles, quantiles)
    arms, ask = [Arm(overlap, model, arm) for arm in (0, 1)], Side.shortfall if shortfall else Side.quantile
    sides = [{sign: Side(arm, sign) for sign in sorted(set(signs))} for arm in arms]
    estimates = [[ask(own[sign], p) for sign, p in zip(signs, chances, strict=True)] for own in sides]
    ratio = settings["comparison"] == "ratio"
    table = contrast(arms, estimates, quantiles, ratio, settings["level"], settings["seed"])
    table["extrapolated"] = np.any([[each.extrapolated for each in own] for own in estimates], axis=0)

    notes, findings = overlap.describe()
    findings += [*about_blanks(sample), *_about_lines(table)]
    tails, weights, unseen = [], np.zeros(len(sample.y)), np.zeros(len(quantiles), dtype=bool)
    for arm, own, answers in zip(arms, sides, estimates, strict=True):
        weights[arm.rows] = arm.weights
        for sign, side in own.items():
            here = np.equal(signs, sign)
            if (shortfall or any(answers[j].extrapolated for j in np.flatnonzero(here))) and side.tail:
                tails.append(_tail_line(side, side.tail))
                findings += _isolated(side, side.tail)
                unseen |= here & (chances < side.rate / side.n_join)
            elif (
                side.heaped and side.values[0] and (shortfall or chances[here].min() < side.reached[side.n_at_end - 1])
            ):
                end = {"n_tied": side.n_at_end, "value": sign * side.values[0], "upper": sign > 0}
                findings.append(finding("heap_at_end", outcome=sample.outcome, arm=arm.name, **end))
    if unseen.any():
        findings.append(finding("beyond_data", quantiles=quantiles[unseen]))
    groups = [int(codes.max()) + 1 for codes in (sample.clusters, sample.crossed) if codes is not None]
    if min(groups, default=FEW_CLUSTERS) < FEW_CLUSTERS:
        findings.append(finding("few_clusters", n_clusters=min(groups), enough=FEW_CLUSTERS))

    facts: dict[str, Any] = {"n_rows": len(sample.y), "n_clusters": groups[0] if groups else None}
    for role, arm in zip(ROLES, arms, strict=True):
        facts |= {f"n_{role}": len(arm.rows), f"effective_{role}": float(1 / (arm.weights @ arm.weights))}
    assert sample.arms is not None
    return QuantileEffects(
        **{name: settings[name] for name in ("target", "tail", "comparison", "estimand", "level")},
        outcome=sample.outcome,
        treatment=sample.treatments[0],
        arms=sample.arms,
        table=table,
        tails=pd.DataFrame(tails),
        rows=sample.rows,
        y=sample.y,
        is_treated=sample.treated,
        weights=weights,
        propensity=overlap.propensity,
        diagnostics=facts | {"unmatched_share": overlap.unmatched} | model.diagnostics,
        methods=describe(overlap, model, pd.DataFrame(tails), settings),
        covariate_balance=between_arms(sample, weights, settings["estimand"]),
        findings=tuple(findings),
        notes=(*sample.notes, *notes),
        settings=settings,
    )


def _tail_line(side: Side, tail: Tail) -> dict[str, Any]:
    return {
        "arm": side.arm.name,
        "tail": "upper" if side.sign > 0 else "lower",
        "from_quantile": 1 - side.rate if side.sign > 0 else side.rate,
        "from_value": side.sign * tail.join,
        "threshold": side.sign * tail.threshold,
        "n_exceedances": tail.n_exceedances,
        "logarithmic": tail.logarithmic,
        "scale": np.exp(tail.theta[LOG_SCALE]),
        "shape": tail.theta[SHAPE],
        "shape_se": side.uncertainty(tail.influence).se[SHAPE],
    }


def _about_lines(table: pd.DataFrame) -> Iterator[Finding]:
    if (unbounded := np.isinf(table[["ci_lower", "ci_upper"]]).any(axis=1)).any():
        yield finding("unbounded_effect", quantiles=table["quantile"][unbounded].to_numpy())


def _isolated(side: Side, tail: Tail) -> Iterator[Finding]:
    arm, count = side.arm, tail.n_exceedances
    top = Samples(side.values[count - 1 :: -1], np.array([0]), np.array([count]), np.zeros(1), np.array([len(arm.y)]))
    if apart := int(isolated_above(top, np.array([tail.threshold]))[0]):
        rows = arm.rows[:: side.sign][:apart]
        labels = arm.sample.rows.labels[arm.sample.rows.kept[rows]]
        yield finding("isolated_extremes", **listed(labels), observed=arm.sample.y[rows[:ROWS_NAMED]])
