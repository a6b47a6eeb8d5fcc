"""`tailcause quantiles`."""

from typing import Annotated, Any

from tailcause.cli.flags import Fit, Source, numbers, option
lazy from tailcause.quantiles.estimator import quantile_effects


def quantiles(
    source: Source,
    fit: Fit,
    quantiles: Annotated[str | None, option("Probabilities, such as 0.5,0.99,0.9995.", "P,P")] = None,
    target: Annotated[str, option("quantile, or expected_shortfall: the mean beyond it.", "NAME")] = "quantile",
    tail: Annotated[str | None, option("The side of an expected shortfall: upper or lower.", "SIDE")] = None,
) -> Any:
    """What a yes/no treatment does to the outcome's quantiles, from the median into the far tail."""
    asked = numbers(quantiles, "--quantiles")
    return quantile_effects(**fit.read(source), quantiles=asked, target=target, tail=tail)
