"""From the splits of a fit to its result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, average, pool_repeats
from tailcause.results.scores import Scores
from tailcause.structural import wording
from tailcause.structural.checks import Fitted, outside_range, run_checks, survival
from tailcause.structural.result import Predictor, StructuralResult
from tailcause.structural.rungs import Split
from tailcause.structural.sandwich import Influence


def build_result(
    fitted: Fitted,
    splits: list[Split],
    x_scale: tuple[Array, Array],
    *,
    form: str,
    reason: str,
    notes: tuple[str, ...],
    settings: dict[str, Any],
) -> StructuralResult:
    sample, model, question = fitted.sample, fitted.model, fitted.question
    weights, rows, published = model.problem.weights, sample.rows, settings["published"]
    repeats = [[split.influences[k] for split in splits] for k in range(len(question.targets))]
    allowance = float(np.mean([split.remainder for split in splits]))
    tables = [_pool(each, weights, sample.clusters, settings["level"], published, allowance) for each in repeats]
    if question.name == "exceedance":
        for table in tables:
            table.loc[table.index[-len(question.treatments) :], ["ci_lower", "ci_upper"]] = table.clip(0, 1)
    headline = pd.concat([table[:1] for table in tables])
    if len(question.treatments) == 1:
        headline["p_value"] = np.nan  # a level has no natural null value

    several = np.ndim(settings.get("period", 0)) > 0
    psi = np.column_stack([np.mean([part.psi[:, 0] for part in each], axis=0) for each in repeats])
    plug_in = np.column_stack([np.mean([part.plug_in for part in each], axis=0) for each in repeats])
    naive, naive_contributions = average(plug_in, weights)

    def shaped(values: Any) -> Any:
        return np.array(values) if several else float(np.asarray(values)[0])

    theta = np.mean([split.theta for split in splits], axis=0)
    chances = survival(model, theta)
    outside = outside_range(model, theta, chances)
    diagnostics, warnings = run_checks(replace(fitted, split=replace(fitted.split, theta=theta)), chances, outside)
    diagnostics["min_lambda_eigenvalue"] = min(split.min_eigenvalue for split in splits)
    diagnostics["se_naive"] = shaped(Uncertainty.of(naive_contributions, sample.clusters).se)
    fits = tuple(fit for split in splits for fit in split.fits)
    if form == "network":
        diagnostics["bias_allowance"] = allowance
        diagnostics["networks_kept"] = sum(fit.network is not None for fit in fits)
        diagnostics["split_estimates"] = np.array([average(part.psi[:, 0], weights)[0] for part in repeats[0]])

    first, maxima = repeats[0][0], model.family is not None and model.family.maxima
    bound = (None, None) if several or len(question.treatments) == 1 else (first.riesz_square, first.residual_square)
    return StructuralResult(
        **{name: shaped(column) for name, column in headline.items()},
        level=settings["level"],
        psi_values=rows.expand(psi if several else psi[:, 0]),
        scores=Scores(
            rows, weights, sample.clusters, *bound, sample.t[:, 0] == sample.t.max() if sample.binary else None
        ),
        mu_naive=shaped(naive),
        theta_hat=rows.expand(model.user_theta(theta)),
        theta_names=model.names,
        family="custom" if model.family is None else model.family.name,
        target=question.name,
        model=form,
        periods=question.periods,
        levels=_levels(fitted, tables),
        outside_range=rows.expand(outside, False),
        estimand=wording.estimand(sample, model, question),
        method=wording.method(sample, model, fitted.split, form, reason, published),
        outcome=sample.outcome,
        residuals=None if chances is None else _residuals(chances, maxima),
        residual_scale="Gumbel" if maxima else "normal",
        predictor=Predictor(sample.encoder, *x_scale, fits, model.shift, model.matrix),
        diagnostics=diagnostics,
        warnings=warnings,
        notes=sample.notes + notes,
        settings=settings,
    )


def _pool(
    repeats: list[Influence], weights: Array, clusters: Array | None, level: float, normal: bool, allowance: float
) -> pd.DataFrame:
    """One row for the estimate, and for a contrast one more for each level."""
    means, contributions = zip(*(average(each.psi, weights) for each in repeats), strict=True)
    estimate, spread = pool_repeats(np.array(means), [Uncertainty.of(each, clusters) for each in contributions])
    spread = replace(spread, covariance=spread.covariance * (1 + allowance**2))
    if normal:
        spread = replace(spread, dof=np.full(len(estimate), 1e12))
    below, above = spread.margin(level) * np.mean([each.lopsided for each in repeats], axis=0)
    limits = {"ci_lower": estimate - below, "ci_upper": estimate + above}
    return pd.DataFrame({"estimate": estimate, "se": spread.se, **limits, "p_value": spread.p_value(estimate)})


def _levels(fitted: Fitted, tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    question = fitted.question
    if len(question.treatments) != 2:
        return None
    levels = pd.concat([table[1:] for table in tables], ignore_index=True).drop(columns="p_value")
    if question.periods:
        levels.insert(0, "period", np.repeat(question.periods, 2))
    levels.insert(0, "treatment", wording.treatment_names(fitted.sample, question) * len(tables))
    return levels


def _residuals(chances: Array, maxima: bool) -> Array:
    chances = np.clip(chances, 1e-16, 1 - 1e-16)
    return -np.log(-np.log1p(-chances)) if maxima else -special.ndtri(chances)
