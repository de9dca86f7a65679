import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reference.regression import least_squares, sample
from support import pick, seeds

import tapwise as tw
from tapwise.regression import LeastSquares

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("seed", seeds(60))
def test_any_cut_into_blocks_or_shards(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([0, 1, 2, 17, 300, 1500, 40_000], rng.integers(1, 6))
    columns = pick(rng, [0], [1], [0, 1, 2], [1, 2, 0], [2, 1, 3], list(range(9)))
    forgetting, (weighted, merged) = pick(rng, None, 0.999, 0.9), rng.random(2) < 0.5
    ends = np.cumsum([30, *sizes])
    x, y = sample(ends[-1], 9)
    x, y[::23], weights = x[:, columns], np.nan, 1 + weighted * np.arange(ends[-1]) % 3.5
    fit = LeastSquares(forgetting=forgetting)
    for rows in map(slice, [0, *ends], ends):
        part = LeastSquares(forgetting=forgetting) if merged else fit
        part.update(x[rows], y[rows], weights[rows] if weighted else None)
        if merged:
            fit.merge(part)
    exact = least_squares(x, y, weights * (forgetting or 1) ** np.arange(len(y))[::-1])
    assert_allclose(fit.params, exact.params, rtol=1e-9)
    assert_allclose(fit.ssr, exact.ssr, rtol=1e-9)


@pytest.mark.parametrize("columns", [6, 7, 22, 127, 141])
def test_wide_rows(columns):
    x, y = sample(2 * columns + 700, columns)
    x[:, 3], x[::50, 2] = 1.7e9 + np.arange(len(x)), np.nan
    fit = LeastSquares().fit(x[:13], y[:13]).merge(LeastSquares().fit(x[13:], y[13:]))
    assert_allclose([fit.params, fit.bse], least_squares(x, y)[:2], rtol=1e-9)


@pytest.mark.parametrize("columns", [[0, 1, 2], [2, 1, 0], [1, 2]])
def test_statistics_equal_statsmodels(columns):
    x, y = sample(50, 3)
    x, weights = 3 * x[:, columns], np.linspace(1, 4, 50)
    fit, theirs = LeastSquares().fit(x, y, weights), sm.WLS(y, x, weights).fit()
    names = """params bse tvalues pvalues nobs df_model df_resid ssr ess centered_tss uncentered_tss
        rsquared rsquared_adj mse_model mse_resid mse_total scale fvalue f_pvalue k_constant"""
    for name in names.split():
        assert_allclose(getattr(fit, name), getattr(theirs, name), rtol=1e-9, err_msg=name)
    assert_allclose(fit.cov_params(), theirs.cov_params(), rtol=1e-9)
    assert_allclose(fit.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-9)
    assert_allclose(fit.predict(x), theirs.fittedvalues, rtol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, lambda row: row[None], np.float32])
def test_one_row_in_any_form(form):
    x, y = (part.astype("float32").astype(float) for part in sample(20, 3))
    fit = LeastSquares()
    for row, target in zip(x, y, strict=True):
        fit.update(form(row), target)
    assert_allclose(fit.params, least_squares(x, y).params, rtol=1e-12)
    assert_allclose(fit.predict(form(x[0])), x[0] @ fit.params)


@pytest.mark.parametrize("ridge", [2.5, [0, 2, 30], [9, 0, 1]])
@pytest.mark.parametrize("columns", [[0, 1, 2], [1, 0, 2], [1, 2, 3]])
def test_ridge(ridge, columns):
    x, y = sample(40, 4)
    x = 2 * x[:, columns]
    inverse = np.linalg.inv(x.T @ x + np.eye(3) * ridge)
    params, hat = inverse @ x.T @ y, x @ inverse @ x.T
    variance = ((y - x @ params) ** 2).sum() / (40 - np.trace(hat))
    fit = (
        LeastSquares(ridge=ridge)
        .fit(x[:9], y[:9])
        .merge(LeastSquares(ridge=ridge).fit(x[9:], y[9:]))
    )
    assert_allclose(fit.params, params, rtol=1e-11)
    assert_allclose(fit.cov_params(), variance * inverse @ x.T @ x @ inverse, rtol=1e-9)
    fit.ridge = 0
    assert_allclose(fit.params, least_squares(x, y).params, rtol=1e-11)


def test_ridge_determines_what_the_rows_do_not():
    x, y = sample(3, 6)
    expected = np.linalg.solve(x.T @ x + 0.5 * np.eye(6), x.T @ y)
    assert_allclose(LeastSquares(ridge=0.5).fit(x, y).params, expected, rtol=1e-10)


def test_targets_that_miss_different_rows():
    x, y = sample(90, 3, targets=3)
    y[70, 1] = np.nan
    fit = LeastSquares().fit(x[:40], y[:40]).merge(LeastSquares().fit(x[40:89], y[40:89]))
    fit.update(x[89], y[89])
    assert_array_equal(fit.nobs, [90, 89, 90])
    for target in range(3):
        exact = least_squares(x, y[:, target])
        assert_allclose([fit.params[:, target], fit.bse[:, target]], exact[:2], rtol=1e-11)
    assert_allclose(fit.predict(x), x @ fit.params)


def test_predicts_only_what_the_rows_determine():
    x, y = sample(30, 3)
    x[:, 2] = x[:, 1]
    fit, exact = LeastSquares().fit(x, y), least_squares(x[:, :2], y)
    assert fit.rank == 2
    assert_allclose(fit.params, [exact.params[0], np.nan, np.nan])
    assert_allclose(fit.predict([[1, 2, 2], [1, 2, 3]]), [exact.params @ [1, 2], np.nan])


def test_columns_are_matched_by_name():
    x, y = sample(30, 3)
    frame = pd.DataFrame(x, columns=["const", "a", "b"])
    fit = LeastSquares().fit(frame[:10], y[:10]).update(frame.iloc[10:29, ::-1], y[10:29])
    fit.update(frame.iloc[29, ::-1], y[29])
    assert_allclose(fit.params[["const", "a", "b"]], least_squares(x, y).params)
    assert_allclose(fit.predict(frame.iloc[:, ::-1]), x @ fit.params)
    with pytest.raises(ValueError, match="columns"):
        fit.merge(LeastSquares().fit(frame.iloc[:, ::-1], y))


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ((np.ones((4, 2)), np.ones(4)), ValueError, "2 columns, but the fit has 3"),
        ((np.ones((4, 3)), np.ones(5)), ValueError, "4 rows and y has 5"),
        ((np.ones((4, 3)), np.ones((4, 2))), ValueError, "y has 2 columns"),
        ((np.array([1, 1e200, 1]), 1.0), ValueError, "overflow"),
        ((np.ones(3), 1.0, -1), ValueError, "negative"),
        ((np.ones(3), 1j), TypeError, "complex"),
        ((["a", "b", "c"], 1), TypeError, "numbers"),
    ],
)
def test_bad_rows_lose_nothing(rows, error, message):
    fit = LeastSquares().fit(*sample(20, 3))
    before = pickle.dumps(fit)
    with pytest.raises(error, match=message):
        fit.update(*rows)
    assert pickle.dumps(fit) == before


def test_misuse_is_explained():
    fit = LeastSquares().fit(*sample(20, 3))
    with pytest.raises(ValueError, match="no rows yet"):
        LeastSquares().predict([1])
    with pytest.raises(ValueError, match="forgetting and ridge"):
        fit.merge(LeastSquares(forgetting=0.9))
    with pytest.raises(ValueError, match="3 regressors"):
        fit.merge(LeastSquares().fit(*sample(20, 2)))
    with pytest.raises(ValueError, match="ridge has 2 values"):
        LeastSquares(ridge=[0, 0]).fit(*sample(20, 3))
    with pytest.raises(ValueError, match="observations go in rows"):
        LeastSquares().fit(np.ones((2, 10**5)), np.ones(2))
    with pytest.raises(ValueError, match="rescale"):
        LeastSquares().fit([[1, 1e-200], [1, 3e-200], [1, 4e-200]], [1, 2, 3]).predict([1, 0])
    with pytest.raises(ValueError, match="column of y"):
        LeastSquares().fit([1, 1, 1], [1e-200, 3e-200, 4e-200]).conf_int()
    assert np.isnan(fit.predict([[1, np.inf, 0], [1, np.nan, 0]])).all()


def started():
    """What tests/saved/LeastSquares.npz holds, and the rows that follow."""
    rows = np.arange(60.0)
    x = pd.DataFrame({"const": 1.0, "time": 1.7e9 + rows, "wave": np.sin(rows)})
    y = pd.DataFrame({"p": np.cos(rows), "q": np.where(rows == 5, np.nan, np.sqrt(rows))})
    return LeastSquares(ridge=[0, 1, 2], halflife=25).fit(x[:40], y[:40]), (x[40:], y[40:])


def through_a_file(fit, path):
    fit.save(path)
    return tw.load(path)


def test_a_restored_fit_goes_on_exactly(tmp_path):
    fit, rest = started()
    twins = [through_a_file(fit, tmp_path / "fit"), pickle.loads(pickle.dumps(fit)), copy.copy(fit)]
    fit.update(*rest)
    for twin in twins:
        assert twin.update(*rest).params.equals(fit.params)
        assert repr(twin) == repr(fit)
    assert through_a_file(LeastSquares(), tmp_path / "empty").nobs == 0


@pytest.mark.parametrize(
    "names", [np.arange(2), pd.date_range("2020", periods=2), [(1, 2), (1, 3)]]
)
def test_any_column_names_can_be_saved(names, tmp_path):
    x, y = sample(9, 2)
    frame = pd.DataFrame(x, columns=names)
    fit = through_a_file(LeastSquares().fit(frame, y), tmp_path / "fit")
    assert_allclose(fit.update(frame.iloc[:, ::-1], y).params, least_squares(x, y).params)


def test_the_committed_file_opens():
    fit, rest = started()
    restored = tw.load(SAVED / "LeastSquares.npz")
    pd.testing.assert_frame_equal(
        restored.update(*rest).params, fit.update(*rest).params, rtol=1e-9
    )


def test_state_does_not_grow():
    few, many = (len(pickle.dumps(LeastSquares().fit(*sample(n, 5)))) for n in (10, 100_000))
    assert many < few + 16
