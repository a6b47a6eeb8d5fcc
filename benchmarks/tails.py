"""Accuracy of the tail fits: gross failures, coverage, regimes and Hill's default k."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import stats

import tailcause as tc
from benchmarks._study import arguments, print_table

TAILS = {
    "Pareto, shape 0.3": ("frechet", stats.pareto(1 / 0.3)),
    "Frechet, shape 0.3": ("frechet", stats.invweibull(1 / 0.3)),
    "Student t, shape 0.3": ("frechet", stats.t(1 / 0.3)),
    "Burr, shape 0.3": ("frechet", stats.burr12(5 / 3, 2)),
    "Cauchy, shape 1": ("frechet", stats.cauchy()),
    "Student t, shape 0.2": ("frechet", stats.t(5)),
    "uniform, shape -1": ("weibull", stats.uniform()),
    "beta(2, 2), shape -0.5": ("weibull", stats.beta(2, 2)),
    "GEV, shape -0.3": ("weibull", stats.genextreme(0.3)),
    "beta(2, 5), shape -0.2": ("weibull", stats.beta(2, 5)),
    "GPD, shape -0.2": ("weibull", stats.genpareto(-0.2)),
    "GEV, shape -0.2": ("weibull", stats.genextreme(0.2)),
    "exponential": ("gumbel", stats.expon()),
    "normal": ("gumbel", stats.norm()),
    "half-normal": ("gumbel", stats.halfnorm()),
    "gamma(3)": ("gumbel", stats.gamma(3)),
    "lognormal(0.5)": ("gumbel", stats.lognorm(0.5)),
    "lognormal(1)": ("gumbel", stats.lognorm(1)),
}
POWER_LAWS = {
    "Pareto": (0.5, stats.pareto(2)),
    "Frechet": (0.5, stats.invweibull(2)),
    "Student t": (1 / 3, stats.t(3)),
    "GPD": (0.5, stats.genpareto(0.5)),
}
SHAPES = (-0.4, 0.0, 0.3, 1.0)


def samples(model: Any, n: int, seeds: range) -> np.ndarray:
    return np.array([model.rvs(n, random_state=np.random.default_rng(seed)) for seed in seeds])


def by_row(x: np.ndarray) -> dict:
    return {"values": x.ravel(), "by": np.repeat(np.arange(len(x)), x.shape[1]), "n_jobs": 1}


def coverage(found: Any, truth: float) -> str:
    """Among the samples that have a fit."""
    return f"{np.mean(((found.ci_lower < truth) & (truth < found.ci_upper))[~np.isnan(found.estimate)]):.1%}"


def failures(n: int, shape: float, seeds: range) -> dict:
    model = stats.genextreme(-shape, 10, 2)
    x = samples(model, n, seeds)
    table = tc.fit_gev(**by_row(x)).table
    moved = [tc.fit_gev(**by_row(y)).table["shape"] for y in (x * 1e3, x * 1e-6, x + 1e6)]
    return {
        "n": n,
        "shape": shape,
        "less likely than the truth": int((table["loglik"] < model.logpdf(x).sum(axis=1) - 1e-6).sum()),
        "refused: no maximum": int(table["error"].str.contains("no maximum").sum()),
        "refused: not converged": int(table["error"].str.contains("did not converge").sum()),
        "warned": int((table["warnings"] != "").sum()),
        "largest change of shape with units": max(float((other - table["shape"]).abs().max()) for other in moved),
    }


def gev_coverage(n: int, shape: float, seeds: range) -> dict:
    model = stats.genextreme(-shape, 10, 2)
    x, truth = by_row(samples(model, n, seeds)), model.isf(0.01)
    fits, moments = tc.fit_gev(**x), tc.fit_gev(**x, method="lmoments")
    kinds = {kind: coverage(fits.return_level(100, interval=kind), truth) for kind in ("profile", "delta", "bootstrap")}
    return {"n": n, "shape": shape, **kinds, "L-moments, fiducial": coverage(moments.return_level(100), truth)}


def gpd_coverage(name: str, seeds: range) -> dict:
    model = TAILS[name][1]
    fits = tc.fit_gpd(**by_row(samples(model, 5000, seeds)))
    found = {f"quantile {p}": coverage(fits.quantile(p), model.ppf(p)) for p in (0.99, 0.999, 0.9999)}
    return {"tail": name, **found, "refused": len(fits.errors)}


def regimes(name: str, n: int, seeds: range) -> dict:
    truth, model = TAILS[name]
    counts = Counter(tc.tail_diagnostics(x).regime for x in samples(model, n, seeds))
    shares = {
        regime: f"{counts[regime] / len(seeds):.1%}" for regime in ("frechet", "gumbel", "weibull", "undetermined")
    }
    return {"tail": name, "truth": truth, **shares}


def hill(name: str, n: int, seeds: range) -> dict:
    truth, model = POWER_LAWS[name]
    fits = [tc.hill(x) for x in samples(model, n, seeds)]
    return {
        "tail": name,
        "n": n,
        "median k": int(np.median([fit.k for fit in fits])),
        "bias": float(np.mean([fit.estimate for fit in fits]) - truth),
        "sd": float(np.std([fit.estimate for fit in fits])),
        "coverage": f"{np.mean([fit.ci_lower < truth < fit.ci_upper for fit in fits]):.1%}",
    }


def main() -> None:
    found = arguments(__doc__, 1000, ("failures", "coverage", "thresholds", "regimes", "hill"))
    seeds = found.seeds
    if "failures" in found.only:
        rows = (failures(n, shape, seeds) for n in (20, 100) for shape in SHAPES)
        print_table(f"GEV fits: failures in {len(seeds):,} samples", rows)
    if "coverage" in found.only:
        rows = (gev_coverage(n, shape, seeds) for n in (50, 200) for shape in (-0.4, -0.2, *SHAPES[1:]))
        print_table("GEV fits: coverage of 95% intervals for the 100-year level", rows)
    if "thresholds" in found.only:
        names = (
            "Pareto, shape 0.3",
            "Student t, shape 0.3",
            "beta(2, 5), shape -0.2",
            "normal",
            "gamma(3)",
            "lognormal(1)",
        )
        print_table(
            "GPD at the automatic threshold: coverage at n = 5,000", (gpd_coverage(name, seeds) for name in names)
        )
    if "regimes" in found.only:
        print_table("Regimes at n = 5,000", (regimes(name, 5000, seeds) for name in TAILS))
    if "hill" in found.only:
        print_table("Hill with the default k", (hill(name, n, seeds) for name in POWER_LAWS for n in (500, 5000)))


if __name__ == "__main__":
    main()
