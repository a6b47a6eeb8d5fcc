import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.errors import InputError
from tailcause.extremes.batch import Batch
from tailcause.extremes.likelihood import log_likelihood
from tailcause.extremes.risk_sets import plotting_positions


def law(maxima, loc, scale, shape):
    return stats.genextreme(-shape, loc, scale) if maxima else stats.genpareto(shape, loc, scale)


def slow_loglik(frozen, exact, above=(), below=(), truncated=()):
    parts = frozen.logpdf(exact), frozen.logsf(above), frozen.logcdf(below), -frozen.logsf(truncated)
    return sum(part.sum() for part in parts)


def policies(seed=0, n=1500):
    """Losses with a GPD of scale 10 and shape 0.3, each with its deductible and limit."""
    rng = np.random.default_rng(seed)
    loss = stats.genpareto.rvs(0.3, 0, 10, n, random_state=rng)
    table = pd.DataFrame({"deductible": rng.choice([0, 4, 15], n), "limit": rng.choice([18, 40, 200], n)})
    return table.assign(loss=np.minimum(loss, table["limit"]), capped=loss > table["limit"])[loss > table["deductible"]]


@pytest.mark.parametrize("shape", [-0.3, 0.0, 0.4])
@pytest.mark.parametrize("maxima", [True, False])
def test_the_likelihood_is_scipys_and_its_derivatives_are_exact(maxima, shape):
    exact, theta = np.array([0.6, 0.9, 1.4, 2.5]), np.array([0.1 * maxima, 0.2, shape])
    low = -9 if maxima else 0.1  # for a heavy-tailed GEV, outside the support
    bounds = np.array([[low, 0, 0, 1], [0.5, 0, 0, 2], [2, 3, 2 * maxima, 0], [9, 0, maxima, 0]], dtype=float)
    batch = Batch(exact[None], np.array([4]), maxima, bounds=bounds[None])
    value, gradient, hessian = (part[0] for part in at(batch, theta))
    frozen = law(maxima, theta[0], np.exp(0.2), shape)
    assert value == pytest.approx(slow_loglik(frozen, exact, [2] * 3, [2, 2, 9] * maxima, [low, 0.5, 0.5]))
    for i, step in enumerate(1e-4 * np.eye(3)):
        up, down = at(batch, theta + step), at(batch, theta - step)
        assert gradient[i] == pytest.approx((up[0] - down[0])[0] / 2e-4, rel=1e-5, abs=1e-6)
        assert hessian[i] == pytest.approx((up[1] - down[1])[0] / 2e-4, rel=1e-4, abs=1e-5)


@np.errstate(all="ignore")
def at(batch, theta):
    return log_likelihood(batch, theta[None])


def test_the_liability_claims(shared_data):
    claims = pd.read_csv(shared_data / "claims.csv")
    fit = tc.fit_gpd(claims["loss"], 100_000, censored=(claims["capped"] == 1) & (claims["loss"] > 100_000))
    assert (fit.scale, fit.shape, fit.quantile(0.995).estimate) == pytest.approx((118_942, 0.4693, 816_723), rel=1e-3)

    # Claims capped at or under the threshold may have passed it, which raises the rate and nothing else.
    every = tc.fit_gpd("loss", 100_000, data=claims, censored="capped")
    assert (every.n_censored, every.shape) == (12, pytest.approx(fit.shape))
    kaplan_meier = stats.ecdf(stats.CensoredData.right_censored(claims["loss"], claims["capped"] == 1))
    assert every.exceedance_rate == pytest.approx(kaplan_meier.sf.evaluate(100_000))


def test_limits_and_deductibles_give_the_ground_up_tail():
    table = policies(n=20_000)
    fit = tc.fit_gpd("loss", 12, data=table, censored="capped", truncated_at="deductible")
    truth = stats.genpareto(0.3, 0, 10)
    assert fit.exceedance_rate == pytest.approx(truth.sf(12), rel=0.05) != (table["loss"] > 12).mean()
    level = fit.quantile(0.99)
    assert level.ci_lower < truth.ppf(0.99) < level.ci_upper and not fit.findings


def test_marks_limits_and_words_say_the_same_in_any_order():
    table = policies()
    table["word"] = np.where(table["capped"], "Yes", "no")
    fits = [
        tc.fit_gpd("loss", 10, data=table.sample(frac=1, random_state=i), censored=how, truncated_at="deductible")
        for i, how in enumerate(["capped", "limit", "word"])
    ]
    assert len({(fit.shape, fit.exceedance_rate, fit.diagnostics["fit_p_value"]) for fit in fits}) == 1


def test_marking_nothing_changes_nothing():
    x = np.random.default_rng(1).gumbel(size=300)
    for fit in (tc.fit_gev, lambda x, **more: tc.fit_gpd(x, threshold_quantile=0.7, **more), tc.fit_gpd):
        plain, marked = fit(x), fit(x, censored=np.zeros(300, dtype=bool))
        assert marked.diagnostics == pytest.approx(plain.diagnostics, rel=1e-4)
        assert marked.return_level(500).ci_upper == pytest.approx(plain.return_level(500).ci_upper)


def test_historic_floods_against_a_slow_profile():
    x = stats.genextreme.rvs(-0.1, 100, 30, 40, random_state=3)
    fit = tc.fit_gev(x, historic={"level": 220, "years": 150, "count": 3, "sizes": [260]})
    level = fit.return_level(100)

    def profile(target):
        def loss(p):
            loc = target - stats.genextreme.isf(0.01, -p[1], 0, p[0])
            return -slow_loglik(law(True, loc, *p), np.append(x, 260), [220] * 3, [220] * 146)

        return -optimize.minimize(loss, [fit.scale, fit.shape], method="Nelder-Mead", tol=1e-3).fun

    drops = [2 * (fit.loglik - profile(each)) for each in (level.estimate, level.ci_lower, level.ci_upper)]
    assert drops == pytest.approx([0, 3.841, 3.841], abs=0.02)
    assert (fit.n, fit.n_censored) == (190, 149) and level.se < tc.fit_gev(x).return_level(100).se
    mirrored = tc.fit_gev(-x, minima=True, historic={"level": -220, "years": 150, "count": 3, "sizes": [-260]})
    assert mirrored.return_level(100).ci_lower == pytest.approx(-level.ci_upper)


def test_a_truncated_gev_and_low_flows_that_stop_at_zero():
    x = stats.genextreme.rvs(-0.1, 100, 30, 4000, random_state=0)
    fit = tc.fit_gev(x[x > 85], truncated_at=85)
    assert (fit.loc, fit.scale, fit.shape) == pytest.approx((100, 30, 0.1), rel=0.03, abs=0.03)
    assert tc.fit_gev(x[x > 85]).loc > 108
    drawn = fit.plot().axes[1].lines[0].get_xydata()
    assert np.median(np.abs(drawn[:, 0] / drawn[:, 1] - 1)) < 0.01
    low = tc.fit_gev(np.maximum(160 - x, 0), minima=True, at_most=0)
    assert (low.loc, low.scale, low.shape) == pytest.approx((60, 30, 0.1), rel=0.03, abs=0.03)


def test_a_third_censored_covers_and_ignoring_it_does_not():
    rng, truth = np.random.default_rng(20_000), stats.genpareto(0.2)
    loss = truth.rvs(300 * 120, random_state=rng)
    limit = truth.isf(rng.uniform(0, 2 / 3, len(loss)))
    seen, by = np.minimum(loss, limit), np.arange(300).repeat(120)

    def coverage(**options):
        found = tc.fit_gpd(seen, 0, by=by, **options).quantile(0.99)
        return np.mean((found.ci_lower < truth.ppf(0.99)) & (truth.ppf(0.99) < found.ci_upper))

    assert 0.92 <= coverage(censored=loss > limit) <= 0.98 and coverage() < 0.5


def test_the_test_of_fit_and_the_chosen_threshold_see_through_censoring():
    rng = np.random.default_rng(0)
    loss = np.concatenate([rng.normal(10, 1, 4000), 11 + 3 * rng.pareto(3, 600)])
    seen = np.minimum(loss, 15)
    assert "poor_fit" in [each.code for each in tc.fit_gpd(seen, 8, censored=15).findings]
    chosen = tc.fit_gpd(seen, censored=15)
    assert chosen.threshold > 11 and not {"poor_fit", "threshold_rejected"} & {each.code for each in chosen.findings}
    assert chosen.quantile(0.9999).table["caution"][0] == "far beyond the data"


def test_plotting_positions_count_what_is_censored():
    values = np.arange(1.0, 10)
    assert plotting_positions(values, np.empty((0, 4))) == pytest.approx(np.arange(9, 0, -1) / 10)
    assert plotting_positions(values, np.array([[20, 10, 0, 0]])) == pytest.approx(np.arange(19, 10, -1) / 20)
    assert plotting_positions(values, np.array([[7.5, 0, 90, 0]]))[-2:] == pytest.approx([0.02, 0.01], rel=0.1)


def test_a_cluster_is_censored_if_any_of_its_values_is():
    x = np.repeat(np.random.default_rng(0).exponential(size=2000), 2)
    fit = tc.fit_gpd(np.minimum(x, 4), 2, run_length=1, censored=4)
    assert fit.n_censored == np.count_nonzero(tc.decluster(x, 2).maxima > 4)


@pytest.mark.parametrize("shape", [-0.3, 0.0, 0.5, 1.2])
def test_a_layers_cost_and_limits_against_integration_on_a_grid(shape):
    x = stats.genpareto.rvs(shape, size=150, random_state=1)
    fit = tc.fit_gpd(x, 0)
    cost = fit.layer_cost(1, 2, observations_per_period=10)
    assert cost.estimate == pytest.approx(10 * integrate.quad(law(False, 0, fit.scale, fit.shape).sf, 1, 3)[0])
    ranges = (np.linspace(fit.ci_lower[name], fit.ci_upper[name], 70) for name in ("scale", "shape"))
    frozen = law(False, 0, *(part.reshape(-1, 1) for part in np.meshgrid(*ranges)))
    inside = frozen.logpdf(x).sum(axis=1) > fit.loglik - 1.9207
    costs = 20 * frozen.sf(np.linspace(1.01, 2.99, 100)).mean(axis=1)[inside]
    assert (cost.ci_lower, cost.ci_upper) == pytest.approx((costs.min(), costs.max()), rel=0.015)
    assert (fit.layer_cost(1).table["caution"][0] == "infinite mean") == (fit.shape >= 1)
    assert fit.layer_cost(30, 1).ci_upper > 0


def test_layers_add_up_and_agree_with_the_shortfall():
    fit = tc.fit_gpd(np.random.default_rng(0).pareto(3, 3000), 1)
    start = fit.quantile(0.99).estimate
    parts = fit.layer_cost([start, start + 2], [2, np.inf])
    assert parts.estimate.sum() == pytest.approx(0.01 * (fit.expected_shortfall(0.99).estimate - start))
    assert parts.plot().axes
    for kind in ("delta", "bootstrap"):
        assert fit.layer_cost(start, 2, interval=kind).ci_upper == pytest.approx(parts.ci_upper[0], rel=0.1)


def test_groups_files_pages_and_the_command(tmp_path):
    table = pd.concat([policies(seed).assign(line=name) for seed, name in enumerate("ab")], ignore_index=True)
    table.to_csv(tmp_path / "claims.csv", index=False)
    flags = (
        "--column loss --fit gpd --threshold 10 --censored limit --truncated-at deductible --layers 50xs50 --by line"
    )
    more = ["--json", "--save", str(tmp_path / "saved"), "--report", str(tmp_path / "page.html")]
    done = CliRunner().invoke(app, ["tails", str(tmp_path / "claims.csv"), *flags.split(), *more])
    alone = tc.fit_gpd("loss", 10, data=policies(1), censored="capped", truncated_at="deductible")
    line, expected = json.loads(done.stdout)["table"][1], pytest.approx(alone.layer_cost(50, 50).ci_upper)
    assert (line["n_censored"], line["expected_cost_50_xs_50_upper"]) == (alone.n_censored, expected)
    loaded = tc.load(tmp_path / "saved")["b"]
    assert loaded.layer_cost(50, 50).ci_upper == expected
    loaded.report(tmp_path / "page.html")
    assert f"({alone.n_censored} censored)" in (tmp_path / "page.html").read_text(encoding="utf-8")


X = np.random.default_rng(0).exponential(size=400)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tc.fit_gpd(np.minimum(X, 3), 1), "censored=3"),
        (lambda: tc.fit_gpd(X, 1, censored=3), "beyond its limit of 3"),
        (lambda: tc.fit_gpd(X, 1, censored=X > 1), "only a bound"),
        (lambda: tc.fit_gpd(X, 1, censored=X > 3, method="pwm"), "use method='mle'"),
        (lambda: tc.fit_gpd(X, 1, censored=X > 3).quantile(0.99, interval="bootstrap"), "interval='profile'"),
        (lambda: tc.fit_gpd(X, 1, truncated_at=0.5), "under its truncated_at"),
        (lambda: tc.fit_gpd(X + 2, 1, truncated_at=2), "under the least truncated_at"),
        (lambda: tc.fit_gpd(X, 1, at_most=X > 3), "may not pass it"),
        (lambda: tc.fit_gpd(X, 1).layer_cost(0.5, 1), "starts below the threshold"),
        (lambda: tc.fit_gpd(X, 1).layer_cost(2, -1), "layer's width"),
        (lambda: tc.fit_gev(X).layer_cost(2), "Use fit_gpd"),
        (lambda: tc.fit_gev(X, truncated_at=0, minima=True), "does not apply to minima"),
        (lambda: tc.fit_gev(X, historic={"level": 5, "years": 50}), "how many floods"),
        (lambda: tc.fit_gev(X, historic={"level": 5, "years": 2, "count": 3}), "at least 3"),
        (lambda: tc.fit_gev(X, historic={"level": 5, "years": 9, "sizes": [4]}), "does not reach"),
        (lambda: tc.fit_gev(X, historic={"level": 5, "years": 9, "count": 1}, by=X > 1), "one site"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
