"""An allowance for confounding that was learned only in part.

What a doubly robust slope keeps as bias is the mean of (error in the outcome's model) × (error in the treatment's),
over the treatment's variance. Each error's size at each row is the jackknife's, from how the folds' fits disagree
there. Their product bounds the bias (Cauchy-Schwarz), and is large where both fits waver at one edge.

The errors of two spline fits that leave no pattern are independent noise, and do not add up. So the bound counts in
proportion to the weight that held-out rows gave to learners beyond the splines, in whichever model gave more.
"""

import numpy as np

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.diagnostics.wording import finding
from tailcause.learners.crossfit import CrossFit
from tailcause.learners.functions import evaluate
from tailcause.nuisance.overlap import Overlap
from tailcause.nuisance.treatment import TreatmentLaw
from tailcause.results.finding import Finding

ROWS = 4_000


def slope_allowance(outcome: CrossFit, law: TreatmentLaw, overlap: Overlap | None, t: Array) -> float:
    """In units of the outcome's index for each unit of `t`. `outcome` gives that index at t = 0, then its slopes."""
    weight = max(outcome.beyond_splines, law.fit.beyond_splines)
    if not weight or len(law.fit.functions) < 2:
        return 0.0
    rows = thinned(len(t), ROWS)
    x, weights = law.fitter.x[rows], law.fitter.weights[rows]
    outcomes, means = (np.array([evaluate(each, x) for each in fit.functions]) for fit in (outcome, law.fit))
    if overlap is None:
        at, variance = np.mean(t), np.mean(np.square(law.values - law.mean)) * t.std()
    else:
        # An error in the propensity upsets each arm's weights in inverse proportion to that arm's chance.
        inverse, weights = 1 / overlap.chances[:, rows], weights * overlap.tilt[rows]
        at, variance = t.min() + np.ptp(t) * inverse[1] / inverse.sum(axis=0), np.ptp(t) / inverse.sum(axis=0)
    errors = _jackknife(outcomes[:, :, 0] + at * outcomes[:, :, 1]) * _jackknife(means[:, :, 0])
    return weight * float(np.average(errors / np.maximum(variance, 1e-12), weights=weights))


def allowance_findings(allowance: float, se: float) -> list[Finding]:
    """`se` includes the allowance. It is worth a word where it outweighs the sampling error."""
    if not 2 * allowance**2 > se**2 > allowance**2:
        return []
    return [finding("unlearned_confounding", widening=se / np.sqrt(se**2 - allowance**2))]


def _jackknife(values: Array) -> Array:
    return np.sqrt(len(values) - 1) * values.std(axis=0)
