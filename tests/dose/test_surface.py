import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.datasets import two_doses
from tailcause.errors import InputError

POINTS = np.array([(a, b) for a in (-1.5, 0, 1.5) for b in (-1.5, 0, 1.5)])


def test_two_doses_give_the_surface_and_its_partial_slopes():
    found = []
    first, second = POINTS.T
    slopes = np.column_stack([np.cos(first) + 0.25 * second, 0.6 * second + 0.25 * first])
    for seed in range(15):
        d = two_doses(0.15, seed=seed)
        r = tc.dose_response(d.Y, d.T, d.X, grid=POINTS, method="shift")
        error = r.estimate - d.surface(POINTS)
        found.append(
            [np.mean(error**2), np.mean(abs(error) < 2 * r.se), np.mean(abs(r.slope - slopes) < 2 * r.slope_se)]
        )
    square, values, slope = np.mean(found, axis=0)
    assert np.sqrt(square) < 0.09 and values > 0.9 and slope > 0.9
    assert r.contrast(POINTS[0], POINTS[8]).estimate == pytest.approx(r.estimate[8] - r.estimate[0])
    with pytest.raises(InputError, match="Fit again with that point"):
        r.contrast([0.1, 0.1], POINTS[8])


def test_three_doses_one_of_them_yes_or_no():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    t = np.column_stack([rng.uniform(0, 2, (1500, 2)), x + rng.normal(size=1500) > 0])
    r = tc.dose_response(t[:, 0] * t[:, 2] + t[:, 1] ** 2 + x + 0.3 * rng.normal(size=1500), t, x)
    truth = r.grid[:, 0] * r.grid[:, 2] + r.grid[:, 1] ** 2
    assert r.grid.shape == r.slope.shape == (98, 3) and r.warnings == ()
    assert ((r.band_lower < truth) & (truth < r.band_upper)).all() and r.se.max() < 0.15


def test_support_is_joint_and_grid_columns_match_by_name():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(0, 1, 800)})
    table["b"] = table["a"] + rng.uniform(0, 0.3, 800)
    table["y"] = table["a"] + 0.1 * rng.normal(size=800)
    r = tc.dose_response("y", ["a", "b"], data=table, grid=pd.DataFrame({"b": [0.65, 1.1], "a": [0.5, 0.1]}))
    assert r.estimate[0] == pytest.approx(0.5, abs=0.03)
    assert r.support_note.tolist() == ["", "in a gap with no rows"] and np.isnan(r.estimate[1])


def test_four_doses_are_refused():
    values = np.random.default_rng(0).normal(size=(100, 5))
    with pytest.raises(InputError, match="4 columns.*between 1 and 3"):
        tc.dose_response(values[:, 0], values[:, 1:])
