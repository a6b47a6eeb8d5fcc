"""Cross-fitting a user's scikit-learn learner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.errors import InputError
from tailcause.inference.parallel import parallel_map

Split = tuple[Array, Array]
"""The rows to train on and the rows to predict."""


def check_learner(name: str, learner: Any, method: str = "predict") -> None:
    if isinstance(learner, type) or not all(hasattr(learner, part) for part in ("fit", "get_params", method)):
        raise InputError(
            f"{name} is {learner!r}. Pass a scikit-learn estimator with fit() and {method}(), "
            "such as HistGradientBoostingRegressor()."
        )


def fit_learner(learner: Any, features: Array, y: Array, weights: Array, seed: int) -> Any:
    """A fitted clone. Random states that the user left unset come from `seed`, so the global one is never read.

    A learner that takes no `sample_weight` is fitted without: it still estimates the same conditional mean.
    """
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    model = clone(learner)
    unset = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unset, seed % 2**32))
    if np.ptp(weights) > 0 and has_fit_parameter(model, "sample_weight"):
        return model.fit(features, y, sample_weight=weights / weights.mean())
    return model.fit(features, y)


def splits_of(folds: Array) -> list[Split]:
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(folds.max() + 1)]


def _predict(model: Any, features: Array) -> Array:
    return np.ravel(model.predict(features))


@dataclass(frozen=True)
class _FoldWork:
    learner: Any
    features: Array
    y: Array
    weights: Array
    seed: int
    predict: Callable[[Any, Array], Array]

    def __call__(self, split: Split) -> tuple[Any, Array]:
        train, test = split
        train = train[self.weights[train] > 0]
        model = fit_learner(self.learner, self.features[train], self.y[train], self.weights[train], self.seed)
        return model, self.predict(model, self.features[test])


def cross_fit(
    learner: Any,
    features: Array,
    y: Array,
    weights: Array,
    splits: list[Split],
    *,
    seed: int,
    n_jobs: int | None,
    progress: str | None = None,
    predict: Callable[[Any, Array], Array] = _predict,
) -> tuple[Array, list[Any]]:
    """Out-of-fold values of `predict(model, features)` for every row, and the models. Rows of weight 0 train none."""
    answers = parallel_map(
        _FoldWork(learner, features, y, weights, seed, predict), splits, n_jobs=n_jobs, progress=progress
    )
    predictions = np.empty((len(y), *answers[0][1].shape[1:]))
    for (_, test), (_, values) in zip(splits, answers, strict=True):
        predictions[test] = values
    if not np.isfinite(predictions).all():
        raise InputError(f"{type(learner).__name__} predicted values that are not finite. Use another learner.")
    return predictions, [model for model, _ in answers]
