"""The outcome's model: robust splines, after a cross-fitted learner wherever that is needed."""

from dataclasses import replace
from functools import partial

import numpy as np

from tailcause._types import Array
from tailcause.dose.adjustment import Adjusted, Offset
from tailcause.dose.crossfit import learner_offset, misses_pattern
from tailcause.dose.local import LocalFit
from tailcause.dose.nuisances import Nuisances
from tailcause.dose.options import Options
from tailcause.dose.study import Study
from tailcause.learners.variables import N_SHAPES
from tailcause.nuisance.allowance import slope_allowance
from tailcause.nuisance.second_opinion import is_short, short_table_allowance
from tailcause.robust.regression import Regression, robust_fit


class OutcomeModel:
    """`first` is the splines alone. `robust` is the splines on what the learner leaves: learners shrink, and bounded
    weights undo only part of that."""

    def __init__(self, study: Study, options: Options, nuisances: Nuisances, repeat: int) -> None:
        self.study, self.nuisances, self.learner = study, nuisances, options.learner
        self.fitter = fitter = nuisances.fitters[repeat]
        problem = study.problem
        bent = problem.x.shape != fitter.x.shape
        fit_splines = partial(
            robust_fit,
            dictionary=fitter.dictionary.extended(problem.x) if bent else fitter.dictionary,
            cutoff=options.rejection_cutoff,
            welsch_constant=options.welsch.constant,
            window=study.window,
        )
        self.first = self.robust = first = fit_splines(problem)
        self.without_learner = self.adjusted = Adjusted.of(first.fit, problem, study.sampled_x, None)
        self.offset: Offset | None = None
        # Two arms' weights can be large, and would multiply the error of a model that had seen the row. A dose that is
        # not linear in the covariates would follow whatever such a model missed.
        needed = options.cross_fits or bent or nuisances.overlap is not None
        possible = fitter.folds is not None and fitter.x.size and not nuisances.additive
        if possible and (needed or misses_pattern(fitter, first)):
            learn = partial(learner_offset, study, fitter, first.fit, ~first.outliers, self.learner)
            tried = None if needed else learn()
            if tried is None or tried.fit.beyond_splines:
                del first.fit.ridge.design  # It is the largest array of a long table's fit, and has no further use.
                self.offset = tried or learn()
                self.robust = fit_splines(rest := self._less(self.offset))
                self.adjusted = Adjusted.of(self.robust.fit, rest, study.sampled_x, self.offset)
        self.members = {"splines": 1.0} if self.offset is None else self.offset.fit.members
        self.allowances = self._allowances()

    def least_squares(self, kept: Array) -> Adjusted:
        """The same terms, and the learner afresh, on the `kept` rows."""
        offset = self.offset and learner_offset(self.study, self.fitter, self.first.fit, kept, self.learner)
        rest = self._less(offset)
        fit = self.robust.fit.refit(rest.y, rest.weights * kept, rest.units)
        return Adjusted.of(fit, rest, self.study.sampled_x, offset)

    def slope_errors(self, local: LocalFit) -> Array:
        """For each dose, the error in the curve's slope that no row's contribution shows."""
        if (overlap := self.nuisances.overlap) is None:
            return self.allowances
        arms = np.unique(self.study.problem.dose)[:, None]
        effects = local.adjusted.loadings @ np.diff(self.first.fit.basis.doses.factors(arms), axis=0)[0]
        variance = overlap.unshown_variance(local.residuals * local.robustness, effects, local.robustness > 0)
        return np.sqrt(self.allowances**2 + variance / np.ptp(arms) ** 2)

    def _less(self, offset: Offset | None) -> Regression:
        problem = self.study.problem
        return problem if offset is None else replace(problem, y=problem.y - offset.values)

    def _allowances(self) -> Array:
        """For confounding that was learned only in part: in the outcome's units for each unit of each dose."""
        laws, overlap = self.nuisances.laws, self.nuisances.overlap
        if is_short(laws[0]) and self.learner is None and not self.nuisances.additive:
            problem, fit = self.study.problem, self.first.fit
            residuals, weights = fit.held_out(), problem.weights * ~self.first.outliers
            typical = fit.basis.doses.factors(problem.dose).mean(axis=0)
            baseline = self.without_learner.loadings @ typical + fit.residuals - residuals
            found = np.array([short_table_allowance(law, baseline, residuals, weights) for law in laws])
            return found / np.ptp(laws[0].t) if laws[0].binary else found
        if self.offset is None:
            return np.zeros(len(laws))
        lines = self.first.fit.basis.doses.factors(self.study.problem.dose).T[1::N_SHAPES]
        pairs = zip(laws, lines, strict=True)
        return np.array([slope_allowance(self.offset.fit, law, overlap, z) * z.std() / law.t.std() for law, z in pairs])
