"""One wrong value in a short record is named by every fit that it decides, and clean records are left in peace."""

import numpy as np
import pytest
from scipy import stats

import tailcause as tc
from tailcause.errors import FitError
from tailcause.extremes.cells import cell_samples
from tailcause.extremes.lone_values import lone_values

GMST = np.linspace(0, 1, 46)
HEAT = 39 + 2 * GMST + 2 * stats.genextreme.rvs(0.2, size=46, random_state=3)
EVENT = {"effect": "shift", "event": 44, "factual": 1, "counterfactual": 0}
FITS = {
    "fit_gev": lambda y, t: tc.fit_gev(y),
    "minima": lambda y, t: tc.fit_gev(-y, minima=True),
    "attribute": lambda y, t: tc.attribute(y, t, **EVENT),
    "structural_dml": lambda y, t: tc.structural_dml(y, t, family="gev", effect="shift"),
}


def with_row_five(values, value):
    return np.where(np.arange(len(values)) == 5, value, values)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("value", [104, 0])
def test_a_reading_in_fahrenheit_or_a_zero_is_named(name, value):
    assert not FITS[name](HEAT, GMST).findings
    try:
        said = " ".join(FITS[name](with_row_five(HEAT, value), GMST).warnings)
    except FitError as error:
        said = str(error)
    assert "row 5 (" in said


@pytest.mark.parametrize("name", ["attribute", "structural_dml"])
def test_an_absolute_temperature_among_anomalies_is_named(name):
    found = {each.code: each.values for each in FITS[name](HEAT, with_row_five(GMST, 14)).findings}
    assert found["influential_row"]["row"] == "5"


@pytest.mark.parametrize("n", [20, 60])
@pytest.mark.parametrize("shape", [-0.4, 0, 0.3, 1])
def test_clean_records_are_seldom_suspected(n, shape):
    low, high = lone_values(cell_samples(stats.genextreme.rvs(-shape, size=(1000, n), random_state=n)))
    assert np.mean(low + high > 0) < 0.01
