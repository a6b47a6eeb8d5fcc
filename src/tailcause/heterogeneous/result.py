"""The result of `cate`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.rows import rows_text
from tailcause.estimands.populations import ESTIMANDS
from tailcause.learners.predictor import Predictor
from tailcause.results.average import AverageEffect
from tailcause.results.base import INTERNAL
from tailcause.results.comparison import percent_text
from tailcause.results.text import both_readings, interval, learners_text, number, outliers_lead, outliers_title, p_text

ROWS_LISTED = 20
UNADJUSTED = "Nothing was adjusted for, so this is an effect only if the treatment was given at random."


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer:
    """The average effect, and the effect at any covariates, under one way of treating the wild rows."""

    estimate: float
    se: float
    ci_lower: float
    ci_upper: float
    p_value: float
    predictor: Predictor = field(metadata=INTERNAL, repr=False)
    """Its one output is the effect, as a difference."""
    levels: pd.DataFrame | None = None
    """The mean under each arm."""

    def predict(self, X: Any) -> Array:
        """The effect for each row of `X`: a table, matched by name, or an array, matched by position."""
        return self.predictor(X)[:, 0]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CateResult(AverageEffect):
    """Who gains how much. `estimate` is the average effect. Per-row arrays have one entry for each input row."""

    plot_module: ClassVar[str] = "cate"

    treatment: str
    arms: tuple[str, ...]
    """The labels of the control and the treated level."""
    estimand: str = "ate"
    """Whose effect is averaged: "ate", "att", "atc" or "overlap"."""
    method: str
    """What `estimate` is: "mean", "shift" or "huber"."""
    reason: str
    """What the estimate counts, and advice on whether the rejected rows look like errors."""
    inliers: Answer
    """Without the rejected rows."""
    all_rows: Answer
    """The effect on the mean, with every row."""
    chosen: Answer = field(metadata=INTERNAL)
    effects: Array
    """Each row's effect, from models that were not trained on that row."""
    propensity: Array
    weights: Array
    """From 1 for a typical row to 0 for a rejected one. NaN where the row was left out."""
    outliers: Array
    trimmed: Array
    """The rows left out of the average for want of overlap."""
    heterogeneity_p_value: float
    """Tests that the effect is the same at all covariates."""
    modifiers: pd.DataFrame
    """Each covariate's p-value for changing the effect, adjusted for their number; the strongest first."""
    profile: pd.DataFrame
    """The effect in bands of the first of the `modifiers`."""
    treated: Array = field(metadata=INTERNAL)
    residuals: Array = field(metadata=INTERNAL)
    """Of the robust fit, in its standard deviations."""
    rejected: pd.DataFrame = field(metadata=INTERNAL)
    """The wildest rows."""
    n_doubtful: int = field(default=0, metadata=INTERNAL)
    """The rows that would be left out as errors, where some stand apart and that would move the answer."""
    but_errors: Answer | None = field(default=None, metadata=INTERNAL)
    """The effect on the mean without them, where a real tail makes that differ from `inliers`."""

    @property
    def difference(self) -> tuple[float, float]:
        """The average of `effects`, which are differences under any comparison, and about its error."""
        if self.comparison == "difference" or self.levels is None:
            return self.estimate, self.se
        base = abs(self.levels["estimate"].iloc[0])
        return float(self.levels["estimate"].diff().iloc[1]), self.se * base

    def predict(self, X: Any) -> Array:
        """The effect for each row of `X`: a table, matched by name, or an array, matched by position."""
        return self.chosen.predict(X)

    def headline(self) -> str:
        whom = f" for the {len(self.scores.weights):,} rows with overlap" if self.trimmed.any() else ""
        whom = ESTIMANDS[self.estimand].whom + whom
        kind = {"shift": " among inliers" if self.outliers.any() else "", "huber": " under Huber loss", "mean": ""}
        effect = f"average effect of {self.treatment} = {self.arms[1]} (against {self.arms[0]}) on {self.outcome}"
        if self.comparison == "ratio":
            effect = (
                f"ratio of the mean of {self.outcome} at {self.treatment} = {self.arms[1]} to that at {self.arms[0]}"
            )

        def value(answer: Answer) -> str:
            return f"{number(answer.estimate, answer.se)} ({interval(answer.ci_lower, answer.ci_upper, self.level)})"

        own = f"The {effect}{kind[self.method]}{whom} is {value(self.chosen)}."
        if not self.n_doubtful:
            return own
        errors, real = value(self.but_errors or self.inliers), value(self.all_rows)
        both = both_readings(self.n_doubtful, f"the {effect}{whom} is {errors}", f"it is {real}")
        return f"{own} {both}" if self.method == "huber" else both

    def details(self) -> list[str | pd.DataFrame]:
        ratio = self.comparison == "ratio"
        parts = [percent_text([self.estimate, self.ci_lower, self.ci_upper], self.level) if ratio else None]
        parts += [self.levels, self.reason, self.answers(), self._rejection()]
        parts += [self._variation() if len(self.modifiers) else None]
        if "absorb" not in self.settings:
            parts.append(self._overlap() if len(self.modifiers) else UNADJUSTED)
        parts += [learners_text(self.diagnostics), self._repeats()]
        return [part for part in parts if part is not None] + self.further_details()

    def answers(self) -> pd.DataFrame:
        """Both answers, and any other that the headline gives."""
        lines = {"inliers": self.inliers, "all rows": self.all_rows}
        if self.estimate not in (self.inliers.estimate, self.all_rows.estimate):
            lines = {"Huber" if self.method == "huber" else "all rows but errors": self.chosen, **lines}
        if self.but_errors:
            lines["all rows but errors"] = self.but_errors
        columns = ("estimate", "se", "ci_lower", "ci_upper")
        return pd.DataFrame([{"answer": k, **{c: getattr(line, c) for c in columns}} for k, line in lines.items()])

    def to_frame(self) -> pd.DataFrame:
        """The estimates, on one line. `row_frame()` has the effect of each row."""
        names = ("estimate", "se", "ci_lower", "ci_upper", "p_value", "method", "heterogeneity_p_value")
        both = {"inliers": self.inliers.estimate, "all_rows": self.all_rows.estimate}
        return pd.DataFrame([{name: getattr(self, name) for name in names} | both])

    def row_frame(self) -> pd.DataFrame:
        """Each input row's effect, propensity, weight and flags, under its label."""
        columns = {"effect": self.effects, "propensity": self.propensity, "weight": self.weights}
        flags = {"outlier": self.outliers, "trimmed": self.trimmed}
        return pd.DataFrame(columns | flags, self.scores.rows.index).rename_axis("row")

    def notable_rows(self) -> dict[str, pd.DataFrame]:
        count = int(self.outliers.sum())
        return {outliers_title(count, ROWS_LISTED, self.method): self.rejected} if count else {}

    def tail_values(self) -> Array | None:
        return None if self.diagnostics["two_valued_outcome"] else self.residuals[np.isfinite(self.residuals)]

    def _rejection(self) -> str | None:
        facts = self.diagnostics
        if not self.outliers.any():
            return None
        return (
            f"{outliers_lead('answer', self.method)} {int(self.outliers.sum()):,} of {facts['n_rows']:,} rows "
            f"({facts['rejected_share_treated']:.1%} of the treated, {facts['rejected_share_control']:.1%} of the "
            f"controls), which hold {facts['rejected_share_of_outcome']:.0%} of the outcome's absolute total; "
            f"{'among them ' * (len(self.rejected) > 5)}{rows_text(self.rejected['row'].head(5))}."
        )

    def _variation(self) -> str:
        test = p_text(self.heterogeneity_p_value)
        effect, se = "difference" if self.comparison == "ratio" else "effect", self.difference[1]
        if self.heterogeneity_p_value >= 1 - self.level:
            return f"There is no clear sign that the {effect} varies with the covariates ({test})."
        low, high = np.quantile(self.effects[self.scores.rows.kept], [0.1, 0.9])
        found = self.modifiers["covariate"][self.modifiers["p_value"] < 1 - self.level].head(3)
        most = f", most clearly with {', '.join(found)}" if len(found) else ""
        return (
            f"The {effect} varies ({test}){most}. For the middle 80% of rows it is estimated between "
            f"{number(low, se)} and {number(high, se)}."
        )

    def _overlap(self) -> str:
        facts = self.diagnostics
        low, high = np.quantile(self.propensity[self.scores.rows.kept], [0.01, 0.99])
        return (
            f"Overlap: the chance of treatment is between {low:.1%} and {high:.1%} for 98% of the rows averaged. "
            f"Once balanced, the "
            f"{facts['n_treated']:,} treated rows count as {facts['effective_treated']:,.0f} and the "
            f"{facts['n_control']:,} controls as {facts['effective_control']:,.0f}."
        )

    def _repeats(self) -> str | None:
        estimates = self.diagnostics["repeat_estimates"]
        if len(estimates) == 1:
            return None
        return (
            f"Over {len(estimates)} splits the estimate ran from {number(min(estimates), self.se / 10)} to "
            f"{number(max(estimates), self.se / 10)}; the interval allows for that."
        )
