"""Parts of a group's result that its line of the table does not need. They are worked out when first read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from tailcause.errors import FitError


class Postponed:
    """Stands in a field for what the `whole` fit has there; or for None, if it fails where the estimate did not."""

    def __init__(self, whole: Callable[[], Any]) -> None:
        self._whole = whole

    @cached_property
    def result(self) -> Any:
        try:
            return self._whole()
        except FitError:
            return None


class MayPostpone:
    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        return getattr(value.result, name, None) if type(value) is Postponed else value
