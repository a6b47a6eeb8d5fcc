"""Choosing the terms of the series fit, by score tests on a quadratic model of the loss.

A term must earn twice the log of the number of its rivals, as in the risk inflation criterion (Foster and George
1994). Terms that predict the treatment are kept in α whether or not they predict the outcome: the double selection
of Belloni, Chernozhukov and Hansen (2014), without which a confounder that was narrowly missed biases the effect.
"""

from collections.abc import Collection, Iterable

import numpy as np
from scipy.linalg import solve_triangular

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.inference.influence import unit_sums
from tailcause.structural.newton import Solution
from tailcause.structural.problem import Problem
from tailcause.structural.series import Entry, Series, constants, design_of, fit_series, pilot, prior_precision
from tailcause.structural.terms import CLIP, LINEAR, MAX_DEGREE, Term, evaluate

MAX_ROUNDS = 6
MAX_CHOSEN = 80
MAX_PAIRS = 45
MAX_CELLS = 10_000_000
"""Rows times candidate terms. A larger sample is thinned for selection."""
ROWS_PER_COVARIATE = 2.5
FAMILIAR_COST = 4.5
"""The price of one more term in a covariate already known to matter in this way."""


def informative_rows(problem: Problem) -> float:
    """The sample size that counts: fewer than the rows under uneven weights, or when most outcomes are one value."""
    n = problem.weights.sum() ** 2 / (problem.weights**2).sum()
    commonest = np.unique(problem.y.reshape(len(problem.y), -1)[:, -1], return_counts=True)[1].max() / len(problem.y)
    return float(n * min(1.0, 2 * (1 - commonest)))


def ordinary(problem: Problem, p: int) -> list[int]:
    """The covariates other than the units' indicators."""
    return sorted(set(range(p)) - set(problem.baselines))


def linear_entries(coordinate: int, covariates: Iterable[int]) -> list[Entry]:
    return [(coordinate, (LINEAR, a, -1)) for a in covariates]


def always_entered(problem: Problem, p: int) -> list[Entry]:
    """Every covariate, linearly in α, if there are rows enough; otherwise only the units' baselines."""
    room = min((informative_rows(problem) - len(problem.baselines)) / ROWS_PER_COVARIATE, 1000)
    return linear_entries(0, range(p) if p - len(problem.baselines) <= room else problem.baselines)


def in_each_confounded(problem: Problem, entries: list[Entry]) -> list[Entry]:
    """With α's terms repeated in the other coordinates that need them."""
    repeated = [(k, term) for k in problem.confounded for j, term in entries if j == 0]
    return list(dict.fromkeys([*entries, *repeated]))


def select_series(
    problem: Problem,
    x: Array,
    *,
    required: Collection[Entry] = (),
    favoured: Collection[Entry] = (),
    closed: Collection[int] = (),
) -> Series:
    """`required` entries always enter, `favoured` ones by AIC, and none in `closed` coordinates."""
    p, free = x.shape[1], ordinary(problem, x.shape[1])
    rows = thinned(len(x), max(4000, min(30_000, MAX_CELLS // (1 + p + len(free) * (MAX_DEGREE + 2)))))
    problem, x = problem.take(rows), x[rows]
    kept = in_each_confounded(problem, [*constants(problem), *always_entered(problem, p), *required])
    series, solution = fit_series(problem, x, pilot(problem, x, kept))
    room = int(min(MAX_CHOSEN, max((informative_rows(problem) + 2 * len(problem.baselines)) / 3 - len(kept), 2)))
    curved = [a for a in free if len(np.unique(x[:2000, a])) > 2]
    seen = [set(series)]
    for _ in range(MAX_ROUNDS if free else 0):
        pairs = _promising_pairs(x, free, solution.gradient[:, 0] * problem.weights)
        costs = _costs(problem, free, curved, pairs + [term for _, term in series if term[2] not in (-1, term[1])])
        costs = {entry: cost for entry, cost in costs.items() if entry[0] not in closed} | dict.fromkeys(favoured, 2.0)
        proposal = _forward(problem, x, solution, kept, costs, room)
        if set(proposal) in seen:
            break
        seen.append(set(proposal))
        series, solution = fit_series(problem, x, _safer(problem, x, proposal, series))
    return series


def _safer(problem: Problem, x: Array, proposal: Series, current: Series) -> Series:
    """The better start for the proposed entries: the quadratic model's can overshoot far from the minimum."""
    design = design_of(list(proposal), x, len(problem.start))
    starts = [proposal, {entry: current.get(entry, 0.0) for entry in proposal}]
    losses = [
        np.average(problem.values(design.theta(np.array([*s.values()]))), weights=problem.weights) for s in starts
    ]
    return starts[0] if losses[0] < losses[1] else starts[1]


def _promising_pairs(x: Array, free: list[int], score: Array) -> list[Term]:
    """The products of two covariates that line up best with the score."""
    held = np.clip(x[:, free], -CLIP, CLIP)
    held = held - held.mean(axis=0)
    strength = ((held.T * score) @ held) ** 2 / ((held.T**2 * score**2) @ held**2 + 1e-300)
    a, b = np.triu_indices(len(free), 1)
    best = np.sort(np.argsort(-strength[a, b], kind="stable")[:MAX_PAIRS])
    return [(0, free[a[k]], free[b[k]]) for k in best]


def _costs(problem: Problem, free: list[int], curved: list[int], pairs: list[Term]) -> dict[Entry, float]:
    """The chi-squared value that each candidate must reach."""
    p = len(free)
    squares = [(0, a, a) for a in curved]
    curves = [(degree, a, -1) for a in curved for degree in range(1, MAX_DEGREE + 1)]
    costs: dict[Entry, float] = {}
    for j in np.flatnonzero(problem.term_sd).tolist():
        if problem.main[j] or j in problem.confounded:
            lines = [(LINEAR, a, -1) for a in free]
            kinds = [(lines, p), (squares + curves, 4 * len(curved)), (pairs, p * p / 2)]
        else:
            kinds = [([(0, a, -1) for a in free], 3 * p), ([(2, a, -1) for a in curved], 12 * p)]
        for terms, rivals in kinds:
            costs.update({(j, term): 2 * np.log(max(rivals, 2) * (3 if j == 0 else 6)) for term in terms})
    return costs


def _forward(
    problem: Problem, x: Array, at: Solution, kept: list[Entry], costs: dict[Entry, float], room: int
) -> Series:
    """Forward selection on the quadratic model of the loss around `at`, by a pivoted Cholesky factorisation."""
    terms = list(dict.fromkeys(term for _, term in [*kept, *costs]))
    place = {term: k for k, term in enumerate(terms)}
    columns = evaluate(terms, x)
    d, size = len(problem.start), len(terms)
    curvature = problem.expected_hessian(at.theta, at.hessian) * problem.weights[:, None, None]
    score = at.gradient * problem.weights[:, None]

    # Every array from here on is flat over (coordinate, term).
    own = np.einsum("njj->jn", curvature)
    full = (own @ columns**2).ravel() + 1e-300
    right = ((np.einsum("njk,nk->nj", curvature, at.theta) - score).T @ columns).ravel()
    noise = _dispersion(score, own, columns, problem.clusters).ravel()
    noise /= max(1 - len(at.coefficients) / len(x), 0.2)  # fitted scores are smaller than true ones
    cost = np.full(d * size, np.inf)
    for (j, term), value in costs.items():
        cost[j * size + place[term]] = value
    degree, first, second = np.tile(np.array(terms).T, d)
    bends = (degree > 0) | ((first == second) & (first >= 0))
    coordinate = np.repeat(np.arange(d), size)

    left, factor = full.copy(), np.empty((0, d * size))
    chosen: list[Entry] = []
    pivots: list[int] = []
    solved = np.empty(0)
    adding = kept
    for _ in range(room + 1):
        js, ks = np.array([(j, place[term]) for j, term in adding]).T
        flat = js * size + ks
        crossed = (curvature[:, js] * columns[:, ks, None]).reshape(len(x), -1)
        block = (crossed.T @ columns).reshape(len(adding), -1) - factor[:, flat].T @ factor
        block[np.arange(len(adding)), flat] += prior_precision(problem, adding) + 1e-9 * full[flat]
        root = np.linalg.cholesky(block[:, flat])
        rows, gains = solve_triangular(root, block, lower=True), solve_triangular(root, right[flat], lower=True)
        right, left = right - gains @ rows, left - (rows**2).sum(axis=0)
        factor, solved = np.vstack([factor, rows]), np.append(solved, gains)
        chosen, pivots = chosen + adding, pivots + flat.tolist()
        for k in flat[bends[flat]]:
            related = bends & (first == first[k]) & (coordinate == coordinate[k]) & np.isfinite(cost)
            cost[related] = FAMILIAR_COST
        cost[flat] = np.inf
        surplus = np.where(left > 1e-5 * full, right**2 / np.maximum(left, 1e-5 * full) / noise - cost, -np.inf)
        best = int(np.argmax(np.round(surplus, 6)))
        if not surplus[best] > 0:
            break
        adding = [(best // size, terms[best % size])]
    return dict(zip(chosen, solve_triangular(factor[:, pivots], solved).tolist(), strict=True))


def _dispersion(score: Array, own: Array, columns: Array, clusters: Array | None) -> Array:
    """The variance of each candidate's score over its curvature, (d, terms); about 1 for a true likelihood.

    It is the larger of the pooled and the sandwich ratio, so neither one row nor one cluster can bring a term in.
    """
    centred = columns - columns.mean(axis=0)
    if clusters is None:
        variance = score.T**2 @ centred**2
    else:
        variance = np.array([(unit_sums(centred * part[:, None], clusters) ** 2).sum(axis=0) for part in score.T])
    pooled = (score**2).sum(axis=0) / (own.sum(axis=1) + 1e-300)
    # A slope's own ratio is near zero once a few extreme doses are fitted closely, so the first is the least.
    return np.maximum(variance / (own @ centred**2 + 1e-300), np.maximum(pooled, pooled[0])[:, None] + 1e-12)
