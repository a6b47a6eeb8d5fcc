"""An average effect broken down by group, or projected on covariates."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.data.columns import plural
from tailcause.data.encoding import fit_encoder
from tailcause.data.frames import Columns, resolve
from tailcause.data.options import quoted
from tailcause.data.rows import Rows, value_text
from tailcause.errors import InputError
from tailcause.inference.groups import group_means, joint_p_value, project
from tailcause.inference.influence import Uncertainty, unseen_variance
from tailcause.results.base import Result
from tailcause.results.grouped import group_codes
from tailcause.results.scores import Scores
from tailcause.results.text import p_text
from tailcause.results.wording import finding, too_few

MAX_TERMS = 200
FEWEST_ROWS = 10
FEWEST_UNITS = 3
"""Independent rows or clusters that a group needs in each arm."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Breakdown(Result):
    """Several effects or coefficients. `ci_*` cover one at a time; `band_*` cover all of them at once."""

    plot_module: ClassVar[str] = "breakdown"

    kind: str
    """Either "group" or "term"."""
    variables: tuple[str, ...]
    names: tuple[str, ...]
    estimate: Array
    se: Array
    ci_lower: Array
    ci_upper: Array
    band_lower: Array
    band_upper: Array
    p_value: Array
    covariance: Array
    joint_p_value: float
    """Tests that all groups have one effect, or that all slopes are zero."""
    level: float
    n_rows: Array | None = None

    def headline(self) -> str:
        over = ", ".join(self.variables)
        subject = f"The effect by {over}" if self.kind == "group" else f"The best linear projection on {over}"
        if np.isnan(self.joint_p_value):
            return f"{subject}."
        finding = "the groups differ" if self.kind == "group" else "the effect varies with these"
        sure = self.joint_p_value < 1 - self.level
        return f"{subject}: {'' if sure else 'no clear sign that '}{finding} ({p_text(self.joint_p_value)})."

    def details(self) -> list[str | pd.DataFrame]:
        return [
            self.to_frame().drop(columns="p_value"),
            f"Each ci is a {100 * self.level:g}% interval for its own line; the band holds for all lines at once.",
        ]

    def to_frame(self) -> pd.DataFrame:
        columns = ["estimate", "se", "ci_lower", "ci_upper", "band_lower", "band_upper", "p_value"]
        sizes = {} if self.n_rows is None else {"n_rows": self.n_rows}
        return pd.DataFrame({self.kind: self.names, **sizes, **{name: getattr(self, name) for name in columns}})


def _inference(estimate: Array, spread: Uncertainty, level: float, known: Array) -> dict[str, Any]:
    """The fields of a `Breakdown`, with NaN on the lines that are not `known`."""
    margin, joint = spread.margin(level), spread.joint_margin(level)
    lines = {
        "estimate": estimate,
        "se": spread.se,
        "ci_lower": estimate - margin,
        "ci_upper": estimate + margin,
        "band_lower": estimate - joint,
        "band_upper": estimate + joint,
        "p_value": spread.p_value(estimate),
    }
    place = np.cumsum(known) - 1
    covariance = np.where(np.outer(known, known), spread.covariance[np.ix_(place, place)], np.nan)
    return {name: np.where(known, line[place], np.nan) for name, line in lines.items()} | {
        "covariance": covariance,
        "level": level,
    }


def _on_kept_rows(values: Any, data: Any, scores: Scores, argument: str) -> Columns:
    given = resolve(values, data, argument)
    if not given.series:
        raise InputError(f"{argument} is empty. Give at least one column.")
    columns = [series if given.index is not None else series.array for series in given.series]
    kept = [scores.rows.take(c, name=str(s.name)) for c, s in zip(columns, given.series, strict=True)]
    return Columns(argument, kept, None, given.named)


def _units(scores: Scores) -> Array:
    """Of two groupings, the one with fewer units."""
    given = [codes for codes in (scores.clusters, scores.crossed) if codes is not None]
    return min(given, key=np.max, default=np.arange(len(scores.weights)))


def _unit_name(scores: Scores) -> str:
    return "rows" if scores.clusters is None and scores.crossed is None else "clusters"


def _supported(codes: Array, count: int, scores: Scores) -> Array:
    """Which groups have rows enough, in both arms, for an interval that can be trusted."""
    arms = [np.ones(len(codes), dtype=bool)] if scores.treated is None else [scores.treated, ~scores.treated]
    enough = np.bincount(codes[codes >= 0], minlength=count) >= FEWEST_ROWS
    for arm in arms:
        cells = np.unique((_units(scores) * count + codes)[arm & (codes >= 0)])
        enough &= np.bincount(cells % count, minlength=count) >= FEWEST_UNITS
    return enough


def _needed(scores: Scores) -> dict[str, Any]:
    per_arm = scores.treated is not None
    return {"fewest_rows": FEWEST_ROWS, "fewest_units": FEWEST_UNITS, "unit": _unit_name(scores), "per_arm": per_arm}


def _unseen(scores: Scores, rows: Array) -> float:
    """A small group's arm is the likeliest of all to miss a rare event."""
    assert scores.treated is not None and scores.riesz_square is not None and scores.residual_square is not None
    weights, treated = scores.weights[rows], scores.treated[rows]
    shares = weights / np.bincount(treated, weights)[treated.astype(int)]
    size = max(weights**2 @ scores.riesz_square[rows], 0) / weights.sum() ** 2 / (shares @ shares)
    return size * unseen_variance(shares, np.sqrt(scores.residual_square[rows]), treated)


def by_group(psi_values: Array, scores: Scores, level: float, groups: Any, data: Any) -> Breakdown:
    given = _on_kept_rows(groups, data, scores, "group")
    variables = tuple(str(series.name) for series in given.series)
    codes, keys = group_codes(given.series)
    names = np.array([value_text(key) for key in keys], dtype=object)
    if len(names) > MAX_TERMS:
        raise InputError(
            f"{quoted(variables)} makes {len(names):,} groups; the limit is {MAX_TERMS}. "
            "Cut it into a few bands, or use the linear projection."
        )
    known = _supported(codes, len(names), scores)
    if not known.any():
        lack = too_few(**_needed(scores))
        raise InputError(f"Every group of {quoted(variables)} has {lack}. Merge some of the groups.")
    used = (codes >= 0) & known[codes]
    psi = psi_values[scores.rows.kept][used]
    means, spread = group_means(
        psi,
        (np.cumsum(known) - 1)[codes[used]],
        scores.weights[used],
        among(scores.clusters, used),
        among(scores.crossed, used),
    )
    if scores.treated is not None and scores.riesz_square is not None and scores.residual_square is not None:
        unseen = [_unseen(scores, codes == code) for code in np.flatnonzero(known)]
        spread = Uncertainty(spread.covariance + np.diag(unseen), spread.dof)
    spread = Uncertainty(spread.covariance + scores.bias**2, spread.dof)
    differences = np.diff(np.eye(len(means)), axis=0)
    small = finding("small_groups", groups=names[~known], variables=variables, **_needed(scores))
    blanks = int(np.count_nonzero(codes < 0))
    return Breakdown(
        kind="group",
        variables=variables,
        names=tuple(names),
        n_rows=np.bincount(codes[codes >= 0]),
        joint_p_value=joint_p_value(differences, means, spread, len(np.unique(_units(scores)[used]))),
        findings=() if known.all() else (small,),
        notes=(f"Left out {plural(blanks, 'row')} with a blank group.",) if blanks else (),
        **_inference(means, spread, level, known),
    )


def by_projection(psi_values: Array, scores: Scores, level: float, covariates: Any, data: Any) -> Breakdown:
    given = _on_kept_rows(covariates, data, scores, "X")
    variables = tuple(str(series.name) for series in given.series)
    encoder, x, notes = fit_encoder(given, Rows.of(len(scores.weights), given.series[0].index))
    terms, units = x.shape[1], int(_units(scores).max()) + 1
    if terms == 0:
        raise InputError(f"{quoted(variables)} is constant on the rows used. Project on covariates that vary.")
    if terms > (most := min(MAX_TERMS, units // FEWEST_UNITS)):
        raise InputError(
            f"{quoted(variables)} makes {plural(terms, 'term')}, but {units:,} independent "
            f"{_unit_name(scores)} allow at most {most}. Project on fewer covariates."
        )
    _check_independent(x, encoder.names)
    coefficients, spread = project(psi_values[scores.rows.kept], x, scores.weights, scores.clusters, scores.crossed)
    # A slope on an indicator compares two groups, and needs what they would need.
    thin = [
        name
        for name, column in zip(encoder.names, x.T, strict=True)
        if np.isin(column, (column.min(), column.max())).all()
        and not _supported((column > column.min()).astype(int), 2, scores).all()
    ]
    known = np.array([True, *(name not in thin for name in encoder.names)])
    coefficients = coefficients[known]
    intercept = np.diag(np.eye(len(coefficients))[0])
    spread = Uncertainty(spread.covariance[np.ix_(known, known)] + scores.bias**2 * intercept, spread.dof[known])
    if dates := [covariate.name for covariate in encoder.covariates if covariate.is_date]:
        notes.append(f"The slope on {quoted(dates)} is per day, and the intercept is at 1970-01-01.")
    return Breakdown(
        kind="term",
        variables=variables,
        names=("intercept", *encoder.names),
        joint_p_value=joint_p_value(np.eye(len(coefficients))[1:], coefficients, spread, units),
        findings=(finding("rare_levels", terms=thin, **_needed(scores)),) if thin else (),
        notes=tuple(notes),
        **_inference(coefficients, spread, level, known),
    )


def _check_independent(x: Array, names: tuple[str, ...]) -> None:
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(x, rowvar=False)))
    if values[0] < 1e-10:
        involved = [name for name, loading in zip(names, vectors[:, 0], strict=True) if abs(loading) > 1e-3]
        raise InputError(
            f"The covariates {quoted(involved)} are exact linear combinations of each other, so their slopes cannot "
            "be told apart. Leave one of them out."
        )
