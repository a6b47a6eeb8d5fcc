"""The flags that commands share, in groups. A command's parameter of a group's type stands for all its flags."""

import csv
import sys
from dataclasses import dataclass, field
from typing import Annotated, Any

import typer
lazy import pandas as pd

from tailcause.errors import InputError
lazy from tailcause.data.files import read_table

READING, DESIGN, FITTING, OUTPUT = "Reading the file", "Design of the study", "Fitting", "Output"
BOUNDS = "Values that are only bounds"


def option(text: str, metavar: str | None = None, panel: str | None = None, name: str | None = None) -> Any:
    """A flag. Give `name`, as "--json", to a switch that should have no "--no-" form."""
    return typer.Option(*([name] if name else []), help=text, metavar=metavar, rich_help_panel=panel)


def names(text: str | None) -> list[str]:
    """A list with commas. An item that itself holds a comma goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text or ""], skipinitialspace=True)) if item.strip()]


def numbers(text: str | None, flag: str) -> list[float] | None:
    """A list of numbers with commas, or None where the flag was not given."""
    try:
        return None if text is None else [float(item) for item in text.split(",")]
    except ValueError:
        raise InputError(f"{flag} is {text!r}, but must be numbers with commas between them, such as 0,2.5.") from None


@dataclass(frozen=True, kw_only=True)
class Source:
    """The table, and how to read it."""

    file: Annotated[
        str, typer.Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet or Stata, or - for standard input.")
    ]
    sheet: Annotated[str | None, option("The sheet of a workbook: its name, or its number.", "NAME", READING)] = None
    label: Annotated[str | None, option("Name rows by this column, not by their number.", "COL", READING)] = None
    decimal: Annotated[str | None, option("The decimal mark, if the file leaves it open.", ".|,", READING)] = None
    date_order: Annotated[str | None, option("Whether 03/04/2020 is in April or March.", "dmy|mdy", READING)] = None
    encoding: Annotated[str | None, option("The code page of a text file, such as cp1251.", "NAME", READING)] = None
    missing: Annotated[str | None, option("Further codes for a blank, such as -9999.", "CODE,CODE", READING)] = None
    exact_levels: Annotated[
        bool, option("Keep apart levels that differ only in letter case or spacing.", None, READING, "--exact-levels")
    ] = False
    notes: list[str] = field(default_factory=list, init=False)
    """What the reader passed over. They describe the file, so they stay out of the result."""

    def stream(self) -> Any:
        """The path, or standard input."""
        if self.file == "-" and sys.stdin.isatty():
            raise InputError("FILE is -, but nothing is piped in. Give a file, or pipe one into the command.")
        return sys.stdin.buffer if self.file == "-" else self.file

    def read(self, *columns: str | None, categorical: list[str] | None = None) -> pd.DataFrame:
        """These columns, under the names given. None is skipped."""
        table = read_table(
            self.stream(),
            [name for name in columns if name is not None],
            sheet=self.sheet,
            label=self.label,
            decimal=self.decimal,
            date_order=self.date_order,
            encoding=self.encoding,
            exact_levels=self.exact_levels,
            missing=names(self.missing),
            categorical=categorical or [],
        )
        self.notes.extend(table.attrs.pop("notes"))
        return table


@dataclass(frozen=True, kw_only=True)
class Run:
    """What every fit takes."""

    by: Annotated[str | None, option("Fit each group of rows apart.", "COL,COL", DESIGN)] = None
    level: Annotated[float, option("The coverage of intervals.", "SHARE", FITTING)] = 0.95
    seed: Annotated[int, option("The same seed gives the same numbers.", "N", FITTING)] = 0
    jobs: Annotated[int | None, option("Threads to use; every core if left out.", "N", FITTING)] = None
    scheduler: Annotated[str | None, option("Run on the Dask cluster at this address.", "ADDRESS", FITTING)] = None
    progress: Annotated[
        bool | None, option("Show progress on standard error; in a terminal it is on.", panel=FITTING)
    ] = None

    def arguments(self) -> dict[str, Any]:
        """The library's `by`, `level`, `seed`, `n_jobs` and `progress`."""
        return {
            "by": _one_or_more(self.by),
            "level": self.level,
            "seed": self.seed,
            "n_jobs": self.jobs,
            "progress": sys.stderr.isatty() if self.progress is None else self.progress,
        }


@dataclass(frozen=True, kw_only=True)
class Fit(Run):
    """What the estimators take."""

    outcome: Annotated[str, option("The outcome.", "COL")]
    treatment: Annotated[str, option("The treatment or dose.", "COL")]
    covariates: Annotated[str | None, option("What to adjust for; nothing if left out.", "COL,COL")] = None
    categorical: Annotated[
        str | None, option("Covariates whose numbers are codes for categories.", "COL,COL", READING)
    ] = None
    treated: Annotated[str | None, option("Which of two levels counts as treated.", "LEVEL", DESIGN)] = None
    estimand: Annotated[
        str, option("For a yes/no treatment, whose effect: ate (everyone), att, atc or overlap.", "NAME", DESIGN)
    ] = "ate"
    comparison: Annotated[str, option("Compare two levels by their difference or ratio.", "NAME", DESIGN)] = (
        "difference"
    )
    absorb: Annotated[
        str | None, option("Give each level of these its own baseline: stations, years.", "COL,COL", DESIGN)
    ] = None
    clusters: Annotated[
        str | None, option("Groups of related rows, such as stations; one column or two.", "COL,COL", DESIGN)
    ] = None
    sample_weight: Annotated[
        str | None,
        typer.Option("--sample-weight", "--weights", help="Sampling weights.", metavar="COL", rich_help_panel=DESIGN),
    ] = None
    folds: Annotated[int | None, option("Folds for cross-fitting.", "N", FITTING)] = None
    repeats: Annotated[int, option("Repeat the split into folds, and pool the answers.", "N", FITTING)] = 1
    rows: Annotated[str | None, option("Write each row's weight, flags and effect as CSV.", "FILE", OUTPUT)] = None

    def read(self, source: Source, *more: str | None) -> dict[str, Any]:
        """Read the file, with any `more` columns, and return the estimator's shared arguments, `data` among them."""
        covariates = names(self.covariates)
        columns = [self.outcome, *names(self.treatment), *covariates, *names(self.clusters), self.sample_weight]
        return {
            "Y": self.outcome,
            "T": _one_or_more(self.treatment) or "",
            "X": covariates or None,
            "data": source.read(
                *columns, *names(self.absorb), *names(self.by), *more, categorical=names(self.categorical)
            ),
            "treated": self.treated,
            "estimand": self.estimand,
            "comparison": self.comparison,
            "absorb": _one_or_more(self.absorb),
            "clusters": _one_or_more(self.clusters),
            "sample_weight": self.sample_weight,
            "n_folds": self.folds,
            "n_repeats": self.repeats,
            **self.arguments(),
        }


@dataclass(frozen=True, kw_only=True)
class Bounds:
    """Censoring and truncation."""

    censored: Annotated[
        str | None, option("Lower bounds: a yes/no column, or the limit as a column or a number.", "COL|X", BOUNDS)
    ] = None
    truncated_at: Annotated[
        str | None, option("The least value that could have been recorded, such as a deductible.", "COL|X", BOUNDS)
    ] = None

    def arguments(self) -> dict[str, Any]:
        """Those given, each as a number or a column's name."""
        return {name: _number_or_name(text) for name, text in vars(self).items() if text is not None}

    @property
    def columns(self) -> list[str]:
        return [value for value in self.arguments().values() if isinstance(value, str)]


@dataclass(frozen=True, kw_only=True)
class Output:
    """Where the result goes."""

    json: Annotated[bool, option("Print one JSON object in place of the summary.", None, OUTPUT, "--json")] = False
    report: Annotated[str | None, option("Write one self-contained HTML page.", "FILE", OUTPUT)] = None
    plot: Annotated[str | None, option("Write the plot as .png, .svg or .pdf.", "FILE", OUTPUT)] = None
    csv: Annotated[str | None, option("Write the table of estimates.", "FILE", OUTPUT)] = None
    balance: Annotated[
        str | None, option("Write the covariates' balance: a table as .csv, or else a plot.", "FILE", OUTPUT)
    ] = None
    save: Annotated[str | None, option("Save the result, for show or tailcause.load.", "FILE", OUTPUT)] = None


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _one_or_more(text: str | None) -> str | list[str] | None:
    items = names(text)
    return items[0] if len(items) == 1 else items or None


def season_of(text: str | None) -> bool | float:
    if text is None or text == "year":
        return text == "year"
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--season is {text!r}, but must be 'year' or a length, such as 12 or 365.25.") from None


def values_of(text: str | None, flag: str) -> dict[str, str] | None:
    pairs = [item.partition("=") for item in names(text)]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError(f"{flag} is {text!r}, but must give each column a value, as in site=Leeds,enso=0.5.")
    return {name.strip(): value.strip() for name, _, value in pairs} or None
