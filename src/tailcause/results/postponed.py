"""Parts of a group's result that its line of the table does not need. They are worked out when first read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class Postponed:
    """Stands in a field for what the `whole` fit has there."""

    def __init__(self, whole: Callable[[], Any]) -> None:
        self._whole = whole

    @cached_property
    def result(self) -> Any:
        return self._whole()


class MayPostpone:
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return getattr(value.result, name) if type(value) is Postponed else value
