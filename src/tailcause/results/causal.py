"""What the result of every estimator of an effect has."""

from dataclasses import dataclass
from typing import ClassVar

from tailcause.errors import InputError
from tailcause.results.balance import Balance
from tailcause.results.base import Result
from tailcause.results.references import cited_in


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CausalResult(Result):
    json_properties: ClassVar[tuple[str, ...]] = ("references",)

    methods: str = ""
    """A paragraph for a paper, on this very fit. It is empty in a file from before there was one."""
    covariate_balance: Balance | None = None

    @property
    def references(self) -> tuple[str, ...]:
        """The works that `methods` cites."""
        return cited_in(self.methods)

    def balance(self) -> Balance:
        """The covariates before and after weighting, with a `summary()`, a `to_frame()` and a `plot()`."""
        if self.covariate_balance is None:
            raise InputError(
                "This result has no balance table: the fit had no covariates that vary, or absorbed levels and so "
                "weighted no rows, or was saved by an earlier version. Fit again with covariates, and without absorb."
            )
        return self.covariate_balance

    def remarks(self) -> list[str]:
        return [self.covariate_balance.headline()] if self.covariate_balance else []
