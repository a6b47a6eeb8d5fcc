"""How far the covariates go with the treatment, before and after weighting."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from tailcause.estimands.populations import ESTIMANDS
from tailcause.results.base import Result

USUAL_LIMIT = 0.1
"""The size of a standardised difference or a correlation that is commonly called balanced (Austin 2009)."""
LINES_SHOWN = 40


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Balance(Result):
    """A line for each column of the covariates, and for each arm beside the control or each dose."""

    plot_module: ClassVar[str] = "balance"

    measure: str
    """What `before` and `after` are: "standardised difference" or "correlation"."""
    adjustment: str
    """What comes between them: "weighting", or for a slope in a dose "partialling out"."""
    estimand: str
    used: bool
    """Whether the estimate itself was adjusted in this way."""
    table: pd.DataFrame

    def headline(self) -> str:
        def largest(when: str) -> str:
            line = self.table.loc[self.table[when].abs().idxmax()]
            return f"{abs(line[when]):.2f} ({line['covariate']})"

        whose = "between the arms" if self.measure != "correlation" else "with the dose"
        unused = "" if self.used else " The estimate adjusts through its model of the outcome, and not in this way."
        return (
            f"Balance: the largest {self.measure} of a covariate {whose} is {largest('before')} before "
            f"{self.adjustment}, and {largest('after')} after.{unused}"
        )

    def details(self) -> list[str | pd.DataFrame]:
        if self.measure != "correlation":
            whom = ESTIMANDS[self.estimand].whom or " over everyone"
            meaning = (
                "Each difference is an arm's mean less the control's, over their pooled standard deviation before "
                f"weighting. The weights are those for the effect{whom}."
            )
        elif self.adjustment == "weighting":
            meaning = "The weights are the dose's density over its density given the covariates, within bounds."
        else:
            meaning = "Partialling out leaves the part of the dose that the covariates do not predict."
        over = int((self.table["after"].abs() > USUAL_LIMIT).sum())
        left = (
            f"Afterwards, {over:,} of {len(self.table):,} exceed{'s' * (over == 1)} {USUAL_LIMIT}. What remains is "
            "left to the model of the outcome. Nothing here speaks for a covariate that was not measured."
        )
        shown = self.worst(LINES_SHOWN)
        shown = shown.assign(
            **{when: (shown[when].round(3) + 0.0).map("{:.3f}".format) for when in ("before", "after")}
        )
        more = [f"These are the least balanced {LINES_SHOWN}; to_frame() has all."] * (len(shown) < len(self.table))
        return [f"{meaning} {left}", shown, *more]

    def worst(self, count: int) -> pd.DataFrame:
        """The lines that are furthest from 0 at either time, in the table's order."""
        return self.table.loc[self.table[["before", "after"]].abs().max(axis=1).nlargest(count).index.sort_values()]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()
