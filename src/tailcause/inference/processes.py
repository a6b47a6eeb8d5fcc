"""Many small fits, shared between this process and helpers. They spend their time in Python, so threads take turns.

A pool from joblib or the standard library would leave this process idle while its workers import NumPy, and they would
outlive a command that is ended at once. A helper here joins in when it is ready, and ends when its pipe closes.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

START_SECONDS = 1.0
"""About what a helper takes to start. One is started for each time that this fits into the work that is left."""
SHARE_SECONDS = 0.25
"""The most work that a helper takes at once."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

type Work = Callable[[Any], Any]


class Shared:
    """`alone(item)` runs here until there are helpers; `beside(item)`, which must be picklable, from then on.

    What a helper fails to do, for any reason, is done here. So errors keep their type, and no helper is needed.
    """

    def __init__(self, alone: Work, beside: Work, items: Sequence[Any], most_helpers: int) -> None:
        self._alone, self._beside, self._items, self._most_helpers = alone, beside, items, most_helpers
        self._waiting, self._changed = deque(range(len(items))), threading.Condition()
        self._done: deque[tuple[int, Any]] = deque()
        self._helpers, self._quickest = 0, float("inf")

    def answers(self) -> Generator[tuple[int, Any]]:
        """Each item's place and answer, as they come."""
        with ExitStack() as helpers:
            for count in range(len(self._items)):
                with self._changed:
                    self._changed.wait_for(lambda: self._done or self._waiting)
                    answered = self._done.popleft() if self._done else None
                    place = -1 if answered else self._waiting.popleft()
                if answered:
                    yield answered
                    continue
                start = time.perf_counter()
                yield place, (self._beside if self._helpers else self._alone)(self._items[place])
                self._quickest = min(self._quickest, time.perf_counter() - start)
                # The first item's time is mostly that of imports.
                wanted = min(self._most_helpers, int(self._quickest * len(self._waiting) / START_SECONDS)) * (count > 0)
                while self._helpers < wanted:
                    self._helpers += 1
                    with suppress(OSError):
                        self._start_helper(helpers)

    def _start_helper(self, helpers: ExitStack) -> None:
        if not os.path.basename(sys.executable or "").lower().startswith("python"):
            return  # Inside another program, such as a GIS, that would start a second copy of it.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        helpers.callback(process.kill)
        threading.Thread(target=self._feed, args=(process,), daemon=True).start()

    def _feed(self, process: Any) -> None:
        places: list[int] = []
        with suppress(Exception), process:
            try:
                while True:
                    pickle.dump((self._beside, [self._items[place] for place in places]), process.stdin)
                    process.stdin.flush()
                    answers = pickle.load(process.stdout)
                    with self._changed:
                        self._done.extend(zip(places, answers, strict=True))
                        self._changed.notify()
                        share = min(SHARE_SECONDS / self._quickest, len(self._waiting) / (2 * self._helpers + 2))
                        places = [self._waiting.pop() for _ in range(min(int(share) + 1, len(self._waiting)))]
                    if not places:
                        return
            finally:
                with self._changed:
                    self._waiting.extend(places)
                    self._changed.notify()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing printed can reach the pipe
    with suppress(EOFError):
        while True:
            work, items = pickle.load(sys.stdin.buffer)
            pickle.dump([work(item) for item in items], answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
