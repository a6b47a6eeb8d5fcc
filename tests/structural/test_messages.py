"""Warnings appear when they should, and bad options are refused."""

import jax.numpy as jnp
import numpy as np
import pytest

import tailcause as tc
from tailcause.datasets import maxima


@pytest.fixture
def noise():
    rng = np.random.default_rng(0)
    return rng.normal(size=(600, 2)), rng.normal(size=600), rng.gumbel(size=600)


def warned(result, code, **values):
    return any(f.code == code and values.items() <= f.values.items() for f in result.findings)


@pytest.mark.parametrize("n", [120, 2000])
@pytest.mark.parametrize("kind", ["randomized", "confounded", "binary", "heteroskedastic", "scale_effect"])
def test_clean_data_gives_no_warning(kind, n):
    d = maxima(kind, n, seed=1)
    assert tc.structural_dml(d.Y, d.T, d.X).warnings == ()


@pytest.mark.parametrize("n", [100, 600])
@pytest.mark.parametrize("family", ["gumbel", "gev", "linear", "gaussian"])
def test_a_wild_value_is_named_and_barely_matters(noise, family, n):
    x, t, e = (part[:n] for part in noise)
    y = x[:, 0] + t + e
    clean = tc.structural_dml(y, t, x, family)
    dirty = tc.structural_dml(np.where(np.arange(n) == 17, -9876, y), t, x, family)
    assert abs(dirty.estimate - clean.estimate) < clean.se / 2
    assert warned(dirty, "outside_range", rows=("17",)) and dirty.diagnostics["rows_outside_range"] == ("17",)


def test_a_u_shape_points_to_dose_response(noise):
    x, t, e = noise
    assert warned(tc.structural_dml(t**2 + e, t, x), "nonlinear_effect")


def test_the_wrong_shape_and_a_wrong_fixed_scale_are_reported(noise):
    x, t, e = noise
    assert warned(tc.structural_dml(t - e, t, x), "poor_fit", family="gumbel")
    assert warned(tc.structural_dml(t + 3 * e, t, x, scale=1.0), "wrong_fixed_scale", option="scale")


def test_poor_overlap_is_reported_with_the_population(noise):
    x, t, e = noise
    for treatment in (x[:, 0] + 0.1 * t, (x[:, 0] + 0.5 * t > 0) * 1.0):
        result = tc.structural_dml(treatment + e, treatment, x)
        assert warned(result, "poor_overlap", n_rows=600)


def test_a_contrast_beyond_the_data_is_reported(noise):
    x, t, e = noise
    assert warned(tc.structural_dml(t + e, t, target="mean", contrast=(0, 10)), "extrapolation", value=10)


def test_the_summary_names_the_rung(noise):
    x, t, e = (part[:200] for part in noise)
    assert "taken as constant" in tc.structural_dml(t + e, t, x).summary()
    assert "taken as linear in" in tc.structural_dml(t * (1 + x[:, 1]) + e, t, x).summary()
    repeated = tc.structural_dml(t + e, t, x, n_repeats=3)
    assert repeated.model == "network" and "3 repeated splits" in repeated.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gumble"}, "Did you mean 'gumbel'"),
        ({"scael": 1.0}, "no option 'scael'. Did you mean 'scale'"),
        ({"scale": -1}, "scale is -1, but must be"),
        ({"family": "linear", "scale": 1.0}, "scale does not apply to the linear family"),
        ({"family": "linear", "minima": True}, "minima does not apply"),
        ({"family": "linear", "target": "return_level", "period": 10}, "has no target 'return_level'"),
        ({"period": 100}, "period does not apply to the target 'beta'"),
        ({"contrast": (0, 1)}, "contrast does not apply"),
        ({"target": "return_level"}, "needs period"),
        ({"target": "return_level", "period": 1}, "period is 1, but"),
        ({"target": "exceedance"}, "needs threshold"),
        ({"target": "mean", "contrast": (1, 1)}, "with itself"),
        ({"target": "mean", "contrast": (0, 1), "at": 1}, "contrast does not apply"),
        ({"model": "linear", "epochs": 5}, "epochs does not apply"),
        ({"X": None, "n_folds": 5}, "n_folds does not apply without covariates"),
        ({"hidden_dims": 64}, "hidden_dims is 64"),
        ({"theta_dim": 2}, "theta_dim does not apply"),
        ({"loss_fn": lambda y, t, theta: np.exp(y - theta[0])}, "jax.numpy"),
        ({"loss_fn": lambda y, t, theta: (y - theta) ** 2}, "not one number"),
        ({"loss_fn": lambda y, t, theta: (y - theta[0] - theta[2] * t) ** 2}, "Pass theta_dim=3"),
        ({"loss_fn": lambda y, t, theta: jnp.abs(y - theta[0] - theta[1] * t)}, "no curvature"),
    ],
)
def test_bad_options_are_refused(noise, options, message):
    x, t, e = noise
    with pytest.raises(ValueError, match=message):
        tc.structural_dml(**{"Y": t + e, "T": t, "X": x} | options)


def test_too_few_rows_or_treated_rows_are_refused(noise):
    _, t, e = noise
    with pytest.raises(ValueError, match="15"):
        tc.structural_dml(e[:9], t[:9])
    with pytest.raises(ValueError, match="in only 2 of the rows"):
        tc.structural_dml(e, np.arange(600) < 2)


@pytest.mark.parametrize("family", ["gumbel", "linear"])
def test_a_noise_free_line_with_one_wild_point(noise, family):
    x, t, _ = (part[:100] for part in noise)
    result = tc.structural_dml(x[:, 0] + 2 * t + 50 * (np.arange(100) == 5), t, x, family)
    assert result.estimate == pytest.approx(2) and np.flatnonzero(result.outside_range).tolist() == [5]


def test_an_effect_in_the_top_two_percent_is_not_hidden():
    rng = np.random.default_rng(0)
    t = np.arange(4000) % 2
    y = rng.gumbel(size=4000) + t * (rng.random(4000) < 0.04) * rng.uniform(2000, 3000, 4000)
    location, mean = tc.structural_dml(y, t), tc.structural_dml(y, t, family="linear")
    assert mean.ci_lower < 100 < mean.ci_upper and mean.ci_lower > 50
    assert location.diagnostics["mean_effect_all_rows"] == pytest.approx(mean.estimate, rel=0.01)
    assert warned(location, "outside_range", all_rows=pytest.approx((mean.estimate, mean.se), rel=0.05))


def test_a_heap_of_zeros(noise):
    x, t, e = noise
    y = np.maximum(e - 0.7, 0)
    result = tc.structural_dml(y, t, x)
    assert warned(result, "point_mass", value=0) and result.outside_range.sum() < (y > 0).sum() / 2
    assert not tc.structural_dml(e > 4.5, t, x, "linear").outside_range.any()
    with pytest.raises(ValueError, match="does not suit these data"):
        tc.structural_dml(np.maximum(e - 2.5, 0), t, x)


def test_data_that_cannot_give_a_slope_are_refused(noise):
    x, t, e = noise
    with pytest.raises(ValueError, match="-9876 in row 3"):
        tc.structural_dml(e, np.where(np.arange(600) == 3, -9876, t))
    with pytest.raises(ValueError, match="effect is infinite"):
        tc.structural_dml((t > 0) & (e > 0), t > 0, family="logit")
    with pytest.raises(ValueError, match="only the values 0 and 1"):
        tc.structural_dml(e > 0, t)
    miscoded = tc.structural_dml(e, t, np.where(np.arange(600) == 3, -9876, x[:, 0]))
    assert warned(miscoded, "covariate_outliers", value=-9876, rows=("3",))
