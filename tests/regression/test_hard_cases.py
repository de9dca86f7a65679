"""Small inputs that trip other libraries, and the kinds of fault that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.regression import each_window, least_squares, sample, trailing

from tapwise.regression import LeastSquares, RecursiveLS, RollingOLS, add_constant

NAN = np.nan


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_recursive_residuals_with_a_late_dummy(order):
    x = add_constant([0, 0, 0, 1, 1, 1, 0, 1])[:, order]
    results = RecursiveLS([1, 2, 3, 5, 6, 7, 2, 6], x).fit()
    assert_allclose(results.resid_recursive[4:], [0.70711, 1.22474, 0, 0], atol=1e-5)


def test_dummy_that_starts_halfway():
    x, y = sample(800, 3)
    x[:, 2] = np.arange(800) >= 400
    results, exact = RecursiveLS(y, x).fit(), least_squares(x, y)
    assert_allclose([results.ssr, (results.resid_recursive**2).sum()], exact.ssr, rtol=1e-12)
    assert_allclose(results.bse, exact.bse, rtol=1e-12)
    path = results.recursive_coefficients.filtered
    assert np.isnan(path[2, :400]).all()
    assert_allclose(path[:2, 399], least_squares(x[:400, :2], y[:400]).params, rtol=1e-12)


def test_outlier_leaves_no_trace():
    x = np.array([1, 2, 1e12, 3, 4, 5, 6, 7])
    y = np.where(x > 10, 0, 2 * x + 1)
    assert_allclose(RollingOLS(y, add_constant(x), 3).fit().params[-3:], [[1, 2]] * 3, rtol=1e-14)


def test_no_intercept():
    params = RollingOLS([1, 0, 3, 0], [1, 2, 3, 4], 2).fit().params
    assert_allclose(params[:, 0], [NAN, 1 / 5, 9 / 13, 9 / 25])


def test_missing_row_keeps_its_place():
    x = np.arange(1.0, 9)
    y = np.where(x == 4, NAN, 2 * x + 1)
    results = RollingOLS(y, add_constant(x), 3, min_nobs=2).fit()
    assert_allclose(results.params, [[NAN, NAN]] * 2 + [[1, 2]] * 6)
    assert_array_equal(results.nobs, [0, 0, 3, 2, 2, 2, 3, 3])


def test_window_longer_than_the_sample():
    x, y = sample(5, 2)
    params = RollingOLS(y, x, 20, min_nobs=2, expanding=True).fit().params
    assert np.isnan(params[0]).all()
    assert_allclose(params[1:], each_window(x, y, trailing(range(1, 5), 20)).params)
    assert np.isnan(RollingOLS(y, x, 20).fit().params).all()


@pytest.mark.parametrize("level", [0, 0.1, 1.7e9])
def test_column_that_stands_still(level):
    x, y = sample(90, 3)
    x[30:60, 1] = level
    results = RollingOLS(y, x, 10).fit()
    still, exact = slice(39, 60), each_window(x[:, [0, 2]], y, trailing(range(39, 60), 10))
    assert np.isnan(results.params[still, 1]).all()
    assert_allclose(results.params[still, 0], NAN if level else exact.params[:, 0])
    assert_allclose(results.params[still, 2], exact.params[:, 1])
    assert_allclose(results.bse[still, 2], exact.bse[:, 1])
    assert np.isfinite(results.params[[38, 60]]).all()


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (0.3, 0), (1, 1.7e9), (-1e7, 1e3)])
def test_columns_that_agree(factor, offset):
    x, y = sample(90, 4)
    x[:, 1:3] += offset
    x[30:60, 2] = factor * x[30:60, 1]
    params = RollingOLS(y, x, 10).fit().params[39:60]
    exact = each_window(x[:, [0, 1, 3]], y, trailing(range(39, 60), 10))
    assert np.isnan(params[:, 1:3]).all()
    assert_allclose(params[:, [0, 3]], exact.params[:, [0, 2]], rtol=1e-8)


def test_uncentred_rsquared():
    x, y = [[1], [2], [3]], [1, 1, 1]
    assert RollingOLS(y, x, 3).fit().rsquared[-1] == pytest.approx(6 / 7)
    assert RecursiveLS(y, x).fit().rsquared == pytest.approx(6 / 7)
    assert LeastSquares().fit(x, y).rsquared == pytest.approx(6 / 7)


@pytest.mark.parametrize(("alpha", "coefficient"), [(0.1, 0.850), (0.05, 0.948), (0.01, 1.143)])
def test_cusum_bound(alpha, coefficient):
    x, y = sample(102, 2)
    assert RecursiveLS(y, x).fit().cusum_bounds(alpha)[1][-1] == pytest.approx(30 * coefficient)


def with_epoch_seconds(x, y):
    x[:, 1] = 1.7e9 + np.arange(len(x))


def with_epoch_nanoseconds(x, y):
    x[:, 1] = 1.7e18 + 1e6 * np.arange(len(x))


def with_outliers(x, y):
    x[3, 1], x[150, 2], y[277], x[400, 3] = 1e12, -1e100, 1e15, 1e200


def with_scales(x, y):
    x *= [1, 1e-9, 1e9, 1e-30]


def with_extreme_scales(x, y):
    x *= [1, 1e-200, 1e200, 1]


def with_a_jump_in_level(x, y):
    x[200:400, 1:] += 1e10
    y[200:400] -= 1e11


def with_a_fall_in_scale(x, y):
    x[300:, 1:] *= 1e-12
    y[300:] *= 1e-12


HISTORIES = [
    with_epoch_seconds,
    with_epoch_nanoseconds,
    with_outliers,
    with_scales,
    with_extreme_scales,
    with_a_jump_in_level,
    with_a_fall_in_scale,
]


@pytest.mark.parametrize("window", [7, 60])
@pytest.mark.parametrize("constant", [0, 2])
@pytest.mark.parametrize("spoil", HISTORIES)
def test_each_window_equals_a_fresh_fit(spoil, constant, window):
    x, y = sample(600, 4)
    spoil(x, y)
    ends = np.arange(window - 1, 600)
    # Beside a jump or an outlier, a window's own problem is ill-conditioned.
    ends = ends[
        [
            not np.isin([3, 150, 200, 277, 300, 400], range(e - window + 1, e + 1)).any()
            for e in ends
        ]
    ]
    exact, order = each_window(x, y, trailing(ends, window)), np.roll(range(4), constant)
    results = RollingOLS(y, x[:, order], window).fit()
    assert_allclose(results.params[ends], exact.params[:, order], rtol=1e-8)
    assert_allclose(results.bse[ends], exact.bse[:, order], rtol=1e-8)


def test_epoch_seconds_beside_a_full_set_of_dummies():
    x, y = sample(300, 3)
    x[:, 1], x[:, 2] = np.arange(300) % 2, 1.7e9 + np.arange(300)
    exact = each_window(x, y, trailing(range(59, 300), 60))
    x[:, 0] -= x[:, 1]
    results = RollingOLS(y, x, 60).fit()
    assert_allclose(results.params[59:, [0, 2]], exact.params[:, [0, 2]], rtol=1e-8)
    assert results.k_constant == 1


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_an_infinity_among_those_dummies_is_only_a_missing_value(infinity):
    y, rows = sample(300, 1)[1], np.arange(300)
    x = np.c_[np.eye(3)[rows % 3], 1.7e12 + rows]
    x[5, 1] = np.nan
    expected = RollingOLS(y, x, 20).fit().params[19:]
    x[5, 1] = infinity
    assert np.isfinite(expected).all()
    assert_allclose(RollingOLS(y, x, 20).fit().params[19:], expected, rtol=1e-12)
