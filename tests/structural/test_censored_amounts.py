import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.errors import InputError
from tailcause.structural.problem import family_problem

LAWS = {
    "gamma": lambda m, k: stats.gamma(np.exp(k), scale=np.exp(m - k)),
    "lognormal": lambda m, k: stats.lognorm(np.exp(k), scale=np.exp(m)),
    "weibull": lambda m, k: stats.weibull_min(np.exp(k), scale=np.exp(m)),
}
BOUNDS = {"censored": "limit", "truncated_at": "floor"}


def claims(n, family="lognormal", seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    t = rng.random(n) < 1 / (1 + np.exp(-a))
    loss = LAWS[family](5 + 0.4 * a + 0.5 * t, 0 * a).rvs(random_state=rng)
    limit, floor = rng.uniform(150, 500, n), rng.choice([0, 60], n)
    table = pd.DataFrame({"a": a, "t": t * 1, "loss": np.minimum(loss, limit), "limit": limit, "floor": floor})
    return table[loss > floor]


def slow_losses(law, y, censored, floor):
    return -np.where(censored, law.logsf(y), law.logpdf(y)) + law.logsf(floor)


@pytest.mark.parametrize("log_shape", [-1.5, 0.0, 2.0])
@pytest.mark.parametrize("family", LAWS)
def test_the_loss_and_its_derivatives_are_scipys(family, log_shape):
    y, bounds = np.array([0.3, 0.9, 1.4, 1.6]), np.array([[0, 0], [1, 0], [0, 0.8], [1, 1.1]])
    problem = family_problem(tc.get_family(family), y, None, np.ones(4), None, {})
    problem, theta = replace(problem, bounds=bounds), np.tile([0.1, log_shape], (4, 1))

    def slow(*moves):
        return slow_losses(LAWS[family](*(theta + sum(moves)).T), y, *bounds.T)

    gradient, hessian = problem.derivatives(theta)
    assert problem.values(theta) == pytest.approx(slow())
    for j, one in enumerate(1e-3 * np.eye(2)):
        assert gradient[:, j] == pytest.approx((slow(one) - slow(-one)) / 2e-3, rel=1e-3, abs=1e-5)
        for k, other in enumerate(1e-3 * np.eye(2)):
            bend = (slow(one, other) - slow(one, -other) - slow(-one, other) + slow(-one, -other)) / 4e-6
            assert hessian[:, j, k] == pytest.approx(bend, rel=1e-3, abs=1e-4)


def test_without_covariates_it_is_the_maximum_likelihood():
    family = "lognormal"
    table = claims(1500, family)

    def loss(p):
        law = LAWS[family](p[0] + p[1] * table["t"], p[2] + p[3] * table["t"])
        return slow_losses(law, table["loss"], table["loss"] == table["limit"], table["floor"]).sum()

    best = optimize.minimize(loss, [5, 0.8, 0, 0])
    fit = tc.structural_dml("loss", "t", None, family, data=table, **BOUNDS)
    assert fit.estimate == pytest.approx(best.x[1], abs=0.1 * fit.se)
    assert fit.models["log likelihood"].max() == pytest.approx(-best.fun, abs=0.1)


def test_a_cross_fitted_effect_and_a_chance_beyond_the_limits():
    table = claims(4000)
    shared = {"X": ["a"], "family": "lognormal", "data": table}
    fit, ignored = tc.structural_dml("loss", "t", **shared, **BOUNDS), tc.structural_dml("loss", "t", **shared)
    assert fit.model == "network" and fit.ci_lower < 0.5 < fit.ci_upper and ignored.ci_upper < 0.4
    assert not fit.findings and "lower bounds" in fit.methods
    chance = tc.structural_dml("loss", "t", **shared, **BOUNDS, target="exceedance", threshold=800, at=1)
    assert chance.ci_lower < LAWS["lognormal"](5.5 + 0.4 * table["a"], 0).sf(800).mean() < chance.ci_upper


def test_one_limit_in_any_order_by_group_and_from_the_command(tmp_path):
    table = claims(600).assign(loss=lambda t: t["loss"].clip(upper=150), line=lambda t: np.arange(len(t)) % 2)
    shared = {"X": ["a"], "family": "lognormal", "censored": 150, "truncated_at": "floor"}
    alone = tc.structural_dml("loss", "t", data=table.query("line == 1")[::-1], **shared)
    table.to_csv(tmp_path / "claims.csv", index=False)
    flags = (
        "--outcome loss --treatment t --covariates a --family lognormal --censored 150 --truncated-at floor --by line"
    )
    more = ["--json", "--save", str(tmp_path / "saved")]
    done = CliRunner().invoke(app, ["effect", str(tmp_path / "claims.csv"), *flags.split(), *more])
    assert json.loads(done.stdout)["table"][1]["estimate"] == pytest.approx(alone.estimate)
    assert tc.load(tmp_path / "saved")[1].settings["censored"] == 150
    with pytest.raises(InputError, match="censored=150"):
        tc.structural_dml("loss", "t", ["a"], "lognormal", data=table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gumbel"}, "do not apply to the gumbel family. Choose one of 'gamma', 'lognormal', 'weibull'"),
        ({"published": True}, "published does not apply"),
        ({"censored": "t"}, "Only 0 values of 'loss' where 't' is '1'"),
        ({"truncated_at": 100}, "under its truncated_at"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        tc.structural_dml("loss", "t", ["a"], data=claims(300), **{"family": "gamma", **BOUNDS, **options})


def test_a_row_that_is_sure_to_be_censored_does_not_blow_up_an_arms_mean():
    rng = np.random.default_rng(20_023)
    a, b = rng.normal(size=(2, 2000))
    t = rng.random(2000) < 1 / (1 + np.exp(-0.7 * a - 0.4 * np.sin(2 * b)))
    median = np.exp(0.4 * a + 0.3 * np.sin(2 * b) + 0.25)
    loss = median * np.exp(-0.5 * t) * rng.lognormal(0, 0.8, 2000)
    limit, floor = np.exp(0.3 + 0.2 * a + rng.uniform(-0.5, 0.5, 2000)), rng.choice([0, 0.3], 2000)
    table = pd.DataFrame({"a": a, "b": b, "t": t, "loss": np.minimum(loss, limit), "limit": limit, "floor": floor})
    fit = tc.structural_dml("loss", "t", ["a", "b"], "lognormal", data=table[loss > floor], **BOUNDS)
    assert fit.levels["estimate"][0] == pytest.approx(np.exp(0.32) * median[loss > floor].mean(), rel=0.2)
