"""The result of `quantile_effects`."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.rows import Rows, value_text
from tailcause.estimands.populations import ESTIMANDS
from tailcause.results.base import INTERNAL
from tailcause.results.causal import CausalResult
from tailcause.results.text import interval, learners_text, number

LINES_TOLD = 3


def _column(name: str, meaning: str) -> property:
    return property(lambda result: result.table[name].to_numpy(copy=True), doc=meaning)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class QuantileEffects(CausalResult):
    """Both arms' quantiles or expected shortfalls, and their contrast. `estimate` and its like follow `quantiles`."""

    plot_module: ClassVar[str] = "quantiles"
    json_properties: ClassVar[tuple[str, ...]] = (
        *("quantiles", "estimate", "se", "ci_lower", "ci_upper", "band_lower", "band_upper"),
        *("control", "treated", "extrapolated", "references"),
    )

    outcome: str
    treatment: str
    arms: tuple[str, ...]
    """The labels of the control and the treated level."""
    target: str
    tail: str | None
    """Of an expected shortfall."""
    comparison: str
    estimand: str
    level: float
    table: pd.DataFrame
    tails: pd.DataFrame
    """Each GPD that was used: where it takes over, the threshold of its fit, and its scale where it takes over."""
    rows: Rows = field(metadata=INTERNAL)
    y: Array = field(metadata=INTERNAL)
    """This and the rest have an entry for each of `rows.kept`."""
    is_treated: Array = field(metadata=INTERNAL)
    weights: Array = field(metadata=INTERNAL)
    propensity: Array = field(metadata=INTERNAL)

    quantiles = _column("quantile", "The probabilities that were asked for.")
    estimate = _column("estimate", "The treated arm's level less the control's, or over it.")
    se = _column("se", "A guide to the error. The intervals are lopsided, and are not made from it.")
    ci_lower = _column("ci_lower", "The lower limit at each quantile alone.")
    ci_upper = _column("ci_upper", "The upper limit at each quantile alone.")
    band_lower = _column("band_lower", "The lower limit of the band that holds at all the quantiles at once.")
    band_upper = _column("band_upper", "The upper limit of that band.")
    control = _column("control", "The level of Y(0).")
    treated = _column("treated", "The level of Y(1).")
    extrapolated = _column("extrapolated", "Whether the quantile lies where a GPD continues either arm.")

    @property
    def quantity(self) -> str:
        return {None: "quantile", "upper": "mean above the quantile", "lower": "mean below the quantile"}[self.tail]

    def headline(self) -> str:
        table = self.table.sort_values("quantile")
        told = np.unique(np.linspace(0, len(table) - 1, LINES_TOLD).round().astype(int))
        lines = [
            f"{number(line.estimate, line.se)} at {value_text(line.quantile)} "
            f"({interval(line.ci_lower, line.ci_upper, self.level)}{'; extrapolated' * line.extrapolated})"
            for line in table.iloc[told].itertuples()
        ]
        return (
            f"{self.treatment} = {self.arms[1]} (against {self.arms[0]}) "
            f"{'multiplies' if self.comparison == 'ratio' else 'changes'} the {self.quantity} of {self.outcome}"
            f"{ESTIMANDS[self.estimand].whom} by {', and by '.join(lines)}."
        )

    def details(self) -> list[str | pd.DataFrame]:
        facts, shown = self.diagnostics, self.table.assign(quantile=self.table["quantile"].map(value_text))
        levels = [name for name in shown if name.startswith(("control", "treated"))]
        parts = [
            shown.drop(columns=levels),
            "Each interval holds at its own quantile, and the band at all of them at once. These compare two "
            "distributions, and are not the effect on any one row. Each arm's own level is:",
            shown[["quantile", *levels]],
        ]
        if len(self.tails):
            tails = self.tails.assign(from_quantile=[number(q, min(q, 1 - q)) for q in self.tails["from_quantile"]])
            parts += ["Extrapolation begins where a generalised Pareto tail takes over from an arm's data:", tails]
        adjusted = "Once balanced on the covariates" if facts.get("outcome_learners") else "With no covariates"
        parts.append(
            f"{adjusted}, the {facts['n_treated']:,} treated rows count as {facts['effective_treated']:,.0f} and the "
            f"{facts['n_control']:,} controls as {facts['effective_control']:,.0f}. "
            + (learners_text(facts) or "The effects are causal only if the treatment was given at random.")
        )
        return parts

    def to_frame(self) -> pd.DataFrame:
        """A line for each quantile: the contrast, and each arm's level with its own interval."""
        return self.table.copy()

    def row_frame(self) -> pd.DataFrame:
        """Each input row's propensity and weight, under its label. An arm's weights sum to 1."""
        columns = {"propensity": self.rows.expand(self.propensity), "weight": self.rows.expand(self.weights)}
        return pd.DataFrame(columns, self.rows.index).rename_axis("row")
