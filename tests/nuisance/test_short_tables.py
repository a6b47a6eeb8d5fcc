"""What a short table or a small arm changes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import tailcause as tc


def table(bent, n=200, p=5, seed=0):
    """If `bent`, a wave along a mixture of three covariates drives both the treatment and the outcome."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    index = X[:, :3].sum(axis=1) / np.sqrt(3)
    shape = 2 * np.sin(2 * index) if bent else index
    T = (rng.random(n) < 0.1 + 0.8 * expit(shape)) * 1.0
    return shape + T + rng.normal(size=n), T, X


FITS = {
    "cate": tc.cate,
    "structural_dml": lambda *rows: tc.structural_dml(*rows, "gaussian"),
    "dose_response": tc.dose_response,
}


@pytest.mark.parametrize("name", FITS)
def test_a_pattern_that_the_terms_miss_widens_the_interval_and_is_named(name):
    result = FITS[name](*table(bent=True))
    effect = result.contrast(0, 1) if name == "dose_response" else result
    assert effect.ci_lower < 1 < effect.ci_upper
    assert abs(effect.estimate - 1) > 0.5, "the design no longer needs the allowance"
    assert "unlearned_confounding" in [each.code for each in result.findings]
    assert "Gaussian process" in result.methods


@pytest.mark.parametrize("name", FITS)
def test_the_allowance_follows_the_units(name):
    Y, T, X = table(bent=True)
    plain, scaled = FITS[name](Y, T, X), FITS[name](1000 * Y + 5, 10 * T + 3, X * [1, 10, 100, 0.1, 1])
    assert scaled.diagnostics["bias_allowance"] == pytest.approx(plain.diagnostics["bias_allowance"], rel=0.01)


def test_quantiles_and_several_arms_are_widened_too():
    Y, T, X = table(bent=True, n=300)
    median = tc.quantile_effects(Y, T, X, quantiles=[0.5])
    assert median.ci_lower < 1 < median.ci_upper
    arms = tc.cate(Y, T * (1 + np.arange(300) % 2), X, control=0)
    assert np.all((arms.ci_lower < 1) & (arms.ci_upper > 1))


@pytest.mark.parametrize("p", [5, 40])
def test_plain_confounding_gets_no_allowance(p):
    assert max(tc.cate(*table(False, p=p, seed=seed)).diagnostics["bias_allowance"] for seed in range(3)) < 0.2


@pytest.mark.parametrize(("treated", "folds"), [(100, "10 folds"), (500, "5 folds")])
def test_a_small_arm_gets_more_folds(treated, folds):
    Y, _, X = table(bent=False, n=1000, p=3)
    assert tc.cate(Y, np.arange(1000) < treated, X).diagnostics["cross_fitting"] == folds


def test_groups_share_the_allowance_and_their_differences_do_not():
    Y, T, X = table(bent=True)
    result = tc.cate(Y, T, X)
    bare = replace(result, scores=replace(result.scores, bias=0.0))
    groups, plain = (each.group_effects(X[:, 4] > 0) for each in (result, bare))
    assert np.all(groups.ci_lower < 1) and np.all(groups.se > result.se) and np.all(plain.se < result.se)
    assert groups.joint_p_value == pytest.approx(plain.joint_p_value)
    line, plain = (each.projection(X[:, 4]) for each in (result, bare))
    assert line.se[0] > 2 * plain.se[0] and line.se[1] == plain.se[1]
