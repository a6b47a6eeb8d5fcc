"""What blanks do to an answer, beyond the rows that they cost."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tailcause as tc


def table(n, confounding):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    t = 1 * (rng.random(n) < expit(confounding * x))
    return 3 * x + t + rng.normal(size=n), t, np.where(rng.random(n) < 0.4, np.nan, x)


def imputed(fit):
    return [each.values for each in fit.findings if each.code == "imputed_confounder"]


@pytest.mark.parametrize("fit", [tc.cate, tc.dose_response, tc.structural_dml, tc.quantile_effects])
def test_only_a_confounders_blanks_are_warned_of(fit):
    assert len(imputed(fit(*table(200, 1)))) == 1 and not imputed(fit(*table(200, 0)))


def test_the_warning_gives_the_size_of_the_bias():
    fit = tc.structural_dml(*table(3000, 1), "linear", model="constant")
    assert imputed(fit)[0]["errors"] == pytest.approx((fit.estimate - 1) / fit.se, rel=0.25)


def test_claims_with_a_blank_treatment_still_count_in_the_yearly_rate():
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2000") + pd.to_timedelta(np.sort(rng.integers(0, 3652, 1800)), "D")
    claims = pd.DataFrame({"date": dates, "t": rng.normal(size=1800), "y": 100 * rng.pareto(4, 1800)})
    gappy = claims.assign(t=claims["t"].where(claims.index % 2 == 0))
    asked = {"family": "gpd", "above": 50, "time": "date"}
    effect = tc.structural_dml("y", "t", data=gappy, target="return_level", period=2, at=0, **asked)
    study = tc.attribute("y", "t", data=gappy, effect="proportional", event=300, factual=0, offset=-1, **asked)
    assert effect.spans == pytest.approx(5, rel=0.05) and study.study.per_span == pytest.approx(180, rel=0.05)
    asked["time"] = gappy["date"].dt.year
    by_year = tc.attribute("y", "t", data=gappy, effect="proportional", event=300, factual=0, offset=-1, **asked)
    assert by_year.study.per_span == 180
