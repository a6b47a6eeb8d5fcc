"""What a family is: one record that says everything the engine needs to know about a kind of outcome."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
lazy import jax

from tailcause._types import Array
from tailcause.families.laws import Law
from tailcause.families.settings import pinned


@dataclass(frozen=True)
class Index:
    """One argument of the loss. With two coefficients it is first(X) + second(X) T; with one it is a constant."""

    meaning: str
    coefficients: tuple[str, ...]
    option: str | None = None
    """The keyword that fixes it."""
    log: bool = True
    """Whether the index is the logarithm of that keyword's value."""
    units: Literal["outcome", "log outcome", "none"] = "none"
    prior: float = 1.0
    """The sd of a weak normal prior on its standardised coefficients, which keeps small and separated fits finite."""
    published: float | None = None
    """The value at which the published recipe fixes it."""


@dataclass(frozen=True)
class Outcomes:
    """The values that a family can describe."""

    text: str
    holds: Callable[[Array], Array]
    whole_line: bool = False

    @property
    def continuous(self) -> bool:
        return bool(self.holds(np.array([0.5]))[0])

    @property
    def yes_no(self) -> bool:
        return not self.holds(np.array([0.5, 2.0])).any()


@dataclass(frozen=True)
class Family:
    """A likelihood. Families of one name and program are equal, so compiled code is found again in any process."""

    name: str
    indices: tuple[Index, ...] = field(compare=False)
    loss: Callable[..., Any] = field(compare=False)
    """The negative log density of (y, *indices); for a user's family, of one row and in `jax.numpy`."""
    start: Callable[[Array], tuple[float, ...]] = field(compare=False)
    """Rough indices from the outcome alone."""
    outcomes: Outcomes = field(compare=False)
    law: Callable[..., Law] = field(compare=False)
    information: Callable[..., tuple[Any, ...]] = field(compare=False)
    """Each index's Fisher information, up to a constant factor. Factors and cross terms are estimated."""
    targets: tuple[str, ...] = field(compare=False)
    aliases: Mapping[str, str] = field(default_factory=dict, compare=False)
    bounded_loss: Callable[..., Any] | None = field(default=None, compare=False)
    """A proper loss of (y, *indices, power) that wild values barely move, used unless `published=True`."""
    ends: bool = field(default=False, compare=False)
    """The last index is a shape that gives the support an end. A fit without folds then finishes on the likelihood,
    under which no row that is kept can lie beyond it."""
    program: str = ""
    """For a user's family, what its loss traces to now. The others are not compiled."""
    maxima: bool = field(default=False, compare=False)
    peaks: bool = field(default=False, compare=False)
    """The outcome is the excess over a threshold, or 0, and the second index says how often it is not 0."""
    counts: bool = field(default=False, compare=False)
    """The first index is the log of an expected count, to which the log of an exposure may be added."""
    fragile: bool = field(default=False, compare=False)
    """One wild value can decide the fit, so isolated wild values are set aside first."""
    log_survival: Callable[..., Any] | None = field(default=None, compare=False)
    """Log P(Y > y) of (y, *indices), for a family of positive amounts that can be censored or truncated."""

    @property
    def extremes(self) -> bool:
        return self.maxima or self.peaks

    def hessian_depends_on_theta(self) -> bool:
        """Whether the curvature changes with the parameters. If so, the published recipe needs a three-way split."""
        curvature = jax.hessian(lambda indices: self.loss(0.7, *indices))
        with pinned(x64=False):
            here, there = (curvature(np.full(len(self.indices), value, np.float32)) for value in (0.1, 0.4))
        return not np.allclose(here, there)
