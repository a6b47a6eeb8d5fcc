"""What must be true of the data before a fit, and the wild values that a mean cannot survive."""

from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.caps import refuse_cap
from tailcause.data.options import quoted, refuse_unused
from tailcause.data.sample import Sample
from tailcause.data.scaling import robust_scale
from tailcause.errors import InputError
from tailcause.families.family import Family
from tailcause.families.registry import FAMILIES

MIN_ARM, MIN_EXACT = 4, 10
WILD_SPREADS, WILD_GAP = 100, 20
"""A wild value lies this many robust spreads from the median, and this many times as far out as any other value."""


def isolated(values: Array) -> Array:
    """The few values, if any, that a wide gap parts from all the others, such as slipped digits."""
    centre, spread = robust_scale(values)
    distance = np.abs(values - centre) / spread
    largest = np.sort(distance)[-max(2, len(values) // 50 + 1) :]
    gaps = np.flatnonzero((largest[1:] > np.maximum(WILD_GAP * largest[:-1], WILD_SPREADS)) & (largest[:-1] > 0))
    return distance > (largest[gaps[0]] if len(gaps) else np.inf)


def check_treatment(sample: Sample) -> None:
    name, t = sample.treatments[0], sample.t[:, 0]
    for label, value in zip(sample.arms or (), (t.min(), t.max()), strict=False):
        count = (t == value).sum() if sample.clusters is None else len(np.unique(sample.clusters[t == value]))
        if count < MIN_ARM:
            units = "rows" if sample.clusters is None else "clusters"
            raise InputError(f"{name!r} is {label!r} in only {count} of the {units}. Each arm needs {MIN_ARM}.")
    if (wild := isolated(t)).any():
        first = sample.rows.first(wild)
        raise InputError(
            f"{name!r} is {t[first]:g} in row {sample.rows.label(first)}, so far from its other values that this "
            "row alone would set the slope. If it is a code for a missing value, blank it; if not, take logarithms."
        )


def check_proportional(sample: Sample, given: dict[str, Any]) -> None:
    refuse_unused("with effect='proportional', under which the scale follows the location", scale=given.get("scale"))
    if (negative := sample.y < 0).any():
        first = sample.rows.first(negative)
        raise InputError(
            f"{sample.outcome!r} is {sample.y[first]:g} in row {sample.rows.label(first)}, but effect='proportional' "
            "multiplies an amount that is measured from zero, such as rain or flow. Use effect='shift'."
        )


def check_uncapped(sample: Sample, family: Family, *, tail: bool, minima: bool) -> None:
    """Counts tie by nature, and the mean of a capped outcome is a fair question."""
    if family.outcomes.continuous and not family.counts and (tail or family.indices[0].meaning != "mean"):
        sign = -1 if minima else 1
        exact = sample.y if sample.bounds is None else sample.y[sample.bounds[:, 0] == 0]
        refuse_cap(np.sort(sign * exact), sample.outcome, sign)


def refuse_network_and_absorb(where: str, sample: Sample, options: dict[str, Any]) -> None:
    network = {name: options[name] or None for name in ("published", "hidden_dims", "epochs", "lr")}
    refuse_unused(where, **network, absorb=bool(sample.absorbed) or None)


def check_bounds(sample: Sample, family: Family | None, options: dict[str, Any]) -> None:
    """Censoring and truncation need a family that says how likely a bound is, and exact values in each arm."""
    if sample.bounds is None:
        return
    if family is None or family.log_survival is None:
        able = quoted(name for name, each in FAMILIES.items() if each.log_survival)
        which = "with loss_fn" if family is None else f"to the {family.name} family"
        raise InputError(f"censored and truncated_at do not apply {which}. Choose one of {able}.")
    refuse_network_and_absorb("to a censored or truncated outcome", sample, options)
    exact = sample.bounds[:, 0] == 0
    arms = zip(sample.arms, (~sample.treated, sample.treated), strict=True) if sample.arms else [("", exact)]
    for label, rows in arms:
        if (count := int((exact & rows).sum())) < MIN_EXACT:
            where = f" where {sample.treatments[0]!r} is {label!r}" if label else ""
            raise InputError(
                f"Only {count} values of {sample.outcome!r}{where} are exact, but a fit needs {MIN_EXACT}. "
                "Check censored."
            )


def check_outcome(sample: Sample, family: Family) -> None:
    name, y, t = sample.outcome, sample.y, sample.t[:, 0]
    if (bad := ~family.outcomes.holds(y)).any():
        first = sample.rows.first(bad)
        more = f" (and {bad.sum() - 1:,} more rows are out of range)" if bad.sum() > 1 else ""
        raise InputError(
            f"{name!r} is {y[first]:g} in row {sample.rows.label(first)}{more}, but the {family.name} family "
            f"describes only {family.outcomes.text}. Correct the data or choose another family."
        )
    low, high = y == y.min(), y == y.max()
    if family.outcomes.whole_line:
        if (low | high).all() and len(family.indices) > 1:
            raise InputError(
                f"{name!r} takes only the values {y.min():g} and {y.max():g}, which the {family.name} family cannot "
                "describe. Use the logit or the linear family."
            )
        return
    # Where the outcome sits at the end of its range for all treatments on one side, the slope has no finite estimate.
    for extreme in (low, high) if (low | high).all() else (low,) if y.min() == 0 else ():
        rest = t[~extreme]
        if rest.max() == t.min() or rest.min() == t.max() or t[extreme].max() < rest.min() and (low | high).all():
            raise InputError(
                f"{sample.treatments[0]!r} separates the rows where {name!r} is {y[extreme][0]:g} from the others, so "
                f"the {family.name} family's effect is infinite. Use the linear family, for a difference in means."
            )
