import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailcause.inference.folds import assign_folds
from tailcause.inference.influence import Uncertainty, average, combined, pool_repeats


def test_a_mean_has_its_textbook_error():
    values = np.random.default_rng(0).uniform(size=30)
    mean, contributions = average(values, np.ones(30))
    spread, textbook = Uncertainty.of(contributions), stats.ttest_1samp(values, 0)
    assert spread.se[0] == pytest.approx(stats.sem(values))
    assert mean + spread.margin(0.9)[0] == pytest.approx(textbook.confidence_interval(0.9).high)
    assert spread.p_value(mean)[0] == pytest.approx(textbook.pvalue)


def test_copies_within_a_cluster_add_no_information():
    values = np.random.default_rng(1).normal(size=25)
    copied = Uncertainty.of(average(np.repeat(values, 4), np.ones(100))[1], np.repeat(np.arange(25), 4))
    assert copied.se[0] == pytest.approx(stats.sem(values))


def test_joint_margins_run_from_pointwise_to_sidak():
    dof = np.full(8, 1e9)
    assert Uncertainty(np.ones((8, 8)), dof).joint_margin(0.95) == pytest.approx(1.96, abs=0.06)
    sidak = stats.norm.isf((1 - 0.95 ** (1 / 8)) / 2)
    assert Uncertainty(np.eye(8), dof).joint_margin(0.95) == pytest.approx(sidak, abs=0.06)


def test_disagreement_between_repeats_widens_the_error():
    estimate, spread = pool_repeats(np.array([[0.0], [2.0]]), [Uncertainty(np.eye(1), np.array([50.0]))] * 2)
    assert (estimate[0], spread.se[0]) == pytest.approx((1, np.sqrt(2)))


@given(st.integers(2, 10), st.integers(0, 99))
def test_folds_keep_clusters_whole_and_share_out_each_stratum(n_folds, seed):
    rng = np.random.default_rng(seed)
    clusters = rng.permutation(np.repeat(np.arange(30), rng.integers(1, 5, 30)))
    folds = assign_folds(len(clusters), n_folds, rng, clusters=clusters, strata=clusters < 10)
    of_cluster = [set(folds[clusters == c]) for c in range(30)]
    assert all(len(each) == 1 for each in of_cluster)
    assert np.ptp(np.bincount([each.pop() for each in of_cluster[:10]], minlength=n_folds)) <= 1


@pytest.mark.parametrize("units", [(20, 15, 30), (200, 150, 300)])
def test_many_estimates_of_low_rank_get_the_errors_and_band_of_a_full_decomposition(units, monkeypatch):
    rng = np.random.default_rng(0)
    spreads = [Uncertainty.of(rng.normal(size=(count, 400)) * np.geomspace(1e-3, 1e3, 400)) for count in units]
    quick = combined(spreads)
    bands = spreads[0].joint_margin(0.95), quick.joint_margin(0.95)
    monkeypatch.setattr("tailcause.inference.spectrum.SMALL", 400)
    full = combined(spreads)
    size = np.outer(full.se, full.se)
    np.testing.assert_allclose(quick.covariance / size, full.covariance / size, atol=1e-8)
    np.testing.assert_allclose(bands, [spreads[0].joint_margin(0.95), full.joint_margin(0.95)], rtol=1e-4)
