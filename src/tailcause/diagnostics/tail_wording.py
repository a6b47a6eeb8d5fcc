"""The sentences of the findings that only tail fits give. `wording.finding` includes them."""

from collections.abc import Sequence
from typing import Any

from tailcause.data.columns import plural
from tailcause.data.rows import value_text
from tailcause.diagnostics.rows import named
from tailcause.results.text import number
from tailcause.results.wording import Wording

finding = Wording()


def _with_values(rows: Sequence[str], n_rows: int, observed: Sequence[float]) -> str:
    return f"{named(rows, n_rows)} ({', '.join(map(value_text, observed))})"


@finding.sentence
def isolated_extremes(**rows: Any) -> str:
    return (
        f"The fit is decided by {_with_values(**rows)}, far beyond the other values. If that is an error or a code "
        "for a missing value, make it blank."
    )


@finding.sentence
def low_outliers(minima: bool = False, **rows: Any) -> str:
    where = "minimum could lie so far above" if minima else "maximum could lie so far below"
    return (
        f"Left out {_with_values(**rows)}: no block {where} the rest. If it is a code for a missing value, make it "
        "blank."
    )


def ties_text(n_rows: int, n_distinct: int, n_tied: int, value: float) -> str:
    commonest = f"{n_tied:,} of them tied at {value_text(value)}"
    return f"The {n_rows:,} values have heavy ties: {plural(n_distinct, 'distinct value')}, {commonest}"


@finding.sentence
def heavy_ties(**ties: Any) -> str:
    return f"{ties_text(**ties)}. The model is continuous, so its errors may be too small."


@finding.sentence
def moment_shape_range(method: str, shape: float, limit: float) -> str:
    return (
        f"The {'PWM' if method == 'pwm' else 'L-moment'} shape, {number(shape)}, is out of that method's range (below "
        f"{limit}). The estimate cannot pass 1 however heavy the tail, so it may be far too low. Use method='mle'."
    )


@finding.sentence
def data_beyond_end_point() -> str:
    return (
        "Some values lie beyond the end point of this moment fit, so its rarest levels are too mild. "
        "Compare method='mle'."
    )


@finding.sentence
def threshold_rejected(threshold: float) -> str:
    return (
        f"The GPD is rejected at every threshold tried, so the last, {number(threshold)}, is used, and may "
        "mislead. Look at parameter_stability for a mixture or a cap."
    )


@finding.sentence
def clustered_exceedances(n_exceedances: int, n_runs: int, expected: float) -> str:
    return (
        f"The {n_exceedances:,} exceedances come in only {n_runs:,} runs of rows, where chance would give about "
        f"{expected:,.0f}. If the rows are in time order they are not independent: one event counts several times, "
        "and intervals may be too narrow. Give run_length."
    )


@finding.sentence
def not_power_law(gpd_shape: float) -> str:
    return (
        f"The GPD's shape for the same values is {gpd_shape:.2f}, far from Hill's. The tail is not a power law "
        "measured from zero, which Hill's estimate assumes. Use fit_gpd or tail_diagnostics."
    )


@finding.sentence
def historic_span_assumed(site: str, n_years: int, first: int, level: float, n_floods: int) -> str:
    return (
        f"At site {site}, {plural(n_years, 'ungauged year')} from {first} are taken to have had no flood above "
        f"{value_text(level)} but the {n_floods:,} listed. The file does not state that in full, and rare levels "
        "depend on it. Give historic_level and historic_since from the station's history, or add 7 to exclude_codes."
    )


@finding.sentence
def altered_flows(site: str, n_altered: int, n_peaks: int, first: int) -> str:
    return (
        f"At site {site}, {n_altered:,} of {n_peaks:,} peaks, from {first}, are marked as changed by regulation or "
        "land use (code 6 or C), so the fit mixes two regimes and describes neither. For natural flows, add those "
        "codes to exclude_codes; for today's, keep only the later lines."
    )


def marked(quantity: str, given: str, points: Sequence[float], caution: str, grouped: bool) -> str:
    """Which lines of a table of levels or probabilities carry a caution."""
    where = " in some groups" if grouped else ""
    return f"The {quantity} for {given} {', '.join(map(value_text, points))} is marked '{caution}'{where}"


@finding.sentence
def unbounded_interval(**lines: Any) -> str:
    return f"{marked(**lines)}: no finite limit was found on one side."


@finding.sentence
def below_threshold(**lines: Any) -> str:
    return f"{marked(**lines)}: the model covers only values beyond the threshold, so there is no answer."


@finding.sentence
def infinite_mean(**lines: Any) -> str:
    return f"{marked(**lines)}: the shape is estimated at 1 or more, so the mean beyond any level does not exist."


@finding.sentence
def level_across_zero(**lines: Any) -> str:
    return (
        f"{marked(**lines)}: its sign is one that no value fitted has. If the values cannot pass zero, as a low flow "
        "cannot, the model does not hold so far out: read the level as zero, or fit logarithms."
    )
