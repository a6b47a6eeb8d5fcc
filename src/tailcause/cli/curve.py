"""`tailcause curve`."""

from typing import Annotated, Any

from tailcause.cli.flags import Fit, Source, names, numbers, option, season_of
from tailcause.errors import InputError
lazy from tailcause.dose.estimator import dose_response

SMOOTHING, SERIES = "The curve", "Time series"


def curve(
    source: Source,
    fit: Fit,
    method: Annotated[
        str | None,
        option(
            "mean if left out; shift rejects wild rows. Also huber, quantile, winsor, tukey, gnc_fixed.",
            "NAME",
            SMOOTHING,
        ),
    ] = None,
    grid: Annotated[
        str | None, option("Doses to estimate at: 0,5,10 or, for two doses, '0,1;5,1'.", "DOSES", SMOOTHING)
    ] = None,
    bandwidth: Annotated[float | None, option("The kernel's width in the dose's units.", "H", SMOOTHING)] = None,
    cutoff: Annotated[float | None, option("Reject rows beyond this many robust deviations.", "Z", SMOOTHING)] = None,
    welsch_constant: Annotated[float | None, option("The width of the Welsch loss.", "C", SMOOTHING)] = None,
    published: Annotated[
        bool, option("Run the source's recipe, for comparison.", None, SMOOTHING, "--published")
    ] = False,
    time: Annotated[str | None, option("Dates or numbers that make the rows a series.", "COL", SERIES)] = None,
    dose_lags: Annotated[int | None, option("Adjust for this many earlier doses.", "N", SERIES)] = None,
    outcome_lags: Annotated[int | None, option("Adjust for this many earlier outcomes.", "N", SERIES)] = None,
    trend: Annotated[bool, option("Adjust for a smooth trend.", None, SERIES, "--trend")] = False,
    season: Annotated[str | None, option("Adjust for a cycle: year, or its length.", "year|LENGTH", SERIES)] = None,
    window: Annotated[int | None, option("Rows in the rolling MAD; 50 if left out.", "N", SERIES)] = None,
    buffer: Annotated[int | None, option("Rows kept clear around each fold.", "N", SERIES)] = None,
) -> Any:
    """The outcome at each dose (or two or three doses, with commas), when some rows are wild."""
    return dose_response(
        **fit.read(source, time),
        grid=_points(grid, len(names(fit.treatment))),
        method=method,
        bandwidth=bandwidth,
        cutoff=cutoff,
        welsch_constant=welsch_constant,
        published=published,
        time=time,
        dose_lags=dose_lags,
        outcome_lags=outcome_lags,
        trend=trend,
        season=season_of(season),
        window=window,
        buffer=buffer,
    )


def _points(text: str | None, n_doses: int) -> Any:
    if text is None or n_doses == 1:
        return numbers(text, "--grid")
    points = [numbers(point, "--grid") or [] for point in text.split(";")]
    if any(len(point) != n_doses for point in points):
        raise InputError(
            f"--grid is {text!r}, but needs {n_doses} doses for each point, and semicolons between points."
        )
    return points
