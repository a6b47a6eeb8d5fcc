"""A user's own estimator, however it is put together."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor, StackingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import GammaRegressor, Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tailcause as tc
from tailcause.learners.foreign import fit_estimator

COMPOSITES = {
    "nested pipeline": make_pipeline(make_pipeline(StandardScaler(), Ridge())),
    "search that needs weighted scores": GridSearchCV(make_pipeline(Lasso()), {"lasso__alpha": [1e-6, 100]}, cv=2),
    "search in a pipeline": make_pipeline(GridSearchCV(Lasso(), {"alpha": [1e-6, 100]}, cv=2)),
    "candidate without weights": GridSearchCV(Pipeline([("m", Ridge())]), {"m": [Ridge(), KNeighborsRegressor(1400)]}),
    "selection": make_pipeline(SelectFromModel(Ridge(), max_features=1, threshold=-np.inf), Ridge()),
    "stack of pipelines": StackingRegressor([("a", make_pipeline(Ridge()))]),
    "pipeline in a booster that resamples": AdaBoostRegressor(make_pipeline(Ridge()), n_estimators=1),
    "score without weights": GridSearchCV(Lasso(), {"alpha": [100, 1e-6]}, scoring=lambda fit, x, y: fit.score(x, y)),
    "transformed outcome": TransformedTargetRegressor(Ridge()),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", COMPOSITES)
def test_weights_reach_every_part(name, routing):
    """Without weights the best line through x² is flat, and the second column is the better one."""
    x = np.random.default_rng(0).normal(size=(3000, 2))
    y, weights = x[:, 0] ** 2 + 0.3 * x[:, 1], np.exp(x[:, 0])
    with config_context(enable_metadata_routing=routing):
        fitted = fit_estimator(COMPOSITES[name], x, y, weights, np.random.default_rng(0))
    slope = np.polyfit(x[:, 0], y, 1, w=np.sqrt(weights))[0]
    assert np.ptp(fitted(np.array([[0.0, 0.0], [1.0, 0.0]]))) == pytest.approx(slope, abs=0.15) and slope > 1.5


def test_the_candidates_and_the_splitter_of_a_search_are_seeded():
    x, forest = np.random.default_rng(0).normal(size=(100, 2)), RandomForestRegressor(3)
    search = GridSearchCV(Pipeline([("m", Ridge())]), {"m": [forest]}, cv=KFold(2, shuffle=True))
    fits = [fit_estimator(search, x, x[:, 0], np.ones(100), np.random.default_rng(seed)) for seed in (0, 0, 1)]
    first, again, other = ([*fit(x)[:, 0], fit.model.best_score_] for fit in fits)
    assert first == again != other and forest.random_state is None


def trial(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    t = (rng.random(n) < expit(0.5 * x[:, 0])) * 1
    return 0.5 * t + x[:, 0] + rng.normal(size=n), t, x


@pytest.mark.parametrize("method", ["mean", "shift", "huber"])
@pytest.mark.parametrize(
    "learner", [PoissonRegressor(alpha=0.01), GammaRegressor(alpha=0.01), LogisticRegression()], ids=str
)
def test_a_learner_for_counts_costs_or_answers_gets_the_values_that_it_can_take(learner, method):
    y, t, x = trial(600)
    counts = np.random.default_rng(1).poisson(np.exp(0.5 * x[:, 0] + 0.5 * t)) + 40 * (np.arange(600) < 3)
    y = {PoissonRegressor: counts, GammaRegressor: np.exp(y / 2), LogisticRegression: 1 + (y > 0)}[type(learner)]
    ours, theirs = (tc.cate(y, t, x, method=method, n_folds=2, learner=each) for each in (None, learner))
    assert abs(ours.estimate - theirs.estimate) < 1.5 * ours.se
    if method == "huber" and isinstance(learner, LogisticRegression):
        with pytest.raises(tc.InputError, match="has two values"):
            tc.dose_response(y, t, x, method=method, learner=learner)
        return
    ours, theirs = (
        tc.dose_response(y, t, x, method=method, n_folds=2, learner=each).contrast(0, 1) for each in (None, learner)
    )
    assert abs(ours.estimate - theirs.estimate) < 1.5 * ours.se


def test_a_learner_for_counts_is_named_when_it_cannot_learn_an_effect():
    with pytest.raises(tc.InputError, match="PoissonRegressor could not be fitted to .* values from -"):
        tc.cate(*trial(300), effect_learner=PoissonRegressor())


def test_a_learner_for_counts_can_model_a_dose():
    y, _, x = trial(500)
    visits = np.random.default_rng(1).poisson(np.exp(0.5 * x[:, 0]))
    found = tc.structural_dml(y + visits, visits, x, "linear", treatment_learner=PoissonRegressor(alpha=0.01))
    assert abs(found.estimate - 1) < 3 * found.se < 0.3


def test_a_forests_propensity_gives_no_smaller_a_bound_than_the_true_one():
    y, t, x = trial(1500)
    chance = expit(0.5 * x[:, 0])
    found = tc.cate(y, t, x, propensity_learner=RandomForestClassifier(30)).sensitivity()
    assert 1 <= found.max_bias / np.sqrt(np.mean(1 / (chance * (1 - chance)))) < 1.5


def test_an_overfitted_propensity_is_blamed_and_not_the_overlap():
    with pytest.raises(tc.InputError, match="learner is too sure of itself"):
        tc.cate(*trial(500), propensity_learner=DecisionTreeClassifier())
