"""What the treatment may move: `effect="both"`, `"shift"` or `"proportional"`."""

from dataclasses import replace

from tailcause.data.options import check_choice, quoted
from tailcause.errors import InputError
from tailcause.families.family import Family

EFFECTS = ("both", "shift", "proportional")


def effects_of(family: Family) -> tuple[str, ...]:
    """A shift needs a location. A factor needs a location that may be any number, or a log of the outcome's size."""
    units = "none" if family.peaks else family.indices[0].units
    applies = (True, units == "outcome", units == "log outcome" or (units == "outcome" and family.outcomes.whole_line))
    return tuple(effect for effect, fits in zip(EFFECTS, applies, strict=True) if fits)


def check_effect(family: Family, effect: str) -> None:
    check_choice("effect", effect, EFFECTS)
    if effect not in (known := effects_of(family)):
        raise InputError(
            f"effect={effect!r} does not apply to the {family.name} family, in which the treatment moves the "
            f"{family.indices[0].meaning}. It takes {quoted(known)}."
        )


def needs_factor(family: Family, effect: str) -> bool:
    """Whether the family's location must be put on a log scale for the treatment to multiply the outcome."""
    return effect == "proportional" and family.indices[0].units == "outcome"


def as_factors(family: Family) -> Family:
    """The indices of the hydrologist's index-flood model: the log of the location, and of the scale over the location.

    `FamilyLoss.indices` turns them back into those that the loss and the law take.
    """
    first, *rest = family.indices
    indices = [replace(first, meaning=f"log {first.meaning}", units="log outcome", prior=5)]
    for index in rest:
        relative = replace(index, meaning=f"log scale / {first.meaning}", units="none", option=None, published=None)
        indices.append(relative if index.units == "log outcome" else index)
    return replace(family, indices=tuple(indices))
