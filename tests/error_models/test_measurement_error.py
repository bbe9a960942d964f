import numpy as np
import pandas as pd
import pytest

from steadfield import AdditiveError, InputError, MultiplicativeError
from steadfield.error_models.moments import as_matrix

COVARIANCE = np.array([[0.2, 0.1, 0], [0.1, 0.1, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "error",
    [
        AdditiveError(0.3),
        AdditiveError([0.3, 0, 0.1]),
        AdditiveError(covariance=COVARIANCE),
        MultiplicativeError(0.2),
        MultiplicativeError([0.2, 0.1, 0], log_mean=0),
        MultiplicativeError(log_covariance=COVARIANCE, log_mean=[0.3, -0.1, 0]),
    ],
    ids=repr,
)
def test_moments_undo_the_error_that_perturb_makes(error):
    rng = np.random.default_rng(0)
    X = 1 + 0.5 * rng.standard_normal((100_000, 3))
    moments = error.moments(error.perturb(X, 1.0, rng))
    assert moments.design.mean(axis=0) == pytest.approx(X.mean(axis=0), abs=0.01)
    actual = np.cov((moments.design - X).T)
    assert as_matrix(moments.covariance) == pytest.approx(actual, abs=0.01)
    coef = np.array([1.0, -2, 3])
    products = np.broadcast_to(moments.row_products(coef), X.shape)
    assert products.mean(axis=0) == pytest.approx(as_matrix(moments.covariance) @ coef)
    assert (error.perturb(X, 0.0, rng) == X).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: AdditiveError(), "either"),
        (lambda: AdditiveError(1, np.eye(2)), "either"),
        (lambda: AdditiveError(-0.1), "negative"),
        (lambda: AdditiveError([0.1, np.nan]), "NaN"),
        (lambda: AdditiveError({0: 0.1}), "column names"),
        (lambda: AdditiveError(covariance=[[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: AdditiveError(covariance=[[1, 2], [2, 1]]), "positive semi-definite"),
        (lambda: AdditiveError([1, 1]).moments(np.ones((4, 3))), "2 columns but X has 3"),
        (lambda: AdditiveError({"a": 1}).moments(np.ones((4, 1))), "'a'"),
        (lambda: MultiplicativeError(1e3), "logarithm"),
        (lambda: MultiplicativeError([0.1, 0.1], log_mean=[0, 0, 0]), "log_mean"),
        (lambda: AdditiveError.from_replicates([np.ones(5)]), "two or more"),
        (lambda: AdditiveError.from_replicates([np.ones(5), np.ones(4)]), "one shape"),
        (lambda: AdditiveError.from_replicates([np.ones(5), np.full(5, np.nan)]), "read twice"),
        (lambda: AdditiveError.from_replicates([np.ones(5), np.full(5, np.inf)]), "infinity"),
    ],
)
def test_bad_input_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_named_errors_follow_the_columns():
    assert list(AdditiveError({"c": 3, "a": 1}).for_columns("abc").variance) == [1, 0, 3]
    named = pd.DataFrame([[2, 1], [1, 3]], ["c", "a"], ["c", "a"])
    ordered = AdditiveError(covariance=named).for_columns("abc").covariance
    assert ordered.tolist() == [[3, 0, 1], [0, 0, 0], [1, 0, 2]]
    error = MultiplicativeError(pd.Series({"b": 0.2}), log_mean=0.5).for_columns("ab")
    assert list(error.log_mean) == [0, 0.5]


@pytest.mark.parametrize("correlated", [False, True])
def test_partial_replicates_give_the_error_of_a_reading_and_of_the_mean(correlated):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((30_000, 3))
    readings = [AdditiveError(covariance=COVARIANCE).perturb(X, 1.0, rng) for _ in range(3)]
    readings[1][::2, :2] = readings[2][::3, :2] = np.nan
    one = AdditiveError.from_replicates(readings, correlated=correlated)
    assert one.variance == pytest.approx(np.diag(COVARIANCE), rel=0.03, abs=0)
    mean, error = AdditiveError.average_replicates(readings, correlated=correlated)
    assert error.variance[:2] == pytest.approx((mean - X).var(axis=0)[:2], rel=0.03)
    if correlated:
        assert error.covariance == pytest.approx(np.cov((mean - X).T), abs=0.003)


def test_tables_of_readings_are_matched_by_name():
    first = pd.DataFrame({"a": [1.0, 2, 3], "b": [5.0, 6, 7]})
    mean, error = AdditiveError.average_replicates([first, (first + np.array([2, 0]))[["b", "a"]]])
    assert mean.to_dict("list") == {"a": [2, 3, 4], "b": [5, 6, 7]}
    assert error.for_columns("ba").variance == pytest.approx([0, 1])


def test_framingham_replicates(real_data):
    table = pd.read_csv(real_data / "regression" / "framingham.csv")
    for readings in table[["sbp1", "sbp2"]], [table.sbp1, table.sbp2]:
        assert AdditiveError.from_replicates(readings).variance == pytest.approx(0.0142, abs=5e-5)


def test_pandas_readings_are_matched_by_row_label():
    first = pd.DataFrame({"a": [1.0, 5, 9, 20]}, list("wxyz"))
    for second in (
        (first + 2)[::-1],
        (first + 2).loc[["y", "w"]],
        (first + 2).reset_index(drop=True),
    ):
        assert AdditiveError.from_replicates([first, second]).variance == pytest.approx([2])
        assert AdditiveError.from_replicates([first.a, second.a]).variance == pytest.approx([2])
    mean, _ = AdditiveError.average_replicates([first, (first + 2).loc[["y", "w"]]])
    assert mean.a.to_dict() == {"w": 2, "x": 5, "y": 10, "z": 20}
    with pytest.raises(InputError, match="row labels differ"):
        AdditiveError.from_replicates([first[:3], first])


@pytest.mark.parametrize("repeated", [5000, 2000])
def test_an_offset_between_readings_is_not_error(repeated):
    rng = np.random.default_rng(2)
    x = rng.standard_normal(5000)
    first, second = x + rng.normal([[0], [1]], 0.5, (2, 5000))
    second[repeated:] = np.nan
    assert AdditiveError.from_replicates([first, second]).variance == pytest.approx(0.25, rel=0.1)
    mean, error = AdditiveError.average_replicates([first, second])
    assert error.variance == pytest.approx(np.var(mean[:, 0] - x), rel=0.1)
