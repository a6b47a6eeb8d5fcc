"""Whether the effect varies at all, and with which covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.data.clusters import among
from tailcause.data.thinning import thinned
from tailcause.inference.groups import group_means, score_test
from tailcause.learners.variables import Shapes, Variables

PAIRED_COVARIATES = 10
BANDS = 5
SETUP_ROWS = 40_000


@dataclass(frozen=True)
class Variation:
    p_value: float
    p_values: Array
    """For each covariate alone, not adjusted for their number."""
    strength: Array
    """Each covariate's chi-square, which still ranks them where the p-values underflow."""


def find_variation(
    psi: Array, x: Array, weights: Array, clusters: Array | None, crossed: Array | None = None
) -> Variation:
    """Score tests of a constant effect against shapes fixed in advance, so that no fitted model can flatter them.

    The alternatives are a curve in one covariate, a line in all of them, and a product of two. Bonferroni joins them.
    """
    score = weights * (psi - np.average(psi, weights=weights))
    score /= np.abs(score).max() or 1.0
    setup = thinned(len(x), SETUP_ROWS)
    variables, share, width = Variables.of(x[setup]), weights / weights.sum(), x.shape[1]

    def chi_square(columns: Array) -> tuple[float, int]:
        return score_test((columns - share @ columns) * score[:, None], clusters, crossed)

    def p_value(columns: Array) -> float:
        statistic, rank = chi_square(columns)
        return float(special.chdtrc(rank, statistic))

    lines, curves = np.empty((len(x), width), order="F"), np.empty((2, width))
    for j in range(width):
        column = x[:, j : j + 1].copy()
        shapes = Shapes.of(variables.take(np.array([j])), column[setup])(column)
        lines[:, j], curves[:, j] = shapes[:, 0], chi_square(shapes)
    alone = special.chdtrc(curves[1], curves[0])
    families = [alone.min() * width]
    if width > 1:
        families.append(p_value(lines))
        first, second = np.triu_indices(min(width, PAIRED_COVARIATES), 1)
        top = np.argsort(-curves[0], kind="stable")
        families.append(
            len(first)
            * min(p_value(lines[:, [top[i]]] * lines[:, [top[j]]]) for i, j in zip(first, second, strict=True))
        )
    return Variation(min(1.0, len(families) * min(families)), alone, curves[0])


def profile(
    psi: Array,
    effects: Array,
    values: Array,
    weights: Array,
    clusters: Array | None,
    crossed: Array | None,
    level: float,
) -> pd.DataFrame:
    """The doubly robust effect, and the model's, in a few bands of one covariate."""
    distinct = np.unique(values)
    edges = distinct if len(distinct) <= BANDS else np.quantile(values, np.arange(1, BANDS) / BANDS)
    _, band = np.unique(np.searchsorted(edges, values), return_inverse=True)
    usable = np.bincount(band if clusters is None else np.unique(clusters * BANDS + band) % BANDS) >= 5
    if usable.sum() < 2:
        return pd.DataFrame({name: np.empty(0) for name in ("value", "estimate", "ci_lower", "ci_upper", "model")})
    rows = usable[band]
    band, weights = (np.cumsum(usable) - 1)[band[rows]], weights[rows]
    estimate, spread = group_means(psi[rows], band, weights, among(clusters, rows), among(crossed, rows))
    value, model = (np.bincount(band, weights * v[rows]) / np.bincount(band, weights) for v in (values, effects))
    margin = spread.margin(level)
    return pd.DataFrame(
        {
            "value": value,
            "estimate": estimate,
            "ci_lower": estimate - margin,
            "ci_upper": estimate + margin,
            "model": model,
        }
    )
