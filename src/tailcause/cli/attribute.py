"""`tailcause attribute`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from tailcause.cli.flags import Run, Source, names, option, values_of
from tailcause.errors import InputError
lazy from tailcause.attribution.estimator import attribute as attribute_event
lazy from tailcause.data.options import refuse_unused

EVENT, MODEL, YEARS = "The event and the two climates", "The model", "From dated rows to one value a year"


@dataclass(frozen=True, kw_only=True)
class Event:
    event: Annotated[float | None, option("The event's value.", "X", EVENT)] = None
    event_year: Annotated[int | None, option("Take the event and its driver from this year.", "YEAR", EVENT)] = None
    factual: Annotated[float | None, option("The driver when the event happened.", "X", EVENT)] = None
    counterfactual: Annotated[float | None, option("The driver in the other climate.", "X", EVENT)] = None
    offset: Annotated[float | None, option("Or that as a distance from the factual: -1.2.", "X", EVENT)] = None
    exclude_event: Annotated[bool, option("Leave the event out of the fit.", None, EVENT, "--exclude-event")] = False
    effect: Annotated[str | None, option("shift, as for heat; proportional, as for rain.", "NAME", MODEL)] = None


@dataclass(frozen=True, kw_only=True)
class Years:
    months: Annotated[str | None, option("Only this season, such as 6-8 or 12,1,2.", "N-N", YEARS)] = None
    start_month: Annotated[int | None, option("The month in which a year starts, such as 10.", "N", YEARS)] = None
    min_coverage: Annotated[float | None, option("The share of a year that must be there.", "SHARE", YEARS)] = None
    minima: Annotated[bool, option("The lowest values are the extremes.", None, MODEL, "--minima")] = False


def attribute(
    source: Source,
    run: Run,
    asked: Event,
    years: Years,
    outcome: Annotated[str, option("The record.", "COL")],
    driver: Annotated[str, option("What changed the climate, such as the global temperature.", "COL")],
    time: Annotated[str | None, option("Years, or dates.", "COL")] = None,
    covariates: Annotated[str | None, option("Further covariates, such as ENSO.", "COL,COL")] = None,
    at: Annotated[str | None, option("Their values in both climates.", "COL=X,COL=X", EVENT)] = None,
    family: Annotated[str, option("gev, gumbel, gpd, normal, lognormal or gamma.", "NAME", MODEL)] = "gev",
    above: Annotated[float | None, option("The GPD's threshold; chosen if left out.", "X", MODEL)] = None,
    run_length: Annotated[float | None, option("For the GPD, keep one peak of those this close.", "N", MODEL)] = None,
) -> Any:
    """How much likelier, and how much more intense, a driver such as warming made an event."""
    if source.file.lower().endswith((".nc", ".nc4")):
        raise InputError("This is a NetCDF file. Use 'tailcause maps' with --driver.")
    options = run.arguments()
    refuse_unused("to attribute, which draws nothing at random", **{"--seed": options.pop("seed") or None})
    held, others = values_of(at, "--at"), names(covariates)
    table = source.read(outcome, driver, time, *others, *names(run.by))
    options |= asdict(asked) | asdict(years) | {"family": family, "above": above, "run_length": run_length}
    return attribute_event(outcome, driver, others or None, data=table, time=time, at=held, **options)
