"""How the treatment varies given X: a propensity, or a mean and a spread. It gives Λ(X) and the overlap."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tailcause._types import Array
from tailcause.structural.families import FAMILIES
from tailcause.structural.problem import Problem, family_problem

MIN_PROPENSITY = 0.02
MIN_RELATIVE_SPREAD = 0.2
"""No row's spread of treatment counts as less than this share of the typical row's, which bounds its weight."""
NODES = 6


def treatment_problem(outcome: Problem, binary: bool) -> Problem:
    t = outcome.t
    values = (t == t.max()).astype(float) if binary else (t - t.mean()) / t.std()
    return family_problem(
        FAMILIES["logit" if binary else "gaussian"], values, None, outcome.weights, outcome.clusters, {}
    )


@dataclass(frozen=True)
class TreatmentLaw:
    """Each row's treatment given X as a few values (k, n) with their chances (k, n)."""

    nodes: Array
    chances: Array
    residual: Array
    """The treatment less its conditional mean."""
    thin: Array
    """The rows whose treatment is so nearly decided by X that their weight was bounded."""
    propensity: Array | None

    @classmethod
    def of(cls, theta: Array, t: Array, binary: bool) -> "TreatmentLaw":
        """`theta` is the fit of `treatment_problem` on each row."""
        if binary:
            propensity = expit(theta[:, 0])
            held = np.clip(propensity, MIN_PROPENSITY, 1 - MIN_PROPENSITY)
            nodes = np.broadcast_to([[t.min()], [t.max()]], (2, len(t)))
            residual = t - t.min() - np.ptp(t) * propensity
            return cls(nodes, np.array([1 - held, held]), residual, held != propensity, propensity)
        mean, fitted = t.mean() + t.std() * theta[:, 0], t.std() * np.exp(theta[:, 1])
        spread = np.maximum(fitted, max(MIN_RELATIVE_SPREAD * np.median(fitted), 1e-6 * t.std()))
        shape = np.array([part.mean() for part in np.array_split(np.sort((t - mean) / spread), NODES)])
        nodes = mean + spread * ((shape - shape.mean()) / (shape.std() or 1))[:, None]
        return cls(nodes, np.broadcast_to(1 / NODES, nodes.shape), t - mean, spread != fitted, None)
