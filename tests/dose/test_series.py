import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import tailcause as tc
from tailcause.datasets import GRID, series
from tailcause.errors import InputError


def coverage(r, truth):
    return np.mean((r.ci_lower <= truth) & (truth <= r.ci_upper))


def test_intervals_allow_for_autocorrelation():
    allowing, ignoring = [], []
    for seed in range(30):
        d = series(0.1, 0.8, n=800, seed=seed)
        timed = tc.dose_response(d.Y, d.T, d.X, grid=GRID, time=np.arange(800), method="shift")
        allowing.append(coverage(timed, d.curve(GRID)))
        assert (timed.outliers != d.outliers).mean() < 0.015
        if seed < 15:
            untimed = tc.dose_response(d.Y, d.T, d.X, grid=GRID, method="shift", n_folds=2)
            ignoring.append(coverage(untimed, d.curve(GRID)))
    assert np.mean(allowing) >= 0.9 and np.mean(ignoring) < 0.82


@pytest.mark.parametrize("options", [{}, {"learner": Ridge(), "buffer": 10, "dose_lags": 1}])
def test_order_and_the_form_of_time_do_not_matter(options):
    d = series(0.1, n=500)
    days = np.delete(np.arange(560), np.arange(200, 260))
    base = tc.dose_response(d.Y, d.T, d.X, time=days, **options)
    shuffled = np.random.default_rng(0).permutation(500)
    dates = np.datetime64("2001-01-01") + days.astype("timedelta64[D]")
    r = tc.dose_response(d.Y[shuffled], d.T[shuffled], d.X[shuffled], time=dates[shuffled], **options)
    np.testing.assert_allclose([r.estimate, r.se], [base.estimate, base.se], atol=1e-8)
    np.testing.assert_array_equal(r.outliers, base.outliers[shuffled])
    assert r.events["start"][0] == np.datetime64("2001-01-01") + np.timedelta64(int(base.events["start"][0]), "D")


def test_rejected_rows_are_grouped_into_events():
    d = series(n=600)
    d.Y[100:105] += 20
    d.Y[[300, 302]] -= 15
    events = tc.dose_response(d.Y, d.T, d.X, time=np.arange(600)).events
    assert events[["start", "end", "rows"]][:2].to_numpy().tolist() == [[100, 104, 5], [300, 302, 2]]
    assert events["excess"][:2].tolist() == pytest.approx([100, -30], abs=5)


def test_the_rolling_scale_follows_a_stormy_stretch_and_survives_a_flat_one():
    rng = np.random.default_rng(0)
    t, level = rng.uniform(0, 1, 1500), np.repeat([1, 8, 1, 0, 1], 300)
    y = level * rng.normal(size=1500)
    assert tc.dose_response(y, t, time=np.arange(1500)).outliers.mean() < 0.01
    assert tc.dose_response(y, t).outliers.mean() > 0.05


def test_lags_remove_confounding_by_the_past_across_gaps():
    d = series(n=3000, autocorrelation=0.8)
    y = d.T + np.roll(d.T, 1) + 0.3 * np.random.default_rng(1).normal(size=3000)
    kept = np.flatnonzero(np.arange(3000) % 97 != 0)
    plain, lagged = (tc.dose_response(y[kept], d.T[kept], time=kept, dose_lags=m).contrast(-1, 1) for m in (None, 1))
    assert lagged.estimate == pytest.approx(2, abs=0.12) and plain.estimate > 3


def test_trend_and_season_remove_confounding_by_the_calendar():
    rng, months = np.random.default_rng(0), pd.date_range("1970-01-01", periods=600, freq="MS")
    calendar = np.cos(2 * np.pi * np.arange(600) / 12) + np.linspace(-1, 1, 600)
    t, y = calendar + rng.normal(size=600), 3 * calendar + 0.5 * rng.normal(size=600)
    r = tc.dose_response(y, t, time=months, trend=True, season=True, outcome_lags=1)
    assert np.ptp(r.estimate) < 0.5 and r.se.mean() < 0.15 and "absent, and set to the median, in 1 row" in r.notes[0]
    assert np.ptp(tc.dose_response(y, t, time=months).estimate) > 4


def test_repeated_times_need_clusters():
    d, time = series(n=900), np.tile(np.arange(30), 30)
    with pytest.raises(InputError, match="time 0 is repeated, in rows 0, 30, 60.*clusters"):
        tc.dose_response(d.Y, d.T, d.X, time=time)
    r = tc.dose_response(d.Y, d.T, d.X, time=time, clusters=np.arange(900) // 30, dose_lags=1)
    assert "in 30 rows" in r.notes[0] and coverage(r, d.curve(r.grid)) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [({"season": True}, "season=12"), ({"season": 500}, "fit within"), ({"buffer": 5}, "buffer does not apply")],
)
def test_bad_options_are_refused(options, message):
    d = series(n=100)
    with pytest.raises(InputError, match=message):
        tc.dose_response(d.Y, d.T, d.X, time=np.arange(100), **options)


@pytest.mark.parametrize(
    "options", [{}, {"X": ["o3median"]}, {"X": ["o3median", "pm25median"], "trend": True, "season": 365.25}]
)
def test_the_chicago_heat_wave_is_called_an_event(shared_data, options):
    table = pd.read_csv(shared_data / "chicago.csv")
    r = tc.dose_response("death", "tmpd", data=table, time="time", **options)
    assert r.outliers[table["death"].nlargest(4).index].all()
    assert r.findings[0].code == "concentrated_outliers" and r.findings[0].values["edge"] == "highest"
    assert r.contrast(65, 90, "all_rows").estimate > r.contrast(65, 90, "inliers").estimate
