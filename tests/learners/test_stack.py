"""Each member of the stack on the pattern that it is there for, and the rules that hold for all of them."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import tailcause as tc
from tailcause.inference.folds import Folds
from tailcause.learners import boosting, stack
from tailcause.learners.crossfit import CrossFit, CrossFitter, clearly_lower
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.functions import Chain
from tailcause.learners.leftover import leaves_pattern
from tailcause.learners.splines import SplineFit
from tailcause.learners.task import Squared
from tailcause.nuisance.regression import calibration, conditional_mean, probability


def fitter_of(x, weights=None, groups=None, n_jobs=1):
    weights = np.ones(len(x)) if weights is None else weights
    return CrossFitter(x, weights, groups, Dictionary.of(x), Folds.of(np.arange(len(x)) % 4), 0, n_jobs)


def rmse(fit, truth):
    return np.sqrt(np.mean(np.square(fit.theta[:, 0] - truth)))


def test_the_network_finds_a_ridge_along_a_mixture_of_covariates(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1600, 12))
    truth = np.cos(x[:, 2:6].sum(axis=1)) + x[:, 2:6].sum(axis=1) / 4 + x[:, 7:].sum(axis=1) / 10
    y = truth + 0.4 * rng.normal(size=1600)
    stacked = conditional_mean(fitter_of(x), y, "y")
    monkeypatch.setattr(stack, "leaves_pattern", lambda *_: False)
    assert stacked.members["network"] > 0.3
    assert rmse(stacked, truth) < 0.5 * rmse(conditional_mean(fitter_of(x), y, "y"), truth)


def test_boosting_finds_more_steps_than_the_other_members_can(monkeypatch):
    rng = np.random.default_rng(1)
    x = rng.uniform(size=(2400, 3))
    cells = (3 * x).astype(int)
    truth = rng.normal(size=(3, 3, 3))[tuple(cells.T)]
    y = truth + 0.2 * rng.normal(size=2400)
    stacked = conditional_mean(fitter_of(x), y, "y")
    monkeypatch.setattr(boosting, "STAGES", (1,))
    assert stacked.members["boosting"] > 0.5
    assert rmse(stacked, truth) < 0.95 * rmse(conditional_mean(fitter_of(x), y, "y"), truth)


def test_exported_trees_predict_as_lightgbm_does():
    rng = np.random.default_rng(2)
    x = np.c_[rng.normal(size=(500, 2)), rng.integers(0, 3, 500)]
    booster = lightgbm.train(boosting.SETTINGS | {"objective": "l2"}, lightgbm.Dataset(x, x.prod(axis=1)), 20)
    np.testing.assert_allclose(boosting._trees(booster)(2 * x)[:, 0], booster.predict(2 * x), atol=1e-12)


def test_a_smooth_outcome_pays_for_the_splines_alone():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(1500, 4))
    assert conditional_mean(fitter_of(x), np.sin(x[:, 0]) + rng.normal(size=1500), "y").members == {"splines": 1.0}


def test_the_test_for_a_leftover_pattern_has_its_size_and_knows_clusters():
    found = {"noise": [], "clusters": [], "clusters ignored": []}
    for seed in range(40):
        rng, site = np.random.default_rng(seed), np.repeat(np.arange(100), 5)
        x, noise = rng.normal(size=(100, 3))[site], rng.normal(size=500)
        shared = noise + rng.normal(size=100)[site]
        for name, y, groups in (("noise", noise, None), ("clusters", shared, site), ("clusters ignored", shared, None)):
            found[name].append(leaves_pattern(fitter_of(x, groups=groups).task(Squared(y)), np.zeros(500), np.ones(3)))
    assert np.mean(found["noise"]) < 0.2 and np.mean(found["clusters"]) < 0.5 < 0.9 < np.mean(found["clusters ignored"])


def test_weights_are_the_best_mixture_on_a_grid():
    rng = np.random.default_rng(4)
    y = rng.normal(size=500)
    thetas = [y[:, None] + size * rng.normal(size=(500, 1)) for size in (1, 2)] + [-y[:, None]]
    members = [CrossFit(theta, (Chain(),), {name: 1.0}) for name, theta in zip("abc", thetas, strict=True)]
    task = fitter_of(rng.normal(size=(500, 1))).task(Squared(y))
    grid = [(a, b, 1 - a - b) for a in np.linspace(0, 1, 101) for b in np.linspace(0, 1 - a, 101)]
    best = min(task.total(np.hstack(thetas) @ weights) for weights in grid)
    mixed = stack.blend(task, members)
    assert task.total(mixed.theta[:, 0]) <= best and sum(mixed.members.values()) == pytest.approx(1)


def test_the_splines_choose_their_terms_inside_the_folds():
    rng = np.random.default_rng(5)
    x, t = rng.normal(size=(800, 4)), rng.integers(0, 2, 800)
    y, own = x[:, 0] * t + rng.normal(size=800), np.arange(800) % 4 == 0
    fits = [conditional_mean(fitter_of(x), each, "y", treatment=t) for each in (y, y + own * 0.3 * np.sin(x[:, 1]))]
    np.testing.assert_allclose(fits[0].theta[own], fits[1].theta[own], atol=2e-3)
    assert np.abs(fits[0].theta - fits[1].theta)[~own].max() > 0.03


def test_no_effect_is_predicted_beyond_those_that_both_arms_saw(monkeypatch):
    rng = np.random.default_rng(2)
    x = np.c_[rng.normal(size=(2000, 2)), rng.lognormal(0, 1.2, 2000)]
    t = rng.random(2000) < np.where(x[:, 2] > 3, 0, 0.5)
    effect = np.minimum(x[:, 2], 3) * x[:, 1]
    y, far = x[:, 0] + t * effect + 0.5 * rng.normal(size=2000), np.r_[x, 1000 * x]

    def largest():
        return np.abs(conditional_mean(fitter_of(x), y, "y", treatment=t).function(far)[:, 1]).max()

    assert largest() < 1.3 * np.abs(effect).max()
    monkeypatch.setattr(stack, "bounded", lambda function, *_: function)
    assert largest() > 2 * np.abs(effect).max()


def test_one_row_does_not_set_the_range_of_the_predictions():
    rng = np.random.default_rng(8)
    x = rng.normal(size=(1600, 3))
    x[:8, :2] = 3.5 + rng.random((8, 2)) / 10
    t = (np.arange(1600) > 0) & ((np.arange(1600) < 8) | (rng.random(1600) < 0.5))
    y = x[:, 0] + t + 0.1 * rng.normal(size=1600)
    y[0] = 300
    untreated = conditional_mean(replace(fitter_of(x), splines_only=True), y, "y", treatment=t).theta[1:8, 0]
    assert np.abs(untreated).max() < 50


def test_one_row_neither_makes_nor_drowns_the_evidence_for_a_learner():
    noise = np.random.default_rng(9).normal(size=1000)
    assert not clearly_lower(np.r_[noise, -1e4], 2) and clearly_lower(np.r_[noise - 0.2, -1e4], 2)
    assert not clearly_lower(np.r_[noise - 0.2, 1e4], 2)


def test_a_chance_that_levels_off_is_not_carried_on_to_zero(monkeypatch):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(4000, 3))
    t = rng.random(4000) < 0.15 + 0.7 * expit(2 * x[:, 0] + 2 * x[:, 1] * x[:, 2])

    def largest_weight():
        chance = probability(replace(fitter_of(x), splines_only=True), t, "t").theta[:, 0]
        return np.max(1 / np.where(t, chance, 1 - chance))

    calibrated = largest_weight()
    monkeypatch.setattr("tailcause.nuisance.regression.calibration", lambda *_: expit)
    assert calibrated < 15 and largest_weight() > 2 * calibrated


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0.1, 0), (0.05, 0.3)])
def test_calibration_recovers_a_logistic_curve_with_limits(low, high):
    rng = np.random.default_rng(0)
    log_odds, grid = 3 * rng.normal(size=40_000), np.linspace(-8, 8, 33)

    def truth(values):
        return low + (1 - low - high) * expit(0.3 + 1.2 * values)

    fitted = calibration(log_odds, (rng.random(40_000) < truth(log_odds)) * 1.0, np.ones(40_000))
    np.testing.assert_allclose(fitted(grid), truth(grid), atol=0.015)
    assert low or fitted(grid)[0] < 1e-3


def test_a_parabola_costs_the_splines_few_degrees_of_freedom():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    fitter = fitter_of(x)
    fit = SplineFit(fitter.dictionary, fitter.task(Squared((x[:, 0] ** 2 + rng.normal(size=2000)) / 2)))
    assert fit.design.ridge.dof < 5 and np.std(2 * fit.index - x[:, 0] ** 2) < 0.1


def test_a_users_learner_is_seeded_and_never_sees_its_own_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    shuffled = RidgeCV(np.geomspace(0.01, 1000, 20), cv=KFold(2, shuffle=True))
    for learner in (make_pipeline(RandomForestRegressor(10)), shuffled):
        first, second = (conditional_mean(fitter_of(x, n_jobs=jobs), y, "y", learner=learner).theta for jobs in (1, 2))
        np.testing.assert_array_equal(first, second)
        assert abs(np.corrcoef(first[:, 0], y)[0, 1]) < 0.25
    assert shuffled.cv.random_state is None


@pytest.mark.parametrize(
    "learner",
    [Ridge(), make_pipeline(Ridge()), GridSearchCV(Ridge(), {"alpha": [1]}, cv=2), KNeighborsRegressor(300)],
    ids=lambda learner: type(learner).__name__,
)
@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_weights_reach_any_learner(learner):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(800, 1)), rng.normal(size=800)
    weights = np.exp(y)
    found = conditional_mean(fitter_of(x, weights), y, "y", learner=learner).theta
    assert found.mean() == pytest.approx(np.average(y, weights=weights), abs=0.12)


def test_a_classifier_serves_a_yes_no_outcome_and_a_count_model_sees_no_negative_value():
    rng = np.random.default_rng(2)
    x, t = rng.normal(size=(600, 2)), rng.integers(0, 2, 600)
    won, counts = x[:, 0] + t + rng.logistic(size=600) > 0, rng.poisson(np.exp(0.5 * x[:, 0] + 0.5 * t))
    for y, learner in ((3 + 2 * won, LogisticRegression()), (counts + 30 * (np.arange(600) < 3), PoissonRegressor())):
        ours, theirs = tc.cate(y, t, x), tc.cate(y, t, x, learner=learner)
        assert abs(ours.estimate - theirs.estimate) < ours.se
    with pytest.raises(tc.InputError, match="is a classifier"):
        tc.cate(counts, t, x, learner=LogisticRegression())
