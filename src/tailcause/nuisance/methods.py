"""The sentences of a methods paragraph that every estimator shares. Each is made from what the fit did."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tailcause import __version__
from tailcause.data.columns import plural
from tailcause.data.sample import Sample
from tailcause.diagnostics.wording import limits_text
from tailcause.estimands.populations import ESTIMANDS
from tailcause.learners.crossfit import CrossFitter
from tailcause.nuisance.overlap import Overlap

NAMES_SHOWN = 20
LEARNERS = {
    "splines": "penalised regression splines",
    "network": "a neural network",
    "boosting": "gradient-boosted trees (Ke et al. 2017)",
    "terms": "terms in the covariates",
    "terms and a network": "terms in the covariates and a neural network",
}
ON_LOG_SCALE = "The interval of a ratio was made on the log scale."


def paragraph(settings: dict[str, Any], *sentences: str) -> str:
    """Empty sentences are left out."""
    return " ".join(
        [*filter(None, sentences), f"The software was tailcause {__version__}, with seed {settings['seed']}."]
    )


def joined(items: Iterable[Any]) -> str:
    names = [str(item) for item in items]
    if len(names) > NAMES_SHOWN + 1:
        names[NAMES_SHOWN:] = [f"{len(names) - NAMES_SHOWN:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def whom(estimand: str) -> str:
    return ESTIMANDS[estimand].whom + " (Li et al. 2018)" * (estimand == "overlap")


def arms_text(sample: Sample) -> str:
    assert sample.arms is not None
    return (
        f"{sample.treatments[0]} = {joined(sample.arms[1:])}{', each' * (not sample.binary)} against {sample.arms[0]}"
    )


def design(sample: Sample, more: Sequence[str] = (), *, overlap: bool = True) -> str:
    """The rows, what was adjusted for, and what must be assumed. `more` are covariates that the estimator added."""
    n, given, sources = len(sample.y), len(sample.rows.labels), set(sample.encoder.sources)
    summarised = [each.source for each in sample.encoder.summaries]
    covariates = [each for each in sample.encoder.covariates if each.name in sources or summarised]
    names = [*(each.name for each in covariates), *more]
    text = f"We used {n:,} observations" + f" of {given:,} supplied" * (n < given)
    text += ", with sampling weights" * bool(np.ptp(sample.weights))
    if not (names or summarised or sample.absorbed):
        return f"{text}, and adjusted for nothing. A causal reading assumes that nothing confounds the treatment."
    text += f", and adjusted for {joined(names)}" * bool(names) + "."
    if any(each.marks_blanks for each in covariates):
        text += " Missing covariates were set to the median or the commonest level, and marked by an indicator."
    if sample.absorbed:
        text += f" There was a fixed effect for each level of {joined(sample.absorbed)}."
    elif sample.nested:
        text += " Each unit had its own baseline."
    elif summarised:
        text += f" The levels of {joined(summarised)} entered through summaries of each (after Mundlak 1978)."
    support = "overlap" if overlap else "that the model's form is right"
    if sample.absorbed or sample.decided:
        support = "an additive model" + ", and so parallel trends" * (len(sample.absorbed) > 1)
    return f"{text} A causal reading assumes no unmeasured confounding, and {support}."


def learners(
    fitter: CrossFitter, n_repeats: int, models: dict[str, dict[str, float]], *, spread_counts: bool = True
) -> str:
    """`models` has the weight of each learner that was kept, for each thing that was learned."""

    def mixture(members: dict[str, float]) -> str:
        if len(members) == 1:
            return next(LEARNERS.get(name, name) for name in members)
        parts = (f"{weight:.0%} {LEARNERS.get(name, name)}" for name, weight in members.items())
        return f"a stack (Breiman 1996) of {joined(parts)}"

    found = [f"{what} by {mixture(members)}" for what, members in models.items() if members]
    if not found:
        return ""
    text = f"We modelled {'; '.join(found)}{', in the first split' * (n_repeats > 1)}."
    if (folds := fitter.folds) is None:
        return f"{text} Terms were chosen on all observations, and each was then left out of its own prediction."
    count, groups = len(folds.tests), fitter.groups
    kind = f"{count} folds"
    if folds.buffer:
        kind = f"{count} blocks in time, with a buffer of {plural(folds.buffer, 'observation')}"
    elif groups is not None and sum(len(np.unique(groups[rows])) for rows in folds.tests) == groups.max() + 1:
        kind += " of whole clusters"
    text += f" Predictions were cross-fitted over {kind} (Chernozhukov et al. 2018)"
    built_in = any("splines" in members for members in models.values())
    text += f", with the built-in learners trained on at most {fitter.most_rows:,} observations" * (
        built_in and len(folds.training(0)) > fitter.most_rows
    )
    pooled = f"; {n_repeats} such splits were averaged{', and their spread added to the error' * spread_counts}"
    return f"{text}{pooled * (n_repeats > 1)}."


def bounds(overlap: Overlap | None) -> str:
    if overlap is None:
        return ""
    limits, trimmed = limits_text(overlap.limits), int((~overlap.population).sum())
    if trimmed:
        return f"We left out {plural(trimmed, 'observation')} with a propensity outside {limits}."
    if not overlap.unmatched:
        return ""
    widened = ", and the error was widened for that" * (not overlap.stated)
    return f"Weights were bounded where the propensity lay outside {limits}{widened}."


def rejection(outliers: Any, cutoff: float) -> str:
    return (
        f"We rejected as outliers {plural(int(outliers.sum()), 'observation')} beyond {cutoff:g} robust standard "
        "deviations from a robust fit (after Uehara 2026), so the estimate is for the inliers."
    )


def clustering(sample: Sample, settings: dict[str, Any]) -> str:
    """Completes "Standard errors come from ..."."""
    counts = [f"{codes.max() + 1:,}" for codes in (sample.clusters, sample.crossed) if codes is not None]
    if len(counts) == 2:
        return f", clustered in two ways, with {joined(counts)} clusters (Cameron et al. 2011)"
    if sample.clusters is None:
        return "".join(f", clustered by the {count} values of the treatment" for count in counts)
    named = settings.get("clusters")
    return f", clustered{f' by {named}' * isinstance(named, str)} ({counts[0]} clusters)"


def intervals(level: float) -> str:
    return f"The {100 * level:g}% intervals use Student's t, with approximate degrees of freedom (Satterthwaite 1946)."


def allowance(size: float) -> str:
    return bool(size > 0) * (
        "The error includes an allowance for confounding that was learned only in part, from how the folds disagree "
        "or, in a short table, from a Gaussian process fitted beside the model."
    )
