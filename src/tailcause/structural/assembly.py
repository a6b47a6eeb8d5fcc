"""From the splits of a fit to its result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.data.yes_no import mean_range
from tailcause.diagnostics.blanks import about_blanks
from tailcause.extremes.densities import LEAST_CHANCE
from tailcause.inference.influence import average, unseen_variance
from tailcause.inference.scores import Score, infer
from tailcause.learners.functions import Chain, Layer, mean_of, standardised
from tailcause.learners.predictor import Predictor
from tailcause.nuisance.allowance import allowance_findings
from tailcause.nuisance.balance import under_overlap, with_residual
from tailcause.nuisance.overlap import Overlap
from tailcause.results.balance import Balance
from tailcause.results.comparison import check_ratio, lines, within
from tailcause.results.finding import Finding
from tailcause.results.scores import Scores
from tailcause.structural import wording
from tailcause.structural.adequacy import outside_range, survival
from tailcause.structural.checked import Fitted
from tailcause.structural.checks import run_checks
from tailcause.structural.coefficients import coefficient_table, exponentiated
from tailcause.structural.methods import describe
from tailcause.structural.model import Model
from tailcause.structural.parametric import Split
from tailcause.structural.problem import Problem
from tailcause.structural.result import StructuralResult
from tailcause.structural.return_curves import return_curves
from tailcause.structural.sandwich import Influence


def build_result(
    fitted: Fitted,
    splits: list[Split],
    x_scale: tuple[Array, Array],
    *,
    form: str,
    reason: str,
    notes: tuple[str, ...],
    findings: list[Finding],
    settings: dict[str, Any],
    brief: bool,
) -> StructuralResult:
    sample, model, asked = fitted.sample, fitted.model, fitted.asked
    weights, rows, published, overlap = fitted.weights, sample.rows, settings["published"], fitted.overlap
    repeats = [[split.influences[k] for split in splits] for k in range(len(fitted.split.influences))]
    bias = float(np.mean([split.allowance for split in splits]))
    allowance = bias**2 + _unchecked(fitted)
    tables = [_pool(fitted, each, settings["level"], published, allowance) for each in repeats]
    levels, repeats = None if brief and not asked.ratio else _levels(fitted, tables), repeats[: len(asked.targets)]
    headline = pd.concat([table[:1] for table in tables[: len(repeats)]])
    if len(asked.treatments) == 1:
        headline["p_value"] = np.nan  # a level has no natural null value

    several = np.ndim(settings.get("period", 0)) > 0
    psi = np.column_stack([np.mean([part.psi[:, 0] for part in each], axis=0) for each in repeats])
    plug_in = np.column_stack([np.mean([part.plug_in for part in each], axis=0) for each in repeats])
    naive, naive_contributions = average(plug_in, weights)
    if asked.ratio:
        assert levels is not None
        headline, psi = _ratios(fitted, repeats, levels, settings["level"], allowance)

    def shaped(values: Any) -> Any:
        return np.array(values) if several else float(np.asarray(values)[0])

    theta = np.mean([split.theta for split in splits], axis=0)
    chances = survival(model, theta)
    outside, mean = outside_range(model, theta, chances), mean_of([split.function for split in splits])
    averaged = replace(fitted, split=replace(fitted.split, theta=theta))
    diagnostics, checked = run_checks(averaged, chances, outside)
    if model.threshold is not None:
        diagnostics |= {"above": model.threshold.above, "n_peaks": int(np.count_nonzero(model.problem.y))}
        findings = [*findings, *model.threshold.findings]
    if len(asked.treatments) == 2 and not sample.binary and "contrast" not in settings:
        diagnostics["quartiles"] = asked.treatments
    diagnostics["min_lambda_eigenvalue"] = min(split.min_eigenvalue for split in splits)
    diagnostics["se_naive"] = shaped(model.problem.uncertainty(naive_contributions).se)
    bias, se = bias * abs(float(repeats[0][0].per_slope[0])), float(tables[0]["se"].iloc[0])
    if bias:
        diagnostics["bias_allowance"] = bias / (se or 1)
    if form == "network":
        law = fitted.split.treatment
        diagnostics |= {"outcome_learners": fitted.split.members, "treatment_learners": law.fit.members}
        diagnostics |= {"cross_fitting": law.fitter.description, "bias_allowance": bias / (se or 1)}
        diagnostics["split_estimates"] = np.array([average(part.psi[:, 0], weights)[0] for part in repeats[0]])

    first, maxima = repeats[0][0], model.family is not None and model.family.extremes
    bound = (None, None) if several or len(asked.treatments) == 1 else (first.riesz_square, first.residual_square)
    if bound[0] is not None and overlap is not None:
        bound = bound[0] / overlap.tilt, bound[1]
    return StructuralResult(
        **{name: shaped(column) for name, column in headline.items()},
        level=settings["level"],
        psi_values=rows.expand(psi if several else psi[:, 0]),
        scores=Scores(
            rows,
            weights,
            sample.clusters,
            *bound,
            sample.treated if sample.binary else None,
            sample.crossed,
            bias,
        ),
        comparison=settings["comparison"],
        mu_naive=shaped(naive * (np.nan if asked.ratio else 1)),
        theta_hat=rows.expand(model.user_theta(theta)),
        theta_names=model.names,
        family="custom" if model.family is None else model.family.name,
        target=asked.name,
        model=form,
        effect=model.effect,
        coefficients=None if brief else _coefficients(fitted, splits, headline, x_scale[1], settings["level"]),
        periods=asked.periods,
        levels=levels,
        span=model.span,
        spans=None if model.threshold is None else len(weights) / model.threshold.rows_per_span,
        curves=None if brief else return_curves(averaged, chances, outside, settings["level"]),
        level_of=asked.level_of,
        factor_on=_factor_on(model),
        outside_range=rows.expand(outside, False),
        estimand=_for_whom(wording.estimand(sample, model, asked), overlap),
        method=wording.method(fitted, form, reason, published),
        outcome=sample.outcome,
        residuals=None if chances is None else _residuals(chances, maxima),
        residual_scale="Gumbel" if maxima else "normal",
        predictor=Predictor(sample.encoder, Chain((standardised(*x_scale), mean, Layer(model.matrix.T, model.shift)))),
        methods=describe(fitted, form, settings),
        covariate_balance=None if brief else _balance(fitted, used=form == "network" and not published),
        diagnostics=diagnostics,
        findings=(*findings, *about_blanks(sample), *allowance_findings(bias, se), *checked),
        notes=sample.notes + notes,
        settings=settings,
    )


def _balance(fitted: Fitted, *, used: bool) -> Balance | None:
    if fitted.overlap is None:
        return with_residual(fitted.sample, fitted.split.treatment, used=used)
    return under_overlap(fitted.overlap, used=used)


def _scores(fitted: Fitted, repeats: list[Influence], allowance: float) -> list[Score]:
    first = repeats[0]
    unseen = np.zeros(first.psi.shape[1])
    if fitted.sample.binary and len(fitted.asked.treatments) != 1 and first.riesz_square is not None:
        unseen[0] = _unseen(fitted.model.problem, first)
    return [Score(each.psi, fitted.weights, allowance * np.square(each.per_slope) + unseen) for each in repeats]


def _ratios(
    fitted: Fitted, repeats: list[list[Influence]], levels: pd.DataFrame, level: float, allowance: float
) -> tuple[pd.DataFrame, Array]:
    """A line for each period, and the scores of the ratios' logs."""
    sample, model, asked, found = fitted.sample, fitted.model, fitted.asked, []
    y = np.ones(1) if asked.name == "exceedance" else sample.y
    for k, each in enumerate(repeats):
        check_ratio(levels[2 * k : 2 * k + 2], wording.measure(sample, model, asked), level, y=y)
        scores = [score.log_ratio() for score in _scores(fitted, each, allowance)]
        line = lines(*infer(scores, model.problem.uncertainty), level, logged=True)
        found.append((line, np.mean([score.psi[:, 0] for score in scores], axis=0)))
    return pd.concat([line for line, _ in found]), np.column_stack([psi for _, psi in found])


def _factor_on(model: Model) -> str:
    meaning = "" if model.family is None else model.family.indices[0].meaning
    return meaning.removeprefix("log ") if meaning.startswith("log ") else ""


def _pool(fitted: Fitted, repeats: list[Influence], level: float, normal: bool, allowance: float) -> pd.DataFrame:
    """One row for the estimate, and for a contrast one more for each level."""
    problem, weights, scores = fitted.model.problem, fitted.weights, _scores(fitted, repeats, allowance)
    estimate, spread = infer(scores, problem.uncertainty)
    spread = replace(spread, dof=np.full(len(estimate), 1e12)) if normal else spread
    se, margin, p_value = spread.se, spread.margin(level), spread.p_value(estimate)

    # A profile interval is widened as the symmetric one has been.
    own = np.mean([problem.uncertainty(average(each.psi, weights)[1]).se for each in repeats], axis=0)
    arms = np.mean([each.arms for each in repeats], axis=0) * np.divide(se, own, out=np.ones(len(se)), where=own > 0)
    below, above = np.where(np.isnan(arms), margin, arms)
    lower, upper = estimate - below, estimate + above
    if fitted.asked.name == "exceedance":
        least = np.where(np.arange(len(estimate)) < len(estimate) - len(fitted.asked.treatments), -1, 0)
        lower = np.clip(np.minimum(lower, estimate - LEAST_CHANCE), least, 1)
        upper = np.clip(np.maximum(upper, estimate + LEAST_CHANCE), least, 1)
        critical = special.stdtrit(spread.dof, (1 + level) / 2)
        # The p-value follows the limit that faces zero, and a chance of exactly 0 or 1 has no error of its own.
        toward = np.maximum(np.where(estimate > 0, estimate - lower, upper - estimate), LEAST_CHANCE)
        p_value = 2 * special.stdtr(spread.dof, -critical * np.abs(estimate) / toward)
        se = np.where(se > 0, se, (upper - lower) / (2 * critical))
    table = pd.DataFrame({"estimate": estimate, "se": se, "ci_lower": lower, "ci_upper": upper, "p_value": p_value})
    if fitted.asked.name != "mean" and not (fitted.asked.level_of == "mean" and len(table) > 1):
        return table
    (low, high), is_level = mean_range(fitted.sample.y), (table.index > 0) | (len(table) == 1)
    return within(table, np.where(is_level, low, low - high), np.where(is_level, high, high - low))


def _for_whom(estimand: str, overlap: Overlap | None) -> str:
    whom = "" if overlap is None else overlap.estimand.whom
    return f"{estimand.removesuffix(',')},{whom}," if whom else estimand


def _unchecked(fitted: Fitted) -> float:
    """The variance of β for want of overlap."""
    problem, split = fitted.model.problem, fitted.split
    if fitted.overlap is None or not fitted.overlap.unmatched or len(problem.start) < 2:
        return 0.0
    gradient, hessian = problem.derivatives(split.theta)
    noise = np.mean(np.square(gradient[:, 0])) / np.mean(hessian[:, 0, 0]) ** 2
    return fitted.overlap.unchecked(noise / np.ptp(problem.t) ** 2, split.theta[:, 1])


def _unseen(problem: Problem, influence: Influence) -> float:
    assert influence.riesz_square is not None and influence.residual_square is not None
    shares = problem.weights * np.sqrt(influence.riesz_square) / problem.weights.sum()
    return unseen_variance(shares, np.sqrt(influence.residual_square), problem.t == problem.t.max())


def _coefficients(
    fitted: Fitted, splits: list[Split], headline: pd.DataFrame, x_spread: Array, level: float
) -> pd.DataFrame:
    """Where the target is a coefficient, its line is the answer itself."""
    names = fitted.model.names
    repeats = [split.coefficients for split in splits if split.coefficients]
    table = coefficient_table(fitted.sample, fitted.model, repeats, x_spread, level)
    if fitted.asked.name in names:
        for name, column in headline.items():
            table[name][names.index(fitted.asked.name)] = column.iloc[0]
    conditioned = fitted.model.problem.strata is not None and not fitted.split.members  # and so has no intercept
    return pd.DataFrame(table | exponentiated(table))[int(conditioned) :].reset_index(drop=True)


def _levels(fitted: Fitted, tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    asked = fitted.asked
    if len(asked.treatments) != 2 and not asked.arms:
        return None
    tables = tables[-1:] if asked.arms else tables
    levels = pd.concat([table[1:] for table in tables], ignore_index=True).drop(columns="p_value")
    if asked.periods:
        levels.insert(0, "period", np.repeat(asked.periods, 2))
    levels.insert(0, "treatment", wording.treatment_names(fitted.sample, asked) * len(tables))
    return levels


def _residuals(chances: Array, maxima: bool) -> Array:
    chances = np.clip(chances, 1e-16, 1 - 1e-16)
    return -np.log(-np.log1p(-chances)) if maxima else -special.ndtri(chances)
