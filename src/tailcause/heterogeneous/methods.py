"""The methods paragraph of `cate`."""

from collections.abc import Sequence
from typing import Any

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.learners.crossfit import CrossFit
from tailcause.nuisance import methods
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.robust.losses import CUTOFF, HUBER_CONSTANT


def describe(
    sample: Sample,
    settings: dict[str, Any],
    outcome: CrossFit,
    law: TreatmentLaw,
    overlaps: Sequence[Overlap],
    outliers: Array,
    allowance: float,
) -> str:
    """`overlaps` has one for two arms, and otherwise one for each arm."""
    ratio, absorbed = settings["comparison"] == "ratio", bool(sample.absorbed)
    target = f"{'ratio of' if ratio else 'difference in'} the mean of {sample.outcome}"
    target += methods.whom(settings["estimand"])
    estimator = "the arms' sample means"
    if absorbed:
        estimator = "comparing the arms within levels (Frisch and Waugh 1933)"
    elif sample.x.shape[1]:
        sources = "Robins et al. 1994" + "; Cattaneo 2010" * (not sample.binary)
        estimator = f"augmented inverse-propensity weighting ({sources}), with weights normalised within each arm"
    wild = {
        "mean": "No observation was rejected as an outlier.",
        "shift": methods.rejection(outliers, CUTOFF),
        "huber": f"Residuals were bounded by Huber's loss at {HUBER_CONSTANT} robust standard deviations (Huber 1964), "
        "so the estimate is for that loss's location, and not for the mean.",
    }
    by_arm = sample.binary and (settings["published"] or "learner" in settings or "effect_learner" in settings)
    second = f", with {settings['effect_learner']} as its second stage" if "effect_learner" in settings else ""
    models = {"the outcome": outcome.members, "the treatment" if absorbed else "the propensity": law.fit.members}
    return methods.paragraph(
        settings,
        f"We estimated the {target} for {methods.arms_text(sample)}, by {estimator}.",
        methods.design(sample),
        wild[settings["method"]],
        methods.learners(law.fitter, settings["n_repeats"], models),
        f"The arms' models were combined by the X-learner (Künzel et al. 2019){second}." * by_arm,
        methods.bounds(max(overlaps, key=lambda each: each.unmatched)),
        f"Standard errors come from the influence function{methods.clustering(sample, settings)}.",
        methods.allowance(allowance),
        methods.intervals(settings["level"]),
        methods.ON_LOG_SCALE * ratio,
        "The band that holds for all arms at once is from a Gaussian multiplier bootstrap." * (not sample.binary),
    )
