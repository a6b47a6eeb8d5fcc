"""The sentences of the findings that only `quantile_effects` gives. `wording.finding` includes them."""

from collections.abc import Sequence

from tailcause.data.rows import value_text
from tailcause.results.wording import Wording

finding = Wording()


def _at(quantiles: Sequence[float]) -> str:
    return ", ".join(map(value_text, quantiles))


@finding.sentence
def beyond_data(quantiles: Sequence[float]) -> str:
    return (
        f"At {_at(quantiles)} an arm has too few rows to expect even one value further out. The answer there, and its "
        "interval, rest on the fitted tail holding where nothing has been observed. Report it as an extrapolation."
    )


@finding.sentence
def heap_at_end(outcome: str, arm: str, n_tied: int, value: float, upper: bool) -> str:
    return (
        f"In the arm {arm}, the {n_tied:,} {'largest' if upper else 'smallest'} values of {outcome} are tied at "
        f"{value_text(value)}. That is taken as its limit, and no answer passes it. If it is only a limit on what was "
        "recorded, ask for quantiles short of it."
    )


@finding.sentence
def unbounded_effect(quantiles: Sequence[float]) -> str:
    return (
        f"At {_at(quantiles)} the interval has no finite limit on one side: the tail may be too heavy to have a mean, "
        "or the values beyond come from too few rows or clusters. Do not quote the estimate there without its interval."
    )
