"""The methods paragraph of `structural_dml`."""

from typing import Any

import numpy as np

from tailcause.data.columns import plural
from tailcause.nuisance import methods
from tailcause.structural import wording
from tailcause.structural.checked import Fitted
from tailcause.structural.series import is_adjusted

OWN = "each unit's own given its covariates, averaged over the units"
POOLED = "that of all observations together, had they all had that treatment"
_BOUNDS = {"censored": "censored values as lower bounds", "truncated_at": "each row conditional on being recorded"}


def describe(fitted: Fitted, form: str, settings: dict[str, Any]) -> str:
    sample, split, asked, crossed = fitted.sample, fitted.split, fitted.asked, form == "network"
    problem, published = split.problem, settings["published"]
    estimand = wording.estimand(sample, fitted.model, asked).removesuffix(",")
    periods = f", at {methods.joined(f'{p:g}' for p in asked.periods)} {fitted.model.span}s" * (len(asked.periods) > 1)
    aside = int(np.count_nonzero(problem.weights == 0))
    source = "the influence function" if crossed else "the sandwich estimator (White 1982)"
    if problem.is_likelihood:
        source += ", or from the likelihood where that is wider"
    interval = methods.intervals(settings["level"])
    if published or problem.is_likelihood:
        interval = f"The {100 * settings['level']:g}% intervals use {'the normal' if published else "Student's t"}."
    profiled = ~np.isnan(split.influences[0].arms[0])
    if profiled.any() and not asked.ratio and profiled[0]:
        interval = f"The {100 * settings['level']:g}% intervals are from the profile of the loss."
    elif profiled.any():
        interval += " Those of each arm's own level are from the profile of the loss."
    return methods.paragraph(
        settings,
        f"We estimated {estimand}{periods}{',' * bool(whom := methods.whom(settings['estimand']))}{whom}.",
        f"A return level is {POOLED if problem.peaks else OWN}." * bool(asked.periods),
        methods.design(sample, overlap=crossed),
        _model(fitted, settings),
        *(_cross_fitted(fitted, settings) if crossed else [_parametric(fitted, form)]),
        f"We set aside {plural(aside, 'observation')} that stood apart from all the rest." * bool(aside),
        f"Standard errors come from {source}{methods.clustering(sample, settings)}.",
        methods.allowance(split.allowance),
        interval,
        methods.ON_LOG_SCALE * asked.ratio,
    )


def _model(fitted: Fitted, settings: dict[str, Any]) -> str:
    model, sample, problem = fitted.model, fitted.sample, fitted.split.problem
    if (family := model.family) is None:
        return f"The parameters θ(X) minimised a loss of our own, {settings['loss_fn']}."
    meanings, loss = [index.meaning for index in family.indices], problem.family_loss
    moved = [meanings[j] for j, times_t in zip(loss.index, loss.times_t, strict=True) if times_t]
    moves = (
        "multiplies the outcome" if model.effect == "proportional" else f"moves the {methods.joined(moved)} linearly"
    )
    fixed = [f"{index.option} fixed" for j, index in enumerate(family.indices) if j not in loss.index]
    fixed += [f"{sample.exposure_name} as the exposure"] * (sample.exposure is not None)
    fixed += [f"a threshold of {model.y.centre:g} (Davison and Smith 1990)"] * problem.peaks
    fixed += [text for name, text in _BOUNDS.items() if name in settings]
    criterion = "the log likelihood"
    if problem.bounded:
        criterion = f"the density power divergence with power {problem.constants[-1]:g} (Basu et al. 1998)"
    elif family.name == "linear":
        criterion = "least squares"
    elif family.name == "poisson":
        criterion = "the Poisson pseudo-likelihood (Gourieroux et al. 1984)"
    return (
        f"The model was the {family.name} family{' for minima' * (model.y.spread < 0)}"
        f"{f', with {methods.joined(fixed)}' * bool(fixed)}, in which the treatment {moves}. The criterion was "
        f"{criterion}."
    )


def _parametric(fitted: Fitted, form: str) -> str:
    problem, text = fitted.split.problem, "It was fitted without folds, under weak normal priors"
    if problem.strata is not None:
        text += " and conditional on each unit's count of events (Chamberlain 1980)"
    elif is_adjusted(problem, fitted.terms):
        text += (
            " and Firth's penalty (Firth 1993)" if problem.firth else " and an adjusted likelihood (Cox and Reid 1987)"
        )
    if not fitted.x.shape[1]:
        return f"{text}."
    selected = bool(fitted.sample.encoder.covariates) and not fitted.sample.decided
    chosen = "Terms in the covariates were chosen by double selection (Belloni et al. 2014), and the"
    return f"{text}. {chosen if selected else 'The'} effect was taken as {wording.shape(fitted, form)}."


def _cross_fitted(fitted: Fitted, settings: dict[str, Any]) -> list[str]:
    split, published = fitted.split, settings["published"]
    step = "a one-step correction" if published else "a targeting step (van der Laan and Rubin 2006)"
    models = {"the parameters": split.members}
    models |= {} if published else {"the treatment": split.treatment.fit.members}
    return [
        "Its parameters were free functions of the covariates, and their average was debiased through its influence "
        f"function (Farrell et al. 2021), by {step}.",
        methods.learners(split.treatment.fitter, settings["n_repeats"], models),
        "" if published else methods.bounds(fitted.overlap),
    ]
