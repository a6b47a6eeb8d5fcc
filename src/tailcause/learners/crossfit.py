"""The one cross-fitting: any learner, on any task, with every row predicted by a fit that did not see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tailcause._types import Array
from tailcause.data.thinning import thinned
from tailcause.inference.folds import Folds
from tailcause.inference.parallel import parallel_map
from tailcause.learners.dictionary import Dictionary
from tailcause.learners.functions import Chain, Function, evaluate, mean_of
from tailcause.learners.task import Learner, Loss, Task

MOST_CELLS, FEWEST_ROWS, MOST_ROWS = 1_500_000, 15_000, 100_000
"""A built-in learner trains on as many rows as hold this many cells, within these limits. Every row is predicted."""
CHECKED_ROWS = 10_000
THREADED_CELLS = 25_000
"""On a smaller table the splines spend their time in the interpreter, for which threads would only queue."""
TRIAL_ROWS, PROMISING_Z = 750, 1.0
PATIENCE, PROGRESS = 2, 0.02
"""A learner stops after this many stages that do not lower the held-out loss by this share of the noise. In a trial
it must gain half that share, and a standard error."""


@dataclass(frozen=True)
class CrossFit:
    """θ (n, k) at each row from a fit that saw neither it nor its cluster, and each fold's function."""

    theta: Array
    functions: tuple[Function, ...]
    members: dict[str, float]
    """The weight of each learner that has any."""

    @property
    def function(self) -> Function:
        return mean_of(list(self.functions))

    @property
    def beyond_splines(self) -> float:
        """The weight of the learners that have no fixed form."""
        return sum(weight for name, weight in self.members.items() if name != "splines")

    def then(self, layer: Function) -> CrossFit:
        return CrossFit(layer(self.theta), tuple(Chain((each, layer)) for each in self.functions), self.members)


@dataclass(frozen=True)
class CrossFitter:
    """One set of covariates, under one way of dealing their rows into folds."""

    x: Array
    weights: Array
    groups: Array | None
    dictionary: Dictionary
    folds: Folds | None
    """None leaves out one row at a time, which only the splines can do."""
    seed: int
    n_jobs: int | None = None
    progress: bool = False
    splines_only: bool = False

    @property
    def description(self) -> str:
        return "leave one out" if self.folds is None else f"{len(self.folds.tests)} folds"

    @property
    def most_rows(self) -> int:
        return int(np.clip(MOST_CELLS // max(self.x.shape[1], 1), FEWEST_ROWS, MOST_ROWS))

    @property
    def for_splines(self) -> CrossFitter:
        return self if self.n_jobs or self.x.size >= THREADED_CELLS else replace(self, n_jobs=1)

    def task(self, loss: Loss, used: Array | None = None, treatment: Array | None = None) -> Task:
        """Rows that are not `used` are predicted, but not learned from."""
        factors = np.column_stack([np.ones(len(self.x)), *([] if treatment is None else [treatment])])
        return Task(self.x, loss, self.weights if used is None else self.weights * used, self.groups, factors)

    def training(self, task: Task, fold: int, *, every_row: bool = False) -> Task:
        assert self.folds is not None
        rows = self.folds.training(fold)
        rows = rows[task.weights[rows] > 0]
        return task.take(rows if every_row else rows[thinned(len(rows), self.most_rows)])

    def each_fold(self, work: Callable[[int], Any], label: str, among: slice = slice(None)) -> list[Any]:
        assert self.folds is not None
        progress = f"Fitting {label}" if self.progress else None
        return parallel_map(work, range(len(self.folds.tests))[among], n_jobs=self.n_jobs, progress=progress)

    def fit(self, task: Task, learners: Sequence[Learner], name: str, label: str) -> CrossFit:
        """One learner for each fold. All stop at the one stage that suits the held-out rows best."""
        return self._joined(task, self.each_fold(partial(self._stages, task, learners), f"{label}: {name}"), name)

    def trial(self, task: Task, learners: Sequence[Learner], name: str, label: str, rival: CrossFit) -> CrossFit | None:
        """As `fit`, but given up unless the learner adds something to `rival` in the first few folds."""
        assert self.folds is not None
        count = int(np.searchsorted(np.cumsum([len(rows) for rows in self.folds.tests]), TRIAL_ROWS)) + 1
        work, label = partial(self._stages, task, learners), f"{label}: {name}"
        paths, changes, enough = self.each_fold(work, label, slice(count)), [], 0.0
        for path, rows in zip(paths, self.folds.tests, strict=False):
            check = task.take(rows := rows[task.weights[rows] > 0][:CHECKED_ROWS])
            own = check.index(evaluate(min(path, key=lambda stage: stage[0])[1], check.x))
            changes.append(check.change(theirs := check.index(rival.theta[rows]), (own + theirs) / 2))
            enough += PROGRESS / 2 * _noise(check, theirs)
        if not clearly_lower(change := np.concatenate(changes), PROMISING_Z) or change.sum() > -enough:
            return None
        return self._joined(task, paths + self.each_fold(work, label, slice(count, None)), name)

    def _joined(self, task: Task, paths: list[list[tuple[float, Function]]], name: str) -> CrossFit:
        assert self.folds is not None
        longest = max(map(len, paths))
        paths = [path + path[-1:] * (longest - len(path)) for path in paths]
        stage = int(np.argmin(np.sum([[loss for loss, _ in path] for path in paths], axis=0)))
        functions = tuple(path[stage][1] for path in paths)
        values = [evaluate(function, task.x[rows]) for function, rows in zip(functions, self.folds.tests, strict=True)]
        return CrossFit(self.folds.gather(values), functions, {name: 1.0})

    def _stages(self, task: Task, learners: Sequence[Learner], fold: int) -> list[tuple[float, Function]]:
        assert self.folds is not None
        learner, rows, path = learners[fold], self.folds.tests[fold], []
        training, rng = self.training(task, fold, every_row=learner.every_row), np.random.default_rng([self.seed, fold])
        check = task.take(rows[task.weights[rows] > 0][:CHECKED_ROWS])
        best, waited = np.inf, 0
        for function in learner.fit(training, rng):
            index = check.index(evaluate(function, check.x))
            path.append((loss := check.total(index), function))
            best, waited = (loss, 0) if loss < best - PROGRESS * _noise(check, index) else (best, waited + 1)
            if waited == PATIENCE:
                break
        return path


def clearly_lower(changes: Array, z: float) -> bool:
    """Whether the rows' losses fall by `z` standard errors.

    One row, however much it gains, makes only 1, and would drown the evidence of all the others. So it is also enough
    that the total falls, and does so clearly once the largest changes are winsorised.
    """
    limit = np.quantile(np.abs(changes), 0.99)
    views = changes, np.clip(changes, -limit, limit)
    return bool(changes.sum() < 0 and any(each.sum() < -z * np.linalg.norm(each) for each in views))


def _noise(task: Task, index: Array) -> float:
    """What the noise alone adds to the total loss, where that is like least squares."""
    return len(index) * task.dispersion(*task.newton(index)) / 2 if len(index) else 0.0
