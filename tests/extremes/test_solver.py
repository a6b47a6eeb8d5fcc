"""The batched numerics against slow, obvious versions of the same things."""

import numpy as np
import pytest
from scipy import optimize, stats

import tailcause as tc
from tailcause.extremes.batch import Batch, batches
from tailcause.extremes.densities import from_gumbel
from tailcause.extremes.goodness import anderson_darling, untie
from tailcause.extremes.likelihood import growth, log_likelihood
from tailcause.extremes.mle import maximum_likelihood
from tailcause.extremes.solvers import increasing_root


def draw(maxima, shape, size, seed=0):
    rng = np.random.default_rng(seed)
    return np.sort(from_gumbel(rng.gumbel(size=size) if maxima else rng.exponential(size=size), shape))


@pytest.mark.parametrize("maxima", [True, False])
@pytest.mark.parametrize("shape", [-0.3, 0.0, 3e-6, 2e-5, 0.8])
def test_likelihood_matches_scipy_and_its_own_differences(maxima, shape):
    x = draw(maxima, shape, 40)
    steps = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) * 1e-4
    theta = np.array([-0.05, 0.3, shape]) + steps
    with np.errstate(all="ignore"):
        value, gradient, hessian = log_likelihood(Batch.full(np.tile(x, (7, 1)), maxima), theta)
    model = stats.genextreme(-shape, -0.05, np.exp(0.3)) if maxima else stats.genpareto(shape, -0.05, np.exp(0.3))
    assert value[0] == pytest.approx(model.logpdf(x).sum(), rel=1e-10)
    np.testing.assert_allclose(gradient[0], (value[1:4] - value[4:]) / 2e-4, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(hessian[0], (gradient[1:4] - gradient[4:]) / 2e-4, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("shortfall", [False, True])
@pytest.mark.parametrize("shape", [-0.4, 0.0, 0.6])
def test_growth_derivatives(shape, shortfall):
    with np.errstate(all="ignore"):
        level, first, second = growth(np.full(3, 4.6), shape + np.array([0, 1e-4, -1e-4]), shortfall)
    assert first[0] == pytest.approx((level[1] - level[2]) / 2e-4, rel=1e-6)
    assert second[0] == pytest.approx((first[1] - first[2]) / 2e-4, rel=1e-6)


@pytest.mark.parametrize("maxima", [True, False])
def test_padding_changes_nothing(maxima):
    parts = [draw(maxima, 0.2, n, seed=n).round(2) + 0.01 for n in (25, 60, 41)]
    counts = np.array([len(part) for part in parts])
    ((rows, batch),) = batches(np.concatenate(parts), np.cumsum(counts) - counts, counts, np.zeros(3), maxima)
    together = maximum_likelihood(batch).theta
    for row, theta, p_value in zip(rows, together, anderson_darling(batch, together), strict=True):
        alone = Batch.full(parts[row][None], maxima)
        np.testing.assert_allclose(theta, maximum_likelihood(alone).theta[0], atol=1e-7)
        assert p_value == pytest.approx(anderson_darling(alone, theta[None])[0])


@pytest.mark.parametrize("n", [20, 100])
@pytest.mark.parametrize("shape", [-0.4, 0.0, 0.3, 1.0])
def test_every_fit_is_at_least_as_likely_as_the_truth(n, shape):
    x = draw(True, shape, (300, n))
    best = maximum_likelihood(Batch.full(x, True))
    assert best.converged.all()
    assert best.interior.mean() > (0.9 if n == 20 else 0.999)
    assert (best.value >= stats.genextreme.logpdf(x, -shape).sum(axis=1) - 1e-9).all()


@pytest.mark.parametrize(("shape", "period"), [(-0.3, 100), (0.4, 100), (0.1, 1.5), (0.1, 3)])
def test_profile_limits_lose_exactly_the_chi_square_margin(shape, period):
    x = draw(True, shape, 40, seed=3)
    fit = tc.fit_gev(x)
    found = fit.return_level(period)

    def deviance(level):
        def loss(point):
            scale, xi = np.exp(point[0]), point[1]
            loc = level - scale * stats.genextreme.isf(1 / period, -xi)
            return min(-stats.genextreme.logpdf(x, -xi, loc, scale).sum(), 1e9)

        starts = [(log_scale, xi) for log_scale in np.linspace(-1.1, 1.4, 11) for xi in np.linspace(-0.65, 0.95, 17)]
        best = optimize.minimize(loss, min(starts, key=loss), method="Nelder-Mead").fun
        return 2 * (fit.loglik + best)

    assert [deviance(found.ci_lower), deviance(found.ci_upper)] == pytest.approx([3.8415] * 2, abs=0.005)


def test_root_search_finds_roots_and_reports_those_out_of_reach():
    targets = np.array([2.0, 1e3, 1e30, -1.0])
    start = np.zeros(4)
    roots = increasing_root(lambda x, rows: np.exp(x) - targets[rows], (start, 1 - targets), start + 0.1, (-9, 9), 1e-8)
    np.testing.assert_allclose(roots, [np.log(2), np.log(1e3), np.inf, -np.inf])


def test_ties_are_spread_evenly_over_their_cell():
    spread = untie(Batch.full(np.array([[1.0, 2, 2, 3, 3, 3, 3, 7]]), True)).values[0]
    np.testing.assert_allclose(spread, [1, 1.75, 2.25, 2.625, 2.875, 3.125, 3.375, 7])


@pytest.mark.parametrize("maxima", [True, False])
def test_anderson_darling_holds_its_size_and_rejects_a_wrong_model(maxima):
    def rejected(x):
        batch = Batch.full(np.sort(x), maxima)
        return (anderson_darling(batch, maximum_likelihood(batch).theta) < 0.05).mean()

    x = draw(maxima, 0.2, (1000, 200))
    assert 0.025 < rejected(x) < 0.07
    assert rejected(np.floor(4 * x) / 4 + 0.125) < 0.1
    assert rejected(x[:100] + 3 * (np.arange(200) > 100)) > 0.9
