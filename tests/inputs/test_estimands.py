"""The caller chooses what is estimated, and the data never do."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.errors import InputError


def sales():
    """The treatment doubles sales of a plan that costs 120, which is worth 1.20 a visitor."""
    rng = np.random.default_rng(1)
    t, luck = np.arange(8000) % 2, rng.random(8000)
    return (
        np.select([luck < 0.01 * (1 + t), luck > 0.9], [120, rng.choice([5, 10, 15], 8000)]),
        t,
        rng.normal(size=8000),
    )


@pytest.mark.parametrize("estimator", [tc.cate, tc.dose_response])
def test_the_default_is_the_mean_and_the_headline_gives_both_answers(estimator, tmp_path):
    y, t, x = sales()
    mean, shift = estimator(y, t, x, n_folds=2), estimator(y, t, x, n_folds=2, method="shift")
    change = mean.estimate if estimator is tc.cate else mean.contrast(0, 1).estimate
    assert change == pytest.approx(y[1::2].mean() - y[::2].mean(), abs=0.02) and mean.method == "mean"
    np.testing.assert_array_equal(shift.estimate, mean.inliers.estimate)
    np.testing.assert_array_equal(shift.all_rows.estimate, mean.estimate)
    assert mean.headline() == shift.headline()
    assert f"if these {(y == 120).sum()} rows are errors" in mean.headline() and "; if they are real" in mean.headline()
    mean.report(tmp_path / "page.html")
    assert "if they are real" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="method is 'auto'"):
        estimator(y, t, x, method="auto")


def test_published_still_means_the_papers_method():
    d = tc.datasets.binary(0.1, n=300)
    assert tc.cate(d.Y, d.T, d.X, published=True).method == "huber"
    d = tc.datasets.dose("parabola", 0.1, n=200)
    assert tc.dose_response(d.Y, d.T, d.X, published=True, learner=Ridge()).method == "shift"


def test_the_curve_covers_a_mean_with_real_jumps_and_the_inliers_do_not():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x, t = rng.normal(size=(2, 400))
        y = t + x + rng.normal(size=400) + (rng.random(400) < 0.04) * rng.exponential(20, 400)
        result = tc.dose_response(y, t, x, grid=[0.0])
        covered.append([curve.ci_lower[0] < 0.8 < curve.ci_upper[0] for curve in (result, result.inliers)])
    assert np.sum(covered, axis=0)[0] >= 33 and np.sum(covered, axis=0)[1] <= 4


def test_an_l1_fit_of_the_adjusted_outcome_is_not_called_a_median():
    y, t, x = sales()
    assert "median" not in tc.dose_response(y + np.exp(x), t, x, n_folds=2, method="quantile").summary()


@pytest.mark.parametrize("fit", [tc.cate, lambda *rows: tc.structural_dml(*rows, "linear", model="constant")])
def test_an_arm_without_events_still_has_a_variance(fit):
    rng = np.random.default_rng(0)
    t = np.arange(2000) < 200
    result = fit((rng.random(2000) < 0.01) & ~t, t, rng.normal(size=2000))
    assert result.estimate < -0.005 and result.p_value > 0.05 and 0.005 < result.se < 0.01


def test_a_group_whose_arm_has_no_events_still_has_a_variance():
    rng = np.random.default_rng(1)
    t, group = np.arange(4000) % 20 < 2, np.arange(4000) % 2
    events = (rng.random(4000) < 0.01) & ~(t & (group == 0))
    assert 0.004 < tc.cate(events, t, np.c_[group, rng.normal(size=4000)]).group_effects(group).se[0] < 0.01


def test_weak_overlap_widens_the_interval_until_it_covers_what_no_row_can_show():
    covered = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1500, 2))
        barred = x[:, 0] > 1.1  # never treated, and they would have gained more
        t = (rng.random(1500) < expit(x[:, 1])) & ~barred
        result = tc.cate(x[:, 1] + t + rng.normal(size=1500), t, x)
        truth, plain = 1 + 1.5 * barred.mean(), np.std(result.psi_values) / np.sqrt(1500)
        assert not result.trimmed.any() and result.findings[-1].code == "poor_overlap"
        covered.append([result.ci_lower < truth < result.ci_upper, abs(result.estimate - truth) < 2 * plain])
    assert np.sum(covered, axis=0)[0] >= 10 and np.sum(covered, axis=0)[1] <= 8


def test_lalondes_treated_cannot_speak_for_the_whole_survey():
    import pandas as pd
    from causaldata import cps_mixtape, nsw_mixtape

    people = pd.concat([nsw_mixtape.load_pandas().data.query("treat == 1"), cps_mixtape.load_pandas().data])
    covariates = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]
    with pytest.raises(InputError, match="not identified.*trim="):
        tc.cate("re78", "treat", covariates, data=people)
