import numpy as np
import pandas as pd
import pytest

from steadfield._checks import as_covariance, as_floats, as_number


def test_nan_is_located_by_row_and_column_name():
    table = pd.DataFrame({"age": [1.0, 2.0], "dose": [3.0, np.nan]})
    with pytest.raises(ValueError, match="NaN at row 1, column 'dose'"):
        as_floats(table, "X", 2)


def test_any_layout_becomes_the_kernels_layout():
    values = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
    values.flags.writeable = False
    array = as_floats(values, "X", 2)
    assert (array.dtype, array.flags.c_contiguous, array.flags.writeable) == (float, True, True)
    np.testing.assert_array_equal(array, values)


@pytest.mark.parametrize("unit", [1e-26, 1.0, 1e12])
def test_covariance_is_judged_whatever_its_units(unit):
    valid = unit * np.array([[1.0, 1.0], [1.0, 1.0]])
    np.testing.assert_array_equal(as_covariance(valid, "C"), valid)
    with pytest.raises(ValueError, match="not symmetric"):
        as_covariance(unit * np.array([[1.0, 0.5], [0.2, 1.0]]), "C")
    with pytest.raises(ValueError, match="not positive semi-definite"):
        as_covariance(unit * np.array([[1.0, 2.0], [2.0, 1.0]]), "C")


@pytest.mark.parametrize("value", [-1, np.nan, np.inf, "1", True, None])
def test_bad_numbers_are_refused_by_name(value):
    with pytest.raises(ValueError, match="alpha must be a finite number of at least 0"):
        as_number(value, "alpha")
