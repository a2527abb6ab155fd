import numpy as np
import pytest
from numpy.testing import assert_allclose

from nearkin._predictor.scaled import describe_columns


@pytest.mark.parametrize("unit", [1.0, 2.0**1000, 2.0**-1000])
def test_statistics_leave_out_blanks_at_any_magnitude(unit):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(700, 3)) + np.array([0, 1e6, -3])
    values[:300, 0] = values[::7, 2] = np.nan
    mean = np.nanmean(values, axis=0)
    expected = [np.nanmin(values, 0), np.nanmax(values, 0), mean, np.nanstd(values, 0)]
    expected.append(np.nanmean(np.abs(values - mean), 0))
    found = describe_columns(values * unit)
    assert found.known.tolist() == [400, 700, 600]
    assert_allclose(np.array(found[1:]) / unit, expected, rtol=1e-9)


def test_a_constant_or_blank_column_has_no_spread():
    found = describe_columns(np.array([[0.1, np.nan]] * 300))
    assert np.array(found).T.tolist() == [[300, 0.1, 0.1, 0.1, 0, 0], [0] * 6]
