"""The average effect of a yes/no treatment over everyone, the treated, the controls, or the overlap population.

Each is E[h τ(X)] / E[h], where h is a function of the propensity e (Li, Morgan and Zaslavsky 2018). A row's share in
it is estimated by h(e) + h'(e) (T - e), which an error in e does not move to first order.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.data.options import check_choice
from tailcause.data.sample import Sample
from tailcause.errors import InputError


@dataclass(frozen=True)
class Estimand:
    name: str
    whom: str
    """Completes "the average effect ..."."""
    tilt: Callable[[Array], Array]
    share: Callable[[Array, Array], Array]
    """Of the propensity and the mask of treated rows."""

    def __reduce__(self) -> tuple[Callable[[str], Estimand], tuple[str]]:
        return _named, (self.name,)  # a lambda cannot be sent to another process


def _named(name: str) -> Estimand:
    return ESTIMANDS[name]


ESTIMANDS = {
    each.name: each
    for each in (
        Estimand("ate", "", np.ones_like, lambda e, t: np.ones_like(e)),
        Estimand("att", " among the treated", lambda e: e, lambda e, t: t * 1.0),
        Estimand("atc", " among the controls", lambda e: 1 - e, lambda e, t: 1.0 - t),
        Estimand("overlap", " in the overlap population", lambda e: e * (1 - e), lambda e, t: np.square(t - e)),
    )
}


def estimand_of(name: str, sample: Sample) -> Estimand:
    check_choice("estimand", name, ESTIMANDS)
    if name != "ate" and not sample.binary:
        raise InputError(
            f"estimand={name!r} needs one treatment with two values, so that there are treated rows and controls. "
            "Leave estimand out."
        )
    if name == "overlap" and sample.absorbed:
        raise InputError("estimand='overlap' rests on a chance of treatment, which absorb does not model. Use another.")
    return ESTIMANDS[name]
