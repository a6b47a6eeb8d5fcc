"""How strong an unmeasured confounder would have to be to change a conclusion."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from tailcause.inference.sensitivity import BiasBound, equal_share, least, shares_like, strength
from tailcause.results.base import Result
from tailcause.results.text import interval, number

MOST_TIMES = 1e6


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
    times: float = 1.0
    benchmarks: pd.DataFrame | None = None
    """The shares and the limits under a confounder `times` as strong as each benchmark; and the multiples at which
    the bounds, and the interval, reach `null`."""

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

    def against(self, bound: BiasBound, benchmarks: pd.DataFrame, times: float) -> Sensitivity:
        """With a line for each benchmark's partial R²."""
        lines = [{"covariate": name, **self._line(bound, r2, times)} for name, *r2 in benchmarks.to_numpy()]
        return replace(self, times=times, benchmarks=pd.DataFrame(lines))

    def _line(self, bound: BiasBound, r2: list[float], times: float) -> dict[str, float]:
        def strength_at(multiple: float) -> float:
            outcome, treatment = shares_like(r2[0], r2[1], multiple)
            return strength(outcome, min(treatment, 1 - 1e-15), self.correlation)

        def needed(sampling: bool) -> float:
            def reached(multiple: float) -> bool:
                return bound.reaches(self.null, strength_at(multiple), sampling=sampling)

            return least(reached, MOST_TIMES) if reached(MOST_TIMES) else np.inf

        line = dict(zip(("outcome_share", "treatment_share"), shares_like(r2[0], r2[1], times), strict=True))
        unbounded = line["treatment_share"] == 1 and line["outcome_share"] > 0
        for name, side in (("lower", -1), ("upper", 1), ("ci_lower", -1), ("ci_upper", 1)):
            line[name] = side * np.inf if unbounded else bound.limit(strength_at(times), side, sampling="ci" in name)
        return line | {"times_to_null": needed(False), "times_to_null_ci": needed(True)}

    def headline(self) -> str:
        null = self._null_text
        needed = (
            f"To move the estimate to {null}, an unmeasured confounder would have to explain "
            f"{_share(self.robustness_value)} of the remaining variation in both the outcome and the treatment"
        )
        if self.robustness_value_ci == 0:
            return f"{needed}; the interval takes in {null} even without one."
        return f"{needed}; with {_share(self.robustness_value_ci)}, the interval would reach {null}."

    def details(self) -> list[str | pd.DataFrame]:
        stated = (
            f"A confounder that explained {_share(self.outcome_share)} on the outcome's side and "
            f"{_share(self.treatment_share)} on the treatment's would leave the effect between {number(self.lower)} "
            f"and {number(self.upper)} ({interval(self.ci_lower, self.ci_upper, self.level)})."
        )
        return [stated] if self.benchmarks is None else [stated, *self._about_benchmarks(self.benchmarks)]

    @property
    def _null_text(self) -> str:
        return "zero" if self.null == 0 else number(self.null)

    def _about_benchmarks(self, table: pd.DataFrame) -> list[str | pd.DataFrame]:
        line = table.loc[table["times_to_null"].idxmin()]
        if np.isfinite(line["times_to_null"]):
            text = (
                f"A confounder {line['times_to_null']:,.3g} times as strong as {line['covariate']} could move the "
                f"estimate to {self._null_text}."
            )
        else:
            text = "No benchmark is seen to predict both the outcome and the treatment, so none is a useful yardstick."
        if np.isinf(table["lower"]).any():
            text += " A treatment_share of 1 leaves nothing of the treatment unexplained, and the effect unbounded."
        multiple = "" if self.times == 1 else f"{self.times:g} times "
        return [f"{text} Under one {multiple}as strong as each benchmark:", table]

    def to_frame(self) -> pd.DataFrame:
        names = ["outcome_share", "treatment_share", "estimate", "lower", "upper", "ci_lower", "ci_upper"]
        return pd.DataFrame(
            [{name: getattr(self, name) for name in [*names, "robustness_value", "robustness_value_ci"]}]
        )
