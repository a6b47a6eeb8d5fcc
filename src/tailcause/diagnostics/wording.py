"""The sentence for each code: `finding("few_clusters", n_clusters=8, enough=20)` gives a `Finding`.

Each gives the value seen, why it matters and what to do. A function's name is the code and its arguments are the
values, so neither may be renamed. docs/findings.md lists the codes.
"""

from collections.abc import Sequence
from typing import Any

from tailcause.data.columns import plural
from tailcause.diagnostics import quantile_wording, tail_wording
from tailcause.diagnostics.rows import ROWS_NAMED, named
from tailcause.results import wording as result_wording
from tailcause.results.text import number, p_text

finding = result_wording.Wording(result_wording.finding, tail_wording.finding, quantile_wording.finding)

type Effect = tuple[float, float]
"""An estimate and its standard error."""


def _with_se(effect: Effect) -> str:
    return f"{number(*effect)} (se {number(effect[1], effect[1])})"


# Wild rows. `all_rows` and `inliers` are the answers with and without them, where an answer is one number.


def _all_rows(effect: Effect | None) -> str:
    return f"the effect on the mean is {number(*effect)} (method='mean')" if effect else "all_rows is the answer"


@finding.sentence
def gross_outliers(
    outcome: str,
    rows: Sequence[str],
    n_rows: int,
    worst: float,
    expected: float,
    included: bool,
    real_tail: bool,
    all_rows: Effect | None = None,
    inliers: Effect | None = None,
) -> str:
    seen = (
        f"{outcome} stands far apart in {named(rows, n_rows)}, as errors do; at worst it is {number(worst)} where "
        f"{number(expected)} was expected."
    )
    if real_tail and n_rows > ROWS_NAMED:
        seen += " The outcome also has a real tail, and real values as large as these cannot be told from them."
    if not included:
        return f"{seen} The estimate sets such values aside. Check them: if they are real, {_all_rows(all_rows)}."
    gives = f", which gives {number(*inliers)}" if inliers else ""
    remedy = "make them blank" if real_tail else f"use method='shift'{gives}"
    return f"{seen} The estimate includes such values. Check them: if they are errors, {remedy}."


@finding.sentence
def real_tail(outcome: str, n_rows: int, all_rows: Effect | None = None) -> str:
    return (
        f"The rejected values ({plural(n_rows, 'row')}) continue from the bulk, as a real tail would, so the estimate "
        f"is not about the mean of {outcome}. If totals matter, {_all_rows(all_rows)}."
    )


@finding.sentence
def concentrated_outliers(treatment: str, all_rows: Effect | None = None, **at: Any) -> str:
    if "arm" in at:
        where = f"gather in the {at['arm']} arm"
    elif "edge" in at:
        where = (
            f"from {at['start']} to {at['end']} form an event at the {at['edge']} doses "
            f"({plural(at['n_rows'], 'row')}, {treatment} reaching {number(at['peak'])})"
        )
    else:
        where = (
            f"gather at {treatment} from {number(at['low'])} to {number(at['high'])} "
            f"({at['share']:.0%} of the rows there, {at['share_elsewhere']:.0%} elsewhere)"
        )
    return f"The wild rows {where}, so they may be the effect and not errors. If they are real, {_all_rows(all_rows)}."


@finding.sentence
def outside_range(
    outcome: str,
    family: str,
    rows: Sequence[str],
    n_rows: int,
    worst: float,
    handling: str,
    light_tailed_maxima: bool,
    all_rows: Effect | None,
) -> str:
    done = {"dropped": "left out", "downweighted": "given little weight", "kept": "kept, and may decide the estimate"}
    mean = f"; with every row counted in full, the effect on the mean is {_with_se(all_rows)}" if all_rows else ""
    instead = "the gev family for a heavy tail, or " if light_tailed_maxima else ""
    return (
        f"{outcome} is far outside the range of the fitted {family} model in {named(rows, n_rows)} (the furthest is "
        f"{number(worst)}). Such values were {done[handling]}{mean}. Check whether they are errors; if they are real "
        f"and part of the question, use {instead}cate or dose_response."
    )


@finding.sentence
def covariate_outliers(covariate: str, value: float, rows: Sequence[str], n_rows: int) -> str:
    return (
        f"{covariate} is {number(value)} in {named(rows, n_rows)}, far from its other values, which weakens the "
        "adjustment for it. If that is a code for a missing value, blank it."
    )


@finding.sentence
def imputed_confounder(covariate: str, share: float, errors: float) -> str:
    return (
        f"{covariate} is blank in {share:.0%} of the rows, and elsewhere it predicts both the treatment and the "
        f"outcome. Imputing cannot adjust for it in those rows, which may bias the effect by about {errors:.1f} "
        "standard errors. If the blanks do not depend on the outcome, leave those rows out."
    )


# Precision


@finding.sentence
def influential_row(row: str, share: float, variance: str) -> str:
    """`variance` is that of the "estimate", the "residuals", the "treatment" or the "driver"."""
    advice = "Check its values, and fit again without it."
    if variance == "residuals":
        advice = (
            "With a tail this heavy the mean is poorly known, whatever its interval says. Consider method='quantile', "
            "or the logarithm of the outcome."
        )
    return (
        f"Row {row} alone makes up {share:.0%} of the variance of the {variance}, so the answer leans on it. {advice}"
    )


@finding.sentence
def few_clusters(n_clusters: int, enough: int) -> str:
    return (
        f"There are only {n_clusters} clusters, so the errors are themselves uncertain and the intervals may be too "
        f"narrow. They are dependable from about {enough}."
    )


# What the data can support


def limits_text(limits: Sequence[float]) -> str:
    return f"{100 * limits[0]:.3g}% to {100 * limits[1]:.4g}%"


def site_hint(site: str | None) -> str:
    """For a covariate whose values seem to name the sites by which treatment was given."""
    hint = f" Rows that share a value of {site} share their treatment: if whole sites were treated, give clusters."
    return "" if site is None else hint


@finding.sentence
def poor_overlap(treatment: str, n_rows: int, covariate: str, site: str | None = None, **seen: Any) -> str:
    """`seen` has `explained` for a dose, and `n_thin` and `limits` for two arms."""
    if "explained" in seen:
        how = f"the covariates, chiefly {covariate!r}, predict {seen['explained']:.1%} of the variance of {treatment}"
        remedy = "Restrict the data to where the treatment varies"
    else:
        thin, limits = plural(seen["n_thin"], "row"), limits_text(seen["limits"])
        how = f"for {thin} the chance of treatment is outside {limits}, chiefly through {covariate!r}"
        remedy = "Use estimand='overlap' (or in cate, trim=0.05) for the rows that have counterparts"
    return (
        f"Overlap is poor: {how}. No row of the {n_rows:,} was trimmed, so the estimate leans on the outcome model for "
        f"treatments that a row could hardly have had. {remedy}, or drop covariates that affect only the "
        f"treatment.{site_hint(site)}"
    )


@finding.sentence
def additive_identification(treatment: str) -> str:
    return (
        f"The covariates decide {treatment}, so no rows are alike but for it. The effect rests wholly on the stated "
        "model: that the outcome is additive and linear in the covariates. Any bend in it would pass for an effect."
    )


@finding.sentence
def staggered_adoption(treatment: str, groupings: Sequence[str]) -> str:
    return (
        f"Across {' and '.join(groupings)}, {treatment} is adopted at different times and then kept. Two-way fixed "
        "effects then use rows that are already treated as controls, and mislead, even in sign, if the effect varies "
        "over time or between adopters. Fit each cohort of adopters apart, against the units not yet treated."
    )


@finding.sentence
def persistent_values(outcome: str, correlation: float) -> str:
    return (
        f"Net of the trend, each value of {outcome} follows the last (correlation {correlation:.2f}), so the intervals "
        "are too narrow. Add the slow cycle behind that as a covariate, or for the GPD lengthen run_length."
    )


@finding.sentence
def trimmed(
    n_trimmed: int, n_left: int, limits: Sequence[float], covariate: str, left: Any, every: Any, site: str | None
) -> str:
    """`left` and `every` describe the covariate in those rows: an indicator's mean, or else its central 95%."""
    if isinstance(left, float):
        who = f"of which {left:.0%} have {covariate} (of all rows, {every:.0%})"
    else:
        left, every = (" to ".join(map(number, ends)) for ends in (left, every))
        who = f"95% of which have {covariate} from {left} (of all rows, {every})"
    return (
        f"For {plural(n_trimmed, 'row')} the chance of treatment is outside {limits_text(limits)}, so they have too "
        f"few counterparts in the other arm and were trimmed. The average is for the {plural(n_left, 'row')} left, "
        f"{who}. Report it for that population only.{site_hint(site)}"
    )


@finding.sentence
def unlearned_confounding(widening: float) -> str:
    return (
        "The covariates drive both the outcome and the treatment in a pattern too intricate to learn in full. The "
        f"error was widened {widening:.1f} times to allow for that, and may still be too small. If you know the "
        "pattern, such as an eligibility rule, add it as a covariate."
    )


@finding.sentence
def extrapolation(**asked: Any) -> str:
    """To a level of the tail, to the points of a grid of doses, or to one value of a treatment."""
    if "quantity" in asked:
        return f"{tail_wording.marked(**asked)}: it rests on the model's tail holding where nothing has been observed."
    if "reasons" in asked:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in asked["reasons"].items())
        return (
            f"{sum(asked['reasons'].values()):,} of {plural(asked['n_points'], 'grid point')} lack support "
            f"({reasons}). Do not quote the curve there; support_note marks them."
        )
    return (
        f"{asked['treatment']} = {asked['value']:g} is outside the data, which run from {number(asked['low'])} to "
        f"{number(asked['high'])}. The answer rests on the straight line alone. Choose a value in that range."
    )


# The model


def misfit_text(family: str, outcome: str, test: str, **seen: Any) -> str:
    if test == "exceedances":
        how = (
            f"its 1-in-{1 / seen['probability']:,.0f} level is passed in {plural(seen['count'], 'row')}, "
            f"where {seen['expected']:,.0f} are due"
        )
    elif test == "anderson_darling":
        how = f"its residuals fail the Anderson-Darling test ({p_text(seen['p_value'])})"
    elif test == "skewness":
        more = "more" if seen["gap"] > 0 else "less"
        how = f"its residuals are {more} skewed to the extreme side ({p_text(seen['p_value'])})"
    else:
        how = (
            f"its residuals are {'heavier' if seen['gap'] > 0 else 'lighter'} in the tails ({p_text(seen['p_value'])})"
        )
    return f"The {family} family does not fit {outcome}: {how}."


@finding.sentence
def poor_fit(
    family: str, target: str, outcome: str = "these values", all_rows: Effect | None = None, **evidence: Any
) -> str:
    """`target` is the "mean", the "levels" of a tail fit, or any "other"."""
    misfit = misfit_text(family, outcome, **evidence)
    if target == "mean":
        return f"{misfit} The effect on the mean is still estimated well."
    if target == "levels":
        remedy = {"gumbel": "Try family='gev'.", "gev": "Check that each is the maximum of a whole block."}
        advice = remedy.get(family, "Try a higher threshold.")
        return f"{misfit} Its levels may be wrong by more than their intervals show. {advice}"
    matter = "This target depends on that shape."
    if all_rows:
        matter = f"The estimate is a shift of the bulk, not the effect on the mean, which is {_with_se(all_rows)}."
    return f"{misfit} {matter} Look at the QQ plot, and compare with another family."


def overdispersion_text(outcome: str, family: str, ratio: float) -> str:
    return f"{outcome} is overdispersed: its variance is {number(ratio, ratio)} times what the {family} family allows."


@finding.sentence
def overdispersion(outcome: str, family: str, ratio: float, on_mean: bool) -> str:
    matter = "The effect on the mean and its error allow for that, but family='negbin' may be more precise."
    if not on_mean:
        matter = "This target rests on that spread, and may be biased. Use family='negbin'."
    return f"{overdispersion_text(outcome, family, ratio)} {matter}"


@finding.sentence
def wrong_fixed_scale(option: str, ratio: float) -> str:
    return (
        f"The residuals are {number(ratio, ratio / 5)} times as wide as the fixed {option} implies, which makes the "
        f"estimate unreliable. Leave {option} out, and it is learned."
    )


@finding.sentence
def nonlinear_effect(treatment: str, p_value: float) -> str:
    return (
        f"The effect of {treatment} is not a straight line ({p_text(p_value)}), so one slope can hide it. Use "
        "dose_response (the command: tailcause curve) to see the curve."
    )


@finding.sentence
def point_mass(outcome: str, family: str, value: float, share: float) -> str:
    return (
        f"{outcome} is exactly {number(value)} in {share:.0%} of rows, which the {family} family cannot describe: its "
        "location follows that heap and is not a mean. For an effect on the mean, use the linear family, cate or "
        "dose_response."
    )


@finding.sentence
def separation(outcome: str, parameter: str) -> str:
    return (
        f"{outcome} is predicted almost perfectly, so the effect on the {parameter} has no finite estimate and the "
        "interval means little. Use the linear family, for a difference in means."
    )


@finding.sentence
def threshold_beyond_end_point(at: str, end_point: float, threshold: float) -> str:
    return (
        f"At {at} the fitted tail ends at {number(end_point)}, short of {threshold:g}, so that chance is estimated as "
        "0. Fitted ends are often passed: quote the upper limit, which allows for a tail that goes on."
    )
