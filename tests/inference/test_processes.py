import os
import subprocess
import sys
import time

import joblib
import psutil
import pytest

from tailcause.inference import processes
from tailcause.inference.parallel import parallel_map

# Work for a helper has to be importable there, so it is text for `eval`.
WHO = "__import__('time').sleep(0.05) or __import__('os').getpid()"


@pytest.fixture(autouse=True)
def eager_helpers(monkeypatch):
    monkeypatch.setattr(processes, "START_SECONDS", 1e-9)


def until_a_helper_answers(text):
    """This process takes its time, and stops at the first answer that is not its own."""
    shared = processes.Shared(time.sleep, eval, [0.01, 0.01, *[text] * 2000], 1)
    return next(answer for _, answer in shared.answers() if answer not in (None, os.getpid()))


def test_a_helper_shares_the_work_and_ends_with_it():
    helper = until_a_helper_answers(WHO)
    assert not psutil.pid_exists(helper) or not psutil.wait_procs([psutil.Process(helper)], timeout=10)[1]


def test_answers_keep_their_order_and_errors_their_type():
    assert parallel_map(abs, range(-3000, 0), n_jobs=2, small=True) == list(range(3000, 0, -1))
    with pytest.raises(ZeroDivisionError):
        parallel_map(eval, ["1", "2", "3", "1 / 0"], n_jobs=2, small=True)


def test_what_a_dying_helper_took_is_done_here(tmp_path):
    died = f"__import__('pathlib').Path({str(tmp_path / 'died')!r})"
    here = f"{died}.exists() or __import__('time').sleep(0.02) or True"
    text = f"({here}) if __import__('os').getpid() == {os.getpid()} else {died}.touch() or __import__('os')._exit(1)"
    assert parallel_map(eval, [text] * 1000, n_jobs=2, small=True) == [True] * 1000
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("chosen", [{"n_jobs": 1}, {"backend": "threading", "n_jobs": 2}])
def test_the_callers_choice_starts_no_helper(monkeypatch, chosen):
    monkeypatch.setattr(processes.Shared, "_start_helper", lambda *_: pytest.fail("a helper was started"))
    with joblib.parallel_config(**chosen):
        assert parallel_map(time.sleep, [0.001] * 9, n_jobs=None, small=True) == [None] * 9


def test_no_helper_outlives_a_process_that_ends_at_once():
    code = f"""
import os
from tailcause.inference.processes import Shared
print(next(pid for _, pid in Shared(eval, eval, [{WHO!r}] * 2000, 1).answers() if pid != os.getpid()), flush=True)
os._exit(0)
"""
    helper = int(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    for _ in range(200):
        try:
            if psutil.Process(helper).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("the helper is still running")
