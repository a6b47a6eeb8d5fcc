"""The causal tail coefficient of Gnecco, Meinshausen, Peters and Engelke (2021)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tailcause._types import Array
from tailcause.data.columns import numeric_column, plural
from tailcause.data.frames import resolve, shared_index
from tailcause.data.options import check_choice, check_number, check_shared
from tailcause.data.rows import value_text
from tailcause.errors import InputError
from tailcause.results.base import Result
from tailcause.results.grouped import fit_by
from tailcause.results.text import p_text

MIN_ROWS = 10
MAX_PERMUTATIONS = 100_000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CausalTail(Result):
    """How extreme each variable is when the other is extreme: 0.5 under independence, near 1 from cause to effect."""

    plot_module: ClassVar[str] = "tail_fits"

    names: tuple[str, str]
    estimate: float
    """From the first variable to the second."""
    p_value: float
    """One-sided, against independence. It does not test the direction."""
    reverse: float
    reverse_p_value: float
    k: int

    def headline(self) -> str:
        x, y = self.names
        return (
            f"The causal tail coefficient is {self.estimate:.3f} from {x} to {y} ({p_text(self.p_value)}) and "
            f"{self.reverse:.3f} from {y} to {x} ({p_text(self.reverse_p_value)})."
        )

    def details(self) -> list[str | pd.DataFrame]:
        return [
            f"Each is a mean rank over the {self.k:,} most extreme rows, and is 0.5 under independence. With heavy "
            "tails, a value near 1 in one direction only points from cause to effect; values between 0.5 and 1 in "
            "both suggest a common cause. The p-values test dependence, not direction."
        ]

    def to_frame(self) -> pd.DataFrame:
        estimates = {"estimate": [self.estimate, self.reverse], "p_value": [self.p_value, self.reverse_p_value]}
        return pd.DataFrame({"from": self.names, "to": self.names[::-1], **estimates})


def _extremeness(values: Array, tail: str) -> Array:
    """The empirical distribution function, with ties at their middle rank; folded about 0.5 for both tails."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return (ranks if tail == "upper" else np.abs(2 * ranks - len(values) - 1)) / len(values)


def _subsets(generator: np.random.Generator, n: int, k: int, count: int) -> Array:
    """(count, k) positions below n, distinct within a row: the first k of each permutation, at a cost free of n."""
    if 20 * k > n or k > 100:
        return np.array([generator.choice(n, k, replace=False) for _ in range(count)])
    chosen = np.empty((k, count), dtype=int)
    for done, top in enumerate(range(n - k, n)):  # Floyd's sampling, on every row at once
        pick = generator.integers(top + 1, size=count)
        chosen[done] = np.where((chosen[:done] == pick).any(axis=0), top, pick)
    return chosen.T


def _one_way(cause: Array, effect: Array, k: int, count: int, generator: np.random.Generator) -> tuple[float, float]:
    # Rows tied with the k-th most extreme all count, so that the order of the rows cannot matter.
    cut = np.partition(cause, -k)[-k]
    extreme = cause >= cut if cut > cause.min() or cut == cause.max() else cause > cut
    size, estimate = int(extreme.sum()), float(effect[extreme].mean())
    if size > 2_000:
        # The mean of so many ranks is normal, with the moments that sampling without replacement gives it.
        spread = effect.std() * np.sqrt((len(effect) - size) / (len(effect) - 1) / size)
        null = generator.normal(effect.mean(), spread, count)
    else:
        null = np.concatenate(
            [
                effect[_subsets(generator, len(effect), size, min(1_000, count - done))].mean(axis=1)
                for done in range(0, count, 1_000)
            ]
        )
    return estimate, (1 + int((null >= estimate - 1e-12).sum())) / (1 + count)


def causal_tail_coefficient(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    k: int | None = None,
    tail: str = "upper",
    n_permutations: int = 999,
    seed: int = 0,
    by: Any = None,
) -> Any:
    """The mean rank of `y` over the `k` rows where `x` is most extreme, and the same with the two swapped.

    `tail="both"` counts both ends of both variables, for effects of either sign. `k` defaults to n^0.4.
    """
    check_choice("tail", tail, ("upper", "both"))
    check_number("n_permutations", n_permutations, above=18, below=MAX_PERMUTATIONS + 1, integer=True)
    check_shared(seed=seed)
    options = {"k": k, "tail": tail, "n_permutations": n_permutations, "seed": seed}
    if by is not None:
        return fit_by(causal_tail_coefficient, by, {"x": x, "y": y, "data": data}, options)
    shared_index([resolve(x, data, "x"), resolve(y, data, "y")])
    (first, x_rows, x_name, _), (second, y_rows, y_name, _) = numeric_column(x, data, "x"), numeric_column(y, data, "y")
    pairs = np.array([x_rows.expand(first), y_rows.expand(second)])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    n, blanks = pairs.shape[1], len(x_rows.labels) - pairs.shape[1]
    if n < MIN_ROWS:
        raise InputError(f"There are {plural(n, 'complete row')}, but at least {MIN_ROWS} are needed. Use more data.")
    for name, column in zip((x_name, y_name), pairs, strict=True):
        if column.min() == column.max():
            raise InputError(f"{name} is {value_text(column[0])} in every row, so it has no extremes. Use another.")
    k = int(n**0.4) if k is None else k
    check_number("k", k, above=1, below=n, integer=True)
    generator, ranks = np.random.default_rng(seed), [_extremeness(column, tail) for column in pairs]
    estimate, p_value = _one_way(ranks[0], ranks[1], k, n_permutations, generator)
    reverse, reverse_p_value = _one_way(ranks[1], ranks[0], k, n_permutations, generator)
    return CausalTail(
        names=(x_name, y_name),
        estimate=estimate,
        p_value=p_value,
        reverse=reverse,
        reverse_p_value=reverse_p_value,
        k=k,
        notes=(f"Left out {plural(blanks, 'row')} with a missing {x_name} or {y_name}.",) if blanks else (),
        settings=options | {"k": k},
    )
