"""`tailcause tails`: how heavy is this tail, and how rare is that value."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from tailcause.cli.flags import BOUNDS, Bounds, Run, Source, names, numbers, option
from tailcause.errors import InputError
lazy import tailcause as tc
lazy from tailcause.data.frames import name_key
lazy from tailcause.data.options import check_choice, refuse_unused
lazy from tailcause.data.usgs import is_peak_file
lazy from tailcause.extremes.blocks import block_maxima

TAIL, BLOCKS, QUESTIONS = "Where the tail begins", "Taking block maxima first", "Questions for a GEV or GPD fit"


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The flags that apply to some kinds of fit only."""

    method: Annotated[str | None, option("mle, or lmoments (GEV) or pwm (GPD).", "NAME", TAIL)] = None
    tail: Annotated[str | None, option("upper, lower or absolute; for causal, upper or both.", "SIDE", TAIL)] = None
    threshold: Annotated[float | None, option("Chosen from the data if left out.", "VALUE", TAIL)] = None
    threshold_quantile: Annotated[float | None, option("The threshold as a quantile.", "SHARE", TAIL)] = None
    run_length: Annotated[
        int | None, option("Keep one peak of exceedances this close, in rows (days with --time).", "N", TAIL)
    ] = None
    k: Annotated[int | None, option("How many of the largest values hill or causal uses.", "N", TAIL)] = None
    cause: Annotated[str | None, option("The other column, for causal.", "COL", TAIL)] = None


@dataclass(frozen=True, kw_only=True)
class Blocks:
    time: Annotated[str | None, option("Dates: each year's maximum, or for gpd, periods in years.", "COL", BLOCKS)] = (
        None
    )
    start_month: Annotated[int | None, option("The month in which a year starts, such as 10.", "N", BLOCKS)] = None
    months: Annotated[str | None, option("Only this season, such as 6-8 or 12,1,2.", "N-N", BLOCKS)] = None
    block: Annotated[str | None, option("Take the maximum for each label in this column.", "COL", BLOCKS)] = None
    block_size: Annotated[int | None, option("Take the maximum of every so many rows.", "ROWS", BLOCKS)] = None
    min_coverage: Annotated[float | None, option("The share of a block that must be there.", "SHARE", BLOCKS)] = None
    minima: Annotated[bool, option("The lowest values are the extremes.", None, BLOCKS, "--minima")] = False

    def maxima(self, column: str, table: Any, by: Any) -> dict[str, Any]:
        """The `values` and `data` to fit. The fit takes `minima` too."""
        if not _given(self).keys() - {"minima"}:
            return {"values": column, "data": table}
        options: dict[str, Any] = {"labels": self.block, "size": self.block_size, "start_month": self.start_month}
        options |= {"months": self.months, "minima": self.minima}
        options |= {} if self.min_coverage is None else {"min_coverage": self.min_coverage}
        return {"values": block_maxima(column, self.time, data=table, by=by, **options), "by": None}


@dataclass(frozen=True, kw_only=True)
class TailBounds(Bounds):
    at_most: Annotated[str | None, option("Upper bounds, given as for --censored.", "COL|X", BOUNDS)] = None


@dataclass(frozen=True, kw_only=True)
class Historic:
    historic_level: Annotated[float | None, option("The level that historic floods passed.", "X", BOUNDS)] = None
    historic_years: Annotated[int | None, option("Years outside the record that they cover.", "N", BOUNDS)] = None
    historic_count: Annotated[int | None, option("How many of unknown size passed it.", "N", BOUNDS)] = None
    historic_sizes: Annotated[str | None, option("The sizes of the others.", "X,X", BOUNDS)] = None

    historic_since: Annotated[int | None, option("For a USGS file, the first such year.", "YEAR", BOUNDS)] = None
    exclude_codes: Annotated[
        str | None, option("For a USGS file, the peaks to leave out; 3,O if not given.", "CODE,CODE", BOUNDS)
    ] = None

    def peaks(self, source: Source) -> Any:
        """The USGS peak file, read with these flags."""
        options = _given(self)
        unused = {name: options.pop(name, None) for name in ("historic_years", "historic_count", "historic_sizes")}
        unused |= {name: value for name, value in _given(source).items() if name not in ("file", "notes")}
        refuse_unused("to a USGS peak file", **_flags(unused))
        return tc.read_peaks(source.stream(), **options)

    def period(self) -> dict[str, Any] | None:
        only_usgs = {"--historic-since": self.historic_since, "--exclude-codes": self.exclude_codes}
        refuse_unused("to a table that is not a USGS peak file", **only_usgs)
        given = {name.removeprefix("historic_"): value for name, value in _given(self).items()}
        if "sizes" in given:
            given["sizes"] = numbers(self.historic_sizes, "--historic-sizes")
        return given or None


@dataclass(frozen=True, kw_only=True)
class Questions:
    periods: Annotated[str | None, option("Return periods, such as 10,100.", "N,N", QUESTIONS)] = None
    observations_per_period: Annotated[
        float | None, option("Rows in a period; if left out, a year with --time, or else 1.", "N", QUESTIONS)
    ] = None
    probabilities: Annotated[
        str | None, option("Give these quantiles, and for the GPD the expected shortfall.", "P,P", QUESTIONS)
    ] = None
    values: Annotated[str | None, option("Give the chance of exceeding these.", "X,X", QUESTIONS)] = None
    layers: Annotated[
        str | None, option("Give the expected cost of these, such as 5e5xs1e6.", "LIMITxsSTART,...", QUESTIONS)
    ] = None
    interval: Annotated[str | None, option("profile, fiducial, bootstrap or delta.", "KIND", QUESTIONS)] = None
    draws: Annotated[int | None, option("Draws for a bootstrap or fiducial interval.", "N", QUESTIONS)] = None

    def add_to(self, fit: Any, shortfall: bool) -> Any:
        how, answers = {"interval": self.interval, "n_draws": self.draws}, []
        spanned = how | {"observations_per_period": self.observations_per_period}
        if not (self.periods or self.values or self.layers):
            refuse_unused(
                "without --periods, --values or --layers", **{"--observations-per-period": self.observations_per_period}
            )
        if periods := numbers(self.periods, "--periods"):
            answers.append(fit.return_level(periods, **spanned))
        if self.layers:
            answers.append(fit.layer_cost(*_layers(self.layers), **spanned))
        if probabilities := numbers(self.probabilities, "--probabilities"):
            answers.append(fit.quantile(probabilities, **how))
            answers += [fit.expected_shortfall(probabilities, **how)] if shortfall else []
        if values := numbers(self.values, "--values"):
            answers.append(fit.exceedance_probability(values, **spanned))
        if not answers:
            refuse_unused("without --periods, --probabilities, --values or --layers", **_flags(_given(self)))
        return fit.including(*answers)


MAXIMA = {"method", *asdict(Blocks()), *asdict(TailBounds()), *asdict(Historic()), *asdict(Questions())} - {"layers"}
APPLIES = {
    "diagnostics": {"tail", "threshold"},
    "gev": MAXIMA,
    "gumbel": MAXIMA,
    "gpd": {
        "method",
        "threshold",
        "threshold_quantile",
        "run_length",
        "minima",
        "time",
        *asdict(TailBounds()),
        *asdict(Questions()),
    },
    "hill": {"k"},
    "causal": {"k", "tail", "cause"},
}


def _given(*groups: Any) -> dict[str, Any]:
    flags = (flag for group in groups for flag in asdict(group).items())
    return {name: value for name, value in flags if value is not None and value is not False}


def _layers(text: str) -> tuple[list[float], list[float]]:
    """The attachments and the limits."""
    try:
        pairs = [item.lower().replace("unlimited", "inf").split("xs") for item in text.split(",")]
        return [float(start) for _, start in pairs], [float(limit) for limit, _ in pairs]
    except ValueError:
        raise InputError(
            f"--layers is {text!r}, but each must be a limit, xs and an attachment, such as 5e5xs5e5,unlimitedxs1e6."
        ) from None


def _flags(options: dict[str, Any]) -> dict[str, Any]:
    return {"--" + name.replace("_", "-"): value for name, value in options.items()}


def tails(
    source: Source,
    run: Run,
    choices: Choices,
    blocks: Blocks,
    bounds: TailBounds,
    historic: Historic,
    questions: Questions,
    column: Annotated[str | None, option("The values. A USGS peak file needs none.", "COL")] = None,
    fit: Annotated[str, option("diagnostics, gev, gumbel, gpd, hill or causal.", "NAME")] = "diagnostics",
) -> Any:
    """How heavy is this tail, and how rare is that value?"""
    check_choice("--fit", fit, APPLIES)
    given = _given(choices, blocks, bounds, historic, questions)
    unused = {name: value for name, value in given.items() if name not in APPLIES[fit]}
    fitting = [kind for kind, flags in APPLIES.items() if unused and flags >= unused.keys()]
    refuse_unused(f"to --fit {fit}" + (f", only to {', '.join(fitting)}" if fitting else ""), **_flags(unused))
    if column is None and fit not in ("gev", "gumbel"):
        raise InputError("Give --column, the values; or for a USGS peak file, --fit gev.")
    options = run.arguments() | _given(choices)
    usgs = column is not None and name_key(column) == "peak va" and is_peak_file(source.file)
    if usgs and fit not in ("gev", "gumbel"):
        source.notes.append("Only --fit gev and gumbel read USGS codes: here historic peaks and bounds count as usual.")
    elif column is None or usgs:
        refuse_unused("to a USGS peak file, or without --column", **_flags(_given(blocks, bounds)))
        options["by"] = None if run.by == "site_no" else options["by"]  # each site is fitted apart anyway
        return questions.add_to(tc.fit_gev(historic.peaks(source), family=fit, **options), shortfall=False)
    assert column is not None
    table = source.read(column, choices.cause, blocks.time, blocks.block, *bounds.columns, *names(run.by))
    if fit == "diagnostics":
        return tc.tail_diagnostics(column, data=table, **options)
    if fit == "hill":
        refuse_unused("to --fit hill, which draws nothing at random", **{"--seed": options.pop("seed") or None})
        return tc.hill(column, data=table, **options)
    if fit == "causal":
        if choices.cause is None:
            raise InputError("--fit causal needs --cause, the column whose extremes may drive those of --column.")
        refuse_unused(
            "to --fit causal, which has no interval", **{"--level": None if run.level == Run.level else run.level}
        )
        refuse_unused("to --fit causal", **{"--jobs": run.jobs})
        wanted = {name: options[name] for name in ("k", "tail", "seed", "by") if name in options}
        return tc.causal_tail_coefficient(choices.cause, column, data=table, **wanted)
    options |= {"minima": blocks.minima, **bounds.arguments()}
    if fit == "gpd":
        return questions.add_to(tc.fit_gpd(column, data=table, time=blocks.time, **options), shortfall=True)
    options |= blocks.maxima(column, table, options["by"])
    if bounds.columns and "data" not in options:
        raise InputError(f"The column {bounds.columns[0]!r} describes rows, not blocks. Give its limit as a number.")
    return questions.add_to(tc.fit_gev(family=fit, historic=historic.period(), **options), shortfall=False)
