"""What the three estimators have in common: the estimands, the overlap check, and the allowance for bias."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import skew
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app
from tailcause.data.sample import prepare
from tailcause.inference.scores import Score
from tailcause.nuisance.plan import Plan
from tailcause.nuisance.treatment import SLICES, fit_treatment

TILTS = {"ate": np.ones_like, "att": lambda e: e, "atc": lambda e: 1 - e, "overlap": lambda e: e * (1 - e)}


def table(seed, n=1500, pull=1.0):
    """The effect follows the propensity, so that every estimand has its own value."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    t = (rng.random(n) < expit(pull * x[:, 0] - 0.8)) * 1.0
    return x[:, 0] + np.sin(x[:, 1]) + t * (1 + x[:, 0]) + rng.normal(size=n), t, x


def truth(estimand):
    x = np.linspace(-8, 8, 4001)
    return np.average(1 + x, weights=np.exp(-(x**2) / 2) * TILTS[estimand](expit(x - 0.8)))


def all_three(y, t, x, **options):
    return (
        tc.cate(y, t, x, **options),
        tc.structural_dml(y, t, x, "linear", **options),
        tc.dose_response(y, t, x, **options),
    )


def codes(result):
    return [each.code for each in result.findings]


@pytest.mark.parametrize("n", [300, 600, 1500])
@pytest.mark.parametrize("estimand", TILTS)
def test_the_three_estimators_agree_on_each_estimand(estimand, n):
    first, second, curve = all_three(*table(0, n), estimand=estimand)
    for other in (second, curve.contrast(0, 1)):
        assert abs(other.estimate - first.estimate) < first.se * (0.5 if n > 400 else 0.8)
        assert other.se == pytest.approx(first.se, rel=0.25)
    assert abs(first.estimate - truth(estimand)) < 2.5 * first.se
    whom = {"ate": "", "att": "among the treated", "atc": "among the controls", "overlap": "overlap population"}
    assert all(whom[estimand] in each.headline() for each in (first, second, curve))


@pytest.mark.parametrize("estimand", ["att", "overlap"])
def test_an_estimand_is_covered_and_the_average_over_everyone_is_not_it(estimand, monkeypatch):
    monkeypatch.setattr("tailcause.nuisance.second_opinion.FEWEST_ROWS", 400)  # it only widens, and takes time
    fits = [tc.cate(*table(seed, 390), estimand=estimand) for seed in range(60)]
    assert np.mean([r.ci_lower < truth(estimand) < r.ci_upper for r in fits]) >= 0.88
    assert np.mean([r.ci_lower < truth("ate") < r.ci_upper for r in fits]) < 0.75
    assert np.mean([r.se for r in fits]) < 1.3 * np.std([r.estimate for r in fits])


def test_the_score_for_the_treated_is_the_textbook_one():
    rng = np.random.default_rng(0)
    e, y, m0, m1 = rng.uniform(0.1, 0.9, 50), *rng.normal(size=(3, 50))
    t = rng.random(50) < e
    corrections = np.where(t, (y - m1) / e, -(y - m0) / (1 - e))
    score = Score.over((m1 - m0)[:, None], corrections[:, None], np.ones(50), e / t.mean(), t / t.mean())
    expected = np.sum(t * (y - m0) - ~t * e / (1 - e) * (y - m0)) / t.sum()
    assert np.average(score.psi[:, 0], weights=score.weights) == pytest.approx(expected)


def test_the_treated_of_one_coding_are_the_controls_of_the_other():
    y, t, x = table(1, 300)
    assert tc.cate(y, t, x, estimand="att").estimate == pytest.approx(
        -tc.cate(y, 1 - t, x, estimand="atc").estimate, abs=1e-3
    )


def test_group_effects_are_for_the_treated_of_each_group():
    y, t, x = table(2, 6000)
    found = tc.cate(y, t, x, estimand="att").group_effects(x[:, 0] > 0)
    expected = [1 + x[(t == 1) & ((x[:, 0] > 0) == side), 0].mean() for side in (False, True)]
    assert (np.abs(found.estimate - expected) < 2.5 * found.se).all()


def test_an_estimand_needs_two_arms():
    y, t, x = table(0, 100)
    for estimator in (tc.structural_dml, tc.dose_response):
        with pytest.raises(tc.InputError, match="two values"):
            estimator(y, t + x[:, 2], x, estimand="att")
    with pytest.raises(tc.InputError, match="'att'"):
        tc.cate(y, t, x, estimand="atet")


def test_weak_overlap_gives_one_finding_and_widens_every_interval():
    fits = all_three(*table(3, pull=3.0))
    found = [next(each for each in r.findings if each.code == "poor_overlap") for r in fits]
    assert found[0].text == found[1].text == found[2].text
    for r in fits[:2]:
        assert r.se > 1.15 * r.psi_values.std() / np.sqrt(1500)
    assert fits[2].contrast(0, 1).se == pytest.approx(fits[0].se, rel=0.25)
    assert not any("poor_overlap" in codes(r) for r in all_three(*table(3, pull=3.0), estimand="overlap"))


def test_rows_that_are_never_treated_matter_only_to_an_average_that_includes_them():
    y, t, x = table(4)
    never = x[:, 2] > 0.2
    y, t = y - t * never * (1 + x[:, 0]), t * ~never
    for estimator in (tc.cate, tc.structural_dml, tc.dose_response):
        with pytest.raises(tc.InputError, match="too little overlap.*'X2'.*estimand='att'"):
            estimator(y, t, x)
    for r in all_three(y, t, x, estimand="att"):
        assert "poor_overlap" not in codes(r)
    assert "poor_overlap" in codes(tc.structural_dml(y, t, x, "linear", model="constant"))


def rule_at_an_angle(seed, n=2000):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    a, b = (x[:, 0] + x[:, 1]) / np.sqrt(2), (x[:, 0] - x[:, 1]) / np.sqrt(2)
    eligible = (a > 0) & (b > -0.5)
    t = (rng.random(n) < 0.15 + 0.7 * eligible) * 1.0
    return a + 3 * eligible + t + rng.normal(size=n), t, x


def test_a_rule_at_an_angle_is_learned_and_what_is_left_is_allowed_for(monkeypatch, tmp_path):
    first, second, curve = all_three(*rule_at_an_angle(0))
    first.save(tmp_path / "stack")
    x = rule_at_an_angle(1)[2]
    np.testing.assert_array_equal(tc.load(tmp_path / "stack").predict(x), first.predict(x))
    for r, answer in ((first, first), (second, second), (curve, curve.contrast(0, 1))):
        assert answer.ci_lower < 1 < answer.ci_upper and answer.se < 0.15
        assert 0.3 < r.diagnostics["bias_allowance"] < 1 and "network" in r.summary()
        assert ("unlearned_confounding" in codes(r)) == (r.diagnostics["bias_allowance"] > np.sqrt(0.5))
    assert first.se > 1.05 * first.psi_values.std() / np.sqrt(2000)
    monkeypatch.setattr("tailcause.learners.stack.leaves_pattern", lambda *_: False)
    assert tc.cate(*rule_at_an_angle(0)).ci_lower > 1


def test_a_smooth_design_gets_no_allowance():
    assert all(r.diagnostics["bias_allowance"] == 0 for r in all_three(*table(5)))


@pytest.mark.parametrize("skewed", [False, True])
def test_the_law_of_a_dose_has_its_mean_and_its_spread(skewed):
    rng = np.random.default_rng(6)
    x = rng.normal(size=(4000, 2))
    spread = np.exp(0.3 * x[:, 1])
    t = np.exp(0.5 * x[:, 0] + 0.6 * rng.normal(size=4000)) if skewed else x[:, 0] + spread * rng.normal(size=4000)
    sample = prepare(t + rng.normal(size=4000), t, x)
    law, x = fit_treatment(Plan().fitters(sample)[0], sample.t[:, 0], False), sample.x
    mean = np.exp(0.5 * x[:, 0] + 0.18) if skewed else x[:, 0]
    spread = mean * np.sqrt(np.expm1(0.36)) if skewed else np.exp(0.3 * x[:, 1])
    assert np.median(np.abs(SLICES @ law.nodes - mean) / spread) < 0.06
    assert abs(skew(law.values - law.mean)) < 0.3  # the density ratio takes these to be normal
    assert np.median(np.abs(np.sqrt(SLICES @ np.square(law.nodes - mean)) / spread - 1)) < 0.1


def test_structural_dml_takes_a_learner_for_the_treatment():
    y, t, x = table(7)
    dose = t + x[:, 0] + np.random.default_rng(0).normal(size=1500)
    for treatment, learner in ((t, LogisticRegression()), (dose, LinearRegression())):
        ours, theirs = (
            tc.structural_dml(y, treatment, x, "linear", treatment_learner=each) for each in (None, learner)
        )
        assert 0 < abs(ours.estimate - theirs.estimate) < 0.5 * ours.se and type(learner).__name__ in theirs.summary()
    with pytest.raises(tc.InputError, match="predict_proba"):
        tc.structural_dml(y, t, x, treatment_learner=LinearRegression())


def test_a_noisy_propensity_does_not_make_sensitivity_reassure():
    y, t, x = table(8, pull=0.5)
    ours, theirs = (tc.cate(y, t, x, propensity_learner=each) for each in (None, HistGradientBoostingClassifier()))
    assert theirs.sensitivity().robustness_value < 1.1 * ours.sensitivity().robustness_value


def test_a_curve_is_cross_fitted_where_the_dose_is_not_linear_in_the_covariates():
    rng = np.random.default_rng(10)
    x = rng.normal(size=(2000, 4))
    pull = 2.0 * ((x[:, 0] + x[:, 1] > 0.3) & (x[:, 1] - x[:, 2] > -0.5))
    t = pull + rng.normal(size=2000)
    curve = tc.dose_response(t + 1.5 * pull + rng.normal(size=2000), t, x, grid=[0, 1.5])
    change = curve.contrast(0, 1.5)
    assert change.ci_lower < 1.5 < change.ci_upper and curve.diagnostics["outcome_learners"].get("network", 0) > 0.3


def test_acic_effects_on_the_treated(shared_data):
    covariates = pd.read_csv(shared_data / "acic2016" / "covariates.csv.gz")
    with np.load(shared_data / "acic2016" / "draws.npz") as draws:
        t, y, effect = (draws[name][5] for name in ("treated", "outcome", "effect"))
    r = tc.cate(y, t, covariates, estimand="att")
    assert abs(r.estimate - effect[t == 1].mean()) < 0.0126 * y.std()
    assert np.sqrt(np.mean(np.square(r.predict(covariates) - effect))) < 0.16 * y.std()


@pytest.mark.parametrize("command", ["effect", "curve", "cate"])
def test_the_commands_take_an_estimand_and_keep_it_in_the_saved_file(command, tmp_path):
    y, t, x = table(0, 200)
    pd.DataFrame({"y": y, "t": t, "a": x[:, 0]}).to_csv(tmp_path / "in.csv", index=False)
    flags = ["--outcome", "y", "--treatment", "t", "--covariates", "a", "--estimand", "atc", "--save", tmp_path / "out"]
    assert CliRunner().invoke(app, [command, *map(str, [tmp_path / "in.csv", *flags])]).exit_code == 0
    assert "among the controls" in tc.load(tmp_path / "out").headline()
