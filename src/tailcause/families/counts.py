"""What is particular to the families of counts: an exposure, and Poisson's fit to amounts."""

from dataclasses import replace

import numpy as np

from tailcause._types import Array
from tailcause.data.options import quoted
from tailcause.errors import InputError
from tailcause.families.family import Family
from tailcause.families.registry import FAMILIES


def check_exposure(family: Family, target: str | None) -> None:
    if not family.counts:
        known = quoted(name for name, each in FAMILIES.items() if each.counts)
        raise InputError(
            f"exposure does not apply to the {family.name} family, which does not count events. Choose one of {known}."
        )
    if target == "exceedance":
        raise InputError(
            "The target 'exceedance' does not apply with exposure, as the chance of passing a count depends on how "
            "long a row is at risk. Use target='mean' for the rate, or leave exposure out."
        )


def for_outcome(family: Family, y: Array, name: str, target: str | None) -> Family:
    """On amounts that are not whole, Poisson's loss is a quasi-likelihood, which fits the mean and describes no law.

    It is consistent whenever the mean is right (Gourieroux, Monfort and Trognon 1984).
    """
    if not family.counts or (y == np.round(y)).all():
        return family
    if target == "exceedance":
        raise InputError(
            f"{name!r} is not a count, so the {family.name} family fits only its mean, and gives no chance of passing "
            "a level. Use the gamma, lognormal or tobit family."
        )
    indices = (replace(family.indices[0], units="log outcome"), *family.indices[1:])
    return replace(family, indices=indices, targets=tuple(each for each in family.targets if each != "exceedance"))
