"""The built-in learners against slow, obvious versions."""

import numpy as np
import pytest
from scipy.special import expit

from tailcause.heterogeneous.splines import held_out, logistic_spline, mean_spline
from tailcause.robust.regression import Problem


@pytest.mark.parametrize("folds", [None, np.arange(120) % 4])
def test_held_out_predictions_equal_refits(folds):
    rng = np.random.default_rng(0)
    x, used = rng.normal(size=(120, 2)), np.arange(120) % 3 > 0
    y = np.sin(2 * x[:, 0]) + 0.3 * rng.normal(size=120)
    fit = mean_spline(Problem.of(y[used], x[used], weights=rng.uniform(1, 2, 80)), free_slopes=True)
    design, weights = fit.model.basis.design(x, x[:, :0]), np.zeros(120)
    weights[used] = fit.ridge.weights
    unit, penalty = np.arange(120) if folds is None else folds, np.diag(fit.ridge.penalties[fit.ridge.groups])
    expected = []
    for row in range(120):
        weighted = design.T * weights * (unit != unit[row])
        expected.append(design[row] @ np.linalg.solve(weighted @ design + penalty, weighted @ y))
    np.testing.assert_allclose(held_out(fit, x, used, folds), expected, atol=1e-4)


def test_the_logistic_fit_converges_for_a_rare_concentrated_treatment():
    rng = np.random.default_rng(1)
    marked = rng.random(8000) < 0.03
    x = np.c_[marked, rng.lognormal(size=8000), rng.normal(size=8000)]
    chance = expit(-6 + 6 * marked - 0.5 * x[:, 1])
    t = (rng.random(8000) < chance) * 1.0
    found = expit(logistic_spline(Problem.of(t, x)).model.predict(x))
    assert found.mean() == pytest.approx(t.mean(), rel=0.05)
    assert np.abs(found - chance)[marked].mean() < 0.06
