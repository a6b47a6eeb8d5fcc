"""Each safeguard of the curve, on the kind of data that it is there for."""

import numpy as np

import tailcause as tc


def test_a_bend_that_is_plain_in_the_dose_and_faint_in_the_outcome_is_adjusted_for():
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 5))
        bend = x[:, 0] * x[:, 1] + 1.4 * np.cos(2 * x[:, 2]) + 0.7 * x[:, 3] ** 2 - 0.7
        t = bend + rng.normal(size=300)
        curve = tc.dose_response(x[:, 0] + 0.3 * bend + t + rng.normal(size=300), t, x, grid=[-1, 1])
        errors.append(curve.contrast(-1, 1).estimate - 2)
    assert abs(np.mean(errors)) < 0.15


def test_a_few_extremes_are_not_handed_to_a_covariate_that_happened_to_be_high():
    rng = np.random.default_rng(0)
    t, x = rng.integers(4, size=1000) * 1.0, rng.normal(size=(1000, 2))
    y = t + x[:, 0] + rng.normal(size=1000)
    x[:, 1] += t
    wave = np.argsort(x[:, 1] * (t == 3))[[-1, -8, -15, -30]]
    y[wave] += 200
    curve = tc.dose_response(y, t, x)
    assert np.abs(curve.all_rows.estimate - curve.inliers.estimate)[:3].max() < 0.05


def test_a_dose_whose_few_rows_agree_by_chance_has_the_error_that_the_noise_implies():
    rng = np.random.default_rng(1)
    t = np.repeat([0.0, 1, 2], [200, 200, 6])
    curve = tc.dose_response(t + rng.normal(size=406) * np.where(t == 2, 0.01, 1), t)
    assert curve.se[2] > 0.5 / np.sqrt(6)


def test_a_pattern_of_the_outcome_alone_is_learned_for_the_sake_of_precision():
    rng = np.random.default_rng(2)
    x, t = rng.normal(size=(1200, 4)), rng.normal(size=1200)
    y = t + 2 * np.cos(x.sum(axis=1)) + 0.3 * rng.normal(size=1200)
    curve = tc.dose_response(y, t, x, grid=[-1, 1])
    assert curve.diagnostics["outcome_learners"].get("network", 0) > 0.5 and curve.contrast(-1, 1).se < 0.06
