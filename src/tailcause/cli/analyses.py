"""The flags that `effect` and `cate` share for analyses of an average effect."""

from dataclasses import dataclass
from typing import Annotated, Any

from tailcause.cli.flags import names, numbers, option
from tailcause.errors import InputError
lazy from tailcause.data.options import refuse_unused

PANEL = "Further analyses"

Groups = Annotated[str | None, option("Also give the effect within each level of this column.", "COL", PANEL)]
Projection = Annotated[str | None, option("Also give the effect's best linear projection on these.", "COL,COL", PANEL)]
Sensitivity = Annotated[
    str | None,
    option(
        "Bound the effect under a missed confounder that explains this share, such as 0.05, of the remaining "
        "variation in the outcome and in the treatment.",
        "SHARE,SHARE",
        PANEL,
    ),
]
Benchmark = Annotated[
    str | None,
    option("Bound it under a confounder as strong as each of these covariates; a+b is two together.", "COL,COL", PANEL),
]


def benchmarks(text: str | None, covariates: list[str] | None) -> list[list[str]] | None:
    """A covariate's own name may hold a plus sign."""
    return [[item] if item in (covariates or ()) else item.split("+") for item in names(text)] or None


@dataclass(frozen=True)
class Analyses:
    """What those flags ask for, checked before the fit is paid for."""

    groups: list[str]
    projection: list[str]
    shares: list[float]

    @classmethod
    def of(cls, groups: str | None, projection: str | None, sensitivity: str | None, *, by: Any) -> Analyses:
        if by:
            refuse_unused("with --by", **{"--groups": groups, "--projection": projection, "--sensitivity": sensitivity})
        return cls(names(groups), names(projection), [] if sensitivity is None else _shares(sensitivity))

    @property
    def columns(self) -> list[str]:
        """The columns that must be read from the file."""
        return [*self.groups, *self.projection]

    def add_to(self, result: Any, table: Any) -> Any:
        found = {}
        if (self.columns or self.shares) and not hasattr(result, "group_effects"):
            raise InputError(
                "--groups, --projection and --sensitivity need two arms. Keep the rows of two, or use --by."
            )
        if self.groups:
            found["groups"] = result.group_effects(self.groups, table)
        if self.projection:
            found["projection"] = result.projection(self.projection, table)
        if self.shares:
            found["sensitivity"] = result.sensitivity(self.shares[0], self.shares[-1])
        return result.including(**found) if found else result


def _shares(text: str) -> list[float]:
    shares = numbers(text, "--sensitivity") or []
    if len(shares) not in (1, 2) or not all(0 <= share < 1 for share in shares):
        raise InputError(f"--sensitivity is {text!r}, but must be one or two shares below 1, such as 0.05 or 0.1,0.02.")
    return shares
