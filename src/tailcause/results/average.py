"""An average effect with its per-row scores, and the analyses that follow from those alone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from tailcause._types import Array
from tailcause.data.frames import resolve
from tailcause.data.options import check_number, refuse_unused
from tailcause.errors import InputError
from tailcause.inference.sensitivity import BiasBound
from tailcause.results.base import INTERNAL, Result
from tailcause.results.breakdown import Breakdown, by_group, by_projection
from tailcause.results.causal import CausalResult
from tailcause.results.finding import distinct
from tailcause.results.scores import Scores
from tailcause.results.sensitivity import Sensitivity


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AverageEffect(CausalResult):
    """An effect averaged over the rows."""

    outcome: str
    estimate: float
    se: float
    ci_lower: float
    ci_upper: float
    p_value: float
    level: float
    psi_values: Array
    """One score per input row, NaN where left out. Their weighted mean is the estimate."""
    scores: Scores = field(metadata=INTERNAL)
    comparison: str = "difference"
    """Or "ratio": the estimate is then one level over another, its p-value tests 1, and `psi_values` are of its log."""
    levels: pd.DataFrame | None = None
    """For two arms or a contrast, the level under each treatment, with intervals."""
    benchmarks: pd.DataFrame | None = None
    """For each of the fit's `benchmark`, its partial R² with the outcome and with the treatment."""
    analyses: dict[str, Result] = field(default_factory=dict)
    """Further analyses that the summary, the JSON and the report show; see `including`."""

    def group_effects(self, groups: Any, data: Any = None) -> Breakdown:
        """The average effect within each level of `groups` (values, or a name in `data`), with joint intervals.

        The groups should be fixed before treatment, and be covariates of the fit or functions of them.
        """
        self._refuse_ratio("group_effects", ", or with by= for a ratio in each group")
        self._refuse_absorbed("group_effects")
        self._refuse_outcome(groups, data, "group")
        return by_group(self.psi_values, self.scores, self.level, groups, data)

    def projection(self, covariates: Any, data: Any = None) -> Breakdown:
        """The best linear approximation of the effect in `covariates` (values, or names in `data`)."""
        self._refuse_ratio("projection")
        self._refuse_absorbed("projection")
        self._refuse_outcome(covariates, data, "X")
        return by_projection(self.psi_values, self.scores, self.level, covariates, data)

    def sensitivity(
        self,
        outcome_share: float = 0.03,
        treatment_share: float = 0.03,
        *,
        correlation: float = 1.0,
        null: float = 0.0,
        times: float | None = None,
    ) -> Sensitivity:
        """Bounds on the effect if a confounder was missed, and how strong it would have to be to move it to `null`.

        The confounder explains `outcome_share` of the outcome's residual variance and `treatment_share` of the
        variance of the treatment's weights. `correlation` is how well those two parts line up; 1 is the worst case.
        For a fit with `benchmark`, there are also bounds under a confounder `times` as strong as each; 1 by default.
        """
        self._refuse_ratio("sensitivity", ": a confounder that moves the difference to 0 moves the ratio to 1")
        for name, share in (("outcome_share", outcome_share), ("treatment_share", treatment_share)):
            if share != 0:
                check_number(name, share, above=0, below=1)
        if correlation != 1:
            check_number("correlation", correlation, above=0, below=1)
        check_number("null", null)
        if self.benchmarks is None:
            refuse_unused("to a fit without benchmark=, which names the covariates to compare with", times=times)
        elif times is not None:
            check_number("times", times, above=0)
        if (bound := self._bias_bound()) is None:
            raise InputError(
                "This fit has no omitted-variable bound, which needs an average of a regression with residual noise. "
                "A single level, a list of periods and the published network have none. Fit one effect on the mean or "
                "the location of the outcome."
            )
        found = Sensitivity.of(bound, outcome_share, treatment_share, correlation, null, self.level)
        return found if self.benchmarks is None else found.against(bound, self.benchmarks, times or 1.0)

    def benchmarked(self, measure: Callable[[], pd.DataFrame]) -> Self:
        """A copy that holds and shows the `benchmarks`, which are measured only if there is a bound to set them in."""
        self._refuse_ratio("benchmark")
        self.sensitivity()
        told = (
            "Bounds under an omitted confounder (Chernozhukov et al. 2022) were benchmarked against measured "
            "covariates (Cinelli and Hazlett 2020)."
        )
        found = replace(self, benchmarks=measure(), methods=f"{self.methods} {told}")
        return found.including(sensitivity=found.sensitivity())

    def including(self, **analyses: Result) -> Self:
        """A copy whose summary, JSON, file and report also show these: `r.including(age=r.group_effects(age))`."""
        for name, analysis in analyses.items():
            if not isinstance(analysis, Result):
                raise InputError(f"{name} is a {type(analysis).__name__}, but must be a result of tailcause.")
        raised = [each for analysis in analyses.values() for each in analysis.findings]
        return replace(self, analyses=self.analyses | analyses, findings=distinct([*self.findings, *raised]))

    def further_details(self) -> list[str | pd.DataFrame]:
        """What every subclass's `details()` ends with: the included analyses, and a sentence on confounding."""
        parts = [part for analysis in self.analyses.values() for part in (analysis.headline(), *analysis.details())]
        stated = any(isinstance(analysis, Sensitivity) for analysis in self.analyses.values())
        return parts if stated or self._bias_bound() is None else [*parts, self.sensitivity().headline()]

    def _refuse_ratio(self, name: str, more: str = "") -> None:
        if self.comparison == "ratio":
            raise InputError(f"{name} does not apply to a ratio. Fit again with comparison='difference'{more}.")

    def _refuse_absorbed(self, name: str) -> None:
        if "absorb" in self.settings:
            raise InputError(
                f"{name} does not apply where levels are absorbed: they are balanced over all rows, but not within a "
                "part of them. Use by= for a fit in each group."
            )

    def _refuse_outcome(self, columns: Any, data: Any, argument: str) -> None:
        if any(series.name == self.outcome for series in resolve(columns, data, argument).series):
            raise InputError(
                f"{self.outcome!r} is the outcome. The treatment moves rows between its levels, so a difference within "
                "them is not an effect. Use a column that was fixed before treatment, or rename this one if it was."
            )

    def _bias_bound(self) -> BiasBound | None:
        scores = self.scores
        if scores.riesz_square is None or scores.residual_square is None or self.comparison == "ratio":
            return None
        if not all(
            value > 0 for value in (self.se, scores.weights @ scores.riesz_square, scores.residual_square.max())
        ):
            return None
        return BiasBound.of(
            self.psi_values[scores.rows.kept],
            scores.riesz_square,
            scores.residual_square,
            scores.weights,
            scores.clusters,
            scores.crossed,
            se=self.se,
            interval=(self.ci_lower, self.ci_upper),
        )
