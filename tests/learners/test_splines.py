"""The splines against slow, obvious versions, and on the shapes that each of their mechanisms is there for."""

import numpy as np
import pytest
from scipy.special import expit

from tailcause.learners.dictionary import Dictionary
from tailcause.learners.ridge import Ridge
from tailcause.learners.splines import SplineFit
from tailcause.learners.task import Logistic, Squared, Task


def fit(x, loss, t=None, weights=None, groups=None):
    factors = np.column_stack([np.ones(len(x)), *([] if t is None else [t])])
    weights = np.ones(len(x)) if weights is None else weights
    return SplineFit(Dictionary.of(x), Task(x, loss, weights, groups, factors))


def rmse(found, truth):
    return np.sqrt(np.mean(np.square(found - truth)))


def test_held_out_values_equal_refits():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(150, 2)), rng.integers(0, 2, 150)
    y = np.sin(2 * x[:, 0]) + t * x[:, 1] + 0.3 * rng.normal(size=150)
    found = fit(x, Squared(y), t, rng.uniform(1, 2, 150))
    ridge, held_out = found.design.ridge, found.task.index(found.held_out())
    design = ridge.design.astype(float)
    for row in range(0, 150, 7):
        weighted = design.T * ridge.weights * (np.arange(150) != row)
        refit = np.linalg.solve(weighted @ design + np.diag(ridge.penalties[ridge.groups]), weighted @ y)
        assert held_out[row] == pytest.approx(design[row] @ refit, abs=1e-4)


def test_the_evidence_for_a_group_is_the_ratio_of_marginal_likelihoods():
    rng = np.random.default_rng(1)
    design, groups = rng.normal(size=(40, 6)), np.array([0, 1, 1, 1, 2, 3])
    y = design[:, 1] + rng.normal(size=40)
    ridge = Ridge(design, groups, start=2.0)
    ridge.fit(y, np.ones(40), variance=1.0)

    def log_likelihood(kept):
        covariance = np.eye(40) + (design[:, kept] / ridge.penalties[groups[kept]]) @ design[:, kept].T
        return -(y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(covariance)[1])

    expected = [log_likelihood(groups >= 0) - log_likelihood(groups != group) for group in (1, 2, 3)]
    np.testing.assert_allclose(ridge.evidence()[1:], expected, atol=1e-4)


SHAPES = {
    "a bend": (lambda x: np.sin(2 * x[:, 3]), 0.06),
    "a step": (lambda x: 2.0 * (x[:, 3] > 0.37), 0.07),
    "a corner": (lambda x: 2.0 * (x[:, 3] > 0.37) * (x[:, 7] < 0.1), 0.09),
    "a product": (lambda x: x[:, 3] * np.tanh(x[:, 7]), 0.07),
    "a triple": (lambda x: x[:, 3] + x[:, 3] * x[:, 7] * x[:, 11], 0.06),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_is_found_among_idle_covariates(name):
    rng, (shape, limit) = np.random.default_rng(2), SHAPES[name]
    x = rng.normal(size=(2000, 12))
    found = fit(x, Squared(shape(x) + 0.5 * rng.normal(size=2000))).function()
    assert rmse(found(x)[:, 0], shape(x)) < limit


def test_noise_brings_in_next_to_no_term():
    sizes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        found = fit(rng.normal(size=(500, 8)), Squared(rng.normal(size=500)), rng.integers(0, 2, 500))
        sizes.append(found.design.ridge.dof)
    assert np.mean(sizes) < 4.5  # two constants are always there


def test_a_term_of_one_arm_costs_the_other_nothing():
    rng = np.random.default_rng(3)
    x, t = rng.normal(size=(2000, 3)), (rng.random(2000) < 0.85) * 1.0
    theta = fit(x, Squared(2 * t * np.sin(2 * x[:, 0]) + 0.5 * rng.normal(size=2000)), t).function()(x)
    assert theta[:, 0].std() < 0.04


def test_a_few_strong_slopes_do_not_let_many_idle_ones_loose():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(600, 100))
    assert rmse(fit(x, Squared(x[:, 0] + 0.5 * rng.normal(size=600))).function()(x)[:, 0], x[:, 0]) < 0.1


def test_noise_that_a_cluster_shares_is_not_taken_for_a_bend():
    errors = {True: [], False: []}
    for seed in range(8):
        rng, site = np.random.default_rng(seed), np.repeat(np.arange(30), 40)
        x, y = rng.normal(size=(30, 2))[site], rng.normal(size=30)[site] + 0.3 * rng.normal(size=1200)
        for given in errors:
            errors[given].append(fit(x, Squared(y), groups=site if given else None).function()(x).std())
    assert np.mean(errors[True]) < 0.6 * np.mean(errors[False])


def test_weights_count_as_copies_do():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(3000, 2))
    y, weights = x[:, 0] + (x[:, 1] > 0) * rng.integers(0, 2, 3000), np.ones(3000)
    weights[y > x[:, 0]] = 3
    found = fit(x, Squared(y), weights=weights).function()(x)[:, 0] - x[:, 0]
    assert found[x[:, 1] > 0].mean() == pytest.approx(0.75, abs=0.03)


def test_the_logistic_fit_converges_for_a_rare_concentrated_treatment():
    rng = np.random.default_rng(1)
    marked = rng.random(8000) < 0.03
    x = np.c_[marked, rng.lognormal(size=8000), rng.normal(size=8000)]
    chance = expit(-6 + 6 * marked - 0.5 * x[:, 1])
    t = (rng.random(8000) < chance) * 1.0
    found = expit(fit(x, Logistic(t)).function()(x)[:, 0])
    assert found.mean() == pytest.approx(t.mean(), rel=0.05)
    assert np.abs(found - chance)[marked].mean() < 0.06


def test_a_bend_of_a_strong_covariate_that_is_too_faint_to_be_selected_is_still_shrunk_in():
    gains = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1000, 4))
        bends = 0.05 * (np.square(x) - 1).sum(axis=1)
        task = Task(x, Squared(x.sum(axis=1) + bends + rng.normal(size=1000)), np.ones(1000), None, np.ones((1000, 1)))
        gains.append((SplineFit(Dictionary.of(x), task).index - x.sum(axis=1)) @ bends / (bends @ bends))
    assert np.mean(gains) > 0.4


def test_a_strong_slope_that_the_search_finds_again_is_kept():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1600, 5))
        found = fit(x, Logistic((rng.random(1600) < expit(0.8 * x[:, 0] - 0.4 * x[:, 1])) * 1.0)).function()
        assert rmse(found(x)[:, 0], 0.8 * x[:, 0] - 0.4 * x[:, 1]) < 0.3


def test_a_slope_in_the_effect_that_is_too_faint_to_be_selected_is_still_shrunk_in():
    slopes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, t = rng.normal(size=(150, 3)), rng.integers(0, 2, 150)
        effects = fit(x, Squared((x[:, 0] + 0.4 * t * x[:, 0] + rng.normal(size=150)) / 1.6), t).function()(x)[:, 1]
        slopes.append(1.6 * np.polyfit(x[:, 0], effects, 1)[0])
    assert np.median(slopes) > 0.1


@pytest.mark.parametrize("reweighted", [False, True])
def test_a_ridge_that_inherits_sums_fits_as_one_that_starts_afresh(reweighted):
    rng = np.random.default_rng(0)
    design, y, weights = rng.normal(size=(300, 9)), rng.normal(size=300), rng.gamma(2, size=300)
    earlier, columns = Ridge(design[:, :7], np.arange(7)), np.array([0, 7, 5, 2, 8, 3])
    earlier.fit(-y, weights)
    heir, fresh = (Ridge(design[:, columns], np.arange(6)) for _ in range(2))
    heir.inherit(earlier, np.where(columns < 7, columns, -1))
    weights[0] += reweighted
    np.testing.assert_allclose(heir.fit(y, weights, 2), fresh.fit(y, weights, 2), atol=1e-12)
