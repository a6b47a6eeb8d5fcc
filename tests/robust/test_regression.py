import numpy as np
import pytest

from tailcause import datasets
from tailcause.learners.dictionary import Dictionary
from tailcause.robust import basis, losses, regression
from tailcause.robust.regression import Regression


def robust_fit(problem):
    return regression.robust_fit(problem, Dictionary.of(problem.x))


def least_squares(problem):
    return robust_fit(problem).fit.refit(problem.y, problem.weights)


def predict(fit, d):
    return fit.basis.design(d.X, d.T[:, None]) @ fit.coefficients


def test_leave_one_out_residuals_match_refitting():
    d = datasets.dose("sinusoidal", n=120)
    problem = Regression.of(d.Y, d.X, d.T[:, None], np.random.default_rng(0).uniform(0.5, 2, 120))
    fit = least_squares(problem)
    held_out = fit.held_out()
    y = (d.Y - np.average(d.Y, weights=problem.weights)) / fit.spread
    for row in (0, 7, 64):
        without = problem.weights * (np.arange(120) != row)
        assert fit.spread * fit.ridge.fit(y, without)[row] == pytest.approx(held_out[row], rel=1e-5)


def test_prediction_agrees_with_the_residuals_and_finds_interactions():
    d, new = datasets.dose("tangled", 0.15, 0.6), datasets.dose("tangled", seed=1)
    robust = robust_fit(Regression.of(d.Y, d.X, d.T[:, None]))
    np.testing.assert_allclose(predict(robust.fit, d), d.Y - robust.fit.residuals, atol=1e-9)
    assert np.std(new.Y - predict(robust.fit, new)) < 0.58


def test_a_product_of_three_covariates_is_found_and_centred():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=(1000, 4)), rng.normal(size=(1000, 1))
    fit = robust_fit(Regression.of(x[:, :3].prod(axis=1) + 0.3 * rng.normal(size=1000), x, dose)).fit
    assert fit.held_out().std() < 0.4
    np.testing.assert_allclose(fit.basis.features(x).mean(axis=0), 0, atol=1e-12)


def test_one_sided_outliers_move_the_mean_most_and_rejection_least():
    d = datasets.dose("sinusoidal_asymmetric", 0.25)
    problem = Regression.of(d.Y, d.X, d.T[:, None])
    robust = robust_fit(problem)
    fits = (robust.fit, robust.reweighted(problem, losses.HUBER), least_squares(problem))
    rejecting, huber, mean = (abs(fit.residuals[~d.outliers].mean()) for fit in fits)
    assert rejecting < 0.02 and 0.1 < huber < 0.6 and mean > 2


def test_long_samples_are_searched_in_part_and_fitted_in_full(monkeypatch):
    d = datasets.dose("interaction", 0.15, 0.6, n=3000)
    problem = Regression.of(d.Y, d.X, d.T[:, None])
    whole = robust_fit(problem)
    monkeypatch.setattr(regression, "SEARCH_ROWS", 1000)
    monkeypatch.setattr(basis, "SINGLE_PRECISION_ROWS", 1000)
    monkeypatch.setattr("tailcause.learners.ridge.CHUNK_ROWS", 700)
    part = robust_fit(problem)
    assert (part.outliers == whole.outliers).mean() > 0.998
    assert np.std(part.fit.residuals - whole.fit.residuals) < 0.07


def test_a_code_for_missing_is_rejected_even_when_common():
    d = datasets.dose("sinusoidal")
    coded = np.arange(800) % 5 == 0
    outliers = robust_fit(Regression.of(np.where(coded, -9999, d.Y), d.X, d.T[:, None])).outliers
    assert outliers[coded].all() and outliers[~coded].sum() <= 2
