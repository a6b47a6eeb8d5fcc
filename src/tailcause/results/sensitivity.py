"""How strong an unmeasured confounder would have to be to change a conclusion."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from tailcause.inference.sensitivity import BiasBound, equal_share, strength
from tailcause.results.base import Result
from tailcause.results.text import interval, number


def _share(value: float) -> str:
    return f"{100 * value:.2g}%" if value < 0.1 else f"{value:.0%}"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sensitivity(Result):
    """Bounds on an average effect under a confounder of stated strength, and the strength that would erase it."""

    plot_module: ClassVar[str] = "sensitivity"

    estimate: float
    lower: float
    upper: float
    """The range of the effect under the stated confounder, before sampling error."""
    ci_lower: float
    ci_upper: float
    robustness_value: float
    """The share, explained of both outcome and treatment, at which the bounds reach `null`."""
    robustness_value_ci: float
    """The share at which the interval reaches `null`; 0 where it already does."""
    outcome_share: float
    treatment_share: float
    correlation: float
    null: float
    level: float
    max_bias: float
    """The bias per unit of strength: the root of E[residual^2] E[representer^2]."""

    @classmethod
    def of(
        cls, bound: BiasBound, outcome: float, treatment: float, correlation: float, null: float, level: float
    ) -> Sensitivity:
        stated = strength(outcome, treatment, correlation)
        return cls(
            estimate=bound.estimate,
            lower=bound.limit(stated, -1, sampling=False),
            upper=bound.limit(stated, 1, sampling=False),
            ci_lower=bound.limit(stated, -1, sampling=True),
            ci_upper=bound.limit(stated, 1, sampling=True),
            robustness_value=equal_share(bound.strength_to_reach(null, sampling=False), correlation),
            robustness_value_ci=equal_share(bound.strength_to_reach(null, sampling=True), correlation),
            outcome_share=outcome,
            treatment_share=treatment,
            correlation=correlation,
            null=null,
            level=level,
            max_bias=bound.bias,
        )

    def headline(self) -> str:
        null = "zero" if self.null == 0 else number(self.null)
        needed = (
            f"To move the estimate to {null}, an unmeasured confounder would have to explain "
            f"{_share(self.robustness_value)} of the remaining variation in both the outcome and the treatment"
        )
        if self.robustness_value_ci == 0:
            return f"{needed}; the interval takes in {null} even without one."
        return f"{needed}; with {_share(self.robustness_value_ci)}, the interval would reach {null}."

    def details(self) -> list[str | pd.DataFrame]:
        return [
            f"A confounder that explained {_share(self.outcome_share)} on the outcome's side and "
            f"{_share(self.treatment_share)} on the treatment's would leave the effect between {number(self.lower)} "
            f"and {number(self.upper)} ({interval(self.ci_lower, self.ci_upper, self.level)})."
        ]

    def to_frame(self) -> pd.DataFrame:
        names = ["outcome_share", "treatment_share", "estimate", "lower", "upper", "ci_lower", "ci_upper"]
        return pd.DataFrame(
            [{name: getattr(self, name) for name in [*names, "robustness_value", "robustness_value_ci"]}]
        )
