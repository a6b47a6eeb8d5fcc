"""What `attribute` returns for one record."""

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.attribution import profiles
from tailcause.attribution.climbing import maximum_likelihood
from tailcause.attribution.profiles import Fit
from tailcause.attribution.study import Study, records_of
from tailcause.data.options import check_number
from tailcause.errors import FitError, InputError
from tailcause.results.base import INTERNAL
from tailcause.results.causal import CausalResult
from tailcause.results.finding import Finding
from tailcause.results.text import number

QUANTITIES = (
    "return_period",
    "counterfactual_return_period",
    "probability_ratio",
    "intensity_change",
    "percent_change",
)


@dataclass(frozen=True)
class Interval:
    """An estimate with its profile limits. Any of them may be infinite, which `text` spells out where JSON cannot."""

    json_properties: ClassVar[tuple[str, ...]] = ("text",)

    estimate: float
    ci_lower: float
    ci_upper: float

    def words(self) -> tuple[str, str]:
        """The estimate, and the limits."""
        estimate, lower, upper = (number(value, abs(value) / 10) for value in asdict(self).values())
        return estimate, f"{lower} to {upper}"

    @property
    def text(self) -> str:
        return "{} ({})".format(*self.words())


def fitted(study: Study, level: float, reference: Array | None = None) -> Fit:
    records = records_of([study], reference)
    if not (best := maximum_likelihood(records)).interior[0]:
        raise no_maximum(study, best.converged[0])
    return Fit.of(records, best, level)


def no_maximum(study: Study, converged: bool, findings: tuple[Finding, ...] = ()) -> FitError:
    why = (
        "it rises as the shape falls to -1, as for a short record with a sharp limit"
        if converged
        else "the search did not converge"
    )
    advice = " ".join(each.text for each in findings if each.code == "isolated_extremes") or (
        "Check for codes and repeated values, or use a longer record or a family with no shape, such as 'gumbel' or "
        "'normal'."
    )
    return FitError(f"The {study.model.family} likelihood of these values has no maximum: {why}. {advice}")


def levels(study: Study, fit: Fit, periods: Array, at: float) -> Array:
    """(3, periods): the return levels, with their limits, where the standardised driver is `at`."""
    many = fit.take(np.zeros(len(periods), dtype=int))
    found = many.records.restore(profiles.level(many, 1 / (periods * study.per_span), at))
    return np.vstack([found[0], np.sort(found[1:], axis=0)])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Attribution(CausalResult):
    """How a driver changed an event. Periods and probabilities are for one `span`."""

    plot_module: ClassVar[str] = "attribution"

    outcome: str
    driver: str
    family: str
    effect: str
    event: float
    factual: float
    counterfactual: float
    span: str
    level: float
    return_period: Interval
    counterfactual_return_period: Interval
    probability_ratio: Interval
    """The event's chance now over that in the counterfactual climate. NaN where it has none in either."""
    intensity_change: Interval
    """The event less the counterfactual event of the same chance."""
    percent_change: Interval
    """That change as a percentage of the counterfactual event."""
    parameters: pd.DataFrame
    """Of the distribution in the factual climate, and its slopes."""
    loglik: float
    study: Study = field(metadata=INTERNAL)

    def return_level(self, period: float, driver: float | None = None, at: Any = None) -> Interval:
        """The level passed once in `period` spans, at that driver and those covariates: by default the factual ones."""
        check_number("period", period, above=1, below=1e12)
        fit = fitted(self.study, self.level, self.study.point(driver, at))
        found = Interval(*levels(self.study, fit, np.array([float(period)]), 0.0)[:, 0].tolist())
        self._check_beyond(found.estimate, f"The level for {period:g} {self.span}s")
        return found

    def probability(self, value: float, driver: float | None = None, at: Any = None) -> Interval:
        """The chance of passing `value` in one span, at that driver and those covariates."""
        check_number("value", value, above=0 if self.study.model.proportional else None)
        self._check_beyond(value, "value")
        fit = fitted(self.study, self.level, self.study.point(driver, at))
        chance = profiles.chance(fit, fit.records.standardise(np.array([float(value)])), np.zeros(1))[:, 0]
        with np.errstate(divide="ignore"):
            return Interval(*(-np.expm1(self.study.per_span * np.log1p(-chance))).tolist())

    def _check_beyond(self, value: float, what: str) -> None:
        model = self.study.model
        if model.above is not None and model.sign * value <= model.sign * model.above:
            raise InputError(f"{what} is not beyond the threshold, {model.above:g}, and the model says nothing there.")

    def headline(self) -> str:
        ratio, percent = self.probability_ratio, f"{100 * self.level:g}% interval"
        event = f"{self.outcome} of {number(self.event)} or {'more' if self.study.model.sign > 0 else 'less'}"
        now, then = (f"{self.driver} = {number(value)}" for value in (self.factual, self.counterfactual))
        estimate, limits = ratio.words()
        if np.isnan(ratio.estimate):
            likelier = f"The fitted model gives {event} no chance at {now} or at {then}, so the ratio has no estimate"
        elif np.isinf(ratio.estimate):
            likelier = f"At {now}, {event} is possible, and at {then} the fitted model rules it out: an infinite ratio"
        elif ratio.estimate == 0:
            likelier = f"At {now}, the fitted model rules out {event}, which was possible at {then}: a ratio of 0"
        else:
            likelier = f"At {now}, {event} is {estimate} times as likely as at {then}"
        change, limits_then = self.intensity_change.words()
        return f"{likelier} ({percent} {limits}). An event as rare has changed by {change} ({limits_then})."

    def details(self) -> list[str | pd.DataFrame]:
        names = [f"return period now, in {self.span}s", "in the counterfactual climate", "probability ratio"]
        names += ["change in intensity", "the same in percent"]
        table = pd.DataFrame(
            {"quantity": names, "estimate (limits)": [getattr(self, each).text for each in QUANTITIES]}
        )
        parts: list[str | pd.DataFrame] = [table]
        if not np.isfinite(self.to_frame()[["estimate", "ci_upper"]][:3].to_numpy()).all():
            parts.append(
                "Infinity is an answer: the data allow a bounded tail that ends short of the event, so they set no "
                "limit on that side. Quote the other limit."
            )
        return [*parts, self.methods, self.parameters]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([{"quantity": name, **asdict(getattr(self, name))} for name in QUANTITIES])
