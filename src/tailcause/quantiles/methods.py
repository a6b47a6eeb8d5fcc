"""The methods paragraph of `quantile_effects`."""

from typing import Any

import pandas as pd

from tailcause.data.rows import value_text
from tailcause.nuisance import methods
from tailcause.nuisance.overlap import Overlap
from tailcause.quantiles.balance import OutcomeModel
from tailcause.results.text import number


def describe(overlap: Overlap, model: OutcomeModel, tails: pd.DataFrame, settings: dict[str, Any]) -> str:
    sample, side, ratio = overlap.sample, settings["tail"], settings["comparison"] == "ratio"
    what = f"the {side} expected shortfall (Rockafellar and Uryasev 2002)" if side else "the quantile"
    weighting = (
        "Each arm's distribution was estimated by inverse-propensity weighting (Firpo 2007), with the weights "
        "calibrated (Deville and Särndal 1992) to a location-scale model of the outcome's normal scores."
    )
    continued = [
        f"the {tail.tail} tail of {tail.arm}{', in logarithms,' * tail.logarithmic} from {number(tail.from_value)} "
        f"({tail.n_exceedances} exceedances, shape {number(tail.shape, tail.shape_se)})"
        for tail in tails.itertuples()
    ]
    beyond = (
        "A generalised Pareto distribution (Coles 2001), fitted by weighted likelihood above a threshold at which its "
        f"shape was stable, continued {methods.joined(continued)}."
    )
    models = {
        "the normal scores' mean": model.diagnostics.get("outcome_learners", {}),
        "the propensity": model.diagnostics.get("treatment_learners", {}),
    }
    within = "" if side else " Within the data, a quantile's limits invert those of the distribution function"
    return methods.paragraph(
        settings,
        f"We estimated the {'ratio of' if ratio else 'difference in'} {what} of {sample.outcome} at "
        f"{methods.joined(map(value_text, settings['quantiles']))}{methods.whom(settings['estimand'])}, for "
        f"{methods.arms_text(sample)}. It compares the marginal distributions of the potential outcomes.",
        methods.design(sample),
        weighting * bool(sample.x.shape[1]),
        methods.learners(model.fitter, settings["n_repeats"], models, spread_counts=False),
        methods.bounds(overlap),
        beyond * bool(continued),
        f"Errors come from the influence function{methods.clustering(sample, settings)}."
        + (within and f"{within} (Woodruff 1952)."),
        methods.allowance(model.bias),
        f"The arms' {100 * settings['level']:g}% limits were combined by the method of variance estimates recovery "
        f"(Zou and Donner 2008){', on the log scale' * ratio}.",
        "The band over all quantiles is from a Gaussian multiplier bootstrap." * (len(settings["quantiles"]) > 1),
    )
