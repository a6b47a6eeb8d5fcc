"""The command as a process: signals, closed pipes, a damaged cache and outputs that cannot be written."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tailcause as tc
from tailcause.cli.app import app

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")
COLUMNS = ["--outcome=y", "--treatment=t", "--covariates=x"]


def write(path, n):
    x, noise, luck = np.random.default_rng(0).gumbel(size=(3, n))
    pd.DataFrame({"y": x + (luck > 0) + noise, "t": luck > 0, "x": x}).to_parquet(path)
    return path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write(tmp_path_factory.mktemp("small") / "t.parquet", 200)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write(tmp_path_factory.mktemp("large") / "t.parquet", 200_000)


def start(*words, before="", stderr=subprocess.PIPE, **environment):
    # A test run in the background inherits an ignored Ctrl-C.
    code = f"import signal, tailcause.cli\nsignal.signal(2, signal.default_int_handler)\n{before}\ntailcause.cli.main()"
    arguments = [sys.executable, "-c", code, *map(str, words)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=stderr, text=True, env=os.environ | environment)


def run(*words, **options):
    with start(*words, **options) as process:
        out, errors = process.communicate(timeout=300)
    return process.returncode, out, errors


@pytest.mark.parametrize("command", ["effect", "curve", "cate"])
def test_ctrl_c_ends_a_large_fit_cleanly_and_leaves_no_file(command, large, tmp_path):
    # A terminal is feigned on standard error, so that the first sign of progress tells the test that the fit has begun.
    flags = [*COLUMNS, "--progress", "--report", tmp_path / "out.html"]
    with start(command, large, *flags, FORCE_COLOR="1", TERM="xterm") as process:
        assert process.stderr.read(1)
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=60)
    assert (process.returncode, out) == (130, "")
    assert "Interrupted." in errors and "Traceback" not in errors
    assert not list(tmp_path.iterdir())


def test_ctrl_c_is_obeyed_in_code_that_swallows_errors_and_a_half_written_file_goes(small, tmp_path):
    stuck_in_a_callback = """
import os, time
class Callback:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
        time.sleep(60)
os.fsync = lambda _: Callback()
"""
    found = run("tails", small, "--column=y", "--save", tmp_path / "saved", before=stuck_in_a_callback)
    assert found == (130, "", "Interrupted.\n")
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_on_standard_error_does_not_lose_the_result(small, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    flags = [*COLUMNS, "--folds=3", "--progress", "--save", tmp_path / "saved"]
    status, out, _ = run("cate", small, *flags, stderr=writing)
    os.close(writing)
    assert (status, out.strip()) == (0, tc.load(tmp_path / "saved").summary())


def test_a_damaged_compile_cache_heals(small, tmp_path):
    def fit():
        return run(
            "effect", small, *COLUMNS, "--published", "--folds=2", XDG_CACHE_HOME=str(tmp_path), HOME=str(tmp_path)
        )

    first, entries = fit(), [path for path in tmp_path.rglob("jit*") if path.is_file()]
    assert first[0] == 0 and entries
    for entry in entries:
        entry.write_bytes(b"cut short")
    assert fit() == first
    assert all(entry.stat().st_size > 100 for entry in entries)


def no_room(size):
    return f"import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def test_a_disk_without_room_is_named_before_the_input_is_read(tmp_path):
    status, _, errors = run("tails", "absent.csv", "--column=y", "--save", tmp_path / "saved", before=no_room(0))
    assert status == 2 and errors.startswith(f"Error: Cannot write {tmp_path / 'saved'}: ")


def test_an_output_that_runs_out_of_room_is_named_and_costs_no_other(small, tmp_path):
    flags = ["--report", tmp_path / "page.html", "--csv", tmp_path / "table.csv"]
    status, out, errors = run("tails", small, "--column=y", *flags, before=no_room(10_000))
    assert status == 2 and "tail of y" in out and f"Cannot write {tmp_path / 'page.html'}: " in errors
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.parametrize("name", ["absent/", "absent/saved", "loop", "loop/saved", "file/saved", "x" * 300])
def test_an_unusable_path_is_named_before_the_input_is_read(name, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    done = CliRunner().invoke(app, ["tails", "absent.csv", "--column=y", "--save", f"{tmp_path}/{name}"])
    assert done.exit_code == 2 and done.stderr.startswith(f"Error: Cannot write {tmp_path}/{name}: ")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "loop"]


def test_a_read_only_folder_is_named_though_the_file_in_it_is_writable():
    # Root may write anywhere, so it first becomes another user.
    code = """
import os, sys, tailcause.cli.output, tailcause.results.writing
os.getuid() or os.setuid(1)
tailcause.cli.output.check_paths({"save": sys.argv[1]})
"""
    with tempfile.TemporaryDirectory() as folder:
        (saved := Path(folder, "saved")).touch()
        saved.chmod(0o666)
        saved.parent.chmod(0o555)
        errors = subprocess.run([sys.executable, "-c", code, saved], capture_output=True, text=True).stderr
    assert f"InputError: Cannot write {saved}: permission denied" in errors
