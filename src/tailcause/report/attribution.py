"""The two pictures of an attribution study: the record against the driver, and both climates' return curves."""

from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.attribution.profiles import Fit
from tailcause.attribution.records import LOC, LOG_SCALE, SLOPE
from tailcause.attribution.result import Attribution, fitted, levels
from tailcause.report.style import BLUE, GREY, INK, PURPLE, RED, Plot, literal, new_figure

LONGEST = 10_000
LEGEND = {"frameon": False, "fontsize": 9}


def draw(result: Attribution) -> Plot:
    figure, (trend, curves) = new_figure(1, 2, size=(10, 4.2))
    fit = fitted(result.study, result.level)
    _trend(trend, result, fit)
    _return_curves(curves, result, fit)
    for panel in (trend, curves):
        panel.set_ylabel(literal(result.outcome))
    return figure


def _moved(fit: Fit, trend: Array) -> Array:
    """The exact values in the user's units, carried by each row's `trend`."""
    records = fit.records
    return records.restore(records.carried(records.z[0], trend))[records.known[0]]


def _trend(panel: Any, result: Attribution, fit: Fit) -> None:
    """Further covariates are taken to their held values, so that the points scatter about the lines."""
    study, records, theta = result.study, fit.records, fit.theta[0]
    seen = study.design[records.known[0], 0]
    panel.plot(seen, _moved(fit, records.x[0, :, 1:] @ theta[1:LOC]), "o", color=INK, markersize=3, alpha=0.7)
    ends = [seen.min(), seen.max(), result.factual, result.counterfactual]
    along = np.linspace(min(ends), max(ends), 50)
    lines = {
        f"1 in {period} {result.span}s": records.law.isf(1 / (period * study.per_span), *theta[LOG_SCALE:])
        for period in _periods(result)
    }
    lines = lines | {"location": 0.0} if study.model.above is None else lines
    for (label, height), style in zip(lines.items(), (":", "--", "-"), strict=False):
        z = records.carried(theta[LOC] + height, -theta[SLOPE] * (along - result.factual) / study.unit[0])
        panel.plot(along, records.restore(z), style, color=BLUE, linewidth=1.3, label=label)
    for value in (result.counterfactual, result.factual):
        panel.axvline(value, color=GREY, linewidth=0.8)
    panel.plot(result.factual, result.event, "s", color=PURPLE, markersize=7, label="the event")
    panel.set_xlabel(literal(result.driver))
    panel.set_title("The record and its trend", loc="left", fontsize=11)
    panel.legend(**LEGEND)


def _periods(result: Attribution) -> tuple[int, int]:
    """Rarer than the peaks themselves."""
    study = result.study
    usual = 1 if study.model.above is None else study.n_rows / np.sum(study.y != study.model.above) / study.per_span
    factor = 10 ** int(max(np.ceil(np.log10(usual)), 0))
    return 40 * factor, 6 * factor


def _return_curves(panel: Any, result: Attribution, fit: Fit) -> None:
    study, theta = result.study, fit.theta[0]
    count, spans = int(fit.records.known.sum()), study.n_rows / study.per_span
    periods = np.geomspace(1.05 * spans / count, max(LONGEST, 10 * spans), 24)
    shown = [np.array([result.event])]
    for name, value, colour in (("counterfactual", result.counterfactual, BLUE), ("factual", result.factual, RED)):
        at = (value - result.factual) / study.unit[0]
        estimate, lower, upper = levels(study, fit, periods, at)
        values = np.sort(_moved(fit, fit.records.x[0] @ theta[:LOC] - theta[SLOPE] * at))[:: -study.model.sign]
        shown += [estimate, values]
        reach = 10 * np.ptp(values)
        panel.fill_between(
            periods,
            *np.clip([lower, upper], values.min() - reach, values.max() + reach),
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
        panel.plot(periods, estimate, color=colour, label=f"{name}: {literal(result.driver, 16)} = {value:.3g}")
        panel.plot(spans * (1 + 1 / study.n_rows) / np.arange(1, count + 1), values, "o", color=colour, markersize=2.5)
    low, high = np.concatenate(shown).min(), np.concatenate(shown).max()
    panel.axhline(result.event, color=PURPLE, linewidth=1.2, label="the event")
    panel.set(
        xscale="log",
        xlabel=f"Return period, in {result.span}s",
        ylim=(low - (high - low) / 15, high + (high - low) / 8),
    )
    panel.xaxis.set_major_formatter("{x:,g}")
    panel.set_title(f"Both climates, with {100 * result.level:g}% intervals", loc="left", fontsize=11)
    panel.legend(**LEGEND, loc="lower right" if study.model.sign > 0 else "upper right")
