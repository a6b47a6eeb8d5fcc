"""The one parallel map. It goes through joblib, so a Dask cluster can run it unchanged."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed

Item = TypeVar("Item")
Out = TypeVar("Out")


def parallel_map(
    work: Callable[[Item], Out], items: Sequence[Item], *, n_jobs: int | None, progress: str | None = None
) -> list[Out]:
    """Apply `work` to each item, on threads by default, and return the answers in order.

    `work` must be picklable and draw its randomness from the item alone. `progress` labels a bar on standard error.
    """
    pool = Parallel(n_jobs=n_jobs or -1, prefer="threads", return_as="generator")
    answers = pool(delayed(work)(item) for item in items)
    if progress is None:
        return list(answers)
    from rich.console import Console
    from rich.progress import track

    return list(track(answers, description=progress, total=len(items), console=Console(stderr=True), transient=True))
