"""Group effects, the projection and sensitivity, on scores alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tailcause.data.rows import Rows
from tailcause.errors import InputError
from tailcause.inference.groups import group_means
from tailcause.inference.influence import Uncertainty, average
from tailcause.results.average import AverageEffect
from tailcause.results.scores import Scores


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Mean(AverageEffect):
    def headline(self):
        return "The mean."

    def details(self):
        return self.further_details()

    def to_frame(self):
        return pd.DataFrame({"estimate": [self.estimate]})


def effect_of(psi, weights=None, clusters=None, rows=None, **scores):
    weights = np.ones(len(psi)) if weights is None else weights
    rows = rows or Rows.of(len(psi))
    estimate, parts = average(psi, weights)
    spread = Uncertainty.of(parts, clusters)
    return Mean(
        outcome="cost",
        estimate=estimate,
        se=spread.se[0],
        ci_lower=estimate - spread.margin(0.95)[0],
        ci_upper=estimate + spread.margin(0.95)[0],
        p_value=spread.p_value(estimate)[0],
        level=0.95,
        psi_values=rows.expand(psi),
        scores=Scores(rows, weights, clusters, **scores),
    )


def test_group_effects_are_each_groups_mean_and_standard_error():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"psi": rng.normal(size=300), "g": rng.choice(["b", "a", "c"], 300)})
    found = effect_of(table.psi.to_numpy()).group_effects("g", table)
    assert found.names == ("a", "b", "c")
    np.testing.assert_allclose(found.estimate, table.groupby("g").psi.mean())
    np.testing.assert_allclose(found.se, table.groupby("g").psi.sem())
    assert (found.band_lower < found.ci_lower).all()


def test_projection_is_weighted_least_squares_with_hc2_errors():
    rng = np.random.default_rng(1)
    x, w = rng.normal(size=(200, 2)) * [1, 1e4] + [2000, 0], rng.uniform(0.5, 2, 200)
    psi = x[:, 0] + rng.normal(size=200)
    design = np.column_stack([np.ones(200), x])
    pull = np.linalg.pinv(design * np.sqrt(w)[:, None]) * np.sqrt(w)
    residuals = psi - design @ (pull @ psi)
    se = np.sqrt(pull**2 @ (residuals**2 / (1 - np.diag(design @ pull))))
    found = effect_of(psi, w).projection(x)
    np.testing.assert_allclose(found.estimate, pull @ psi, rtol=1e-6)
    np.testing.assert_allclose(found.se, se, rtol=1e-6)
    assert found.joint_p_value < 1e-6


def test_unequal_clusters_get_the_jackknife_of_the_mean():
    rng = np.random.default_rng(2)
    site = np.repeat(np.arange(8), [60, 20, 10, 5, 5, 3, 2, 1])
    psi, share = rng.normal(size=8)[site] + rng.normal(size=106), np.full(106, 1 / 106)
    without = np.array([psi[site != each].mean() for each in range(8)])
    expected = np.sqrt(7 / 8 * np.square(without - psi.mean()).sum())
    assert Uncertainty.of(share * (psi - psi.mean()), site, leverage=share).se.item() == pytest.approx(expected)
    assert group_means(psi, 0 * site, share, site)[1].se.item() == pytest.approx(expected)


def test_projection_on_a_category_agrees_with_group_effects():
    rng = np.random.default_rng(2)
    groups = pd.Series(np.repeat(["a", "b"], [150, 90]), name="g")
    result = effect_of(rng.normal(size=240), clusters=np.arange(240) // 6)
    by_group, line = result.group_effects(groups), result.projection(groups)
    assert line.names == ("intercept", "g=b")
    np.testing.assert_allclose(np.cumsum(line.estimate), by_group.estimate)
    np.testing.assert_allclose(line.se[1], np.hypot(*by_group.se), rtol=0.05)


def test_joint_intervals_cover_with_clusters_and_miss_without():
    rng = np.random.default_rng(3)
    clusters = np.arange(480) // 8
    covered, rejected = {"joint": [], "pointwise": [], "unclustered": []}, []
    for _ in range(200):
        psi = rng.normal(size=60)[clusters] + rng.normal(size=480)
        found, naive = (effect_of(psi, clusters=c).group_effects(clusters % 6) for c in (clusters, None))
        covered["joint"].append((found.band_lower * found.band_upper < 0).all())
        covered["pointwise"].append((found.ci_lower * found.ci_upper < 0).all())
        covered["unclustered"].append((naive.band_lower * naive.band_upper < 0).all())
        rejected.append(found.joint_p_value < 0.05)
    assert np.mean(covered["joint"]) > 0.91
    assert np.mean(covered["pointwise"]) < 0.85
    assert np.mean(covered["unclustered"]) < 0.6
    assert np.mean(rejected) < 0.09


def test_groups_line_up_with_the_input_when_rows_were_left_out():
    index = pd.Index([f"r{i}" for i in range(60)])
    rows = Rows.of(60, index).keep(np.arange(60) % 3 > 0)
    result = effect_of((rows.kept >= 30) + np.tile([0.1, -0.1], 20), rows=rows)
    groups = pd.Series(np.arange(60) >= 30, index)
    np.testing.assert_allclose(result.group_effects(groups).estimate, [0, 1], atol=1e-12)
    with pytest.raises(InputError, match="index"):
        result.group_effects(groups[::-1])
    with pytest.raises(InputError, match="40 rows"):
        result.projection(np.arange(40.0))


def test_a_group_that_is_small_or_all_treated_gets_no_number():
    groups = np.repeat(["big", "one arm", "tiny"], [50, 30, 2])
    treated = (np.arange(82) % 2 == 0) | (groups == "one arm")
    result = effect_of(np.random.default_rng(4).normal(size=82), treated=treated)
    found = result.group_effects(groups)
    assert np.isfinite(found.se).tolist() == [True, False, False]
    assert found.findings[0].code == "small_groups" and found.findings[0].values["groups"] == ("one arm", "tiny")
    assert np.isfinite(result.projection(groups).se).tolist() == [True, False, False]
    assert found.findings[0] in result.including(groups=found).findings


@pytest.mark.parametrize(
    ("covariates", "message"),
    [(np.ones(30), "constant"), (np.c_[np.arange(30), 2.0 * np.arange(30)], "linear combinations"), ([], "empty")],
)
def test_a_projection_that_is_not_defined_is_refused(covariates, message):
    with pytest.raises(InputError, match=message):
        effect_of(np.random.default_rng(5).normal(size=30)).projection(covariates)


def partialled(y, t):
    """The effect in a linear model without covariates, with what its omitted-variable bound needs."""
    y, t = y - y.mean(), t - t.mean()
    slope, riesz = y @ t / (t @ t), t / t.var()
    residual = y - slope * t
    return effect_of(slope + riesz * residual, riesz_square=2 / t.var() - riesz**2, residual_square=residual**2)


def test_the_bound_is_the_bias_of_leaving_out_a_linear_confounder():
    rng = np.random.default_rng(6)
    hidden = rng.normal(size=500)
    t = 0.5 * hidden + rng.normal(size=500)
    y = t + hidden + rng.normal(size=500)

    def fit(target, *columns):
        coefficients, squares, *_ = np.linalg.lstsq(np.column_stack([*columns, np.ones(500)]), target)
        return coefficients[0], squares[0]

    long_slope, long_squares = fit(y, t, hidden)
    bounds = partialled(y, t).sensitivity(1 - long_squares / fit(y, t)[1], 1 - fit(t, hidden)[1] / fit(t)[1])
    assert bounds.lower == pytest.approx(long_slope)


@pytest.mark.parametrize("sign", [1, -1])
def test_robustness_values_bring_the_bounds_to_the_null(sign):
    rng = np.random.default_rng(7)
    t = rng.normal(size=400)
    result = partialled(sign * (0.5 * t + rng.normal(size=400)), t)
    found = result.sensitivity(0, 0, null=sign * 0.1, correlation=0.7)
    assert (found.ci_lower, found.ci_upper) == pytest.approx((result.ci_lower, result.ci_upper))
    side = "lower" if sign > 0 else "upper"
    for share, limit in ((found.robustness_value, side), (found.robustness_value_ci, f"ci_{side}")):
        assert getattr(result.sensitivity(share, share, correlation=0.7), limit) == pytest.approx(sign * 0.1)
    assert "unmeasured confounder" in result.summary()
    assert result.sensitivity(null=result.estimate + result.se).robustness_value_ci == 0


def test_sensitivity_refuses_bad_shares_and_fits_without_a_bound():
    result = effect_of(np.arange(20.0))
    with pytest.raises(InputError, match="treatment_share is 3"):
        result.sensitivity(0.03, 3)
    with pytest.raises(InputError, match="no omitted-variable bound"):
        result.sensitivity()
    assert "confounder" not in result.summary()


def test_bounds_agree_with_doubleml():
    """The reference is from DoubleML 0.11.4, given the true models: `python -m benchmarks.sensitivity`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 3))
    chance = 1 / (1 + np.exp(-0.6 * x[:, 0]))
    treated, noise = rng.random(2000) < chance, rng.normal(size=2000)
    riesz = np.where(treated, 1 / chance, -1 / (1 - chance))
    riesz_square = 2 / (chance * (1 - chance)) - riesz**2
    found = effect_of(0.5 + riesz * noise, riesz_square=riesz_square, residual_square=noise**2).sensitivity(0.05, 0.05)
    assert (found.lower, found.upper, found.robustness_value) == pytest.approx((0.467365, 0.679356, 0.241647), abs=2e-6)
    # Ours are t limits, and theirs normal.
    limits = (found.ci_lower, found.ci_upper, found.robustness_value_ci)
    assert limits == pytest.approx((0.375663, 0.770990, 0.206877), abs=2e-4)


def test_the_outcome_cannot_make_groups_or_a_projection():
    table = pd.DataFrame({"cost": np.random.default_rng(8).normal(size=60)})
    result = effect_of(table.cost.to_numpy())
    with pytest.raises(InputError, match="'cost' is the outcome"):
        result.group_effects(table.cost > 0)
    with pytest.raises(InputError, match="'cost' is the outcome"):
        result.projection("cost", table)


def test_a_projection_on_dates_gives_its_unit():
    dates = pd.Series(pd.date_range("2001-01-01", periods=60, freq="MS"), name="day")
    found = effect_of(dates.diff().dt.days.fillna(0).cumsum().to_numpy()).projection(dates)
    assert found.estimate[1] == pytest.approx(1) and "per day" in found.summary()
