"""The SHIFT paper's workflow: read the tail of the residuals, and see which method it favours."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
lazy from tailcause.extremes.causal import causal_tail_coefficient
lazy from tailcause.extremes.diagnostics import TailDiagnostics, tail_diagnostics
lazy from tailcause.extremes.hill import hill

HEAVY_ALPHA = 3.0
LINKED = 0.6


@dataclass(frozen=True)
class TailAdvice:
    diagnostics: TailDiagnostics
    """Of the residuals' absolute values."""
    hill_alpha: float
    shape: float
    causal_coefficient: float
    """From dose to |residual|: 1/2 if the highest doses have ordinary residuals, 1 if they have the largest."""
    favours: str
    reason: str


def tail_advice(residuals: Array, dose: Array) -> TailAdvice:
    """For several doses (n, k) the coefficient is the largest of theirs."""
    size = np.abs(residuals)
    diagnostics = tail_diagnostics(size)
    alpha, shape = 1 / max(hill(size[size > 0]).estimate, 1e-9), diagnostics.shape
    coefficient = max(causal_tail_coefficient(values, size, n_permutations=19).estimate for values in dose.T)
    if alpha < HEAVY_ALPHA:
        favours, why = "quantile", f"alpha is below {HEAVY_ALPHA:g}"
    elif shape > 0:
        doubt = "" if diagnostics.regime == "frechet" else ", though that does not show a heavy tail here"
        favours, why = "quantile", f"the shape is above 0{doubt}"
    elif coefficient > LINKED:
        favours, why = "huber", f"high doses bring large residuals (coefficient above {LINKED:g})"
    else:
        favours, why = "shift", "the tail is light and not tied to the dose"
    reason = (
        f"The residuals have Hill alpha {alpha:.3g}, Pareto shape {shape:.2f} and a causal tail coefficient from the "
        f"dose of {coefficient:.2f}. Among robust methods the SHIFT paper's rule favours {favours!r}, because {why}."
    )
    return TailAdvice(diagnostics, alpha, shape, coefficient, favours, reason)
