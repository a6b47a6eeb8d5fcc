"""What was estimated, and how, in words."""

import numpy as np

from tailcause.data.sample import Sample
from tailcause.data.units import LOG_SPREAD, summary_columns
from tailcause.results.text import number
from tailcause.structural.checked import Fitted
from tailcause.structural.dispersion import poisson_se
from tailcause.structural.model import Model
from tailcause.structural.targets import TargetSet
from tailcause.structural.terms import covariates_of


def treatment_names(sample: Sample, asked: TargetSet) -> tuple[str, ...]:
    if sample.arms is None:
        return tuple(f"{sample.treatments[0]} = {number(value)}" for value in asked.treatments)
    places = [int(value == sample.t.max()) for value in asked.treatments] or [0, 1]
    return tuple(f"{sample.treatments[0]} = {sample.arms[place]}" for place in places)


def _outcome(sample: Sample) -> str:
    return sample.outcome + ("" if sample.exposure_name is None else f" per unit of {sample.exposure_name}")


def estimand(sample: Sample, model: Model, asked: TargetSet) -> str:
    """A noun phrase for the estimate."""
    phrase = _estimand(sample, model, asked)
    return f"{phrase.removesuffix(',')}, where {asked.given}," if asked.given else phrase


def _estimand(sample: Sample, model: Model, asked: TargetSet) -> str:
    outcome, treatment = _outcome(sample), sample.treatments[0]
    if asked.name == "custom":
        return "the average of target_fn"
    if not asked.treatments:
        cause = f"one more unit of {treatment}"
        if asked.name == "ame":
            return f"the average slope of the mean of {outcome} in {treatment}, at each row's own {treatment},"
        if sample.arms is not None and sample.t.max() - sample.t.min() == 1:
            cause = f"{treatment} = {sample.arms[1]} rather than {sample.arms[0]}"
        if model.family is None:
            return f"the average of theta[1], the coefficient of {treatment} in the custom loss,"
        if model.effect == "proportional":
            return f"the average effect of {cause} on the logarithm of {outcome}"
        meaning = next(index.meaning for index in model.family.indices if asked.name in index.coefficients)
        return f"the average effect of {cause} on the {meaning} of {outcome}"
    what, names = measure(sample, model, asked), treatment_names(sample, asked)
    if asked.ratio:
        return f"the ratio of {what} at {names[1]} to that at {names[0]}"
    return f"{what} at {names[0]}" if len(names) == 1 else f"the change in {what}, from {names[0]} to {names[1]},"


def measure(sample: Sample, model: Model, asked: TargetSet) -> str:
    """A noun phrase for a level."""
    outcome, minima = _outcome(sample), model.y.spread < 0
    blocks = f"{asked.periods[0]:g}-{model.span} " if len(asked.periods) == 1 else ""
    passes = f"{'falls below' if minima else 'exceeds'} {asked.threshold or 0:g}"
    return {
        "mean": f"the mean of {outcome}",
        "return_level": f"the {blocks}{'low ' * minima}return level of {outcome}",
        "expected_shortfall": f"the mean of {outcome} {'below' if minima else 'above'} its {blocks}return level",
        "exceedance": f"the chance that {outcome} {passes}{f' in a {model.span}' * bool(model.threshold)}",
    }[asked.name]


def method(fitted: Fitted, form: str, reason: str, published: bool) -> str:
    """The model that was kept, and why."""
    sample, model, split = fitted.sample, fitted.model, fitted.split
    family = model.family
    what = "A custom loss" if family is None else f"The {family.name} family{' for minima' * (model.y.spread < 0)}"
    rows = f"{len(sample.y):,} rows" + (
        "" if sample.clusters is None else f" in {sample.clusters.max() + 1:,} clusters"
    )
    count = len(sample.encoder.covariates)
    adjusted = f"adjusting for {count} covariate{'s' * (count > 1)}" if count else "with no covariates"
    moves = {
        "shift": " The treatment shifts the location alone.",
        "proportional": " The treatment multiplies the outcome.",
    }
    opening = f"{what} was fitted to {rows}, {adjusted}.{moves.get(model.effect, '')}"
    if model.threshold is not None:
        peaks = np.count_nonzero(model.problem.y)
        opening += f" It describes the rate and the size of the {peaks:,} peaks beyond {model.threshold.above:g}."
    if sample.nested:
        opening += f" Each unit has its own baseline{' and scale' * bool(summary_columns(sample, LOG_SPREAD))}."
    if form == "network":
        recipe = " This is the published recipe, for comparison; the default is more accurate." * published
        return (
            f"{opening} The effect may vary freely with the covariates. It is cross-fitted over "
            f"{split.treatment.fitter.description}, with an influence-function interval.{recipe}"
        )
    likelihood = split.problem.is_likelihood and not split.problem.grouped
    errors = f"Errors are from {'the wider of the likelihood and ' * likelihood}the sandwich estimator"
    if not np.isnan(split.influences[0].arms).all():
        errors += ", and the limits of a level or a chance from the profile of the loss"
    if se := poisson_se(fitted):
        errors += f"; one that took the counts as exactly Poisson would be {number(se, se / 10)}"
    return f"{opening} The effect is taken as {shape(fitted, form)}: {reason}. {errors}."


def shape(fitted: Fitted, form: str) -> str:
    """How the effect follows the covariates in a parametric fit."""
    sample = fitted.sample
    own = len(sample.encoder.used)
    shown = (*sample.encoder.sources[:own], *sample.encoder.names[own:])
    varying = [term for j, term in fitted.terms if j == 1]
    names = ", ".join(dict.fromkeys(shown[a] for a in covariates_of(varying)))
    return {"constant": "constant", "linear": f"linear in {names}", "curved": f"a smooth function of {names}"}[form]
