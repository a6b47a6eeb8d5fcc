"""What the result of every estimator of an effect has."""

from dataclasses import dataclass

from tailcause.errors import InputError
from tailcause.results.balance import Balance
from tailcause.results.base import Result


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CausalResult(Result):
    covariate_balance: Balance | None = None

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
