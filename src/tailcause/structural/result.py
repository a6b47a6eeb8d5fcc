"""The result of `structural_dml`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.errors import InputError
from tailcause.learners.predictor import Predictor
from tailcause.results.average import AverageEffect
from tailcause.results.base import INTERNAL
from tailcause.results.breakdown import Breakdown
from tailcause.results.comparison import percent_text
from tailcause.results.postponed import MayPostpone
from tailcause.results.text import interval, learners_text, number, p_text

CLEAR_AIC = 4.0
MAX_COMPARED = 10_000
"""The most rows on which the kinds of effect are compared."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ReturnCurves:
    """For the plot of a tail target, in the user's units."""

    SHOWN: ClassVar[tuple[int, ...]] = (40, 6, 2)

    treatment: str
    arms: tuple[str, ...] | None
    names: tuple[str, ...]
    """Of the one or two treatments that were asked about."""
    periods: Array
    levels: Array
    """(names, periods, 3): each return level, and the two edges of its band."""
    observed: Array
    """(names, 2, points): the observations' periods, and their values had they had that treatment."""
    record: Array
    """(2, points): the treatments, and the outcomes had the covariates been average."""
    trends: Array
    """(1 + SHOWN, points): treatments, and the levels that one in so many of such outcomes pass."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StructuralResult(MayPostpone, AverageEffect):
    """An average of a structural parameter, or of a function of the parameters.

    When `period` was a list, `estimate`, `se`, the limits, `p_value` and `mu_naive` are arrays with one entry for each
    period, and `psi_values` has a column for each.
    """

    plot_module: ClassVar[str] = "structural"
    json_properties: ClassVar[tuple[str, ...]] = ("mu_hat", "references")

    mu_naive: float
    """The plug-in estimate, without the influence-function correction."""
    theta_hat: Array
    """(input rows, parameters) in the user's units; α and β are out of fold where the fit was cross-fitted."""
    theta_names: tuple[str, ...]
    family: str
    target: str
    model: str
    """"constant", "linear" or "curved" for a parametric fit, and "network" for any that was cross-fitted."""
    periods: tuple[float, ...]
    outside_range: Array
    """One flag per input row: the outcome lies far beyond what the fitted distribution would give."""
    estimand: str
    method: str
    outcome: str = field(metadata=INTERNAL)
    residuals: Array | None = field(metadata=INTERNAL)
    """Of the kept rows, on the standard Gumbel scale for maxima and the standard normal scale otherwise. NaN for a
    row that the gpd family does not count as a peak."""
    residual_scale: str = field(metadata=INTERNAL)
    predictor: Predictor = field(metadata=INTERNAL)
    """Its outputs are θ, in the user's units."""
    effect: str = "both"
    """What the treatment moves: "both", "shift" or "proportional"."""
    span: str = "block"
    """What a period counts, and what a chance is for. For the gpd family, a "year" of dated rows, or else a "row"."""
    spans: float | None = field(default=None, metadata=INTERNAL)
    """How many were observed, if that is not the number of rows."""
    curves: ReturnCurves | None = field(default=None, metadata=INTERNAL)
    level_of: str = field(default="", metadata=INTERNAL)
    """Beside a slope, what the `levels` measure."""
    factor_on: str = field(default="", metadata=INTERNAL)
    """What the first index is the logarithm of, if it is one."""
    coefficients: pd.DataFrame | None = None
    """Each parameter, averaged over the rows; then, without the network, the slope on each plain covariate."""
    models: pd.DataFrame | None = None
    """The fit under each kind of effect, with its likelihood."""

    @property
    def mu_hat(self) -> float:
        """The estimate, as deep-inference scripts spell it."""
        return self.estimate

    def predict_theta(self, X: Any) -> Array:
        """θ at new covariates, (rows, parameters): the mean over the folds' fits, or the small-sample fit."""
        return self.predictor(X)

    def headline(self) -> str:
        which = f"at a return period of {self.periods[-1]:g} {self.span}s, " if len(self.periods) > 1 else ""
        opening = (which + self.estimand)[0].upper() + (which + self.estimand)[1:]
        row = self.to_frame().iloc[-1]
        test = "" if np.isnan(row.p_value) else f"; {p_text(row.p_value)}"
        answer = f"{number(row.estimate, row.se)} ({interval(row.ci_lower, row.ci_upper, self.level)}{test})"
        n = round(self.spans or len(self.scores.weights))
        beyond = (
            f", an extrapolation beyond the {n:,} {self.span}s observed" if max(self.periods, default=0) > n else ""
        )
        return f"{opening} is {answer}{beyond}."

    def details(self) -> list[str | pd.DataFrame]:
        parts: list[str | pd.DataFrame] = [self.to_frame().dropna(axis=1)]
        if self.levels is not None:
            rate = f" per unit of {self.settings['exposure']}" if self.settings.get("exposure") else ""
            parts += [f"The {self.level_of} of {self.outcome}{rate} under each arm:"] * bool(self.level_of)
            parts.append(self.levels)
        if self.periods and self.span != "block":
            parts.append(f"These levels are passed once in so many {self.span}s by all the rows together.")
        elif self.periods and not self.settings.get("given"):
            parts.append(
                "These figures average each unit's own return level, given its covariates. That is not the return "
                "level of all units pooled. A block is the span that one row covers, such as a year."
            )
        parts += [*self._reading(), " ".join(filter(None, [self.method, learners_text(self.diagnostics)]))]
        if self.coefficients is not None:
            averaged = ", averaged over the rows" * bool(self.predictor.encoder.covariates)
            parts += [f"The model's coefficients{averaged}:", self.coefficients]
        if self.models is not None:
            parts += [self._verdict(self.models), self.models]
        if len(splits := self.diagnostics.get("split_estimates", ())) > 1:
            low, high = (number(value, np.ravel(self.se)[0]) for value in (min(splits), max(splits)))
            parts.append(f"The {len(splits)} repeated splits gave {low} to {high}. The error includes their spread.")
        return [*parts, *self.further_details()]

    def _reading(self) -> list[str]:
        """What a slope of the first index is, and is not."""
        if self.comparison == "ratio" and len(self.periods) < 2:
            return [percent_text(self.to_frame().loc[0, ["estimate", "ci_lower", "ci_upper"]], self.level)]
        if self.target == "beta" and self.effect == "proportional":
            return [percent_text(np.exp(np.minimum([self.estimate, self.ci_lower, self.ci_upper], 50)), self.level)]
        if self.target == "beta" and self.factor_on:
            factor, low, high = np.exp(np.minimum([self.estimate, self.ci_lower, self.ci_upper], 50))
            size = f"{number(factor, (high - low) / 4)} ({interval(low, high, self.level)})"
            return [f"Exponentiated, that is a factor of {size} on the {self.factor_on}, at given covariates."]
        if "mean_effect_all_rows" not in self.diagnostics or self.family in ("linear", "gaussian"):
            return []
        mean, se = (self.diagnostics[f"mean_effect_all_rows{end}"] for end in ("", "_se"))
        return [
            f"A shift of the location is not the effect on the mean. That, with every row counted in full, is "
            f"{number(mean, se)} (se {number(se, se)})."
        ]

    def _verdict(self, models: pd.DataFrame) -> str:
        period = f", at {self.periods[-1]:g} blocks" if len(self.periods) > 1 else ""
        terms = period if "estimate" in models else f", from the terms alone on at most {MAX_COMPARED:,} rows"
        aic = models.set_index("effect")["AIC"]
        if self.scores.clusters is not None or self.scores.crossed is not None:
            finding = "AIC takes the rows as independent, so it overstates any difference."
        elif aic.get(self.effect, np.inf) - aic.min() > CLEAR_AIC:
            finding = f"By AIC, effect={aic.idxmin()!r} fits clearly better."
        else:
            finding = "By AIC, no other fits clearly better."
        return f"The answer is for effect={self.effect!r}. Here is each kind{terms}. {finding}"

    def to_frame(self) -> pd.DataFrame:
        columns = {
            name: np.atleast_1d(getattr(self, name)) for name in ("estimate", "se", "ci_lower", "ci_upper", "p_value")
        }
        columns |= zip(("from", "to"), self.diagnostics.get("quartiles", ()), strict=False)
        return pd.DataFrame({"target": self.target, **({"period": self.periods} if self.periods else {}), **columns})

    def notable_rows(self) -> dict[str, pd.DataFrame]:
        found = self.diagnostics
        tables = {
            "Most influential rows": pd.DataFrame(
                {"row": found["influential_rows"], "share of the variance": found["influential_shares"]}
            )
        }
        if found.get("rows_outside_range"):
            tables["Rows outside the model's range"] = pd.DataFrame({"row": found["rows_outside_range"]})
        return tables

    def row_frame(self) -> pd.DataFrame:
        """One row for each input row: θ, the influence value, and whether the outcome is out of range."""
        psi = self.psi_values
        scores = {"psi": psi} if psi.ndim == 1 else {f"psi_{p:g}": v for p, v in zip(self.periods, psi.T, strict=True)}
        frame = pd.DataFrame(self.theta_hat, index=self.scores.rows.index.rename("row"), columns=self.theta_names)
        return frame.assign(**scores, outside_range=self.outside_range)

    def tail_values(self) -> Array | None:
        return None if self.residuals is None else self.residuals[~np.isnan(self.residuals)]

    def group_effects(self, groups: Any, data: Any = None) -> Breakdown:
        self._require_one_average("group_effects")
        return super().group_effects(groups, data)

    def projection(self, covariates: Any, data: Any = None) -> Breakdown:
        self._require_one_average("projection")
        return super().projection(covariates, data)

    def _require_one_average(self, name: str) -> None:
        if self.settings.get("given"):
            raise InputError(f"{name} needs an average over all the rows. Fit again without given.")
        if self.psi_values.ndim > 1:
            raise InputError(f"{name} needs one estimate, but period was a list. Fit again with a single period.")
