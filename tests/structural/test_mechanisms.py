"""Each safeguard of the structural fit, on the kind of data that it is there for."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from scipy.stats import genextreme

import tailcause as tc
from tailcause.structural import model_selection, parametric


def fits(make, count):
    return [tc.structural_dml(*make(np.random.default_rng(seed)), "linear") for seed in range(count)]


def test_an_effect_that_varies_with_the_chance_of_treatment_is_averaged_over_everyone(monkeypatch):
    def table(rng):
        x = rng.normal(size=(300, 8))
        t = 1.0 * (rng.random(300) < expit(1.2 * x[:, 0] - 2))
        return x[:, 1] + t * (1 + 0.5 * x[:, 0]) + rng.normal(size=300), t, x

    ours = np.mean([fit.estimate for fit in fits(table, 20)])
    monkeypatch.setattr(parametric, "_unbalanced", lambda *_: [])
    assert abs(ours - 1) < 0.06 and np.mean([fit.estimate for fit in fits(table, 20)]) > ours + 0.05


def test_a_bend_that_predicts_the_treatment_is_adjusted_for_though_the_outcome_hides_it():
    def table(rng):
        x = rng.normal(size=(150, 4))
        t = 1.5 * (x[:, 0] ** 2 - 1) + 0.6 * rng.normal(size=150)
        return t + 0.7 * (x[:, 0] ** 2 - 1) + rng.normal(size=150), t, x

    assert sum(fit.ci_lower < 1 < fit.ci_upper for fit in fits(table, 12)) >= 11


def test_a_short_records_scale_is_that_of_restricted_maximum_likelihood():
    rng = np.random.default_rng(0)
    x, t = rng.normal(size=(40, 8)), rng.normal(size=40)
    y = t + x.sum(axis=1) + rng.normal(size=40)
    fit = tc.structural_dml(y, t, x, "gaussian", model="constant", effect="shift")
    squares = np.sum(np.square(y - fit.theta_hat[:, 0] - fit.theta_hat[:, 1] * t))
    assert np.exp(2 * fit.theta_hat[:, 2]) == pytest.approx(squares / (40 - 10), rel=0.08)


def test_counts_whose_mean_varies_a_hundredfold_along_a_mixture_are_learned_in_damped_steps():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 4))
    alpha = 2.5 * np.cos(x.sum(axis=1))
    t = rng.normal(size=1200) + 0.3 * alpha
    fit = tc.structural_dml(rng.poisson(np.exp(alpha + 0.5 * t)), t, x, "poisson", model="network")
    assert fit.ci_lower < 0.5 < fit.ci_upper and np.std(fit.theta_hat[:, 0] - alpha) < 0.5


def test_a_few_hundred_rows_are_cross_fitted_when_the_treatment_follows_an_intricate_rule():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(700, 4))
    pattern = np.cos(x.sum(axis=1))
    t = 2 * pattern + 0.5 * rng.normal(size=700)
    fit = tc.structural_dml(t + 0.4 * pattern + rng.gumbel(size=700), t, x)
    assert fit.model == "network" and fit.ci_lower < 1 < fit.ci_upper


def test_a_cross_fitted_chance_stays_a_chance_and_has_a_lopsided_interval():
    d = tc.datasets.maxima("randomized", n=600)
    fit = tc.structural_dml(d.Y, d.T, d.X, "gumbel", model="network", target="exceedance", threshold=14, at=0)
    assert 0 < fit.estimate - fit.ci_lower < 0.8 * (fit.ci_upper - fit.estimate) and fit.ci_lower > 0


def test_a_short_gev_record_never_has_less_error_than_its_likelihood_gives():
    ratios = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        t = rng.normal(size=60)
        y = t + genextreme.rvs(0.2, size=60, random_state=rng)

        def loss(p, y=y, t=t):
            return -np.maximum(genextreme.logpdf(y, p[3], p[0] + p[1] * t, p[2]), -1e3).sum()

        best = minimize(loss, [0, 1, 1, 0.1], method="Nelder-Mead", options={"xatol": 1e-7}).x
        hessian = approx_fprime(best, lambda p, loss=loss: approx_fprime(p, loss, 1e-5), 1e-5)
        ratios.append(tc.structural_dml(y, t, None, "gev", effect="shift").se / np.sqrt(np.linalg.inv(hessian)[1, 1]))
    assert min(ratios) > 0.98


def test_a_cross_fitted_bounded_tail_that_rules_out_the_record_gives_way_to_the_terms(monkeypatch):
    monkeypatch.setattr(model_selection, "beats_terms", lambda *_: True)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x, t = rng.normal(size=(500, 2)), rng.normal(size=500)
        y = genextreme.rvs(0.4, size=500, random_state=rng)
        y[0] = 2.9
        fit = tc.structural_dml(y, t, x, "gev", effect="shift", target="exceedance", threshold=y.max(), at=t[0])
        assert fit.estimate > 0
