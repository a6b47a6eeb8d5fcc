"""The results of `fit_gev` and `fit_gpd`: one fit, or one for each group."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tailcause._types import Array
from tailcause.data.rows import value_text
from tailcause.extremes.estimates import TailEstimate, TailQuestions
from tailcause.extremes.fits import Fits
from tailcause.extremes.likelihood import LOC, LOG_SCALE, SHAPE
from tailcause.extremes.mle import maximum_likelihood
from tailcause.results.base import INTERNAL, Result
from tailcause.results.finding import Finding, distinct
from tailcause.results.grouped import GroupedResult
from tailcause.results.text import interval, number, p_text

PARAMETERS = ("loc", "scale", "shape")
METHODS = {"mle": "maximum likelihood", "lmoments": "L-moments", "pwm": "probability-weighted moments"}
LMOMENT_SHAPE_VARIANCE = 0.5633
"""n times the variance of the L-moment shape for Gumbel data (Hosking, Wallis and Wood 1985)."""


def gumbel_p_values(fits: Fits) -> Array:
    """The test of shape 0 within the GEV: by likelihood ratio, or for L-moments by the shape's own size."""
    z = np.empty(len(fits.theta))
    for rows, batch in fits.samples.batches(maxima=True):
        if fits.model.method == "mle":
            other = maximum_likelihood(batch, zero_shape=not fits.model.zero_shape)
            z[rows] = np.where(other.converged, np.sqrt(2 * np.abs(other.value - fits.loglik[rows])), np.nan)
        else:
            shape = replace(fits.model, family="gev").by_moments(batch)[:, SHAPE]
            z[rows] = np.abs(shape) * np.sqrt(batch.counts / LMOMENT_SHAPE_VARIANCE)
    return 2 * ndtr(-z)


def _question_names(answer: TailEstimate) -> list[str]:
    """For example "return_level_100", for each line of the answer's table."""
    return [f"{answer.quantity} {value_text(point)}".replace(" ", "_") for point in answer.table[answer.given]]


def _with_findings(fit: Result, answers: tuple[TailEstimate, ...]) -> tuple[Finding, ...]:
    return distinct([*fit.findings, *(each for answer in answers for each in answer.findings)])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TailFit(Result, TailQuestions):
    """A GEV, Gumbel or GPD fit. A positive `shape` is a heavy tail; the GPD's `loc` is its threshold.

    For minima, `loc` and every level are in the data's own sign, and `shape` describes the lower tail.
    """

    plot_module: ClassVar[str] = "tail_fits"

    name: str
    loc: float
    scale: float
    shape: float
    se: dict[str, float]
    """By parameter name."""
    loglik: float
    n: int
    """The observations, whether or not they exceed a threshold."""
    answers: tuple[TailEstimate, ...] = ()
    """Those added by `including`."""
    fits: Fits = field(metadata=INTERNAL)

    def including(self, *answers: TailEstimate) -> TailFit:
        """This fit with return levels or the like in its summary, table, JSON and report."""
        return replace(self, answers=self.answers + answers, findings=_with_findings(self, answers))

    @staticmethod
    def of(fits: Fits, **shared: Any) -> TailFit:
        (estimate,), (se,) = fits.natural()
        return (GevFit if fits.model.maxima else GpdFit)(
            **dict(zip(PARAMETERS, estimate.tolist(), strict=True)),
            se={name: float(se[i]) for i, name in enumerate(PARAMETERS) if fits.free[i]},
            loglik=float(fits.loglik[0]),
            n=int(fits.samples.totals[0]),
            fits=fits,
            diagnostics={"fit_p_value": float(fits.fit_p_value[0])} if fits.model.method == "mle" else {},
            **shared,
        )

    @property
    def family(self) -> str:
        return self.fits.model.family

    @property
    def method(self) -> str:
        return self.fits.model.method

    @property
    def n_censored(self) -> int:
        """The values fitted that are only bounds."""
        return int(self.fits.samples.n_censored[0])

    @property
    def observations_per_year(self) -> float | None:
        """From the dates; None without them."""
        per_year = self.fits.samples.per_year
        return None if per_year is None else float(per_year[0])

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the estimated parameters."""
        unit = np.where(np.arange(3) == LOG_SCALE, self.scale, 1)
        unit[LOC] = self.fits.model.sign
        whole = pd.DataFrame(self.fits.covariance[0] * np.outer(unit, unit), PARAMETERS, PARAMETERS)
        return whole.loc[list(self.se), list(self.se)]

    @cached_property
    def _limits(self) -> dict[str, Array]:
        bands = self._bands(None, None, None)
        return {name: bands.parameter(PARAMETERS.index(name))[0] for name in self.se}

    @property
    def ci_lower(self) -> dict[str, float]:
        """By parameter name: profile limits, or fiducial ones for a moment fit."""
        return {name: float(limits[0]) for name, limits in self._limits.items()}

    @property
    def ci_upper(self) -> dict[str, float]:
        return {name: float(limits[1]) for name, limits in self._limits.items()}

    def _described(self, model: str, sample: str) -> str:
        parts = [f"{name} {number(getattr(self, name), se)}" for name, se in self.se.items()]
        if "shape" in self.se:
            parts[-1] += f" ({interval(self.ci_lower['shape'], self.ci_upper['shape'], self.settings['level'])})"
        sample += f" ({self.n_censored:,} censored)" if self.n_censored else ""
        return f"{model} fit by {METHODS[self.method]} to {sample}: {', '.join(parts)}."

    def details(self) -> list[str | pd.DataFrame]:
        answers = [part for answer in self.answers for part in (answer.headline(), *answer.details())]
        return [self._parameters(), self._remarks(), *answers]

    def _remarks(self) -> str:
        count = self.observations_per_year
        dated = "" if count in (None, 1) else f"By the dates, a year has {count:,.1f} observations. "
        return f"{dated}{self._shape_text()}The log-likelihood is {number(self.loglik, 0.1)}."

    def _shape_text(self) -> str:
        low, high = self.ci_lower.get("shape", np.nan), self.ci_upper.get("shape", np.nan)
        if low > 0:
            return f"The shape is positive: the tail is unbounded, a power law of index {1 / self.shape:.2g}. "
        if high < 0:
            return "The shape is negative: the fitted tail is bounded. "
        return "The shape's interval takes in 0, so the tail may or may not be bounded. " if low < high else ""

    def to_frame(self) -> pd.DataFrame:
        lines = [
            answer.table.drop(columns=answer.given).assign(parameter=_question_names(answer)) for answer in self.answers
        ]
        return pd.concat([self._parameters(), *lines], ignore_index=True)

    def _parameters(self) -> pd.DataFrame:
        columns = ["parameter", "estimate", "se", "ci_lower", "ci_upper"]
        return pd.DataFrame([(k, getattr(self, k), se, *self._limits[k]) for k, se in self.se.items()], columns=columns)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GevFit(TailFit):
    json_properties: ClassVar[tuple[str, ...]] = (
        "family",
        "method",
        "n_censored",
        "ci_lower",
        "ci_upper",
        "gumbel_p_value",
        "observations_per_year",
    )

    @cached_property
    def gumbel_p_value(self) -> float:
        """The test of the Gumbel (shape 0) against the GEV."""
        return float(gumbel_p_values(self.fits)[0])

    def headline(self) -> str:
        sample = f"{self.n:,} {self.fits.model.word('maxima')} of {self.name}"
        return self._described("GEV" if self.family == "gev" else "Gumbel", sample)

    def _remarks(self) -> str:
        return f"{super()._remarks()} The Gumbel (shape 0) against the GEV: {p_text(self.gumbel_p_value)}."


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GpdFit(TailFit):
    json_properties: ClassVar[tuple[str, ...]] = (
        "method",
        "threshold",
        "n_exceedances",
        "exceedance_rate",
        "observations_per_year",
        "n_censored",
        "ci_lower",
        "ci_upper",
    )

    @property
    def threshold(self) -> float:
        return self.loc

    @property
    def n_exceedances(self) -> int:
        """After any declustering."""
        return int(self.fits.samples.sizes[0])

    @property
    def exceedance_rate(self) -> float:
        """The chance that one observation passes the threshold."""
        return float(self.fits.samples.rate[0])

    def headline(self) -> str:
        those = f"those {self.fits.model.word('above')} {number(self.threshold)}"
        sample = f"{self.n_exceedances:,} of {self.n:,} values of {self.name}, {those}"
        return self._described("GPD", sample)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GroupedFits(GroupedResult, TailQuestions):
    """One line for each group. `return_level` and the other questions answer for all groups at once."""

    name: str
    fits: Fits = field(metadata=INTERNAL)
    """Of the groups that did not fail, in order."""
    group_findings: dict[str, tuple[Finding, ...]] = field(metadata=INTERNAL)
    """Of each group that has any. The table's column `warnings` has their texts, joined."""

    def including(self, *answers: TailEstimate) -> GroupedFits:
        """These fits with columns for return levels or the like."""
        columns: dict[str, Array] = {}
        for answer in answers:
            for name, lines in answer.table.groupby(np.array(_question_names(answer)), sort=False):
                lines = lines.iloc[:: len(lines) // len(self.table)]  # a question may have been asked twice
                parts = {"": "estimate", "_lower": "ci_lower", "_upper": "ci_upper", "_caution": "caution"}
                parts |= {"_span": "span"} if answer.span else {}
                columns |= {name + suffix: lines[column].to_numpy() for suffix, column in parts.items()}
        last = self.table[["warnings", "error"]]
        table = self.table.drop(columns=last.columns).assign(**columns).join(last)
        return replace(self, table=table, findings=_with_findings(self, answers))

    def _keys(self) -> tuple[pd.DataFrame, Array]:
        return self.table.iloc[:, : len(self.by)], (self.table["error"] == "").to_numpy()

    def __getitem__(self, group: Any) -> Any:
        super().__getitem__(group)  # raises for a group that is unknown or failed
        name = value_text(group)
        fits = self.fits.take(np.array([self._keys()[1][: self.groups.index(name)].sum()]))
        settings = {key: value for key, value in self.settings.items() if key != "by"}
        return TailFit.of(fits, name=self.name, findings=self.group_findings.get(name, ()), settings=settings)


def parameter_table(fits: Fits) -> pd.DataFrame:
    """One line for each fit."""
    estimate, se = fits.natural()
    columns = {} if fits.model.maxima else {"threshold": estimate[:, 0], "n_exceedances": fits.samples.sizes}
    if fits.samples.bounds is not None:
        columns["n_censored"] = fits.samples.n_censored
    if (per_year := fits.samples.per_year) is not None and (per_year != 1).any():
        columns["observations_per_year"] = per_year
    for index in np.flatnonzero(fits.free):
        columns |= {PARAMETERS[index]: estimate[:, index], f"{PARAMETERS[index]}_se": se[:, index]}
    return pd.DataFrame({**columns, "loglik": fits.loglik})
