"""The parts of a user's pipeline, search or ensemble, and how weights reach them all."""

from collections.abc import Iterator
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from tailcause._types import Array


def parts(whole: Any) -> Iterator[Any]:
    """An estimator and all that it holds: steps, splitters, and the candidates in a search's grid."""
    yield whole
    inner = whole.get_params(deep=False) if hasattr(whole, "get_params") and not isinstance(whole, type) else whole
    for each in inner.values() if isinstance(inner, dict) else inner if isinstance(inner, list | tuple) else ():
        yield from parts(each)


class _WeightedPipeline(Pipeline):
    """A search weights its scores only if the weights come under the plain name."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Pipeline:
        return super().fit(X, y, **{f"{self.steps[-1][0]}__sample_weight": sample_weight})


def made_to_take_weights(model: Any) -> bool:
    """Whether every part that learns from the outcome takes weights. If so, `fit` now hands them `sample_weight`."""
    learning = [part for part in parts(model) if hasattr(part, "predict") or hasattr(part, "estimator")]
    pipelines = [part for part in learning if type(part) is Pipeline]
    others = [part for part in learning if type(part) is not Pipeline and not hasattr(part, "refit")]
    if not all(has_fit_parameter(part, "sample_weight") for part in others):
        return False
    if any(callable(getattr(part, "scoring", None)) for part in learning):
        return False  # a search would choose by a score that may ignore them
    for pipeline in pipelines:
        pipeline.__class__ = _WeightedPipeline
    return True
