"""The result of `cate` for three or more arms."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.heterogeneous.result import UNADJUSTED
from tailcause.learners.predictor import Predictor
from tailcause.results.base import INTERNAL
from tailcause.results.causal import CausalResult
from tailcause.results.scores import Scores
from tailcause.results.text import interval, learners_text, number, p_text

_LINE = ("estimate", "se", "ci_lower", "ci_upper", "band_lower", "band_upper", "p_value")


@dataclass(frozen=True, kw_only=True, eq=False)
class Contrasts:
    """Each arm against the control. `ci_*` cover one arm at a time, and `band_*` all of them at once."""

    estimate: Array
    se: Array
    ci_lower: Array
    ci_upper: Array
    band_lower: Array
    band_upper: Array
    p_value: Array
    joint_p_value: float
    """Tests that no arm differs from the control."""
    levels: pd.DataFrame
    """The mean under each arm, the control's first."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ArmsAnswer(Contrasts):
    """Under one way of treating the wild rows."""

    predictor: Predictor = field(metadata=INTERNAL, repr=False)

    def predict(self, X: Any) -> Array:
        """(rows, arms): each arm's effect, as a difference from the control."""
        return self.predictor(X)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ArmsResult(Contrasts, CausalResult):
    """Arrays have one entry, or one column, for each of `arms`, which leaves out the control."""

    plot_module: ClassVar[str] = "arms"

    outcome: str
    treatment: str
    control: str
    arms: tuple[str, ...]
    comparison: str
    level: float
    method: str
    reason: str
    inliers: ArmsAnswer
    all_rows: ArmsAnswer
    chosen: ArmsAnswer = field(metadata=INTERNAL)
    psi_values: Array
    effects: Array
    propensity: Array
    weights: Array
    outliers: Array
    scores: Scores = field(metadata=INTERNAL)

    def predict(self, X: Any) -> Array:
        """(rows, arms): each arm's effect, as a difference from the control."""
        return self.chosen.predict(X)

    def headline(self) -> str:
        what = "ratio of the mean of" if self.comparison == "ratio" else "average effect on"
        kind = {"shift": " among inliers" * bool(self.outliers.any()), "huber": " under Huber loss", "mean": ""}
        each = (
            f"{number(row.estimate, row.se)} for {row.arm} ({interval(row.ci_lower, row.ci_upper, self.level)})"
            for row in self.to_frame().itertuples()
        )
        subject = f"the {what} {self.outcome}{kind[self.method]}"
        return f"Against {self.treatment} = {self.control}, {subject} is {'; '.join(each)}."

    def details(self) -> list[str | pd.DataFrame]:
        table = self.to_frame()
        for name in ("inliers", "all_rows"):
            table[name] = [number(value, se) for value, se in zip(table[name], self.se, strict=True)]
        joint = (
            f"Each ci is a {100 * self.level:g}% interval for its own arm; the band holds for all arms at once. For "
            f"the hypothesis that no arm differs from the control, {p_text(self.joint_p_value)}."
        )
        shown = table if self.outliers.any() else table.drop(columns=["inliers", "all_rows"])
        adjustment = learners_text(self.diagnostics) or UNADJUSTED * ("absorb" not in self.settings)
        return [shown, joint, self.levels, self.reason, *filter(None, [adjustment])]

    def to_frame(self) -> pd.DataFrame:
        """A line for each arm."""
        both = {"inliers": self.inliers.estimate, "all_rows": self.all_rows.estimate}
        return pd.DataFrame({"arm": self.arms, **{name: getattr(self, name) for name in _LINE}, **both})

    def row_frame(self) -> pd.DataFrame:
        """Each input row's effects, chances of the arms, weight and flag, under its label."""
        names = [f"{what} of {arm}" for what in ("effect", "propensity") for arm in self.arms]
        table = pd.DataFrame(np.hstack([self.effects, self.propensity]), self.scores.rows.index, names)
        return table.assign(weight=self.weights, outlier=self.outliers).rename_axis("row")
