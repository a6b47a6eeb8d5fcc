"""The annual peak files of the US Geological Survey (RDB), as one line for each peak."""

import csv
import io
import os
import re
from typing import IO

import numpy as np
import pandas as pd

from tailcause.data.columns import as_text, numbers, refuse_cell
from tailcause.data.dates import parse_dates
from tailcause.data.rows import Rows
from tailcause.data.unpacking import unpacked
from tailcause.errors import InputError

NEEDED = ("site_no", "peak_dt", "peak_va", "peak_cd")
CODES = ("1", "2", "3", "4", "5", "6", "7", "8", "9", "A", "B", "BD", "BM", "C", "D", "E", "F", "O", "R")
HEAD = 100_000
"""Lines of comments, at most, before the names of the columns."""

type File = str | os.PathLike[str] | IO[bytes]


def codes_in(text: str) -> list[str]:
    """Older files run a peak's codes together, and newer ones put commas between them."""
    return re.findall(r"B[DM]|[^\s,;]", text.upper())


def _cells(source: File, name: str) -> pd.DataFrame | None:
    """The table as text, indexed by line; None if the file has no such columns."""
    with unpacked(source, name, len(NEEDED)) as file:
        wide = file.read(2) in (b"\xff\xfe", b"\xfe\xff")
        file.seek(0)
        lines = enumerate(io.TextIOWrapper(file, "utf-16" if wide else "utf-8-sig", errors="replace"), 1)
        header = next((line for number, line in lines if number > HEAD or all(k in line.lower() for k in NEEDED)), "")
        delimiter = max("\t,;", key=header.count)
        names = [cell.strip().lower() for cell in next(csv.reader([header], delimiter=delimiter), [])]
        if not set(NEEDED) <= set(names):
            return None
        rows = {}
        for number, line in lines:
            cells = dict(zip(names, next(csv.reader([line], delimiter=delimiter), []), strict=False))
            date = cells.get("peak_dt", "").strip()
            # Several sites may each bring their comments, their header and its line of widths.
            if not line.lstrip('" ').startswith("#") and not re.fullmatch(r"(?i)peak_dt|\d+[ds]", date):
                rows[number] = cells
    table = pd.DataFrame(rows.values(), list(rows), [*NEEDED, "gage_ht", "year_last_pk"], dtype=object).apply(as_text)
    return table.dropna(how="all")


def is_peak_file(path: str) -> bool:
    """A pipe cannot be looked at without using it up, so it is given the benefit of the doubt."""
    return not os.path.isfile(path) or _cells(path, path) is not None


def _water_years(dates: pd.Series, rows: Rows) -> np.ndarray:
    """October starts the next year's. Where the month is 00, the year is taken to be the water year."""
    whole = dates.str.replace(r"^(\d{4})(-00)?(-00)?$", r"\1-01-01", regex=True).str.replace(r"-00$", "-01", regex=True)
    local = parse_dates(whole).local
    if (bad := local.isna().to_numpy()).any():
        refuse_cell(dates, bad, rows, "which is not a date such as 1933-08-25 or 1933-08-00. Correct it.")
    return (local.dt.year + (local.dt.month >= 10)).to_numpy(dtype=int)


def peak_lines(source: File) -> pd.DataFrame:
    """The columns site, water_year, peak, stage, since (the year since which none was higher) and codes."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The input"
    cells = _cells(source, name)
    if cells is None or cells.empty:
        lack = f"has no line that names {', '.join(NEEDED)}" if cells is None else "has no peaks"
        raise InputError(f"{name} {lack}, so it is not a USGS peak file. For any other table, name its column.")
    rows = Rows.of(len(cells), cells.index)
    codes = cells["peak_cd"].fillna("").map(codes_in)
    if (bad := ~codes.map(set(CODES).issuperset).to_numpy(dtype=bool)).any():
        refuse_cell(cells["peak_cd"], bad, rows, "which is not a USGS qualification code. Correct it.")
    if (bad := cells["site_no"].isna().to_numpy()).any():
        refuse_cell(cells["site_no"], bad, rows, "so its peak belongs to no site. Fill it in.")
    names = {"peak": "peak_va", "stage": "gage_ht", "since": "year_last_pk"}
    table = pd.DataFrame({short: numbers(cells[column], rows)[0] for short, column in names.items()}, cells.index)
    if (bad := (table["peak"] < 0).to_numpy()).any():
        refuse_cell(cells["peak_va"], bad, rows, "which is no flood's discharge. Correct it, or leave it blank.")
    return table.assign(site=cells["site_no"], water_year=_water_years(cells["peak_dt"], rows), codes=codes)
