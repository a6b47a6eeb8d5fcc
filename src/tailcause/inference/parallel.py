"""The one parallel map. It goes through joblib, so a Dask cluster can run it unchanged."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from functools import partial
from operator import itemgetter

from threadpoolctl import ThreadpoolController
lazy from joblib import Parallel, delayed, effective_n_jobs
lazy from joblib.parallel import get_active_backend
lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import track

lazy from tailcause.inference.processes import Shared

PIPED_UPDATES = 10

_inside_task = ContextVar("inside_task", default=False)


def parallel_map[Item, Out](
    work: Callable[[Item], Out],
    items: Sequence[Item],
    *,
    n_jobs: int | None,
    progress: str | None = None,
    small: bool = False,
) -> list[Out]:
    """Apply `work` to each item, on threads by default, and return the answers in order.

    `work` must be picklable and draw its randomness from the item alone. `progress` labels a display on standard
    error. Only the outermost map is parallel: the folds of one group's fit run in turn on that group's worker.
    `small` items go to processes, unless the caller has chosen a backend. Their `work` may use the package alone.
    """
    if _inside_task.get():
        return [work(item) for item in items]
    if len(items) < 2:
        return _collect(map(work, items), len(items), progress)
    backend, configured = get_active_backend()
    workers = n_jobs or configured or (1 if backend.nesting_level else -1)
    if small and not _backend_chosen():
        with _native_pools.one_blas_thread():
            shared = Shared(work, partial(_task, work), items, effective_n_jobs(workers) - 1)
            with closing(shared.answers()) as answers:
                return [answer for _, answer in sorted(_collect(answers, len(items), progress), key=itemgetter(0))]
    # joblib's "multiprocessing" cannot hand answers over as they come, and it forks, which JAX does not survive.
    usable = {} if backend.supports_return_generator else {"backend": "threading"}
    pool = Parallel(n_jobs=workers, prefer="threads", return_as="generator", **usable)
    # scikit-learn empties and restores the filters of warnings, and two threads that do so at once can lose them.
    with _native_pools.one_blas_thread(), warnings.catch_warnings():
        # The item is bound into the function. As an argument, joblib would scatter it to one Dask worker, and the
        # run would never end if that worker were lost.
        return _collect(pool(delayed(partial(_task, work, item))() for item in items), len(items), progress)


def _backend_chosen() -> bool:
    """Only then does joblib ignore what is preferred."""
    return len({type(get_active_backend(prefer=each)[0]) for each in ("threads", "processes")}) == 1


def _task[Item, Out](work: Callable[[Item], Out], item: Item) -> Out:
    token = _inside_task.set(True)
    try:
        with _native_pools.one_openmp_thread():
            return work(item)
    finally:
        _inside_task.reset(token)


class _NativePools:
    """Keeps BLAS and OpenMP to one thread per task, so that the cores are not shared out twice.

    Dask and joblib start their worker processes with these limits already set.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._libraries: ThreadpoolController | None = None
        self._modules_seen = 0
        self._running_maps = 0
        self._restore = ExitStack()

    @contextmanager
    def one_blas_thread(self) -> Iterator[None]:
        """The BLAS limit is process-wide, so of several concurrent maps the first sets it and the last lifts it."""
        with self._lock:
            if self._running_maps == 0:
                # Listing the libraries takes milliseconds, and only an import can add one.
                if self._libraries is None or self._modules_seen != len(sys.modules):
                    self._libraries, self._modules_seen = ThreadpoolController(), len(sys.modules)
                self._restore.enter_context(self._libraries.select(user_api="blas").limit(limits=1))
            self._running_maps += 1
        try:
            yield
        finally:
            with self._lock:
                self._running_maps -= 1
                if self._running_maps == 0:
                    self._restore.close()

    def one_openmp_thread(self) -> ExitStack:
        """The OpenMP limit belongs to the thread that sets it."""
        limit = ExitStack()
        if self._libraries is not None:
            limit.enter_context(self._libraries.select(user_api="openmp").limit(limits=1))
        return limit


_native_pools = _NativePools()
one_blas_thread = _native_pools.one_blas_thread
"""Around a whole fit. NumPy and SciPy each bring a pool of threads, and on small matrices the two starve each other."""


def _collect[Out](answers: Iterable[Out], total: int, label: str | None) -> list[Out]:
    """Wait for the answers, with a bar on a terminal and a few plain lines in a pipe or a log."""
    if label is None:
        return list(answers)
    console = Console(stderr=True)
    if console.is_terminal or console.is_jupyter:
        return list(track(answers, description=escape(label), total=total, console=console, transient=True))
    print(f"{label}: 0 of {total}", file=sys.stderr, flush=True)
    collected = []
    for done, answer in enumerate(answers, start=1):
        collected.append(answer)
        if done * PIPED_UPDATES // total > (done - 1) * PIPED_UPDATES // total:
            print(f"{label}: {done} of {total}", file=sys.stderr, flush=True)
    return collected
