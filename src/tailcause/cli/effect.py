"""`tailcause effect`."""

from typing import Annotated, Any

from tailcause.cli import analyses
from tailcause.cli.flags import FITTING, Bounds, Fit, Source, names, numbers, option, season_of, values_of
from tailcause.errors import InputError
lazy from tailcause.cli.compile_cache import keep_compiled_programs
lazy from tailcause.structural.estimator import structural_dml

TARGET, CONSTANTS = "What to estimate", "Constants to fix; each is learned if left out"
PEAKS = "Peaks over a threshold, with --family gpd"


def effect(
    source: Source,
    fit: Fit,
    bounds: Bounds,
    family: Annotated[
        str | None, option("gumbel, or gev for a tail target, if left out. Also poisson, logit, gamma, ...", "NAME")
    ] = None,
    minima: Annotated[bool, option("The outcome is a block minimum.", name="--minima")] = False,
    exposure: Annotated[str | None, option("For counts, the time or size at risk.", "COL")] = None,
    target: Annotated[
        str | None,
        option("beta (the default), mean, ame, return_level, exceedance, expected_shortfall.", "NAME", TARGET),
    ] = None,
    effect: Annotated[
        str,
        option("What the treatment moves: both location and scale, a shift alone, or proportional.", "NAME", TARGET),
    ] = "both",
    period: Annotated[str | None, option("Return periods, in blocks.", "N,N", TARGET)] = None,
    threshold: Annotated[float | None, option("The value to be passed, for an exceedance.", "X", TARGET)] = None,
    contrast: Annotated[
        str | None, option("Two treatments to compare; the arms or the quartiles if left out.", "FROM,TO", TARGET)
    ] = None,
    at: Annotated[str | None, option("Give the level at this one treatment.", "VALUE", TARGET)] = None,
    given: Annotated[str | None, option("Answer for the rows with these values.", "COL=X,COL=X", TARGET)] = None,
    above: Annotated[float | None, option("The threshold; chosen if left out.", "X", PEAKS)] = None,
    time: Annotated[str | None, option("Dates, for periods in years.", "COL", PEAKS)] = None,
    season: Annotated[str | None, option("Adjust for a cycle: year, or its length.", "year|LENGTH", PEAKS)] = None,
    run_length: Annotated[float | None, option("Keep one peak of those this close in time.", "N", PEAKS)] = None,
    scale: Annotated[float | None, option("In the outcome's units.", "X", CONSTANTS)] = None,
    shape: Annotated[float | None, option("Of gev, gpd, gamma or weibull.", "X", CONSTANTS)] = None,
    df: Annotated[float | None, option("Of student_t.", "X", CONSTANTS)] = None,
    overdispersion: Annotated[float | None, option("Of negbin.", "X", CONSTANTS)] = None,
    precision: Annotated[float | None, option("Of beta.", "X", CONSTANTS)] = None,
    model: Annotated[str, option("auto, constant, linear or network.", "NAME", FITTING)] = "auto",
    published: Annotated[
        bool, option("Run the source's recipe, for comparison.", None, FITTING, "--published")
    ] = False,
    groups: analyses.Groups = None,
    projection: analyses.Projection = None,
    sensitivity: analyses.Sensitivity = None,
    benchmark: analyses.Benchmark = None,
) -> Any:
    """How a treatment moves a maximum, or its return level."""
    asked = analyses.Analyses.of(groups, projection, sensitivity, by=fit.by)
    periods = numbers(period, "--period")
    if periods is not None and target is None:
        raise InputError("--period needs a target. Add --target return_level or --target expected_shortfall.")
    held = values_of(given, "--given")
    arguments = fit.read(source, exposure, time, *(held or ()), *bounds.columns, *asked.columns)

    if published:
        keep_compiled_programs()
    result = structural_dml(
        **arguments,
        **bounds.arguments(),
        family=family,
        minima=minima,
        above=above,
        time=time,
        season=season_of(season),
        run_length=run_length,
        exposure=exposure,
        effect=effect,
        target=target,
        period=periods[0] if periods is not None and len(periods) == 1 else periods,
        threshold=threshold,
        contrast=None if contrast is None else names(contrast),
        at=at,
        given=held,
        scale=scale,
        shape=shape,
        df=df,
        overdispersion=overdispersion,
        precision=precision,
        model=model,
        published=published,
        benchmark=analyses.benchmarks(benchmark, arguments["X"]),
    )
    return asked.add_to(result, arguments["data"])
