"""What is asked: of which event, between which two climates, under which model."""

from dataclasses import dataclass

import numpy as np

from tailcause._types import Array
from tailcause.attribution.laws import FAMILIES, LOGGED
from tailcause.attribution.records import Model
from tailcause.data.options import check_choice, check_number, refuse_unused
from tailcause.errors import InputError
from tailcause.results.text import number

FEWEST = 15
"""Values that a trend model needs, and one more for each further covariate."""


def model_of(family: str, effect: str | None, minima: bool, above: float | None) -> Model:
    check_choice("family", family, FAMILIES)
    if effect is None:
        raise InputError(
            "effect is missing. Say how the driver acts: effect='shift' moves the whole distribution, as is usual for "
            "temperature, and effect='proportional' multiplies it, as is usual for rain and flow."
        )
    check_choice("effect", effect, ("shift", "proportional"))
    if family in LOGGED and effect == "shift":
        raise InputError(f"The {family} family starts at zero, so it cannot shift. Use effect='proportional'.")
    if family != "gpd":
        refuse_unused(f"to the {family} family, which is fitted to all the values", above=above)
    return Model(family, effect == "proportional", -1 if minima else 1, above)


@dataclass(frozen=True)
class Question:
    """As the caller put it. None is for what was left out."""

    event: object
    event_year: int | None
    factual: float | None
    counterfactual: float | None
    offset: float | None
    exclude_event: bool

    def __post_init__(self) -> None:
        for name in ("factual", "counterfactual", "offset"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        if self.event_year is not None:
            check_number("event_year", self.event_year, integer=True)
        elif self.event is None or self.factual is None:
            raise InputError(
                "Name the event by its year (event_year, with time), or give its value (event) and the driver's value "
                "when it happened (factual)."
            )
        if (self.counterfactual is None) == (self.offset is None):
            raise InputError(
                "Give the driver in the counterfactual climate in one way: as its value (counterfactual), or as its "
                "distance from the factual one (offset, such as -1.2)."
            )

    def place(self, years: Array | None) -> Array:
        """The rows of the event's year."""
        if years is None:
            raise InputError("event_year needs time: the column of each row's year or date.")
        if not len(rows := np.flatnonzero(years == self.event_year)):
            raise InputError(
                f"event_year is {self.event_year}, but no complete value is of that year; they run from "
                f"{years.min():g} to {years.max():g}. A year does not count if its outcome or its driver is blank. "
                "For an event outside the record, give event and factual."
            )
        return rows

    def climates(self, driver_then: float | None) -> tuple[float, float]:
        """The driver's factual and counterfactual values. `driver_then` is its value in the event's year."""
        factual = driver_then if self.factual is None else self.factual
        assert factual is not None
        counterfactual = factual + (self.offset or 0) if self.counterfactual is None else self.counterfactual
        if counterfactual == factual:
            raise InputError(f"The driver is {factual:g} in both climates, so there is nothing to compare.")
        return float(factual), float(counterfactual)


def beyond_range(name: str, driver: Array, factual: float, counterfactual: float) -> list[str]:
    """A note on each climate that the record does not hold."""
    low, high, notes = driver.min(), driver.max(), []
    for which, value in (("factual", factual), ("counterfactual", counterfactual)):
        if (distance := max(low - value, value - high)) > 0.01 * (high - low):
            notes.append(
                f"The {which} {name}, {number(value)}, lies {number(distance, distance / 10)} "
                f"{'below' if value < low else 'above'} the record's range of {number(low)} to {number(high)}, which "
                f"is {distance / (high - low):.0%} of that range. The trend is taken to go on."
            )
    return notes
