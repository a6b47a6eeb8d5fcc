"""`structural_dml` and its options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from tailcause.data.options import check_shared, nearest, refuse_unused
from tailcause.errors import InputError
from tailcause.families.registry import BUILT_IN, FAMILIES
from tailcause.results.grouped import fit_by, one_by_one
from tailcause.structural.analysis import BOUNDS, ROW_ARGUMENTS, analyse, analyse_briefly

OWN_QUARTILES = (
    "Each group's change is between its own quartiles of the treatment, which are in the columns 'from' and 'to'. "
    "To compare groups, give one contrast for all."
)


def structural_dml(
    Y: Any,
    T: Any,
    X: Any = None,
    family: str | None = None,
    *,
    data: Any = None,
    target: str | None = None,
    estimand: str = "ate",
    comparison: str = "difference",
    effect: str = "both",
    period: float | Sequence[float] | None = None,
    threshold: float | None = None,
    contrast: Sequence[Any] | None = None,
    at: Any = None,
    given: Mapping[str, Any] | None = None,
    minima: bool = False,
    above: float | None = None,
    time: Any = None,
    season: bool | float = False,
    run_length: float | None = None,
    exposure: Any = None,
    censored: Any = None,
    truncated_at: Any = None,
    treated: Any = None,
    loss_fn: Callable[..., Any] | None = None,
    theta_dim: int | None = None,
    theta_start: Sequence[float] | None = None,
    target_fn: Callable[..., Any] | None = None,
    model: str = "auto",
    treatment_learner: Any = None,
    published: bool = False,
    hidden_dims: Sequence[int] | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    benchmark: Any = None,
    absorb: Any = None,
    clusters: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    seed: int = 0,
    level: float = 0.95,
    n_folds: int | None = None,
    n_repeats: int = 1,
    n_jobs: int | None = None,
    progress: bool = False,
    **fixed: float | None,
) -> Any:
    """The average effect of a treatment in a model whose first index is α(X) + β(X) T.

    Args:
        Y, T, X: The outcome, the treatment and the covariates: values, or column names in `data`.
        family: "gumbel" (the default), "gev" (the default for tail targets), or another registered family.
        target: "beta" (the default), "mean", "ame", "return_level", "exceedance" or "expected_shortfall".
        estimand: For a yes/no treatment, whose effect is averaged: "ate" (everyone), "att", "atc" or "overlap".
        comparison: "ratio" divides the levels at two treatments. The target is then "mean" unless it is given.
        effect: What the treatment moves: "both" the location and the scale; the location alone ("shift"); or the
            whole outcome, by a factor ("proportional").
        period: The return period in blocks, or a list of them. `threshold` is the exceedance's.
        contrast: Two treatments to compare; by default the two arms, or the quartiles. `at` asks for one level.
        given: The answer is for the rows that have these values, such as `{"station": "Leeds"}`, from a fit to all.
        minima: The outcome is a block minimum. The answer is in the outcome's own direction.
        above: For the gpd family, the threshold, which is otherwise chosen. With dates as `time`, periods are in years.
            `season` adjusts for a cycle, where True is a year, and peaks within `run_length` of another count once.
        exposure: For a family of counts, each row's time or size at risk. The answer is then about the rate.
        censored: For gamma, lognormal or weibull, which outcomes are only lower bounds: True and False, or the limit.
        truncated_at: For the same families, the least outcome that could have been recorded.
        treated: The level of a two-valued treatment that counts as treated.
        loss_fn: `loss_fn(y, t, theta)` for one row in `jax.numpy`, in place of a family; see `theta_dim`.
        target_fn: `target_fn(x, theta)` or `target_fn(x, theta, t)` for one row, in place of a named target.
        model: "auto", "constant", "linear" or "network". The last is cross-fitted; a learner or fold option asks
            for it.
        treatment_learner: A scikit-learn classifier for a yes/no treatment, or regressor for a dose.
        hidden_dims, epochs, lr: These put the published network, so set, in the place of the stack.
        published: Run the published recipe as written, for comparison.
        benchmark: Covariates, by name, with which the sensitivity analysis compares a missed confounder.
        absorb: Columns whose levels each get their own baseline in α, such as stations and years.
        by: A column of groups. One fit is made for each, and a `GroupedResult` is returned.
        fixed: A family's constant to hold, such as `scale=1.0`, `shape`, `df`, `overdispersion` or `precision`.

    Returns:
        A `StructuralResult`.
    """
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "by"}
    check_shared(seed=seed, level=level, n_folds=n_folds, n_repeats=n_repeats, n_jobs=n_jobs)
    _check_fixed_names(fixed, options)
    if by is None:
        return analyse(**options)
    refuse_unused("with by: it picks rows from one fit to all", given=given)
    by_row = [*ROW_ARGUMENTS, *(name for name in BOUNDS if not isinstance(options[name], Real))]
    rows, own = {name: options.pop(name) for name in by_row}, family is not None and family not in BUILT_IN
    fits = fit_by(analyse, by, rows, options, together=partial(one_by_one, analyse_briefly), own_code=own)
    return replace(fits, notes=(OWN_QUARTILES, *fits.notes)) if "from" in fits.table else fits


def _check_fixed_names(fixed: dict[str, Any], options: dict[str, Any]) -> None:
    known = {index.option for family in FAMILIES.values() for index in family.indices if index.option}
    for name in fixed.keys() - known:
        raise InputError(f"structural_dml has no option {name!r}.{nearest(name, (options.keys() - {'fixed'}) | known)}")
