"""What can be estimated: the average over rows of a function of θ(X), or the difference of two such averages."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_number, nearest, quoted, refuse_unused
from tailcause.data.sample import Sample
from tailcause.errors import FitError, InputError
from tailcause.families.laws import Extreme, Law
from tailcause.nuisance.overlap import Overlap
from tailcause.structural import pooled
from tailcause.structural.model import Model
from tailcause.structural.pooled import Pooled
lazy from tailcause.families.tracing import traced
lazy from tailcause.structural.compiled import row_values

type Part = Callable[[Array, Array], Array]
"""(standardised θ, standardised T) -> each row's value in the user's units, less `Target.origin`.

Where a row's value depends on other rows' θ, the part has a method `about(θ, T)`. It gives a plain part with the same
value and the same gradient of its mean."""

TAIL_TARGETS = ("return_level", "exceedance", "expected_shortfall")
MAX_PERIODS = 50
_STEP = 1e-4
_LAGUERRE = np.polynomial.laguerre.laggauss(24)


@dataclass(frozen=True)
class Target:
    """One part is an average. Two are the levels at two treatments, and the estimate is the second less the first."""

    parts: tuple[Part, ...]
    is_level: bool = False
    origin: float = 0.0
    own_treatment: bool = False
    """Whether the value depends on the row's own T."""
    unbounded: tuple[Part, ...] = ()
    """For chances, the parts again, had the tail no end. A record cannot show that it has one, so upper limits use
    these."""
    overlap: Overlap | None = None
    """With two arms, it says whose values are averaged."""
    profiled: bool = True
    """Whether a level's profile limits are searched for, or left at its estimate."""

    def over(self, overlap: Overlap | None) -> Target:
        def tilted(part: Part) -> Part:
            return replace(part, weights=part.weights * overlap.tilt) if overlap and isinstance(part, Pooled) else part

        parts, unbounded = (tuple(map(tilted, each)) for each in (self.parts, self.unbounded))
        return replace(self, parts=parts, unbounded=unbounded, overlap=overlap)

    def population(self, n: int) -> tuple[Array, Array]:
        """Each row's tilt and share."""
        return (np.ones(n), np.ones(n)) if self.overlap is None else (self.overlap.tilt, self.overlap.share)


@dataclass(frozen=True)
class TargetSet:
    """The targets of one fit, one per period, and the user's words for them."""

    name: str
    targets: tuple[Target, ...]
    treatments: tuple[float, ...] = ()
    periods: tuple[float, ...] = ()
    threshold: float | None = None
    ratio: bool = False
    arms: tuple[Target, ...] = ()
    """Beside a slope in a yes/no treatment, one more target for the level under each arm."""
    level_of: str = ""
    given: str = ""
    """The values of the rows that the targets are for, if not all."""
    with_coefficients: bool = True

    def over(self, overlap: Overlap | None) -> TargetSet:
        targets, arms = (tuple(each.over(overlap) for each in part) for part in (self.targets, self.arms))
        return replace(self, targets=targets, arms=arms)

    def headline_only(self) -> TargetSet:
        """Without coefficients; nor the levels' profile limits, where the estimate's interval does not rest on them."""
        brief = replace(self, arms=(), with_coefficients=False)
        if self.arms or len(self.treatments) != 2 or self.ratio or self.name == "exceedance":
            return brief
        return replace(brief, targets=tuple(replace(each, profiled=False) for each in self.targets))


def gradient(part: Part, theta: Array, t: Array) -> Array:
    """Each row's gradient in θ, by central differences: the laws are SciPy's, which JAX cannot differentiate."""
    steps = _STEP * np.eye(theta.shape[1])
    with np.errstate(all="ignore"):
        part = part.about(theta, t) if hasattr(part, "about") else part
        slopes = np.column_stack([part(theta + step, t) - part(theta - step, t) for step in steps]) / (2 * _STEP)
    if not np.isfinite(slopes).all():
        raise FitError(
            "The target is not finite under the fitted model; with so heavy a tail the mean does not exist. "
            "Ask for a return level or an exceedance instead."
        )
    return slopes


def ask(
    model: Model,
    sample: Sample,
    name: str | None,
    target_fn: Callable[..., Any] | None,
    *,
    contrast: Any,
    at: Any,
    period: Any,
    threshold: Any,
    ratio: bool,
) -> TargetSet:
    """Check the target and its options against the model."""
    if ratio:
        refuse_unused("with target_fn or at, which give one level", comparison=target_fn or at)
    if target_fn is not None:
        refuse_unused("with target_fn", target=name, contrast=contrast, at=at, period=period, threshold=threshold)
        return TargetSet("custom", (_custom(model, sample, target_fn),))
    name = _known_name(model, ("mean" if ratio else "beta") if name is None else name)
    if name not in ("return_level", "expected_shortfall"):
        refuse_unused(f"to the target {name!r}", period=period)
    if name != "exceedance":
        refuse_unused(f"to the target {name!r}", threshold=threshold)
    if name not in ("mean", *TAIL_TARGETS):
        refuse_unused(f"to the target {name!r}, which is a slope", contrast=contrast, at=at, comparison=ratio or None)
        if name == "ame":
            slope = Target((partial(_mean_slope, model),), own_treatment=True)
        else:
            row = model.matrix[model.names.index(name)]
            slope = Target((lambda theta, t: theta @ row,), origin=model.shift[model.names.index(name)])
        return _with_arms(TargetSet(name, (slope,)), model, sample)

    treatments = _treatments(sample, contrast, at)
    periods = _periods(name, period) if name in ("return_level", "expected_shortfall") else ()
    measures: list[Callable[[Law], Array]]
    if name == "exceedance":
        if threshold is None:
            raise InputError(
                "The target 'exceedance' needs threshold: the value whose chance of being passed you want."
            )
        check_number("threshold", threshold)
        measures = [lambda law: law.sf(model.y.standardise(threshold))]
    elif name == "mean":
        measures = [lambda law: law.mean()]
    else:
        measures = [partial(_return_level if name == "return_level" else _shortfall, 1 / each) for each in periods]
    threshold = None if threshold is None else float(threshold)
    if model.threshold is not None:
        return TargetSet(
            name, _pooled(model, name, treatments, periods, threshold), treatments, periods, threshold, ratio
        )
    origin, unit = (0.0, 1.0) if name == "exceedance" else (model.y.centre, model.y.spread)

    def level(measure: Callable[[Law], Array], treatment: float, theta: Array, t: Array) -> Array:
        return unit * measure(model.law(theta, model.t.standardise(treatment)))

    targets = [Target(tuple(partial(level, each, value) for value in treatments), True, origin) for each in measures]
    if name == "exceedance":
        endless = partial(_endless_chance, model.y.standardise(threshold), len(sample.y))
        targets = [replace(targets[0], unbounded=tuple(partial(level, endless, value) for value in treatments))]
    return TargetSet(name, tuple(targets), treatments, periods, threshold, ratio)


def _pooled(
    model: Model, name: str, treatments: tuple[float, ...], periods: tuple[float, ...], threshold: float | None
) -> tuple[Target, ...]:
    assert model.threshold is not None
    rows = model.threshold.rows_per_span
    laws: list[Any] = [partial(model.law, t=model.t.standardise(value)) for value in treatments]

    def parts(measure: pooled.Measure, unit: float) -> tuple[Part, ...]:
        return tuple(Pooled(law, measure, unit, model.problem.weights) for law in laws)

    if threshold is None:
        measure = pooled.return_level if name == "return_level" else pooled.expected_shortfall
        levels = (parts(partial(measure, 1 / (each * rows)), model.y.spread) for each in periods)
        return tuple(Target(each, True, model.y.centre) for each in levels)
    if (z := model.y.standardise(threshold)) < 0:
        raise InputError(f"threshold, {threshold:g}, is not beyond {model.y.centre:g}, where the gpd family starts.")
    peaks = int(np.count_nonzero(model.problem.y))
    plain, endless = (parts(partial(pooled.exceedance, z, rows, each), 1.0) for each in (None, peaks))
    return (Target(plain, True, unbounded=endless),)


def _with_arms(asked: TargetSet, model: Model, sample: Sample) -> TargetSet:
    """The levels are of a first index that is in the outcome's units, and otherwise of the mean."""
    if not sample.binary or model.family is None or model.family.peaks:
        return asked
    first, problem = model.family.indices[0], model.problem
    plain = first.units == "outcome" and (asked.name == "beta" or model.family.maxima)

    def level(treatment: float, theta: Array, t: Array) -> Array:
        at = model.t.standardise(treatment)
        value = problem.family_loss.indices(theta, at, problem.constants)[0] if plain else model.law(theta, at).mean()
        return model.y.spread * value

    arms = Target(tuple(partial(level, each) for each in (sample.t.min(), sample.t.max())), origin=model.y.centre)
    return replace(
        asked, arms=(arms,), level_of=f"average {first.meaning}" if plain and first.meaning != "mean" else "mean"
    )


def _known_name(model: Model, name: str) -> str:
    family = model.family
    aliases = family.aliases if family else {}
    known = [*family.targets, *aliases] if family else list(model.names[1:2])
    if not isinstance(name, str) or name not in known:
        owner = f"The {family.name} family" if family else "A custom loss"
        has = f"It has {quoted(known)}" if known else "It has none by name"
        raise InputError(f"{owner} has no target {name!r}. {has}; or pass target_fn.{nearest(name, known)}")
    return aliases.get(name, name)


def _treatments(sample: Sample, contrast: Any, at: Any) -> tuple[float, ...]:
    t = sample.t[:, 0]
    if at is not None:
        refuse_unused("with at, which asks for the level at one treatment", contrast=contrast)
        return (_treatment(sample, "at", at),)
    if contrast is None:
        low, high = np.quantile(t, [0.25, 0.75])
        if not sample.binary and low == high:
            raise InputError(f"Most values of {sample.treatments[0]!r} are {low:g}. Name two to compare, as contrast.")
        return (float(t.min()), float(t.max())) if sample.binary else (float(low), float(high))
    if np.shape(contrast) != (2,):
        raise InputError(f"contrast is {contrast!r}, but must be two values of the treatment, such as (0, 1).")
    values = tuple(_treatment(sample, "contrast", value) for value in contrast)
    if values[0] == values[1]:
        raise InputError(
            f"contrast is {contrast!r}, which compares a treatment with itself. Give two different values."
        )
    return values


def _treatment(sample: Sample, name: str, value: Any) -> float:
    if isinstance(value, str) and value not in (sample.arms or ()):
        with suppress(ValueError):
            value = float(value)  # as the command passes it
    if sample.arms is None:
        check_number(name, value)
        return float(value)
    for label, number in zip(sample.arms, (sample.t.min(), sample.t.max()), strict=True):
        if value in (label, number):
            return float(number)
    raise InputError(f"{name} has {value!r}, but {sample.treatments[0]!r} takes only {quoted(sample.arms)}. Use those.")


def _periods(name: str, period: Any) -> tuple[float, ...]:
    if period is None:
        raise InputError(f"The target {name!r} needs period: 100 for the level passed once in 100 blocks.")
    periods = list(period) if np.ndim(period) else [period]
    if not 0 < len(periods) <= MAX_PERIODS:
        raise InputError(f"period has {len(periods)} values, but must have from 1 to {MAX_PERIODS}.")
    for each in periods:
        check_number("period", each, above=1, below=1e12)
    return tuple(float(each) for each in periods)


def _endless_chance(threshold: float, rows: int, law: Law) -> Array:
    return law.sf(threshold, rows) if isinstance(law, Extreme) else law.sf(threshold)


def _return_level(chance: float, law: Law) -> Array:
    return law.isf(chance)


def _shortfall(chance: float, law: Law) -> Array:
    """The mean beyond the return level: the quantiles at chance * exp(-s), averaged over an exponential s."""
    nodes, weights = _LAGUERRE
    total = sum(weight * law.isf(chance * np.exp(-node)) for node, weight in zip(nodes, weights, strict=True))
    return np.where(np.isfinite(law.mean()), total, np.inf)


def _mean_slope(model: Model, theta: Array, t: Array) -> Array:
    rise = model.law(theta, t + _STEP).mean() - model.law(theta, t - _STEP).mean()
    return rise / (2 * _STEP) * model.y.spread / model.t.spread


@dataclass(frozen=True)
class _RowTarget:
    """The user's target with the arguments of a row-wise loss, where x stands in for y."""

    function: Callable[..., Any]
    takes_t: bool

    def __call__(self, theta: Any, x: Any, t: Any, constants: Any) -> Any:
        return self.function(x, theta, t) if self.takes_t else self.function(x, theta)


def _custom(model: Model, sample: Sample, target_fn: Callable[..., Any]) -> Target:
    if not callable(target_fn):
        raise InputError(f"target_fn is {target_fn!r}, but must be a function. For a named target, use target.")
    parameters = inspect.signature(target_fn).parameters.values()
    takes_t = sum(each.default is each.empty for each in parameters) > 2
    shapes = [(sample.x.shape[1],), (len(model.names),), *[()] * takes_t]
    row = _RowTarget(traced("target_fn", "target_fn(x, theta) or target_fn(x, theta, t)", target_fn, *shapes), takes_t)

    def part(theta: Array, t: Array) -> Array:
        return row_values(row, np.zeros(1), model.user_theta(theta), sample.x, model.t.restore(t))

    return Target((part,), own_treatment=row.takes_t)
