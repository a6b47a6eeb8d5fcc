import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailcause as tc
from tailcause.errors import InputError


def pair(slope, n=2000, seed=0):
    cause, noise = np.random.default_rng(seed).standard_t(1.5, (2, n))
    return cause, slope * cause + noise


def test_matches_the_definition_and_points_from_cause_to_effect():
    x, y = pair(1)
    found = tc.causal_tail_coefficient(x, y, k=30)
    assert found.estimate == pytest.approx(stats.rankdata(y)[np.argsort(x)[-30:]].mean() / len(x))
    assert found.estimate > 0.95 and found.reverse < 0.87 and found.p_value == 0.001
    assert tc.causal_tail_coefficient(y, x, k=30).estimate == found.reverse


def test_both_tails_find_a_negative_effect():
    assert tc.causal_tail_coefficient(*pair(-1)).p_value > 0.9
    assert tc.causal_tail_coefficient(*pair(-1), tail="both").estimate > 0.95


@pytest.mark.parametrize(("n", "levels"), [(400, None), (400, 3), (7000, 3)])
def test_p_values_hold_their_size_with_and_without_ties(n, levels):
    def p_value(seed):
        x, y = pair(0, n, seed)
        return tc.causal_tail_coefficient(
            np.arange(n) % levels if levels else x, y, n_permutations=99, seed=seed
        ).p_value

    p_values = np.array([p_value(seed) for seed in range(300)])
    assert 0.02 < np.mean(p_values <= 0.05) < 0.09 and 0.42 < np.mean(p_values <= 0.5) < 0.58


def test_row_order_does_not_break_ties():
    x, y = np.arange(200) // 100, np.arange(200.0)
    assert tc.causal_tail_coefficient(x, y).estimate == pytest.approx(
        tc.causal_tail_coefficient(x[::-1], y[::-1]).estimate
    )


def test_blanks_are_dropped_in_pairs_and_bad_input_is_refused():
    x, y = (pd.Series(column) for column in pair(1, 100))
    found = tc.causal_tail_coefficient(x.mask(x.index == 3), y.mask(y.index == 5))
    assert found.estimate == tc.causal_tail_coefficient(x.drop([3, 5]), y.drop([3, 5])).estimate
    with pytest.raises(InputError, match="indexes"):
        tc.causal_tail_coefficient(x, y[::-1])
    with pytest.raises(InputError, match="is 1 in every row"):
        tc.causal_tail_coefficient(x, np.ones(100))
