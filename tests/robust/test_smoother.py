import numpy as np
import pytest

from tailcause.learners.variables import Variables
from tailcause.robust.smoother import Cells, Smoother


def test_it_matches_a_weighted_cubic_fitted_point_by_point():
    rng = np.random.default_rng(0)
    dose, y, weights = rng.uniform(0, 10, (55, 1)), rng.normal(size=55), rng.uniform(0.5, 2, 55)
    cells, points = Cells.of(dose, Variables.of(dose)), np.array([[1.0], [4.2], [9.0]])
    operator = Smoother(cells, points, dose_units=True).operator(1.5, cells.sums(weights), slopes=True)
    values, slopes = operator @ cells.sums(weights * y)
    for point, value, slope in zip(points[:, 0], values, slopes, strict=True):
        offset = dose[:, 0] - point
        expected = np.polyfit(offset, y, 3, w=np.sqrt(weights * np.exp(-0.5 * (offset / 1.5) ** 2)))
        assert (value, slope) == pytest.approx((expected[-1], expected[-2]), abs=1e-7)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_it_reproduces_a_quadratic_and_its_slopes(k):
    rng = np.random.default_rng(k)
    dose, points, size = rng.lognormal(0, 0.5, (1000, k)), rng.uniform(0.7, 1.5, (5, k)), np.arange(1, k + 1)
    cells = Cells.of(dose, Variables.of(dose))
    mass = cells.sums(np.ones(1000))
    found = Smoother(cells, points).operator(0.2, mass, slopes=True) @ (mass * (cells.centres @ size) ** 2)
    np.testing.assert_allclose(found[0], (points @ size) ** 2, rtol=1e-6)
    np.testing.assert_allclose(found[1:].T, 2 * np.outer(points @ size, size), rtol=1e-5)
