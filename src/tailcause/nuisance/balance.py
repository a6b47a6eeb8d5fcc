"""The covariates' balance, under sampling weights alone and then under the weights that adjust for them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.sample import Sample
from tailcause.learners.ridge import chunks
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.results.balance import Balance


def between_arms(
    sample: Sample, weights: Array, estimand: str, *, used: bool = True, names: Sequence[str] = ()
) -> Balance | None:
    """(An arm's mean - the control's) / √(mean of the arms' variances), as in Rosenbaum and Rubin (1985).

    The variances are those before weighting, so that only the means can move a difference (Stuart 2010).
    """
    if not _has_balance(sample) or sample.arms is None:
        return None
    member = np.equal.outer(np.arange(len(sample.arms)), sample.arm)
    shares = _shares(np.vstack([member * sample.weights, member * weights]))
    labels, means, variances = _moments(sample, names, shares)
    before, after = np.split(means, 2)
    spread = np.sqrt(variances[: len(member)].mean(axis=0))
    tables = [
        pd.DataFrame(
            {"covariate": labels}
            | ({"arm": arm} if len(member) > 2 else {})
            | {"before": _over(before[k] - before[0], spread), "after": _over(after[k] - after[0], spread)}
            | {"control_before": before[0], "treated_before": before[k]}
            | {"control_after": after[0], "treated_after": after[k]}
        )
        for k, arm in enumerate(sample.arms[1:], 1)
    ]
    return _gathered(tables, "standardised difference", "weighting", estimand, used)


def under_overlap(overlap: Overlap, kept: Array | None = None, *, used: bool = True) -> Balance | None:
    """For two arms, under the inverse-propensity weights of the estimand among the rows `kept`."""
    sample = overlap.sample
    inverse = overlap.balancing_weights(np.ones(len(sample.y), dtype=bool) if kept is None else kept)
    weights = sample.weights * overlap.tilt * inverse
    return between_arms(sample, weights, overlap.estimand.name, used=used, names=overlap.names)


def with_doses(sample: Sample, ratio: Array, *, used: bool, names: Sequence[str]) -> Balance | None:
    """Pearson's correlations, and then those under the density `ratio` (Zhu, Coffman and Ghosh 2015)."""
    return _correlations(sample, sample.t, sample.weights * ratio, "weighting", used, names)


def with_residual(sample: Sample, law: TreatmentLaw, *, used: bool) -> Balance | None:
    """Pearson's correlations with the dose, and then with the dose less its mean given the covariates."""
    if not _has_balance(sample):
        return None
    return _correlations(sample, law.residual[:, None], sample.weights, "partialling out", used, ())


def _has_balance(sample: Sample) -> bool:
    """Where levels are absorbed, no row is weighted."""
    return bool(sample.x.shape[1]) and not sample.absorbed


def _correlations(
    sample: Sample, adjusted: Array, weights: Array, adjustment: str, used: bool, names: Sequence[str]
) -> Balance | None:
    if not _has_balance(sample):
        return None
    found = {}
    for when, doses, shares in (("before", sample.t, _shares(sample.weights)), ("after", adjusted, _shares(weights))):
        doses = doses - shares @ doses
        doses = _over(doses, np.sqrt(shares @ np.square(doses)))
        labels, means, variances = _moments(sample, names, np.vstack([shares, shares * doses.T]))
        found[when] = _over(means[1:], np.sqrt(variances[0]))
    tables = [
        pd.DataFrame(
            {"covariate": labels}
            | ({"dose": name} if len(sample.treatments) > 1 else {})
            | {when: values[k] for when, values in found.items()}
        )
        for k, name in enumerate(sample.treatments)
    ]
    return _gathered(tables, "correlation", adjustment, "ate", used)


def _gathered(tables: list[pd.DataFrame], measure: str, adjustment: str, estimand: str, used: bool) -> Balance:
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    return Balance(measure=measure, adjustment=adjustment, estimand=estimand, used=used, table=table)


def _moments(sample: Sample, names: Sequence[str], shares: Array) -> tuple[list[str], Array, Array]:
    """The columns' names, `shares @ x`, and for lines of `shares` that sum to 1 the variances about those means."""
    x, labels = sample.x, list(names or sample.encoder.names)
    origin, sums, squares = x[0], np.zeros((len(shares), x.shape[1])), np.zeros((len(shares), x.shape[1]))
    for rows in chunks(len(x)):
        block = x[rows] - origin
        sums += shares[:, rows] @ block
        squares += shares[:, rows] @ np.square(block, out=block)
    total = shares.sum(axis=1)
    means, variances = sums + np.outer(total, origin), np.maximum(squares - sums**2, 0)
    for name, others in reversed(list(_first_levels(sample, labels))):
        share, place = total - means[:, others].sum(axis=1), min(others)
        labels.insert(place, name)
        means, variances = np.insert(means, place, share, 1), np.insert(variances, place, abs(share - share**2), 1)
    return labels, means, variances


def _first_levels(sample: Sample, labels: list[str]) -> Iterator[tuple[str, list[int]]]:
    """A category's first level has no column, but may be the one out of balance. It is what the others leave."""
    place = {label: j for j, label in enumerate(labels)}
    for each in sample.encoder.covariates:
        if len(each.levels) > 2 and place.keys() >= set(others := each.names[: len(each.levels) - 1]):
            yield f"{each.name}={each.levels[0]}", [place[name] for name in others]


def _shares(weights: Array) -> Array:
    return weights / weights.sum(axis=-1, keepdims=True)


def _over(values: Array, spread: Array) -> Array:
    return np.divide(values, spread, out=np.zeros_like(values), where=spread > 0)
