import _thread
import signal
import threading
import warnings

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tailcause.inference.parallel import parallel_map


def blas_threads(_=None):
    np.ones((2, 2)) @ np.ones(2)
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_answers_keep_their_order_and_errors_their_type():
    assert parallel_map(abs, range(-30, 0), n_jobs=3) == list(range(30, 0, -1))
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda x: 1 / x, [1, 0, 2], n_jobs=2)


def test_a_nested_map_stays_on_its_own_thread_and_is_silent(capsys):
    def outer(_):
        inner = parallel_map(lambda _: threading.get_ident(), range(8), n_jobs=4, progress="inner")
        return set(inner) == {threading.get_ident()}

    assert parallel_map(outer, range(4), n_jobs=2) == [True] * 4
    assert capsys.readouterr().err == ""


def test_blas_has_one_thread_inside_a_map_and_its_own_number_after():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        assert parallel_map(blas_threads, range(2), n_jobs=1) == [{1}, {1}]
        assert blas_threads() == before


def test_piped_progress_is_a_few_plain_lines_on_standard_error(capsys):
    parallel_map(abs, range(1000), n_jobs=2, progress="Fitting [red]")
    out, err = capsys.readouterr()
    assert out == ""
    assert err.splitlines() == [f"Fitting [red]: {done} of 1000" for done in range(0, 1001, 100)]


def test_ctrl_c_waits_for_no_running_task_and_starts_no_new_one():
    release, started, finished = threading.Event(), [], []

    def work(item):
        started.append(item)
        if item == 0:
            _thread.interrupt_main()
        release.wait(20)
        finished.append(item)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a run in the background ignores Ctrl-C
    try:
        with pytest.raises(KeyboardInterrupt):
            parallel_map(work, range(50), n_jobs=2)
        assert finished == []
        assert len(started) <= 2
    finally:
        release.set()
        signal.signal(signal.SIGINT, handler)


def test_the_callers_filters_of_warnings_outlast_the_tasks():
    before = list(warnings.filters)
    parallel_map(lambda _: warnings.resetwarnings(), range(2), n_jobs=2)
    assert before and warnings.filters == before
