"""The methods paragraph of `dose_response`."""

from typing import Any

import numpy as np

from tailcause.data.sample import Sample
from tailcause.dose.local import Smoothing
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.pipeline import Analysis
from tailcause.dose.study import Study
from tailcause.nuisance import methods
from tailcause.results.text import number

LOSSES = {
    "huber": "Huber's loss (Huber 1964)",
    "quantile": "absolute deviations",
    "tukey": "Tukey's biweight",
    "winsor": "the squares of winsorised residuals",
    "gnc_fixed": "an annealed Welsch loss with a fixed cutoff (Uehara 2026)",
}


def describe(
    analysis: Analysis,
    sample: Sample,
    study: Study,
    smoothing: Smoothing,
    nuisances: Nuisances,
    options: Options,
    settings: dict[str, Any],
) -> str:
    if options.method == "shift":
        wild = methods.rejection(analysis.outliers, options.rejection_cutoff)
    elif options.method == "mean":
        wild = "No observation was rejected as an outlier."
    else:
        wild = f"The curve minimises {LOSSES[options.method]}, and so is not the mean."
    steps = _published if options.published else _default
    source = "the influence function"
    if study.groupings[0].serial and not options.published:
        source += ", with a long-run variance by equal-weighted cosines (Lazarus et al. 2018)"
    smoothed = not (options.published or smoothing.cells.discrete)
    added = study.covariate_names[len(sample.encoder.names) :]
    return methods.paragraph(
        settings,
        f"We estimated the average dose-response curve of {sample.outcome} in {methods.joined(sample.treatments)}"
        f"{methods.whom(options.estimand)}: its level if every unit were given each dose.",
        methods.design(sample, added),
        *steps(analysis, smoothing, nuisances, options),
        wild,
        f"Standard errors come from {source}{methods.clustering(sample, settings)}.",
        "They include an allowance for smoothing bias." * smoothed,
        methods.allowance(analysis.allowance),
        methods.intervals(options.level),
        methods.ON_LOG_SCALE * (options.comparison == "ratio"),
        "The band that holds at all doses at once is from a Gaussian multiplier bootstrap.",
    )


def _default(analysis: Analysis, smoothing: Smoothing, nuisances: Nuisances, options: Options) -> list[str]:
    cells, fitter, law = smoothing.cells, nuisances.fitters[0], nuisances.laws[0]
    smoother = "averaged at each value of the dose"
    if not cells.discrete:
        degree = ("constant", "linear", "quadratic", "cubic")[cells.exponents.sum(axis=1).max()]
        width = "chosen by Mallows' Cp" if options.bandwidth is None else f"of {number(options.bandwidth)}"
        smoother = f"smoothed by local {degree} regression (Fan and Gijbels 1996), with a bandwidth {width}"
    if not fitter.x.shape[1]:
        return [f"The outcome was {smoother}."]
    weights = ""
    if nuisances.overlap is not None:
        weights = ", under inverse-propensity weights"
    elif np.isfinite(nuisances.cap):
        weights = f", under normal density-ratio weights of at most {nuisances.cap:.3g}"
    models = {"the outcome": analysis.members} if analysis.cross_fitted else {}
    models |= {f"the {'dose' if len(nuisances.laws) == 1 else 'first dose'}": law.fit.members} if weights else {}
    after = " (after the cross-fitted model)" * analysis.cross_fitted
    return [
        f"The covariates' part was taken out of the outcome by penalised regression splines, fitted without "
        f"folds{after}, and what remained was {smoother}{weights}.",
        methods.learners(fitter, options.n_repeats if analysis.cross_fitted else 1, models),
        methods.bounds(nuisances.overlap),
    ]


def _published(analysis: Analysis, _: Smoothing, nuisances: Nuisances, options: Options) -> list[str]:
    fitter = nuisances.fitters[0]
    name = "HistGradientBoostingRegressor" if options.learner is None else type(options.learner).__name__
    return [
        "We followed the SHIFT pipeline (Uehara 2026): the outcome's residual was regressed on the dose's by local "
        f"lines with a bandwidth of {number(analysis.headline.bandwidth)}, and their slopes were integrated.",
        methods.learners(fitter, options.n_repeats, {"the outcome and the dose": {name: 1.0}} if fitter.x.size else {}),
    ]
