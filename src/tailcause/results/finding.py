"""A warning as a record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A reason why an answer may mislead. Programs match `code` and read `values`; `text` may be reworded."""

    code: str
    values: dict[str, Any] = field(hash=False)
    """What was seen, as None, numbers, text, and tuples and dicts of those."""
    text: str
    """The value seen, why it matters and what to do."""


def distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """In order, without repeats."""
    return tuple({each.text: each for each in findings}.values())


def uncoded(texts: Iterable[str]) -> tuple[Finding, ...]:
    """Warnings of which only the words are known."""
    return tuple(Finding("uncoded", {}, text) for text in texts)
