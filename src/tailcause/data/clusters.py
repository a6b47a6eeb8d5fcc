"""Which rows belong together: the user's clusters, the indicators that name them, and rows that share a dose."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from tailcause._types import Array
from tailcause.data.columns import as_text, plural, refuse_cell
from tailcause.data.frames import Columns
from tailcause.data.rows import Rows, value_text
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError

FEWEST_DOSES = 9
"""With fewer shared values, what rows of one dose have in common cannot be told from the effect of that dose."""
SHARED = 0.01
"""The p-value below which rows of one dose are taken to share their residuals."""
MAX_DOSES, MAX_CELLS = 2_000, 10_000_000


def cluster_codes(given: Columns, rows: Rows) -> list[Array]:
    """Codes from 0 for the kept rows, in the order of the labels, for each of one or two columns."""
    if len(given.series) not in (1, 2):
        raise InputError(f"clusters has {plural(len(given.series), 'column')}, but must have one or two.")
    return [_codes(series.iloc[rows.kept], rows) for series in given.series]


def _codes(series: pd.Series, rows: Rows) -> Array:
    codes, distinct = pd.factorize(series if pd.api.types.is_numeric_dtype(series) else as_text(series), sort=True)
    if (codes < 0).any():
        refuse_cell(series, codes < 0, rows, "but every row needs a cluster. Fill it in, or remove the row.")
    if len(distinct) < 2:
        raise InputError(
            f"Column {series.name!r} puts every row in one cluster, {value_text(distinct[0])!r}, so no error can be "
            "estimated. Use a finer grouping, or leave clusters out."
        )
    return codes


def among(codes: Array | None, rows: Array) -> Array | None:
    """A grouping on some of the rows, with codes from 0 again."""
    return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]


def constant_within(values: Array, codes: Array) -> bool:
    seen = np.empty(codes.max() + 1)
    seen[codes] = values
    return bool((seen[codes] == values).all())


def coarsest(groupings: list[Array]) -> list[Array]:
    """Without a grouping that lies wholly within the other, as towns do within states: it adds no dependence."""
    for fine, coarse in (groupings, groupings[::-1]) if len(groupings) == 2 else ():
        if constant_within(coarse, fine):
            return [coarse]
    return groupings


def naming_as_categories(covariates: Columns, given: Columns, groupings: list[Array], rows: Rows, t: Array) -> Columns:
    """A covariate that is also a column of clusters names them, even with numbers.

    Where the treatment is the same throughout each cluster, as in the years of a trend, it can only be a number.
    """
    ids = [
        column.to_numpy()
        for column, codes in zip(given.series, groupings, strict=True)
        if pd.api.types.is_numeric_dtype(column)
        and 2 * (codes.max() + 1) <= len(rows.kept)
        and not any(constant_within(dose, codes) for dose in t.T)
    ]

    def names(series: pd.Series) -> bool:
        return pd.api.types.is_numeric_dtype(series) and any(pd.Index(each).equals(pd.Index(series)) for each in ids)

    return replace(covariates, series=[s.astype("category") if ids and names(s) else s for s in covariates.series])


def nested_columns(x: Array, clusters: Array) -> Array:
    """The indicators that are 1 within a single cluster, if between them they mark most of the clusters."""
    owners = {}
    for j, column in enumerate(x.T):
        if np.isin(column[:64], (0, 1)).all():
            marked = np.flatnonzero(column)
            if (column[marked] == 1).all() and np.ptp(clusters[marked]) == 0:
                owners[j] = clusters[marked[0]]
    return np.array(list(owners) if 2 * len(set(owners.values())) > clusters.max() else [], dtype=int)


def shared_doses(y: Array, t: Array, x: Array, clusters: Array | None, units: Array | None = None) -> Array | None:
    """Codes for the values of `t`, if rows of different clusters that share one share their residuals too.

    Stations in one year get one global temperature and the same weather. The sign of it is that the residuals of one
    dose agree, about a curve flexible enough to hold any smooth effect. A heap, such as dose zero, is not such a group.
    Without clusters, `units` that have their own baselines are set against one another.
    """
    dose = pd.factorize(t)[0]
    sizes = np.bincount(dose)
    heap = sizes > 1.5 * len(t) / FEWEST_DOSES
    shared = np.flatnonzero((sizes > 1) & ~heap)
    if len(shared) < FEWEST_DOSES:
        return None
    rows = np.flatnonzero(np.isin(dose, shared[:MAX_DOSES]))[: max(MAX_CELLS // (x.shape[1] + 100), 10 * x.shape[1])]
    unit = next((codes[rows] for codes in (clusters, units) if codes is not None), rows)
    if _agreement(y[rows], t[rows], x[rows], unit) > SHARED:
        return None
    return pd.factorize(np.where(heap[dose], -1 - (np.arange(len(t)) if clusters is None else clusters), dose))[0]


def _agreement(y: Array, t: Array, x: Array, unit: Array) -> float:
    """The p-value of the sum of products of residuals from different units at one dose, as a scaled chi-square."""
    dose, unit = np.unique(t, return_inverse=True)[1], pd.factorize(unit)[0]
    count = int(dose.max()) + 1
    cell, cells = pd.factorize(unit * count + dose)
    if np.count_nonzero(np.bincount(cells % count) > 1) < FEWEST_DOSES:
        return 1.0
    centre, spread = robust_scale(y)
    curve = np.polynomial.legendre.legvander(2 * dose / (count - 1) - 1, min(count // 3, 20))
    table = np.column_stack([np.arcsinh((y - centre) / spread / 3), curve, x - x.mean(axis=0)])
    if 2 * (unit.max() + 1) <= len(cells):  # the units' own levels would drown what they share
        table -= pd.DataFrame(table).groupby(unit).transform("mean").to_numpy()
    table /= np.linalg.norm(table, axis=0) + 1e-9
    outcome, design = table[:, 0], table[:, 1:]
    residuals = outcome - design @ np.linalg.solve(design.T @ design + 1e-8 * np.eye(len(design.T)), outcome @ design)
    limit = 3 * residuals.std()
    residuals = np.clip(residuals, -limit, limit)
    of_dose = cells % count
    sums = np.bincount(cell, residuals - residuals.mean()) / np.sqrt(np.bincount(of_dose))[of_dose]
    total, own, fourth = (np.bincount(of_dose, sums**power) for power in (1, 2, 4))
    left = 1 - curve.shape[1] / count
    freedom = left * own.sum() ** 2 / max((own**2 - fourth).sum(), 1e-300)
    return float(special.chdtrc(freedom, freedom * (total @ total) / max(left * own.sum(), 1e-300)))
