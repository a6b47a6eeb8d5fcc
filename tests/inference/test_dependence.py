import numpy as np
import pytest
from scipy.signal import lfilter

from tailcause.errors import InputError
from tailcause.inference.dependence import Units, uncertainty
from tailcause.inference.folds import Folds


@pytest.mark.parametrize("rho", [0.0, 0.7, 0.9])
def test_the_mean_of_an_autoregression_is_covered(rho):
    n, rng = 1000, np.random.default_rng(0)
    units, serial, naive = Units.of(n, None, serial=True), [], []
    for series in lfilter([1], [1, -rho], rng.normal(size=(400, n + 50)))[:, 50:]:
        sums = (series - series.mean())[:, None] / n
        serial.append(abs(series.mean()) < uncertainty(sums, units.modes(series)).margin(0.95)[0])
        naive.append(abs(series.mean()) < uncertainty(sums, None).margin(0.95)[0])
    assert 0.92 <= np.mean(serial) <= 0.98
    assert rho == 0 or np.mean(naive) < 0.7


def test_merged_units_keep_clusters_whole():
    clusters = np.repeat(np.arange(30_000), 2)
    units = Units.of(len(clusters), clusters, serial=False)
    assert units.count == 2_000 and (units.codes[::2] == units.codes[1::2]).all()


@pytest.mark.parametrize("shift", [0, -0.4, 0.3])
def test_blocks_are_contiguous_and_buffered(shift):
    folds = Folds.blocks(103, 5, buffer=4, shift=shift)
    splits = [(folds.training(k), test) for k, test in enumerate(folds.tests)]
    assert np.concatenate([test for _, test in splits]).tolist() == list(range(103))
    assert all(np.abs(train[:, None] - test).min() == 5 for train, test in splits)


def test_a_buffer_that_leaves_nothing_is_refused():
    with pytest.raises(InputError, match="buffer of 60"):
        Folds.blocks(100, 5, buffer=60)
