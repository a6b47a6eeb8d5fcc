import json

import numpy as np
import pandas as pd
import pytest

import tailcause as tc
from tailcause.errors import InputError
from tailcause.extremes.thresholds import forward_stop


def share(regime, draw, seeds=40, **options):
    return np.mean(
        [tc.tail_diagnostics(draw(np.random.default_rng(s)), **options).regime == regime for s in range(seeds)]
    )


@pytest.mark.parametrize(
    ("regime", "draw", "least"),
    [
        ("frechet", lambda rng: rng.pareto(1 / 0.3, 5000), 0.85),
        ("frechet", lambda rng: rng.standard_t(3, 5000) - 50, 0.85),
        ("frechet", lambda rng: rng.pareto(2, 5000).round(), 0.85),
        ("weibull", lambda rng: rng.random(5000), 0.85),
        ("weibull", lambda rng: rng.beta(2, 3, 5000), 0.85),
        ("gumbel", lambda rng: rng.exponential(size=5000), 0.75),
        ("gumbel", lambda rng: rng.normal(size=5000), 0.75),
        ("gumbel", lambda rng: rng.gamma(3, size=5000), 0.75),
    ],
)
def test_regimes(regime, draw, least):
    assert share(regime, draw) >= least


@pytest.mark.parametrize("threshold", [None, 0])
def test_thirty_exponential_values_give_an_interval_and_no_regime(threshold):
    assert share("undetermined", lambda rng: rng.exponential(size=30), threshold=threshold) == 1
    found = tc.tail_diagnostics(np.random.default_rng(0).exponential(size=30), threshold=threshold)
    assert found.shape_lower < 0 < found.shape_upper


def test_shape_of_one_and_a_half():
    found = tc.tail_diagnostics(np.random.default_rng(0).pareto(1 / 1.5, 3000))
    table = found.estimators.set_index("estimator")
    assert found.regime == "frechet" and "mean and the variance may not exist" in found.summary()
    assert "out of range" in table["status"]["GPD, PWM"]
    np.testing.assert_allclose(table["estimate"].drop("GPD, PWM"), 1.5, atol=0.45)


def test_a_light_tail_has_no_warning_and_no_doubt_about_moments():
    found = tc.tail_diagnostics(np.random.default_rng(0).normal(size=2000))
    assert (found.warnings, found.moments) == ((), "")


def test_one_wild_value_is_named_and_does_not_make_a_heavy_tail():
    x = np.random.default_rng(0).normal(size=1000)
    x[17] = -9876
    found = tc.tail_diagnostics(x, tail="absolute")
    assert found.regime == "undetermined" and found.findings[0].code == "isolated_extremes"
    assert found.findings[0].values == {"rows": ("17",), "n_rows": 1, "observed": (-9876,)}


@pytest.mark.parametrize(("factor", "shift"), [(1e3, 0), (1e-6, 0), (1, 1e6)])
def test_units_and_row_order_change_nothing(factor, shift):
    x = np.random.default_rng(1).standard_t(3, 2000)
    first, second = tc.tail_diagnostics(x), tc.tail_diagnostics(np.sort(x) * factor + shift)
    assert second.reason == first.reason
    for table, column in (("return_levels", "ci_upper"), ("stability", "threshold")):
        found = (getattr(second, table)[column] - shift) / factor
        np.testing.assert_allclose(found, getattr(first, table)[column], rtol=1e-5, atol=1e-8)
    assert second.gev.shape == pytest.approx(first.gev.shape, abs=1e-6)


def test_the_lower_tail_mirrors_the_upper_in_the_data_s_own_sign():
    x = np.random.default_rng(0).pareto(3, 2000)
    upper, lower = tc.tail_diagnostics(x, threshold=1), tc.tail_diagnostics(-x, tail="lower", threshold=-1)
    assert (lower.shape, lower.threshold) == (upper.shape, -1)
    np.testing.assert_allclose(lower.return_levels["ci_lower"], -upper.return_levels["ci_upper"])
    assert upper.shape == pytest.approx(tc.fit_gpd(x, 1).shape)


AWKWARD = {
    "ten values": lambda rng: rng.normal(size=10),
    "twelve values": lambda rng: rng.lognormal(size=12),
    "two levels": lambda rng: rng.integers(2, size=500),
    "counts": lambda rng: rng.poisson(3, 3000),
    "one non-zero": lambda rng: np.append(np.zeros(99), 1),
    "mostly zeros": lambda rng: rng.exponential(size=1000) * (rng.random(1000) < 0.05),
    "negative": lambda rng: -rng.lognormal(size=1000),
    "uniform": lambda rng: rng.random(1000),
    "two bumps": lambda rng: rng.normal(size=1000) + 20 * (rng.random(1000) < 0.03),
    "enormous": lambda rng: rng.pareto(0.08, 300),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_samples_still_give_every_table(kind):
    x = AWKWARD[kind](np.random.default_rng(0))
    found = tc.tail_diagnostics(x)
    assert found.regime != "frechet"
    assert found.reason in found.summary()
    assert sum(line["count"] for line in json.loads(json.dumps(found.to_dict(), allow_nan=False))["histogram"]) == len(
        x
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tc.tail_diagnostics([3.0] * 50), "constant at 3"),
        (lambda: tc.tail_diagnostics([1, 2]), "2 values"),
        (lambda: tc.tail_diagnostics(np.arange(50), threshold=70), "threshold 70.*49"),
        (lambda: tc.tail_diagnostics(np.arange(50), tail="uper"), "Did you mean 'upper'"),
        (lambda: tc.mean_excess(np.arange(50), [10, 70]), "threshold 70.*49"),
        (lambda: tc.choose_threshold(np.arange(100) % 3), "ties"),
        (lambda: tc.hill(-np.arange(50)), "0 positive values"),
        (lambda: tc.hill(np.arange(1, 50), k=49), "smaller k"),
        (lambda: tc.hill(np.minimum(np.arange(50), 30), k=5), "tied at 30"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_forward_stop_passes_over_one_lucky_p_value():
    assert forward_stop(np.array([0.5, 0.001, 0.4])) == 0
    assert forward_stop(np.array([0.001, 0.001, 0.12, 0.001, 0.6, 0.3])) == 4


def test_the_chosen_threshold_clears_a_body_of_another_kind():
    def chosen(seed):
        rng = np.random.default_rng(seed)
        return tc.choose_threshold(np.append(rng.uniform(0, 10, 4800), 10 + 2 * rng.pareto(4, 200))).threshold

    assert 9.95 < np.median([chosen(seed) for seed in range(10)]) < 10.5


def test_threshold_tables_match_direct_calculation():
    x = np.random.default_rng(0).pareto(4, 30_000)
    thresholds = [0.01, 1.0, np.sort(x)[-3]]
    np.testing.assert_allclose(
        tc.mean_excess(x, thresholds).table["mean_excess"], [(x[x > u] - u).mean() for u in thresholds]
    )
    stability, fit = tc.parameter_stability(x, thresholds).table, tc.fit_gpd(x, 1)
    expected = [fit.shape, fit.ci_upper["shape"], fit.scale - fit.shape]
    assert list(stability.loc[1, ["shape", "ci_upper", "modified_scale"]]) == pytest.approx(expected, abs=1e-6)
    assert np.isnan(stability["shape"][2])
    assert tc.fit_gpd(x).threshold == tc.choose_threshold(x).threshold == tc.tail_diagnostics(x).threshold


def test_hill_s_default_k_covers_where_a_fixed_tenth_is_biased():
    samples = [np.random.default_rng(seed).standard_t(3, 5000) for seed in range(100)]

    def coverage(k):
        return np.mean([found.ci_lower < 1 / 3 < found.ci_upper for found in (tc.hill(x, k) for x in samples)])

    assert coverage(None) > 0.88
    assert coverage(500) < 0.2


def test_hill_beyond_the_default_depth_and_on_a_shifted_tail():
    x = 1 + np.random.default_rng(0).pareto(2, 20_000)
    top = np.sort(x)[::-1]
    assert tc.hill(x, k=15_000).estimate == pytest.approx(np.log(top[:15_000] / top[15_000]).mean())
    assert not tc.hill(x).warnings
    assert tc.hill(x + 1000, k=500).findings[0].code == "not_power_law"


def test_groups_and_saving(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": ["heavy", "flat"] * 2000, "x": np.c_[rng.pareto(2, 2000), rng.random(2000)].ravel()})
    found = tc.tail_diagnostics("x", data=table, by="kind")
    assert list(found.table["regime"]) == ["weibull", "frechet"]
    assert tc.hill("x", data=table, by="kind")["heavy"].estimate == tc.hill(table["x"][::2]).estimate
    found["heavy"].save(tmp_path / "tail.tc")
    assert tc.load(tmp_path / "tail.tc").to_dict() == found["heavy"].to_dict()
