"""A user's scikit-learn estimator as a learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit
lazy from sklearn import config_context
lazy from sklearn.base import clone, is_classifier

from tailcause._types import Array
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError
from tailcause.learners.crossfit import CrossFit, CrossFitter
from tailcause.learners.functions import Chain, Curves, Foreign, Function, standardised
from tailcause.learners.task import Logistic, Squared, Task
lazy from tailcause.learners.composites import made_to_take_weights, parts

_CHANCES = 1 / (1 + np.exp(-np.linspace(-12, 12, 481)))
_LOG_ODDS = Curves(0, _CHANCES, logit(_CHANCES)[:, None])


def check_learner(name: str, learner: Any, *methods: str) -> None:
    """It must have one of the `methods`."""
    known = not isinstance(learner, type) and hasattr(learner, "fit") and hasattr(learner, "get_params")
    if learner is not None and not (known and any(hasattr(learner, method) for method in methods)):
        example = "HistGradientBoostingRegressor" if "predict" in methods else "HistGradientBoostingClassifier"
        raise InputError(
            f"{name} is {learner!r}. Pass a scikit-learn estimator with fit() and {methods[0]}(), such as {example}()."
        )


def fit_estimator(estimator: Any, features: Array, y: Array, weights: Array, rng: np.random.Generator) -> Foreign:
    """A fitted clone. Random states that the user left unset are drawn from `rng`, so the global one is never read.

    An estimator of which some part takes no weights gets rows drawn in proportion to them.
    """
    model = clone(estimator)
    for part in parts(model):
        if getattr(part, "random_state", 0) is None:
            part.random_state = int(rng.integers(2**31))
    if (classifier := is_classifier(model)) and not (np.isin(y, (0, 1)).all() and hasattr(model, "predict_proba")):
        raise InputError(
            f"{type(model).__name__} is a classifier, which serves only for a yes/no column and needs predict_proba(). "
            "Pass a regressor."
        )
    y = y.astype(int) if classifier else y
    try:
        return Foreign(classifier, _weighted_fit(model, features, y, weights, rng))
    except ValueError as error:
        raise InputError(
            f"{type(model).__name__} could not be fitted to {len(y):,} values from {y.min():.3g} to {y.max():.3g}: "
            f"{str(error).strip().rstrip('.')}. Change its settings, or pass another learner."
        ) from error


def _weighted_fit(model: Any, features: Array, y: Array, weights: Array, rng: np.random.Generator) -> Any:
    if np.ptp(weights) == 0:
        return model.fit(features, y)
    if made_to_take_weights(model):
        with config_context(enable_metadata_routing=False):
            return model.fit(features, y, sample_weight=weights / weights.mean())
    rows = np.searchsorted(np.cumsum(weights), (np.arange(len(y)) + rng.random()) * weights.mean()).clip(max=len(y) - 1)
    return model.fit(features[rows], y[rows])


@dataclass(frozen=True)
class ForeignLearner:
    """For a mean or a log odds, with the covariates put on the scale of `inputs`."""

    estimator: Any
    inputs: Function
    every_row: ClassVar[bool] = True

    def fit(self, task: Task, rng: np.random.Generator) -> Iterator[Function]:
        assert isinstance(task.loss, Squared | Logistic)
        fitted = fit_estimator(self.estimator, self.inputs(task.x), task.loss.y, task.weights, rng)
        yield Chain((self.inputs, fitted, *[_LOG_ODDS] * isinstance(task.loss, Logistic)))


def fit_foreign(fitter: CrossFitter, task: Task, learner: Any, label: str) -> CrossFit:
    """`learner` is an estimator, which gets standardised covariates; or a `Learner` with one as its `estimator`."""
    assert fitter.folds is not None
    if hasattr(learner, "get_params"):
        learner = ForeignLearner(learner, standardised(*robust_scale(task.x)))
    name = type(learner.estimator).__name__
    fit = fitter.fit(task, [learner] * len(fitter.folds.tests), name, label)
    if not np.isfinite(fit.theta).all():
        raise InputError(f"{name} predicted values that are not finite. Use another learner.")
    return fit
