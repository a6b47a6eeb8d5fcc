"""How much of the outcome and of the treatment some of the covariates explain, beyond what the others do.

Each is learned again without those covariates, on the same folds. With g the outcome's regression, σ² its residual
variance and α the Riesz representer, let Δ be the mean square of what that changes. The partial R² are then

    Δg / (Δg + σ²)   and   Δα / (Δα + E[α²] without them)

(Chernozhukov, Cinelli, Newey, Sharma and Syrgkanis 2022). For a slope, the second is the first's formula for the dose.
Noise in the fits can only add to a Δ, whereas a difference of held-out losses often makes a weak covariate count as 0.
The learners shrink weak terms too, so neither R² is less than that of a straight line by least squares.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.frames import find_column
from tailcause.data.options import nearest, quoted, refuse_unused
from tailcause.data.sample import Sample
from tailcause.errors import InputError
from tailcause.learners.dictionary import Dictionary
from tailcause.nuisance.overlap import LEAST_CHANCE, Overlap
from tailcause.nuisance.treatment import TreatmentLaw, fit_treatment, pooled

MOST_R2 = 1 - 1e-12

type Residuals = Callable[[TreatmentLaw], list[tuple[Array, Array]]]
"""For each index of the outcome, its residuals given the covariates of the law's fitter, and their weights."""


def columns_of(benchmark: Any, sample: Sample) -> dict[str, Array]:
    """The mask of the columns of x for each benchmark, which is a covariate's name or a list of them."""
    items = [] if benchmark is None else list(benchmark) if pd.api.types.is_list_like(benchmark) else [benchmark]
    if sample.absorbed:
        refuse_unused("where levels are absorbed", benchmark=benchmark)
    known, masks = [each.name for each in sample.encoder.covariates], {}
    for item in items:
        names = []
        for name in item if pd.api.types.is_list_like(item) else [item]:
            try:
                names.append(known[find_column(known, name)])
            except InputError:
                among = f"{nearest(name, known)} They are {quoted(known)}." if known else " This fit has none."
                raise InputError(f"benchmark names {str(name)!r}, which is not among the covariates.{among}") from None
        masks[" + ".join(names)] = mask = np.isin(sample.encoder.sources, names)
        if not mask.any():
            raise InputError(
                f"The benchmark {names} has no column of its own in the fit, as happens to a covariate that is "
                "constant or a copy of another. Name a different one."
            )
    return masks


def strengths(
    masks: dict[str, Array], laws: Sequence[TreatmentLaw], overlap: Overlap | None, residuals: Residuals, learner: Any
) -> pd.DataFrame:
    """A line for each benchmark. `overlap` is None for a slope, and `learner` is the user's for the treatment."""

    def learned(laws: Sequence[TreatmentLaw]) -> tuple[Array, TreatmentLaw]:
        return np.mean([residuals(law) for law in laws], axis=0), pooled(list(laws))

    def without(law: TreatmentLaw, mask: Array) -> TreatmentLaw:
        x = law.fitter.x[:, ~mask]
        return fit_treatment(replace(law.fitter, x=x, dictionary=Dictionary.of(x)), law.t, law.binary, learner)

    (indices, law), lines = learned(laws), []
    x, weights = law.fitter.x, law.fitter.weights
    for name, mask in masks.items():
        short_indices, short_law = learned([without(each, mask) for each in laws])
        outcome, treatment = [], [_treatment_r2(law, short_law, overlap), _linear_r2(law.t, weights, x, mask)]
        for (left, own), (short_left, _) in zip(indices, short_indices, strict=True):
            outcome += [_r2(short_left - left, left, own), _linear_r2(short_left, own, x, mask, law.t)]
        lines.append((name, min(max(outcome), MOST_R2), min(max(treatment), MOST_R2)))
    return pd.DataFrame(lines, columns=["covariate", "outcome_r2", "treatment_r2"])


def _r2(change: Array, rest: Array, weights: Array) -> float:
    explained = np.sum(weights * np.square(change))
    return float(explained / (explained + np.sum(weights * np.square(rest))))


def _linear_r2(y: Array, weights: Array, x: Array, mask: Array, *given: Array) -> float:
    """The partial R² of the columns `mask`, by weighted least squares."""
    table = np.column_stack([y, *given, x])
    table -= np.average(table, axis=0, weights=weights)
    table /= np.abs(table).max(axis=0) + 1e-300
    gram, columns = (table.T * weights) @ table, np.arange(1, table.shape[1])
    long, short = (
        gram[0, 0] - gram[0, kept] @ np.linalg.lstsq(gram[np.ix_(kept, kept)], gram[kept, 0])[0]
        for kept in (columns, np.delete(columns, len(given) + np.flatnonzero(mask)))
    )
    return float(1 - long / short)


def _treatment_r2(law: TreatmentLaw, short: TreatmentLaw, overlap: Overlap | None) -> float:
    if overlap is None:
        return _r2(short.residual - law.residual, law.residual, law.fitter.weights)
    other = replace(overlap, propensity=np.clip(short.mean, LEAST_CHANCE, 1 - LEAST_CHANCE))
    own, theirs = (each.tilt / each.chances for each in (overlap, other))
    return _r2(own - theirs, theirs, law.fitter.weights * [1 - overlap.propensity, overlap.propensity])
