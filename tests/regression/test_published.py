"""NIST's certified values, and the results of R and Stata."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tapwise.regression import LeastSquares, RecursiveLS, RollingOLS, add_constant

# Correct digits in the worst coefficient from square-root-free Givens rotations, row by row.
GIVENS_DIGITS = {
    "Longley": 11.4,
    "Filip": 6.8,
    "Norris": 12.0,
    "Pontius": 12.2,
    "Wampler1": 9.1,
    "NoInt1": 14.7,
}


def read_nist(path):
    certified = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+)", path.read_text(), re.M), float)
    table = np.loadtxt(path, skiprows=60)
    y, x = table[:, 0], table[:, 1:]
    x = x ** certified[:, 0] if x.shape[1] == 1 else add_constant(x)
    return x, y, certified[:, 1], certified[:, 2]


def digits(actual, certified):
    errors = abs(actual - certified) / np.where(certified, abs(certified), 1)
    return -np.log10(max(errors.max(), 1e-15))


def row_by_row(x, y):
    fit = LeastSquares()
    for row in range(len(x)):
        fit.update(x[row : row + 1], y[row])
    return fit.params, fit.bse


def in_shards(x, y):
    fit = LeastSquares()
    for start in range(0, len(x), 5):
        fit.merge(LeastSquares().fit(x[start : start + 5], y[start : start + 5]))
    return fit.params, fit.bse


def in_one_block(x, y):
    fit = LeastSquares().fit(x, y)
    return fit.params, fit.bse


def recursive(x, y):
    fit = RecursiveLS(y, x).fit()
    return fit.params, fit.bse


def end_of_path(x, y):
    path = RecursiveLS(y, x).fit().recursive_coefficients
    return path.filtered[:, -1], path.filtered_bse[:, -1]


def last_window(x, y):
    fit = RollingOLS(np.r_[1e9 * y, y], np.r_[x, x], len(y)).fit()
    return fit.params[-1], fit.bse[-1]


METHODS = [row_by_row, in_shards, in_one_block, recursive, end_of_path, last_window]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", GIVENS_DIGITS)
def test_nist(data, name, method):
    x, y, params, bse = read_nist(data / "nist_strd" / f"{name}.dat")
    found = method(x, y)
    assert digits(found[0], params) >= GIVENS_DIGITS[name] - 1
    assert digits(found[1], bse) >= GIVENS_DIGITS[name] - 1


@pytest.fixture(scope="module")
def prices(data):
    return RecursiveLS.from_formula("cpi ~ m1", pd.read_csv(data / "cusum" / "macrodata.csv")).fit()


def test_r(data, prices):
    stored = pd.read_csv(data / "cusum" / "results_rls_R.csv")
    path = prices.recursive_coefficients.filtered.T
    assert_allclose(path[2:], stored[["beta1", "beta2"]], rtol=1e-9)
    assert_allclose(prices.resid_recursive[2:], stored["rec_resid"], rtol=1e-9)
    assert_allclose(prices.cusum / np.sqrt(201), stored["cusum"], rtol=1e-9)


def test_stata(data, prices):
    """Stata holds the data in single precision, and leaves out the first residual."""
    stored = pd.read_csv(data / "cusum" / "results_rls_stata.csv")[3:]
    assert_allclose(prices.resid_recursive[3:], stored["rr"], atol=1e-5, rtol=1e-5)
    rescale = prices.resid_recursive[2:].std(ddof=1) / prices.resid_recursive[3:].std(ddof=1)
    cusum, squares = prices.cusum, prices.cusum_squares
    assert_allclose((cusum[1:] - cusum[0]) * rescale, stored["cusum"], atol=1e-5)
    assert_allclose((squares[1:] - squares[0]) / (1 - squares[0]), stored["cusum2"], atol=1e-6)


def test_nile(data):
    nile = pd.read_csv(data / "cusum" / "nile.csv", index_col="year")
    test = RecursiveLS.from_formula("volume ~ 1", nile).fit().cusum_test()
    assert round(test.statistic, 4) == 2.0669
    assert f"{test.pvalue:.3e}" == "7.487e-08"
    assert test.break_date == 1899
