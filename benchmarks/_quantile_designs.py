"""Designs with known quantiles. In each, X is uniform on (0, 1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special, stats

SCORES = np.linspace(-6, 6, 601)
NODES, NODE_WEIGHTS = special.ndtr(SCORES), stats.norm.pdf(SCORES)


@dataclass(frozen=True)
class Design:
    control: Callable[[Any], Any]
    """From X to the SciPy law of Y(0)."""
    treated: Callable[[Any], Any]
    zeros: tuple[float, float] = (0.0, 0.0)
    """The share of each arm that is set to 0."""
    propensity: Callable[[Any], Any] = lambda x: 0.25 + 0.5 * x**2

    def draw(self, n: int, seed: int, n_clusters: int = 0) -> dict[str, Any]:
        """With clusters, X and the treatment are the cluster's, and its rows' normal scores correlate at 0.3."""
        rng, unit = np.random.default_rng(seed), np.arange(n) % (n_clusters or n)
        x = rng.random(n)[unit]
        t, shared = rng.random(n)[unit] < self.propensity(x), rng.normal(size=n)[unit]
        rank = special.ndtr(np.sqrt(0.3) * shared + np.sqrt(0.7) * rng.normal(size=n))
        y = np.where(t, self.treated(x).ppf(rank), self.control(x).ppf(rank))
        y[rng.random(n) < np.take(self.zeros, t * 1)] = 0
        return {"Y": y, "T": t, "X": x} | ({"clusters": unit} if n_clusters else {})

    @np.errstate(over="ignore")
    def truth(self, quantiles: Any, estimand: str = "ate", shortfall: bool = False) -> Any:
        """(2, quantiles): each arm's level in the population of the estimand."""
        e = self.propensity(NODES)
        weights = NODE_WEIGHTS * {"ate": 1, "att": e, "atc": 1 - e, "overlap": e * (1 - e)}[estimand]

        def level(law: Any, zeros: float, quantile: float) -> float:
            def above(y: float) -> float:
                return (1 - zeros) * np.average(law.sf(y), weights=weights) + zeros * (y < 0)

            q = round(optimize.brentq(lambda y: above(y) - (1 - quantile), -1e6, 1e6, maxiter=500), 9)
            if not shortfall:
                return q
            steps = np.geomspace(1e-6, 1e9, 1_000)
            return q + np.trapezoid([above(q + s) * s for s in steps], np.log(steps)) / (1 - quantile)

        laws = self.control(NODES), self.treated(NODES)
        return np.array([[level(*arm, q) for q in quantiles] for arm in zip(laws, self.zeros, strict=True)])


DESIGNS = {
    "H1": Design(lambda x: stats.t(3, scale=1 + x), lambda x: stats.t(3, scale=5 * (1 + x))),
    "H2": Design(lambda x: stats.invweibull(3, scale=np.exp(x)), lambda x: stats.invweibull(2, scale=np.exp(x))),
    "H3": Design(lambda x: stats.lomax(1.75 + 5 * x), lambda x: stats.lomax(1.75 + x, scale=2)),
    "Gumbel": Design(lambda x: stats.gumbel_r(2 * x), lambda x: stats.gumbel_r(1 + 2 * x, 1.5)),
    "beta": Design(lambda x: stats.beta(2 + x, 3), lambda x: stats.beta(2 + 2 * x, 3, scale=1.5)),
    "uniform": Design(lambda x: stats.uniform(0, 1 + x), lambda x: stats.uniform(x, 3 - x)),
    "normal, negative": Design(lambda x: stats.norm(2 * x - 20), lambda x: stats.norm(2 * x - 19, 2)),
    "lognormal": Design(lambda x: stats.lognorm(1, scale=np.exp(x)), lambda x: stats.lognorm(1, scale=2 * np.exp(x))),
    "tail removed": Design(lambda x: stats.lomax(2, scale=1 + x), lambda x: stats.expon(scale=1 + x)),
    "mostly zero": Design(lambda x: stats.lomax(3, scale=1 + x), lambda x: stats.lomax(3, scale=2 + x), (0.9, 0.85)),
    "counts": Design(lambda x: stats.nbinom(2, 1 / (3 + 2 * x)), lambda x: stats.nbinom(2, 1 / (4 + 3 * x))),
    "tail confounded": Design(
        lambda x: stats.norm(2 * special.ndtri(x), 1.4),
        lambda x: stats.norm(1 + 2 * special.ndtri(x), 1.4),
        propensity=lambda x: special.expit(special.ndtri(x)),
    ),
}
