"""The conditional likelihood of a logit with a baseline for each unit (Chamberlain 1980).

Given each unit's count of events its baseline drops out, so short panels and matched sets leave no bias. A unit whose
outcomes are all alike then says nothing, whereas Firth's penalty would take it as evidence of no effect.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.data.units import units_marked
from tailcause.errors import FitError, InputError
from tailcause.inference.dependence import grouping
from tailcause.structural.newton import UNFIT, Design, Objective, Solution, solve_positive
from tailcause.structural.problem import Problem
from tailcause.structural.series import Series, design_of, prior_precision
from tailcause.structural.terms import CONSTANT

MOST_OTHER_LEVELS, MOST_CELLS = 300, 100_000_000
"""The other absorbed groupings get an indicator for each level."""
MOST_ALIKE = 0.1
"""The share of the rows that may lie in units of one outcome, where Firth's penalty must serve."""
FEWEST_ROWS = 3
"""To a unit, for a mean chance. From pairs its effect would be a fifth too small."""
FREQUENCIES = 16
MOST_STEPS, LONGEST_MOVE = 50, 2.0


def for_panel(problem: Problem, sample: Sample, target: str) -> Problem:
    """A yes/no outcome with baselines. Its slope is conditioned on the finest grouping, or has Firth's penalty."""
    indicators = [sample.x[:, each] for each in sample.nested if np.isin(sample.x[:, each], (0, 1)).all()]
    groupings = [*sample.absorbed.values(), *map(units_marked, indicators)]
    if not groupings:
        return problem
    units, logit = max(groupings, key=np.max), problem.family_loss.family.name == "logit"
    if target != "beta":
        if len(units) < FEWEST_ROWS * (units.max() + 1):
            raise InputError(
                f"The units have {len(units) / (units.max() + 1):.1f} rows each, too few to learn their chances of "
                f"{sample.outcome}. Use family='linear' for a difference in chance, or the logit's target='beta'."
            )
        return problem
    others = sum(int(each.max()) + 1 for each in sample.absorbed.values() if each is not units)
    alike = np.isin(np.bincount(units, problem.y) / np.bincount(units), (0, 1))[units].mean()
    if alike < 1 and logit and others <= min(MOST_OTHER_LEVELS, MOST_CELLS / len(units)):
        return replace(problem, firth=True, strata=units)
    if alike <= MOST_ALIKE:
        return replace(problem, firth=True)
    instead = "family='logit', which allows for that, or " * bool(alike < 1 and not logit)
    raise InputError(
        f"{alike:.0%} of the rows are in units whose {sample.outcome} never changes. With a baseline for each of "
        f"those, the slope and its error would be wrong. Use {instead}family='linear'."
    )


@dataclass(frozen=True)
class _Strata:
    """The rows of the units that have both outcomes, in order of their unit's `codes`."""

    codes: Array
    y: Array
    columns: Array
    weights: Array
    """Of each unit."""

    def centred(self, index: Array) -> Array:
        """Each row's chance, under about the baseline that gives its unit's count."""
        counts = np.bincount(self.codes, self.y)
        for _ in range(MOST_STEPS):
            chances = expit(index)
            excess = np.bincount(self.codes, chances) - counts
            if np.abs(excess).max() < 0.05:
                break
            index = index - np.clip(excess / np.bincount(self.codes, chances * (1 - chances) + 1e-9), -1, 1)[self.codes]
        return chances

    def moments(self, index: Array) -> tuple[Array, Array]:
        """Each row's chance given its unit's count, and the information on the coefficients.

        Conditioning on a count is a Fourier sum. Few of its frequencies matter, however long the unit.
        """
        codes, columns, p = self.codes, self.columns, self.centred(index)
        starts, counts = np.flatnonzero(np.diff(codes, prepend=-1)), np.bincount(codes, self.y)
        last = min(FREQUENCIES, int(np.bincount(codes).max() + 1) // 2)
        reach = 9 * np.sqrt(np.bincount(codes, p * (1 - p))) * (last == FREQUENCIES)
        lowest = 2 * np.pi / np.maximum(2 * last + 1, reach)

        def wave(k: int) -> tuple[Array, Array]:
            """Each unit's term of the sum, and each row's chance at that frequency."""
            turned = p * np.exp(1j * k * lowest)[codes]
            each = 1 - p + turned
            return (1 + (k > 0)) * np.exp(-1j * k * lowest * counts) * np.multiply.reduceat(each, starts), turned / each

        def summed(values: Array) -> Array:
            return grouping(codes, len(starts), values) @ columns

        total = sum(wave(k)[0].real for k in range(last + 1))
        chances, spread, information = np.zeros(len(p)), np.zeros(len(p)), np.zeros((columns.shape[1],) * 2)
        for k in range(last + 1):
            term, q = wave(k)
            share, sums = term / total, summed(q.real) + 1j * summed(q.imag)
            chances += (part := share[codes] * q).real
            spread += (part * (1 - q)).real
            information += ((sums.T * (share * self.weights)) @ sums).real
        means = summed(chances)
        information += (columns.T * (spread * self.weights[codes])) @ columns - (means.T * self.weights) @ means
        return chances, information


def conditioned(problem: Problem, x: Array, series: Series, first: Solution) -> tuple[Series, Series, Solution]:
    """From the `first` fit, which has the baselines. Returns what `with_baselines` does."""
    units = problem.strata
    assert units is not None
    sizes, events = np.bincount(units), np.bincount(units, problem.y)
    rows = np.flatnonzero(((events > 0) & (events < sizes))[units])
    rows = rows[np.argsort(units[rows], kind="stable")]
    terms = design_of(list(series), x, 2)
    others = [codes[:, None] == np.arange(codes.max() + 1) for codes in problem.absorbed if codes is not units]
    columns = np.hstack([terms.columns * np.where(terms.coordinate == 1, problem.t[:, None], 1), *others])
    means = (grouping(units, len(sizes), 1 / sizes[units]) @ columns)[units]
    columns -= means
    free = np.abs(columns).max(axis=0) > 1e-9 * np.abs(means).max(axis=0)
    own = free[: len(series)]
    entries, n_levels = [entry for entry, kept in zip(series, own, strict=True) if kept], free.sum() - own.sum()
    start = np.pad([series[entry] for entry in entries], (0, n_levels))
    precision = np.pad(prior_precision(problem, entries), (0, n_levels), constant_values=problem.term_sd[0] ** -2.0)
    columns, means = columns[:, free], means[:, free]

    informative, codes = np.unique(units[rows], return_inverse=True)
    strata = _Strata(codes, problem.y[rows], columns[rows], (np.bincount(units, problem.weights) / sizes)[informative])
    index, coefficients = (first.theta[:, 0] + first.theta[:, 1] * problem.t)[rows], start
    for _ in range(MOST_STEPS):
        chances, information = strata.moments(index + strata.columns @ (coefficients - start))
        slope = (strata.weights[codes] * (chances - strata.y)) @ strata.columns + precision * coefficients
        step = -solve_positive(curvature := information + np.diag(precision), slope)
        if -slope @ step < 1e-8:
            break
        coefficients = coefficients + step / max(np.abs(strata.columns @ step).max() / LONGEST_MOVE, 1)
    else:
        raise FitError(f"The conditional likelihood did not converge. {UNFIT}")

    # A slope in the treatment is tied to a column in α, by which its unit's baseline follows it.
    slopes = np.flatnonzero(terms.coordinate[own] == 1)
    columns[:, slopes] = terms.columns[:, own][:, slopes]
    coordinate, tie = np.pad(terms.coordinate[own], (0, n_levels + len(slopes))), np.eye(len(start))
    design = Design(np.hstack([columns, -means[:, slopes]]), coordinate, 2, np.vstack([tie, tie[slopes]]))
    objective = Objective(problem, design, 0 * start, precision, first.theta - design.theta(start))
    factors, score, variance = np.column_stack([np.ones(len(x)), problem.t]), np.zeros(len(x)), np.zeros(len(x))
    counted = strata.weights[codes] / problem.weights[rows]
    score[rows], variance[rows] = counted * (chances - strata.y), counted * chances * (1 - chances)
    solution = replace(
        first,
        objective=objective,
        coefficients=coefficients,
        theta=objective.theta(coefficients),
        gradient=score[:, None] * factors,
        hessian=np.einsum("n,nj,nk->njk", variance, factors, factors),
        curvature=curvature,
    )
    fitted = dict(zip(entries, coefficients.tolist(), strict=False))
    constant = series[0, CONSTANT] - float(means.mean(axis=0) @ (coefficients - start))
    return series | fitted | {(0, CONSTANT): constant}, fitted, solution
