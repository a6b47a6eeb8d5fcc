"""Ratios and the arms' levels, in all three estimators."""

import numpy as np
import pytest
from scipy.special import expit

import tailcause as tc


def risks(seed, n=380):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    t = (rng.random(n) < expit(1.2 * x[:, 0])) * 1.0
    return (rng.random(n) < 0.5 * expit(2 * x[:, 0]) * (1 + 0.6 * t)) * 1.0, t, x


FITS = {
    "cate": lambda *rows, **options: tc.cate(*rows, **options),
    "structural_dml": lambda *rows, **options: tc.structural_dml(*rows, family="linear", **options),
    "dose_response": lambda *rows, **options: tc.dose_response(*rows, **options).contrast(0, 1),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_without_covariates_a_risk_ratio_has_the_interval_of_katz(fit):
    t, y = np.repeat([0.0, 1], 1000), np.r_[np.arange(1000) < 200, np.arange(1000) < 300] * 1.0
    r, margin = fit(y, t, comparison="ratio"), 1.96 * np.sqrt(1 / 200 + 1 / 300 - 2 / 1000)
    assert r.estimate == pytest.approx(1.5, rel=1e-4) and r.ci_lower * r.ci_upper == pytest.approx(r.estimate**2)
    assert np.log(r.ci_upper / r.estimate) == pytest.approx(margin, rel=0.1) and r.p_value < 1e-4


def test_a_ratio_covers_and_the_unadjusted_one_does_not(monkeypatch):
    monkeypatch.setattr("tailcause.nuisance.second_opinion.FEWEST_ROWS", 400)  # it only widens, and takes time
    fits = [[tc.cate(*rows, comparison="ratio") for rows in (d, d[:2])] for d in map(risks, range(40))]
    adjusted, crude = np.mean([[r.ci_lower < 1.6 < r.ci_upper for r in pair] for pair in fits], axis=0)
    assert adjusted >= 0.87 and crude < 0.3


@pytest.mark.parametrize("n", [300, 1200])
def test_the_levels_give_the_difference_and_the_ratio_on_each_estimand(n):
    rows = risks(0, n)
    for fit in (FITS["cate"], FITS["structural_dml"]):
        for estimand in ("ate", "att"):
            plain, ratio = (fit(*rows, estimand=estimand, comparison=each) for each in ("difference", "ratio"))
            base, treated = plain.levels["estimate"]
            assert treated - base == pytest.approx(plain.estimate, abs=0.1 * plain.se)
            assert treated / base == pytest.approx(ratio.estimate, abs=0.1 * ratio.se)
        assert treated == pytest.approx(rows[0][rows[1] == 1].mean(), abs=0.01)


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_base_that_may_be_zero_or_a_level_of_the_other_sign_has_no_ratio(fit):
    rng = np.random.default_rng(1)
    t, x, noise = rng.integers(2, size=300) * 1.0, rng.normal(size=300), rng.normal(size=300)
    with pytest.raises(tc.InputError, match="base may be zero"):
        fit(t + noise, t, x, comparison="ratio")
    with pytest.raises(tc.InputError, match="no logarithm"):
        fit(2 - 3 * t + noise, t, x, comparison="ratio")
    gains, losses = (fit(sign * (2 + t + noise), t, x, comparison="ratio") for sign in (1, -1))
    assert (gains.ci_lower, gains.ci_upper) == pytest.approx((losses.ci_lower, losses.ci_upper), rel=1e-3)


def test_what_cannot_be_a_ratio_is_refused():
    y, t, x = risks(2)
    with pytest.raises(tc.InputError, match="comparison does not apply to the target 'beta'"):
        tc.structural_dml(y, t, x, "logit", target="beta", comparison="ratio")
    with pytest.raises(tc.InputError, match="Did you mean 'ratio'"):
        tc.dose_response(y, t, x, comparison="ration")
    r = tc.cate(y, t, x, comparison="ratio")
    for analysis in (r.sensitivity, lambda: r.group_effects(x[:, 0] > 0), lambda: r.projection(x)):
        with pytest.raises(tc.InputError, match="does not apply to a ratio"):
            analysis()


def test_a_log_odds_is_also_shown_as_an_odds_ratio():
    t, y = np.repeat([0.0, 1], 500), np.r_[np.arange(500) < 100, np.arange(500) < 200] * 1.0
    r = tc.structural_dml(y, t, None, "logit")
    assert list(r.coefficients["exp"]) == pytest.approx([1 / 4, 8 / 3], rel=0.01) and "factor of 2.6" in r.summary()
    assert list(r.levels["estimate"]) == pytest.approx([0.2, 0.4], rel=0.01)
