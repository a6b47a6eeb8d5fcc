import numpy as np
import pytest
from scipy import optimize, stats

from tailcause.robust import losses
from tailcause.robust.scale import low_scale, mad

ALL = [losses.SQUARED, losses.HUBER, losses.TUKEY, losses.ABSOLUTE, losses.welsch(), losses.rejection()]
NORMAL = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)


@pytest.mark.parametrize("loss", [*ALL, losses.winsorised()])
def test_weights_fall_from_one_and_survive_any_size(loss):
    z = np.array([0, 0.1, 1, 3, 10, 1e3, 1e200])
    weights = loss.weights(z)
    assert weights[0] == 1 and (np.diff(weights) <= 0).all() and weights.min() >= 0
    np.testing.assert_array_equal(weights, loss.weights(-z))
    assert np.isfinite(loss.curvature(z)).all()


@pytest.mark.parametrize("loss", [losses.HUBER, losses.TUKEY, losses.welsch()])
def test_constants_give_95_percent_efficiency(loss):
    score = NORMAL * loss.weights(NORMAL)
    assert np.mean(score * NORMAL) ** 2 / np.mean(score**2) == pytest.approx(0.95, abs=0.002)
    assert loss.curvature(NORMAL).mean() == pytest.approx(np.mean(score * NORMAL), rel=0.03)


def test_reweighting_finds_the_huber_location():
    y = np.random.default_rng(0).exponential(2, 300)
    z = losses.HUBER.minimise(y - np.median(y), lambda w: y - np.average(y, weights=w))
    root = optimize.brentq(lambda m: np.clip(y - m, -1.345, 1.345).sum(), 0, 10)
    assert (y - z)[0] == pytest.approx(root, abs=1e-3)


def test_low_scale_holds_where_the_mad_breaks():
    assert mad(NORMAL) == pytest.approx(1, abs=1e-3) and low_scale(NORMAL) == pytest.approx(1, abs=1e-3)
    spoilt = np.concatenate([NORMAL, np.full(22_000, 100.0)])
    assert low_scale(spoilt) < 2.5 and mad(spoilt) > 100
