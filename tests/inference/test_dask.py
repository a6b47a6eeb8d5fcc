"""A real cluster of two worker processes, on this machine's loopback address."""

import os
import signal
import time
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tailcause as tc
from tailcause.results.grouped import fit_by

DATA = tc.datasets.binary(0.05, n=1200, seed=0)
ROWS = {"Y": DATA.Y, "T": DATA.T, "X": DATA.X}
SITE = np.arange(1200) // 100


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_repeats_and_groups_give_the_numbers_of_threads(client):
    repeats, groups = tc.cate(**ROWS, n_repeats=2, n_folds=2), tc.cate(**ROWS, by=SITE)
    with joblib.parallel_config(backend="dask"):
        remote_repeats, remote_groups = tc.cate(**ROWS, n_repeats=2, n_folds=2), tc.cate(**ROWS, by=SITE)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    np.testing.assert_allclose(remote_repeats.psi_values, repeats.psi_values, rtol=0, atol=1e-8)
    pd.testing.assert_frame_equal(remote_groups.to_frame(), groups.to_frame(), rtol=1e-8)
    assert not remote_groups[0].effects.flags.writeable


def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    workers = set(client.run(os.getpid).values())

    def fit_or_die(marker, Y, **rows):
        if Y.index[0] == 500 and os.getpid() in workers and not marker.exists():
            marker.write_text(str(os.getpid()))
            time.sleep(0.1)  # so that further groups are queued on this worker
            os.kill(os.getpid(), signal.SIGKILL)
        return tc.cate(Y, **rows)

    with joblib.parallel_config(backend="dask"):
        remote = fit_by(partial(fit_or_die, tmp_path / "killed"), SITE, ROWS, {})
    assert int((tmp_path / "killed").read_text()) in workers
    pd.testing.assert_frame_equal(remote.to_frame(), tc.cate(**ROWS, by=SITE).to_frame(), rtol=1e-8)
