"""How the files in format-1/ were made. This runs only with commit 4619ca9 (tailcause 0.1.0) on the path:

    mkdir old && git archive 4619ca9 src | tar -x -C old
    PYTHONPATH=old/src python tests/storage/format_1_recipe.py

It writes the files that the folder lacks, and for every file there, what that commit gives after loading it. The
files that are not made here came from that commit's own tests/storage/examples.py.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from figures import figures
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import tailcause as tc
from tailcause.results import storage

FOLDER = Path(__file__).parent / "format-1"


def table(n, outcome, odds=lambda d: 0.5 * d.a, noise=0.3, wild=()):
    """`outcome(d)` plus Gumbel noise, where `dam` has log odds `odds(d)`. Rounding keeps the files small."""
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(n, 3)).round(2), columns=["a", "b", "c"])
    d["region"], d["day"] = rng.choice(["north", "south"], n), pd.date_range("2001-01-01", periods=n)
    d["dose"], d["second"] = rng.uniform(0, 4, (2, n)).round(1)
    d["dam"] = (rng.random(n) < expit(odds(d))).astype(int)
    d["y"] = (outcome(d) + noise * rng.gumbel(size=n)).round(2)
    d.loc[list(wild), "y"] += 60
    return d


def plain(d):
    return d.a + (1 + d.a) * d.dam


def splines(result):
    """Those behind the headline's effect. The outcome's own are not saved."""
    return [part for model in result.chosen.models for part in vars(model).values()]


def bases(result):
    return [model.regression.basis for model in splines(result)]


def cuts(result):
    return {len(step) for model in splines(result) for step in model.steps}


def step_in_a_pair(result, width):
    return any((basis.pairs >= width).any() for basis in bases(result))


def terms(result):
    return np.concatenate([fit.terms for fit in result.predictor.fits])


def squared_error(y, t, theta):
    return (y - theta[0] - theta[1] * t) ** 2


def steps():
    d = table(400, lambda d: d.dam * (8 * (d.a > 0.3) + (d.a > 0.3) * d.c - 6 * ((d.b < 0) & (d.c < 0.5))))
    result = tc.cate("y", "dam", ["a", "b", "c"], data=d, method="mean")
    assert cuts(result) == {1, 2} and step_in_a_pair(result, 3)
    assert {cut.side for model in splines(result) for step in model.steps for cut in step} == {-1, 1}
    return result


def surface():
    d = table(400, lambda d: d.dam * (2 * np.sin(1.5 * (d.a + d.b + d.c)) + d.a * d.b * d.c), noise=0.1)
    result = tc.cate("y", "dam", ["a", "b", "c"], data=d, method="mean")
    assert any(len(getattr(basis, "mixed", ())) >= 3 for basis in bases(result))
    assert any(len(basis.curved) for basis in bases(result)) and any(len(basis.pairs) for basis in bases(result))
    return result


def huber():
    d = table(160, lambda d: d.a + (1 + d.b**2) * d.dam, lambda d: 2 * d.a, wild=[7, 20])
    result = tc.cate("y", "dam", ["a", "b", "region"], data=d, method="huber", n_repeats=2, trim=0.1)
    assert len(result.chosen.models) == 2 and result.trimmed.any() and result.outliers.any()
    assert len({result.estimate, result.inliers.estimate, result.all_rows.estimate}) == 3
    return result


def own_learner():
    learners = {"effect_learner": Ridge(), "propensity_learner": LogisticRegression()}
    result = tc.cate("y", "dam", ["a"], data=table(60, plain), **learners)
    assert {model.outcome_unit is None for model in splines(result)} == {True, False}
    return result


def cate_warnings():
    d = table(120, plain, lambda d: 4 * d.a, wild=[3, 9, 30])
    result = tc.cate("y", "dam", ["a"], data=d, method="mean", clusters=np.arange(120) // 3)
    result = result.including(region=result.group_effects(np.minimum(np.arange(120) // 58, 2)))
    assert result.warnings and result.analyses["region"].warnings and result.scores.clusters is not None
    return result


def curved():
    d = table(200, lambda d: 2 * np.sin(2 * d.a) + 2 * d.b * d.c + (1 + d.b) * d.dam)
    result = tc.structural_dml("y", "dam", ["a", "b", "c"], data=d)
    degree, first, second = terms(result).T
    assert result.model == "curved" and (degree > 2).any() and ((degree == 0) & (first >= 0) & (second >= 0)).any()
    return result


def ridge_fit(**options):
    d = table(300, lambda d: 3 * np.tanh(2 * (d.a + d.b + d.c)) + d.dam)
    return tc.structural_dml("y", "dam", ["a", "b", "c"], data=d, model="network", n_folds=2, epochs=1000, **options)


def networks():
    result = ridge_fit(hidden_dims=[8, 6])
    assert result.diagnostics["networks_kept"] == 2
    return result


def published():
    result = ridge_fit(hidden_dims=[4], published=True)
    assert {fit.network is None for fit in result.predictor.fits} == {True, False}
    return result


def periods():
    d = table(80, plain, noise=1)
    result = tc.structural_dml("y", "dam", ["a"], data=d, target="return_level", period=[10, 200])
    assert result.periods == (10, 200) and len(result.levels) == 4 and (terms(result)[:, 0] == -1).any()
    return result


def minima():
    result = tc.structural_dml("y", "dose", data=table(40, lambda d: d.dose, noise=-1), minima=True)
    assert not result.predictor.encoder.covariates
    return result


def own_loss():
    result = tc.structural_dml("y", "dam", ["a"], data=table(60, plain), loss_fn=squared_error, theta_dim=2)
    assert result.family == "custom"
    return result


def effect_warnings():
    result = tc.structural_dml("y", "dam", ["a"], data=table(80, plain, wild=[4]))
    assert result.warnings and result.outside_range.any()
    return result


def curve_in_time():
    d = table(100, lambda d: d.a + d.dose, wild=[40, 41, 42, 80]).assign(dose=lambda d: d.dose.round())
    result = tc.dose_response("y", "dose", ["a"], data=d, time="day", dose_lags=1, grid=[1, 2, 3])
    assert len(result.events) >= 2 and result.observed.time.dtype.kind == "M"
    return result


def two_doses():
    d = table(120, lambda d: d.a + d.dose - d.second)
    result = tc.dose_response("y", ["dose", "second"], ["a"], data=d, grid=[[1, 1], [1, 3], [3, 1], [3, 3]])
    assert result.grid.shape == (4, 2)
    return result


def grouped(estimator, treatment, **options):
    d = table(105, lambda d: plain(d) + d.dose, wild=[2])
    d = d.assign(dose=d.dose.round(), region=d.region.mask(d.index >= 100, "east"))
    result = estimator("y", treatment, ["a"], data=d, by="region", n_jobs=1, **options)
    assert len(result.groups) == 3 and list(result.errors) == ["east"] and result.warnings
    return result


def gev_warnings():
    result = tc.fit_gev(np.random.default_rng(2).gumbel(10, 2, 15).round(1))
    result = result.including(result.return_level(1000))
    assert result.warnings and result.answers[0].warnings
    return result


def gev_groups():
    values = np.random.default_rng(2).gumbel(10, 2, 62).round(1)
    result = tc.fit_gev(np.append(values, 9000), by=np.repeat(["east", "north", "south"], [2, 40, 21]))
    assert list(result.errors) == ["east"] and result["south"].warnings and not result["north"].warnings
    return result.including(result.return_level([10, 50]))


RECIPES = {
    "cate-steps": steps,
    "cate-surface": surface,
    "cate-huber": huber,
    "cate-own-learner": own_learner,
    "cate-warnings": cate_warnings,
    "cate-by": lambda: grouped(tc.cate, "dam"),
    "effect-curved": curved,
    "effect-networks-kept": networks,
    "effect-published": published,
    "effect-periods": periods,
    "effect-minima": minima,
    "effect-own-loss": own_loss,
    "effect-warnings": effect_warnings,
    "effect-by": lambda: grouped(tc.structural_dml, "dam"),
    "curve-in-time": curve_in_time,
    "curve-two-doses": two_doses,
    "curve-by": lambda: grouped(tc.dose_response, "dose", grid=[1, 2, 3]),
    "gev-warnings": gev_warnings,
    "gev-by-warnings": gev_groups,
}

if __name__ == "__main__":
    assert storage.FORMAT == 1 and not hasattr(tc.fit_gev(np.arange(30.0) ** 2), "findings"), "Use commit 4619ca9."
    warnings.filterwarnings("ignore", ".* cannot keep everything")
    for name, make in RECIPES.items():
        if not (path := FOLDER / f"{name}.tailcause").exists():
            make().save(path)
    for path in sorted(FOLDER.glob("*.tailcause")):
        if not (record := path.with_suffix(".figures.json")).exists():
            record.write_text(json.dumps(figures(tc.load(path)), default=np.ndarray.tolist) + "\n")
