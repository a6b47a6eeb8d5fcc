"""The options of `dose_response`, checked once."""

from dataclasses import dataclass, fields
from typing import Any

from tailcause.data.options import check_choice, check_number, check_shared, refuse_unused
from tailcause.errors import InputError
from tailcause.learners.foreign import check_learner
from tailcause.results.comparison import is_ratio
from tailcause.robust import losses

METHODS = ("mean", "shift", "huber", "quantile", "winsor", "tukey", "gnc_fixed")
PUBLISHED_CUTOFF = 3.0
DEFAULT_WINDOW = 50
MAX_LAGS = 100


@dataclass(frozen=True, kw_only=True)
class Options:
    """As the user gave them, but for `method`: None means the default."""

    estimand: str
    comparison: str
    method: str
    learner: Any
    published: bool
    bandwidth: float | None
    cutoff: float | None
    welsch_constant: float | None
    window: int | None
    buffer: int | None
    dose_lags: int | None
    outcome_lags: int | None
    trend: bool
    season: bool | float
    seed: int
    level: float
    n_folds: int | None
    n_repeats: int
    n_jobs: int | None
    progress: bool

    def check(self, has_time: bool, has_clusters: bool) -> None:
        check_choice("method", self.method, METHODS)
        is_ratio(self.comparison)
        check_shared(
            seed=self.seed, level=self.level, n_folds=self.n_folds, n_repeats=self.n_repeats, n_jobs=self.n_jobs
        )
        check_learner("learner", self.learner, "predict")
        for name in ("published", "trend"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} is {getattr(self, name)!r}, but must be True or False.")
        for name, above in (("bandwidth", 0), ("cutoff", 1), ("welsch_constant", 0.5)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=above)
        for name, above, below in (
            ("window", 4, None),
            ("buffer", -1, None),
            ("dose_lags", -1, MAX_LAGS + 1),
            ("outcome_lags", -1, MAX_LAGS + 1),
        ):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), above=above, below=below, integer=True)
        if not isinstance(self.season, bool):
            check_number("season", self.season, above=0)

        if not has_time:
            refuse_unused(
                "without time",
                window=self.window,
                buffer=self.buffer,
                dose_lags=self.dose_lags,
                outcome_lags=self.outcome_lags,
                trend=self.trend or None,
                season=self.season or None,
            )
        if self.published:
            refuse_unused("with published=True, which is for independent rows or clusters", time=has_time or None)
            refuse_unused("with published=True, which averages over everyone", estimand=self.estimand != "ate" or None)
        if has_clusters:
            refuse_unused("with clusters, which the folds keep whole", buffer=self.buffer)
        if not self.cross_fits:
            refuse_unused("when there are no folds (no learner, n_folds or n_repeats)", buffer=self.buffer)

    @property
    def cross_fits(self) -> bool:
        return self.published or self.learner is not None or self.n_folds is not None or self.n_repeats > 1

    @property
    def rejection_cutoff(self) -> float:
        return self.cutoff or (PUBLISHED_CUTOFF if self.published else losses.CUTOFF)

    @property
    def welsch(self) -> losses.Loss:
        return losses.welsch(self.welsch_constant or losses.WELSCH_CONSTANT)

    def loss_of(self, method: str) -> losses.Loss:
        """The loss of a method that has no rejection step."""
        named = {"mean": losses.SQUARED, "huber": losses.HUBER, "quantile": losses.ABSOLUTE, "tukey": losses.TUKEY}
        return named.get(method) or losses.winsorised(self.rejection_cutoff)

    def settings(self) -> dict[str, Any]:
        """What reproduces a result, less what was left unset."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        given.update(learner=None if self.learner is None else repr(self.learner), n_jobs=None, progress=None)
        return {name: value for name, value in given.items() if value is not None and value is not False}
