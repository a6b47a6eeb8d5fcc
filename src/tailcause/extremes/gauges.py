"""From a USGS peak file to what is known of each year: its flood, or a level that the flood passed or stayed under."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
lazy from scipy.stats import hypergeom

from tailcause._types import Array
from tailcause.data.columns import plural
from tailcause.data.options import check_choice, check_number
from tailcause.data.usgs import CODES, File, codes_in, peak_lines
from tailcause.diagnostics.wording import finding
from tailcause.errors import InputError
from tailcause.extremes.record import MOST_YEARS
from tailcause.results.base import Result

LINES_SHOWN = 10
IMPLAUSIBLE = 0.05
"""The p-value under which the gauged years pass a level too often for the historic years to have stayed under it."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AnnualPeaks(Result):
    """One line for each site and water year of which something is known. Pass it to `fit_gev`."""

    plot_module: ClassVar[str] = "tail_fits"

    table: pd.DataFrame
    """`peak` is a lower bound where `censored`, and an upper bound where `at_most`."""

    def headline(self) -> str:
        sites, gauged = self.table["site"].unique(), int((~self.table["historic"]).sum())
        where = f"site {sites[0]}" if len(sites) == 1 else plural(len(sites), "site")
        return f"Annual peaks at {where}: {gauged:,} gauged and {len(self.table) - gauged:,} historic years."

    def details(self) -> list[str | pd.DataFrame]:
        largest = self.table[~self.table["at_most"]].nlargest(LINES_SHOWN, "peak")
        return ["The largest; to_frame() has every year.", largest]

    def to_frame(self) -> pd.DataFrame:
        return self.table.copy()


def _coded(lines: pd.DataFrame, *codes: str) -> pd.Series:
    return lines["codes"].map(lambda own: not set(codes).isdisjoint(own)).astype(bool)


def _covered_years(floods: pd.DataFrame, gauged: Array, since: int | None) -> Array:
    """The ungauged years in which any flood like these would be known: those of each gap that holds one.

    A span that starts with its first flood is too short on average by the mean time between floods, which is added
    unless the file or the caller says when it starts.
    """
    years, edges = floods["water_year"].to_numpy(), np.sort(gauged)
    early = years[years < edges[0]]
    if since is None and len(early):
        stated = floods["since"].where(floods["peak"] <= floods["peak"].min()).min() + 1
        since = int(stated if stated <= early.min() else early.min() - (edges[0] - early.min()) // len(early))
    span = np.arange(
        min(years.min(initial=edges[0]), edges[0] if since is None else since), years.max(initial=edges[-1]) + 1
    )
    gaps = np.searchsorted(edges, span)
    covered = np.where(
        gaps == 0, span >= (span[0] if since is None else since), np.isin(gaps, np.searchsorted(edges, years))
    )
    return np.setdiff1d(span[covered], edges)


def _assumed_level(old: pd.DataFrame, gauged: pd.DataFrame, since: int | None) -> float:
    """The least historic peak that the gauged years do not show to be too common to have always been noted."""
    for level in np.unique(old["peak"].dropna()):
        floods = old[~(old["peak"] < level)]
        n_old, n_new = len(_covered_years(floods, gauged["water_year"].to_numpy(), since)), len(gauged)
        passed = len(floods) + int((gauged["peak"] >= level).sum())
        if not hypergeom.cdf(len(floods), n_old + n_new, passed, n_old) < IMPLAUSIBLE:
            return float(level)
    return np.inf


def _historic_years(old: pd.DataFrame, gauged: pd.DataFrame, level: float, since: int | None) -> pd.DataFrame:
    """A historic flood with no discharge passed the level, unless its stage is under those of all that did."""
    low_stage = old["peak"].isna() & (old["stage"] < old["stage"][old["peak"] >= level].min())
    floods = old[~(old["peak"] < level) & ~low_stage]
    years = _covered_years(floods, gauged["water_year"].to_numpy(), since) if np.isfinite(level) else np.empty(0, int)
    floods = floods[floods["water_year"].isin(years)]
    floods = floods.assign(censored=floods["censored"] | floods["peak"].isna(), peak=floods["peak"].fillna(level))
    bounds = [pd.Series(level, years, dtype=float)]
    if since is None:
        for line in pd.concat([gauged, floods]).query("since > 0 and not censored").itertuples():
            bounds.append(pd.Series(line.peak, np.arange(int(line.since) + 1, line.water_year), dtype=float))
    quiet = pd.concat(bounds).groupby(level=0).min().drop(floods["water_year"], errors="ignore")
    return pd.concat(
        [
            floods,
            pd.DataFrame({"water_year": quiet.index, "peak": quiet.to_numpy(), "at_most": True, "censored": False}),
        ]
    )


def _site_years(
    lines: pd.DataFrame, level: float | None, since: int | None
) -> tuple[pd.DataFrame, list[Any], list[str]]:
    """One site's table, findings and notes. `lines` has a column `excluded`."""
    site, usable = lines["site"].iloc[0], lines[~lines["excluded"]]
    is_old = _coded(usable, "7")
    old, gauged = usable[is_old], usable[~is_old].dropna(subset="peak")
    if gauged.empty:
        return gauged.assign(historic=False), [], [f"Site {site} has no gauged discharges, and was left out."]
    if (level is None) != (since is None) and old["peak"].isna().all():
        given, needed = ("level", "since") if since is None else ("since", "level")
        raise InputError(f"historic_{given} needs historic_{needed}, as site {site} has no historic peak to set it by.")
    assumed = level is None or since is None
    level = _assumed_level(old, gauged, since) if level is None else level
    earlier = _historic_years(old, gauged, level, since)
    # Of a year with a line that cannot be used, nothing is known.
    earlier = earlier[~earlier["water_year"].isin(lines["water_year"].drop(old.index))]
    findings, notes = [], []
    if unused := sorted(set(old["water_year"]) - set(earlier["water_year"])):
        notes.append(
            f"Site {site}: left out the historic peaks of {', '.join(map(str, unused))}, for want of a span of years "
            "in which every such flood would be known."
        )
    if len(earlier):
        facts = {"site": site, "n_years": len(earlier), "first": int(earlier["water_year"].min())}
        facts |= {"level": float(min(level, earlier["peak"].min())), "n_floods": int((~earlier["at_most"]).sum())}
        if assumed:
            findings.append(finding("historic_span_assumed", **facts))
        else:
            notes.append(f"Site {site}: {facts['n_floods']} of {len(earlier):,} historic years passed {level:,g}.")
    table = pd.concat([gauged.assign(historic=False), earlier.assign(historic=True)]).assign(site=site)
    altered = _coded(recorded := table.dropna(subset="codes"), "6", "C")
    if 0 < altered.sum() < len(altered):
        first = int(recorded["water_year"][altered].min())
        findings.append(
            finding("altered_flows", site=site, n_altered=int(altered.sum()), n_peaks=len(altered), first=first)
        )
    return table.sort_values("water_year"), findings, notes


def read_peaks(
    source: File, *, historic_level: float | None = None, historic_since: int | None = None, exclude_codes: Any = "3,O"
) -> AnnualPeaks:
    """Read a USGS annual peak file (RDB) of one site or several, for `fit_gev`.

    Code 8 makes a peak a lower bound, and code 4 an upper one. Peaks with `exclude_codes` are left out: by default dam
    failures and opportunistic values. Historic peaks (code 7) are taken to be the only floods to pass `historic_level`
    from the water year `historic_since` until gauging began. What is not given is assumed from them, with a warning.
    """
    excluded = codes_in(
        exclude_codes if isinstance(exclude_codes, str) else ",".join(map(str, np.ravel(exclude_codes)))
    )
    for code in excluded:
        check_choice("Each of exclude_codes", code, CODES)
    lines = peak_lines(source)
    if historic_level is not None:
        check_number("historic_level", historic_level, above=0)
    if historic_since is not None:
        last = int(lines["water_year"].max())
        check_number("historic_since", historic_since, above=last - MOST_YEARS, below=last, integer=True)
    if (historic_level, historic_since) != (None, None) and lines["site"].nunique() > 1:
        raise InputError("historic_level and historic_since describe one site, but the file has several. Split it.")
    lines = lines.assign(excluded=_coded(lines, *excluded), censored=_coded(lines, "8"), at_most=_coded(lines, "4"))
    ranked = lines.sort_values(["excluded", "peak"], ascending=[True, False])
    again = ranked.duplicated(["site", "water_year"])
    counts = {
        f"with code {' or '.join(excluded)}": lines["excluded"].sum(),
        "with no discharge": (lines["peak"].isna() & ~lines["excluded"] & ~_coded(lines, "7")).sum(),
        "beside a larger one in the same water year": (again & ~ranked["excluded"]).sum(),
    }
    notes = [f"Left out {plural(int(count), 'peak')} {why}." for why, count in counts.items() if count]
    if daily := int(_coded(lines[~lines["excluded"]], "1").sum()):
        notes.append(f"Took {plural(daily, 'daily mean')} (code 1) for the year's peak, which was higher.")
    sites = [_site_years(part, historic_level, historic_since) for _, part in ranked[~again].groupby("site")]
    table = pd.concat([site[0] for site in sites], ignore_index=True)
    if table.empty:
        raise InputError("The file has no gauged discharge that can be used: check peak_va and exclude_codes.")
    table = table.assign(codes=[",".join(own) if isinstance(own, list) else "" for own in table["codes"]])
    kinds = {
        "site": str,
        "water_year": int,
        "peak": float,
        "censored": bool,
        "at_most": bool,
        "historic": bool,
        "codes": str,
    }
    return AnnualPeaks(
        table=table[list(kinds)].astype(kinds),
        findings=tuple(each for site in sites for each in site[1]),
        notes=(*notes, *(each for site in sites for each in site[2])),
        settings={"historic_level": historic_level, "historic_since": historic_since, "exclude_codes": tuple(excluded)},
    )
