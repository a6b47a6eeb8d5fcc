"""The SHIFT paper's experiments: every method by contamination, the MAD ablation and the nuisance ablation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Lasso, Ridge

from benchmarks._curves import score
from benchmarks._study import arguments, print_table
from tailcause import datasets
from tailcause.dose.options import METHODS

SHARES = (0.0, 0.05, 0.15, 0.25)
PUBLISHED = {"published": True, "learner": Ridge()}


def error(kind: str, share: float, confounding: float, seeds: range, **options: Any) -> str:
    return score(partial(datasets.dose, kind, share, confounding), seeds, n_jobs=1, **options)["RMSE (se)"]


def sweep(seeds: range, **options: Any) -> Iterator[dict[str, Any]]:
    for kind in datasets.DOSE:
        for share in SHARES:
            errors = {method: error(kind, share, 0, seeds, method=method, **options) for method in METHODS}
            yield {"scenario": kind, "contamination": share, **errors}


def mad_ablation(seeds: range) -> Iterator[dict[str, Any]]:
    for kind, share in (("sinusoidal", 0), ("sinusoidal", 0.25), ("sinusoidal_region", 0.25)):
        for pipeline, options in (("published", PUBLISHED), ("default", {})):
            names = {"MAD after annealing": "shift", "raw outcome's MAD": "gnc_fixed"}
            errors = {name: error(kind, share, 0, seeds, method=method, **options) for name, method in names.items()}
            yield {"scenario": kind, "contamination": share, "pipeline": pipeline, **errors}


def nuisance_ablation(seeds: range) -> Iterator[dict[str, Any]]:
    learners = {"Ridge": Ridge(), "Lasso": Lasso(0.01), "boosting": HistGradientBoostingRegressor()}
    for share in (0, 0.25):
        for pipeline in ("published", "default"):
            fit = partial(error, "sinusoidal", share, 0, seeds, published=pipeline == "published")
            errors = {name: fit(learner=learner) for name, learner in learners.items()}
            yield {
                "contamination": share,
                "pipeline": pipeline,
                **errors,
                "splines": fit() if pipeline == "default" else "",
            }


PARTS = {
    "published": (partial(sweep, **PUBLISHED), "Every method in the published pipeline, Ridge nuisances"),
    "default": (sweep, "Every method in the default pipeline"),
    "mad": (mad_ablation, "Which MAD sets the cutoff"),
    "nuisance": (nuisance_ablation, "Which learner fits the nuisances, on `sinusoidal`"),
}

if __name__ == "__main__":
    chosen = arguments(__doc__, seeds=20, parts=PARTS)
    for part in chosen.only:
        study, title = PARTS[part]
        print_table(f"{title}: RMSE (se), no confounding, {len(chosen.seeds)} seeds", study(chosen.seeds))
