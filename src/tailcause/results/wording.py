"""How a code and its values become a finding, and the sentences of those that results give themselves.

This folder cannot import `diagnostics.wording`, which has these and all the others.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tailcause.data.columns import plural
from tailcause.data.options import quoted
from tailcause.results.finding import Finding


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(_plain(item) for item in value)
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value


class Wording:
    """The sentence for each code, beginning with those of `others`. Call it with a code and values for a `Finding`."""

    def __init__(self, *others: Wording) -> None:
        self.sentences: dict[str, Callable[..., str]] = {k: v for other in others for k, v in other.sentences.items()}

    def sentence(self, words: Callable[..., str]) -> Callable[..., str]:
        """A decorator. The function's name is the code, and its arguments are the values."""
        self.sentences[words.__name__] = words
        return words

    def __call__(self, code: str, /, **values: Any) -> Finding:
        values = _plain(values)
        return Finding(code, values, self.sentences[code](**values))


finding = Wording()


def too_few(fewest_rows: int, fewest_units: int, unit: str, per_arm: bool) -> str:
    """What a group lacks. `unit` is "rows" or "clusters"."""
    units = f", or than {fewest_units} {unit}{' in each arm' * per_arm}"
    return f"fewer than {fewest_rows} rows{units if per_arm or unit != 'rows' else ''}"


@finding.sentence
def small_groups(groups: Sequence[str], variables: Sequence[str], **needed: Any) -> str:
    return (
        f"No effect is given for {quoted(groups)} of {quoted(variables)}: {too_few(**needed)}. "
        "Merge them with other groups."
    )


@finding.sentence
def rare_levels(terms: Sequence[str], **needed: Any) -> str:
    return (
        f"No slope is given for {quoted(terms)}, where one of the two values has {too_few(**needed)}. "
        "Merge rare levels, or leave the covariate out."
    )


@finding.sentence
def group_failed(group: str, error: str) -> str:
    return f"Group {group} failed: {error}"


@finding.sentence
def group_warned(group: str, codes: Sequence[str], warnings: Sequence[str]) -> str:
    return f"Group {group}: {' '.join(warnings)}"


@finding.sentence
def different_arms(groups: Sequence[str], arms: Sequence[Sequence[str]]) -> str:
    return (
        f"Group {groups[0]} has the arms {quoted(arms[0])}, but group {groups[1]} has {quoted(arms[1])}. So the lines "
        "do not all make one comparison, and their signs may differ for that alone. Read each group's summary."
    )


@finding.sentence
def more_groups(n_groups: int, column: str) -> str:
    return f"{plural(n_groups, 'more group')} likewise; see the table's column {column!r}."
