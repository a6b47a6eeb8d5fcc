"""Whether the family describes the data: rows out of its range, and the shape of the rest."""

from typing import Any

import numpy as np
from scipy import special

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.diagnostics.rows import listed
from tailcause.diagnostics.wording import Effect, finding, misfit_text, overdispersion_text
from tailcause.errors import FitError
from tailcause.extremes.batch import Batch
from tailcause.extremes.goodness import anderson_darling
from tailcause.extremes.lone_values import lone_findings
from tailcause.extremes.screening import MISFIT
from tailcause.families.laws import Extreme, Peaks, given_peak
from tailcause.inference.influence import average, design_effect
from tailcause.results.finding import Finding
from tailcause.structural.checked import ALARM, Checked, Fitted
from tailcause.structural.dispersion import is_poisson, isolated_amounts, overdispersion, poisson_se
from tailcause.structural.model import Model
from tailcause.structural.newton import UNFIT
from tailcause.structural.problem import FamilyLoss
from tailcause.structural.support import RARE, beyond
from tailcause.structural.targets import TAIL_TARGETS

MAX_OUTSIDE = 0.2
TAIL_CHANCES, MISPLACED = (0.05, 0.02, 0.01, 0.003, 0.001), 0.25
"""The count of rows beyond these levels is checked. It matters only if the level is out by this share of its height
above the median: beside the end of a tail, a slight error changes the count many times over."""
MOST_TESTED = 600
"""Real maxima are never exactly GEV. A misfit that so many of their quantiles cannot show is too slight to refuse."""
_NORMAL_L_KURTOSIS = 0.1226


def survival(model: Model, theta: Array) -> Array | None:
    """Each row's fitted chance of a larger outcome: uniform if the family is right. Ties at an atom are spread out."""
    if model.family is None or "exceedance" not in model.family.targets:
        return None
    y, law = model.problem.y, model.problem.law(theta)
    if model.problem.peaks:  # the others say nothing of the tail's shape
        return np.where(y > 0, given_peak(law).sf(y), np.nan)
    above = law.sf(y)
    if (bounds := model.problem.bounds) is not None:
        # A censored row lies anywhere beyond its bound, and a truncated one was drawn from beyond its point.
        spread = np.where(bounds[:, 0] > 0, np.random.default_rng(0).random(len(y)), 1)
        return above * spread / np.maximum(law.sf(bounds[:, 1]), 1e-300)
    if model.family.outcomes.whole_line:
        return above
    return above + np.random.default_rng(0).random(len(y)) * (law.sf(y - 1e-9 * np.maximum(y, 1e-290)) - above)


def outside_range(model: Model, theta: Array, chances: Array | None) -> Array:
    """The rows that were set aside, or that lie well beyond anything the fitted distribution would give."""
    outside = _beyond_law(model, theta, chances)
    if is_poisson(model) and (chances is None or overdispersion(model, theta, outside)):
        return isolated_amounts(model, theta)
    return outside


def _beyond_law(model: Model, theta: Array, chances: Array | None) -> Array:
    problem = model.problem
    outside = problem.weights == 0
    rare = RARE / len(outside)
    if chances is not None and len(suspects := np.flatnonzero(np.minimum(chances, 1 - chances) < rare)):
        outside[suspects] |= np.logical_or(*beyond(problem, theta, suspects))
    return outside


def family_findings(fitted: Fitted, chances: Array | None, outside: Array) -> list[Checked]:
    """Refuses a tail target where the family clearly does not fit."""
    family, mean = fitted.model.family, None
    assert family is not None
    checked: list[Checked] = []
    if family.outcomes.whole_line and fitted.asked.name == "beta" and fitted.model.effect != "proportional":
        mean = _mean_effect(fitted)
        checked.append(({"mean_effect_all_rows": mean[0], "mean_effect_all_rows_se": mean[1]}, None))
    if se := poisson_se(fitted):
        checked.append(({"se_if_poisson": se}, None))
    checked.append(_range(fitted, outside, mean))
    if family.maxima and family.ends:
        checked += [({}, each) for each in _lone(fitted, np.flatnonzero(~outside))]
    if chances is not None and (wide := _overdispersion(fitted, chances)):
        checked.append(wide)
    elif chances is not None:
        kept = _representative(chances, fitted.model.problem.weights * ~outside * ~np.isnan(chances))
        checked += [_fixed_spread(fitted, chances[kept]), _shape(fitted, chances[kept], kept, mean)]
    return checked


def _lone(fitted: Fitted, rows: Array) -> list[Finding]:
    """A free shape stretches to take in a wild value, which is then not outside the fit's range."""
    problem, sample = fitted.model.problem, fitted.sample
    law = problem.law(fitted.split.theta)
    if not isinstance(law, Extreme):  # a user's family
        return []
    residuals = (problem.y - law.location) / law.scale
    return lone_findings(residuals[rows], sample.y[rows], sample.rows.labels[sample.rows.kept[rows]])


def _overdispersion(fitted: Fitted, chances: Array) -> Checked | None:
    model, theta, name = fitted.model, fitted.split.theta, fitted.sample.outcome
    if not is_poisson(model) or not (ratio := overdispersion(model, theta, _beyond_law(model, theta, chances))):
        return None
    assert model.family is not None
    if fitted.asked.name in TAIL_TARGETS and not model.problem.family_loss.exact:
        raise FitError(
            f"{overdispersion_text(name, model.family.name, ratio)} This target rests on the family's spread, so it "
            "would be wrong. Use family='negbin'."
        )
    on_mean = len(model.family.indices) == 1 and fitted.asked.name not in TAIL_TARGETS
    return {"dispersion": ratio}, finding(
        "overdispersion", outcome=name, family=model.family.name, ratio=ratio, on_mean=on_mean
    )


def _representative(chances: Array, weights: Array) -> Array:
    """Rows at even steps of the weighted distribution of `chances`, as many as the weights are worth."""
    rows = np.flatnonzero(weights)
    if np.ptp(weights[rows]) == 0:
        return rows
    rows, count = rows[np.argsort(chances[rows])], int(weights.sum() ** 2 / (weights @ weights))
    return rows[np.searchsorted(np.cumsum(weights[rows]), (np.arange(count) + 0.5) * weights.sum() / count)]


def _range(fitted: Fitted, outside: Array, mean: Effect | None) -> Checked:
    family, rows = fitted.model.family, np.flatnonzero(outside)
    assert family is not None
    loss = fitted.model.problem.family_loss
    rows = rows[np.argsort(-np.abs(fitted.sample.y[rows] - np.median(fitted.sample.y)), kind="stable")]
    found: dict[str, Any] = {"n_outside_range": len(rows), "rows_outside_range": tuple(fitted.labels(rows[:100]))}
    if not len(rows):
        return found, None
    if len(rows) > max(MAX_OUTSIDE * len(outside), 3) and not loss.exact:
        raise FitError(
            f"{len(rows):,} of {len(outside):,} rows are far outside the fitted {family.name} model. {UNFIT}"
        )
    handling = "downweighted" if fitted.model.problem.bounded else "kept"
    return found, finding(
        "outside_range",
        outcome=fitted.sample.outcome,
        family=family.name,
        **listed(fitted.sample.rows.labels[fitted.sample.rows.kept[rows]]),
        worst=fitted.sample.y[rows[0]],
        handling=handling if fitted.model.problem.weights[rows].any() else "dropped",
        light_tailed_maxima=family.maxima and len(family.indices) == 2,
        all_rows=mean,
    )


def _mean_effect(fitted: Fitted) -> Effect:
    """The fitted slope plus the least-squares slope of every row's residual on its unexplained treatment."""
    sample, model, theta = fitted.sample, fitted.model, fitted.split.theta
    residual = model.y.standardise(sample.y) - theta[:, 0] - theta[:, 1] * model.problem.t
    part = fitted.split.treatment.residual
    psi = theta[:, 1] + part * (residual - residual.mean()) / np.average(part**2, weights=sample.weights)
    mean, contributions = average(psi * model.matrix[1, 1], sample.weights)
    return float(mean), float(model.problem.uncertainty(contributions).se[0])


def _shape(fitted: Fitted, chances: Array, kept: Array, mean: Effect | None) -> Checked:
    """The L-skewness and L-kurtosis of the normal scores against those of a normal sample, and the far tail's count."""
    family, problem, n = fitted.model.family, fitted.model.problem, len(chances)
    assert family is not None and isinstance(problem.loss, FamilyLoss)
    groups = among(problem.clusters, kept), among(problem.crossed, kept)
    scores = -special.ndtri(np.clip(chances, 1e-5, 1 - 1e-5))
    rows = n / max(design_effect(each, *groups) for each in (scores**2, scores**3 - 3 * scores))
    scores, rank = np.sort(scores), (2 * np.arange(n) + 1) / n - 1
    second, third, fourth = np.polynomial.legendre.legvander(rank, 3)[:, 1:].T @ (scores - scores.mean())
    gaps = np.array([third, fourth]) / (second or 1) - [0, _NORMAL_L_KURTOSIS]
    p_value = float(np.exp(-rows * (gaps**2 / [0.19, 0.09]).sum() / 2))  # the ratios' variances in a normal sample
    found = {"shape_check": {"skewness_gap": float(gaps[0]), "kurtosis_gap": float(gaps[1]), "p_value": p_value}}
    tail = fitted.asked.name in TAIL_TARGETS
    # Error in θ blurs the residuals a little at any size, so the gap must matter as well as be significant.
    if p_value < ALARM / 5 and np.abs(gaps).max() >= (0.06 if tail else 0.09):
        test, gap = ("skewness", gaps[0]) if abs(gaps[0]) > abs(gaps[1]) else ("kurtosis", gaps[1])
        seen: dict[str, Any] = {"test": test, "gap": gap, "p_value": p_value}
    elif not (seen := (_miscount(fitted, chances, groups) or _distance(fitted, kept, rows)) if tail else {}):
        return found, None
    seen |= {"family": family.name, "outcome": fitted.sample.outcome}
    if tail and not problem.loss.exact:
        raise FitError(
            f"{misfit_text(**seen)} This target rests on the family's shape, so it would be wrong. {_instead(fitted)}"
        )
    on_mean = family.indices[0].meaning.removeprefix("log ") == "mean" and not tail
    return found, finding("poor_fit", **seen, target="mean" if on_mean else "other", all_rows=mean)


def _miscount(fitted: Fitted, chances: Array, groups: tuple[Array | None, Array | None]) -> dict[str, Any]:
    """The first of the fit's high levels that is passed far more or less often than it should be, if any is."""
    typical = fitted.model.law(np.median(fitted.split.theta, axis=0), float(np.median(fitted.model.problem.t)))
    typical = given_peak(typical)
    for chance in TAIL_CHANCES:
        passed = chances < chance
        count, expected = int(passed.sum()), chance * len(chances)
        bunched = design_effect(passed * 1.0, *groups)
        seen, due = count / bunched, expected / bunched
        p_value = special.gammainc(seen, due) if count > expected else special.gammaincc(seen + 1, due)
        middle, level, reached = typical.isf(np.array([0.5, chance, max(np.quantile(chances, chance), 1e-15)]))
        if p_value < ALARM / 5 and abs(reached - level) > MISPLACED * (level - middle):
            return {"test": "exceedances", "probability": chance, "count": count, "expected": expected}
    return {}


def _distance(fitted: Fitted, kept: Array, rows: float) -> dict[str, Any]:
    """For maxima and peaks, the tail fits' test on the residuals, if they fail it. `rows` is their effective number."""
    problem, family = fitted.model.problem, fitted.model.family
    if family is None or not family.extremes or problem.coordinate(1) is None:
        return {}
    law = fitted.model.law(fitted.split.theta[kept], problem.t[kept])
    assert isinstance(law, Extreme | Peaks)
    cell = np.quantile(np.diff(np.unique(fitted.model.y.standardise(fitted.sample.y))), 0.25)
    unrounded = problem.y[kept] + cell * np.random.default_rng(0).uniform(-0.5, 0.5, len(law.scale))
    centred = unrounded - law.location if isinstance(law, Extreme) else np.abs(unrounded)
    residuals, count = np.sort(centred / law.scale), int(min(rows, MOST_TESTED))
    sample = residuals[((np.arange(count) + 0.5) * len(residuals) / count).astype(int)]
    theta = np.array([[0, 0, law.shape.mean()]])
    p_value = anderson_darling(Batch.full(sample[None], family.maxima), theta, problem.coordinate(2) is None).item()
    return {"test": "anderson_darling", "p_value": p_value} if p_value < MISFIT else {}


def _instead(fitted: Fitted) -> str:
    family = fitted.model.family
    assert family is not None
    if family.peaks:
        return "Try a more extreme threshold, as above. If the rows mix sites or seasons, add those as covariates."
    if not family.maxima:
        return "Try another family (negbin for wide counts), or cate or dose_response on whether a level is passed."
    rigid = any(fitted.model.problem.coordinate(j) is None for j in (1, 2))
    freer = "Try family='gev', with nothing fixed. " if rigid else ""
    return (
        f"{freer}If the rows are not maxima of whole blocks, such as years, take block_maxima first, or use "
        "family='gpd' for the values above a threshold. If they mix sites or seasons, add those as covariates."
    )


def _fixed_spread(fitted: Fitted, chances: Array) -> Checked:
    loss = fitted.model.problem.family_loss
    held = [index.option for j, index in enumerate(loss.family.indices) if j not in loss.index and index.log]
    if not held:
        return {}, None
    ratio = float(np.ptp(np.quantile(special.ndtri(np.clip(chances, 1e-300, 1 - 1e-16)), [0.25, 0.75])) / 1.349)
    if abs(np.log(ratio + 1e-9)) < np.log(1.3) + 4 / np.sqrt(len(chances)):
        return {"residual_spread": ratio}, None
    return {"residual_spread": ratio}, finding("wrong_fixed_scale", option=held[0], ratio=ratio)
