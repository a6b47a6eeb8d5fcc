"""Every registered family goes through this suite."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import tailcause as tc
from tailcause.families.effects import as_factors
from tailcause.families.laws import CensoredNormal, Extreme, Peaks, ZeroInflated
from tailcause.families.maths import at_least
from tailcause.families.registry import FAMILIES, register_family
from tailcause.structural.problem import family_problem

every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
WHOLE = {name: family for name, family in FAMILIES.items() if not family.peaks}
every_family_of_whole_outcomes = pytest.mark.parametrize("family", WHOLE.values(), ids=WHOLE)


def simulate(family, n, seed=0):
    """A confounded dose with slope 0.4 in the first index, and outcomes drawn through the family's own law."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    t = 0.4 * x[:, 0] + 0.7 * rng.normal(size=n)
    others = [1.5 if len(index.coefficients) == 1 and index.log else 0.2 for index in family.indices[1:]]
    indices = [0.2 + 0.4 * x[:, 0] + 0.4 * t, *(np.full(n, value) for value in others)]
    y = family.law(*indices).isf(rng.uniform(1e-6, 1 - 1e-6, n)).astype(float)
    return np.where(family.outcomes.holds(y), y, 1 - 1e-9), t, x, indices


def scipy_log_density(law, y):
    if isinstance(law, Extreme):
        return stats.genextreme.logpdf(y, -law.shape, law.location, law.scale)
    if isinstance(law, CensoredNormal):
        normal = stats.norm(law.location, law.scale)
        return np.where(y > 0, normal.logpdf(y), normal.logcdf(0))
    if isinstance(law, Peaks):
        return np.where(
            y > 0, np.log(law.rate) + stats.genpareto.logpdf(y, law.shape, 0, law.scale), np.log1p(-law.rate)
        )
    if isinstance(law, ZeroInflated):
        return np.log(law.zero * (y == 0) + (1 - law.zero) * law.counts.pmf(y))
    return law.logpmf(y) if hasattr(law, "logpmf") else law.logpdf(y)


def problem_and_theta(family, y, t, indices, exact):
    problem = family_problem(family, y, t, np.ones(len(y)), None, {}, exact)
    layout = problem.loss
    return problem, np.column_stack(
        [indices[j] * (not slope) for j, slope in zip(layout.index, layout.times_t, strict=True)]
    )


@every_family
def test_the_loss_is_scipys_negative_log_density(family):
    y, t, _, indices = simulate(family, 200)
    problem, theta = problem_and_theta(family, y, t, indices, exact=True)
    expected = -scipy_log_density(family.law(*indices), y)
    if not family.hessian_depends_on_theta():  # squared error has neither the half nor the constant
        expected = 2 * expected - np.log(2 * np.pi)
    np.testing.assert_allclose(problem.values(theta), expected, rtol=1e-8, atol=1e-9)


@every_family
def test_derivatives_agree_with_finite_differences(family):
    y, t, _, indices = simulate(family, 200)
    if family.bounded_loss:
        y[:4] = -9999, -6, 15, 1e6
    assert_derivatives(*problem_and_theta(family, y, t, indices, exact=False))


def assert_derivatives(problem, theta):
    gradient, hessian = problem.derivatives(theta)
    for k, step in enumerate(1e-6 * np.eye(theta.shape[1])):
        slope = (problem.values(theta + step) - problem.values(theta - step)) / 2e-6
        bend = (problem.derivatives(theta + step)[0] - problem.derivatives(theta - step)[0]) / 2e-6
        np.testing.assert_allclose(gradient[:, k], slope, rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(hessian[:, k], bend, rtol=1e-4, atol=1e-5)


@every_family_of_whole_outcomes
def test_a_fit_recovers_the_effect_and_every_target_it_lists(family):
    y, t, x, indices = simulate(family, 350)

    def law_at(dose):
        return family.law(indices[0] + 0.4 * (dose - t), *indices[1:])

    def change(measure):
        return np.mean(measure(law_at(0.5)) - measure(law_at(-0.5)))

    chances = (np.arange(400)[:, None] + 0.5) / 4000
    pair = {"contrast": (-0.5, 0.5)}
    questions = {
        "beta": ({}, lambda: 0.4),
        "delta": ({}, lambda: 0.0),
        "ame": ({}, lambda: np.mean(law_at(t + 1e-5).mean() - law_at(t).mean()) / 1e-5),
        "mean": (pair, lambda: change(lambda law: law.mean())),
        "exceedance": (pair | {"threshold": 0.7}, lambda: change(lambda law: law.sf(0.7))),
        "return_level": (pair | {"period": 10}, lambda: change(lambda law: law.isf(0.1))),
        "expected_shortfall": (pair | {"period": 10}, lambda: change(lambda law: law.isf(chances).mean(axis=0))),
    }
    for target in family.targets:
        options, truth = questions[target]
        result = tc.structural_dml(y, t, x, family.name, target=target, **options)
        assert abs(result.estimate - truth()) < 3 * result.se < max(2.5, 2 * truth()), target
    assert result.theta_names[:2] == ("alpha", "beta")
    for alias, target in family.aliases.items():
        assert tc.structural_dml(y, t, x, family.name, target=alias).target == target


@every_family_of_whole_outcomes
def test_what_a_family_cannot_do_is_refused_by_name(family):
    y, t, x, _ = simulate(family, 60)
    with pytest.raises(ValueError, match=f"The {family.name} family has no target 'median'"):
        tc.structural_dml(y, t, x, family.name, target="median")
    if not family.outcomes.whole_line:
        y[7] = -2.5
        with pytest.raises(ValueError, match=f"-2.5 in row 7, but the {family.name} family"):
            tc.structural_dml(y, t, x, family.name)


def test_the_gumbel_derivatives_have_the_published_closed_forms():
    y, t, _, indices = simulate(FAMILIES["gumbel"], 50)
    problem = family_problem(FAMILIES["gumbel"], y, t, np.ones(50), None, {1: np.log(2.0)}, exact=True)
    gradient, hessian = problem.derivatives(np.column_stack([indices[0], np.full(50, 0.3)]))
    z, row = (y - indices[0] - 0.3 * t) / 2, np.column_stack([np.ones(50), t])
    np.testing.assert_allclose(gradient, (-(1 - np.exp(-z)) / 2)[:, None] * row)
    np.testing.assert_allclose(hessian, np.einsum("n,nj,nk->njk", np.exp(-z) / 4, row, row))


def quadrature(law, outcomes, counts):
    """Nodes and weights for an expectation under `law`: its atoms, and tanh-sinh nodes in probability for the rest."""
    if counts or not outcomes.continuous:
        y = np.arange(2.0 if outcomes.yes_no else 3000.0)
        return y, law.sf(y - 1) - law.sf(y)
    steps = np.arange(-3, 3.001, 0.01)
    chances = special.expit(np.pi * np.sinh(steps))
    weights = 0.01 * np.pi * np.cosh(steps) * chances * (1 - chances)
    if isinstance(law, CensoredNormal | Peaks):
        above = law.sf(np.zeros(1))
        return np.r_[0, law.isf(chances * above).clip(1e-300)], np.r_[1 - above, weights * above]
    y = law.isf(chances)
    return y[outcomes.holds(y)], weights[outcomes.holds(y)]


def expected_score(family, indices):
    y, weights = quadrature(family.law(*(np.array([index]) for index in indices)), family.outcomes, family.counts)
    problem = family_problem(family, y, None, np.ones(len(y)), None, {})
    gradient = problem.derivatives(np.tile(indices, (len(y), 1)))[0]
    return weights @ gradient / (weights @ np.abs(gradient))


def grid_of(index):
    return (-0.7, -0.5, -0.4, -0.25, -0.1, 0, 0.2, 0.5, 1, 2) if not index.log else (-0.7, 0.3, 1.5)


@every_family
def test_the_default_loss_has_an_expected_score_of_zero_at_the_truth(family):
    for indices in product(*map(grid_of, family.indices)):
        if family.name != "beta" or indices[1] > 1:  # otherwise much of the mass lies within rounding of 0 or 1
            np.testing.assert_allclose(
                expected_score(family, np.array(indices, float)), 0, atol=2e-4, err_msg=f"{indices}"
            )


def test_the_quadrature_notices_a_loss_that_is_merely_capped():
    gev = FAMILIES["gev"]
    capped = replace(gev, name="capped", bounded_loss=lambda *row: -at_least(-gev.loss(*row[:-1]), -5))
    assert np.abs(expected_score(capped, np.array([0, 0, -0.25]))).max() > 0.01


def test_the_bounded_loss_is_finite_beyond_the_support_and_becomes_the_likelihood():
    y = np.linspace(-8, 8, 300)
    for shape in (-0.4, 0.4):
        problem, theta = (
            family_problem(FAMILIES["gev"], y, None, np.ones(300), None, {}),
            np.tile([0, 0, shape], (300, 1)),
        )
        assert np.isfinite(problem.derivatives(theta)[1]).all() and problem.values(theta).max() < 12
        exact, expected = problem.likelihood().values(theta), -stats.genextreme.logpdf(y, -shape)
        np.testing.assert_allclose(exact[expected < 100], expected[expected < 100], rtol=1e-8)
        assert (exact[np.isinf(expected)] > 1e12).all()


@pytest.mark.parametrize("name", ["gev", "linear"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_derivatives_of_a_proportional_effect_agree_with_finite_differences(name, sign):
    rng = np.random.default_rng(0)
    y, t = sign * rng.uniform(0.8, 2, 50), rng.normal(size=50)
    problem = family_problem(as_factors(FAMILIES[name]), y, t, np.ones(50), None, {}, first_only=True, factor=sign)
    assert_derivatives(problem, rng.uniform(-0.1, 0.1, (50, len(problem.start))))


def test_only_squared_error_has_a_constant_hessian():
    assert [name for name in ("gumbel", "linear", "logit") if not FAMILIES[name].hessian_depends_on_theta()] == [
        "linear"
    ]


def test_a_name_is_registered_once():
    with pytest.raises(ValueError, match="'gumbel' is already registered"):
        register_family(FAMILIES["gumbel"])
