"""The one way from a score to an estimate and its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.inference.influence import Uncertainty, average, pool_repeats


@dataclass(frozen=True)
class Score:
    """Under one split of the rows: values (n, k) whose weighted means are k estimates."""

    psi: Array
    weights: Array
    allowance: Array | float = 0.0
    """The variance of each estimate that `psi` cannot show."""

    @classmethod
    def over(cls, values: Array, corrections: Array, weights: Array, tilt: Array, share: Array) -> Score:
        """For the mean of `values` over a population, in which a row has the weight `tilt`, estimated by `share`.

        The score is θ + share / tilt × (value - θ) + correction. Within any group set by the covariates, its mean under
        the tilted weights estimates that group's part of the population.
        """
        own = np.divide(share, tilt, out=np.zeros(len(tilt)), where=tilt > 0)[:, None]
        estimate = (weights * tilt) @ (own * values + corrections) / (weights @ share)
        return cls(estimate + own * (values - estimate) + corrections, weights * tilt)

    def log_ratio(self) -> Score:
        """From the columns (difference, base, level), the log of the level over the base, by the delta method.

        The difference's allowance may belong to either, so it is laid on the smaller, where it counts for more.
        """
        base, level = np.average(self.psi[:, 1:], axis=0, weights=self.weights)
        psi = np.log(level / base) + self.psi[:, 2:] / level - self.psi[:, 1:2] / base
        return Score(psi, self.weights, np.ravel(self.allowance)[0] / min(base**2, level**2))


def infer(repeats: Sequence[Score], spread_of: Callable[[Array], Uncertainty]) -> tuple[Array, Uncertainty]:
    """The mean over repeated splits. `spread_of` turns contributions into an uncertainty, clusters and all."""
    estimates, contributions = zip(*(average(each.psi, each.weights) for each in repeats), strict=True)
    estimate, spread = pool_repeats(np.array(estimates), [spread_of(each) for each in contributions])
    allowance = np.mean([np.broadcast_to(each.allowance, estimate.shape) for each in repeats], axis=0)
    return estimate, Uncertainty(spread.covariance + np.diag(allowance), spread.dof)
