"""Data as users hold it goes in, and the same kind comes out."""

import decimal
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.regression import sample

from tapwise.regression import LeastSquares, RecursiveLS, RollingOLS, RollingWLS, add_constant

X, Y = (np.round(10 * part) for part in sample(40, 3))
NAMES = ["const", "a", "b"]
DATES = pd.date_range("2024", periods=40, name="date")

FITS = {
    "rolling": lambda y, x: RollingOLS(y, x, 9).fit(),
    "recursive": lambda y, x: RecursiveLS(y, x).fit(),
    "stream": lambda y, x: LeastSquares().fit(x, y),
}


def objects(values):
    return np.where(np.isnan(values), None, values)


def unaligned(values):
    return np.frombuffer(b"x" + values.tobytes(), offset=1).reshape(values.shape)


FORMS = {
    "lists": lambda v: objects(v).tolist(),
    "float32": np.float32,
    "big-endian": lambda v: v.astype(">f8"),
    "Fortran": np.asfortranarray,
    "reversed strides": lambda v: v[::-1].copy()[::-1],
    "unaligned": unaligned,
    "matrix": lambda v: v.reshape(40, -1).view(np.matrix),
    "masked integers": lambda v: np.ma.array(np.nan_to_num(v).astype("int16"), mask=np.isnan(v)),
    "infinities": lambda v: np.where(np.isnan(v), -np.inf, v),
    "pandas nullable": lambda v: pd.DataFrame(v).astype("Int64"),
    "pandas Arrow": lambda v: pd.DataFrame(v).astype("float64[pyarrow]"),
    "pandas objects": lambda v: pd.DataFrame(v).astype("Int64").astype(object),
    "decimals": lambda v: pd.DataFrame(v).map(decimal.Decimal),
    "Polars NaN": pl.DataFrame,
    "Polars null": lambda v: pl.DataFrame(v).fill_nan(None).cast(pl.Int32),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fit", FITS)
def test_any_form_of_missing_values(fit, form):
    x, y = X.copy(), Y.copy()
    x[11, 1] = y[20] = np.nan
    params = FITS[fit](FORMS[form](y), FORMS[form](x)).params
    assert_allclose(np.squeeze(np.array(params)), FITS[fit](y, x).params, rtol=1e-11)


@pytest.mark.parametrize("fit", FITS)
def test_indexes_that_disagree_are_refused(fit):
    with pytest.raises(ValueError, match=r"indexes of .* differ"):
        FITS[fit](pd.Series(Y, DATES)[::-1], pd.DataFrame(X, DATES))


@pytest.mark.parametrize("name", ["weights", "groups", "times"])
def test_so_are_those_of_other_columns(name):
    column = pd.Series(DATES if name == "times" else np.ones(40))
    with pytest.raises(ValueError, match=f"and {name} differ"):
        RollingWLS(pd.Series(Y, DATES), X, 9, **{name: column})


@pytest.mark.parametrize("fit", FITS)
def test_later_edits_change_nothing(fit):
    x, y = X.copy(), Y.copy()
    results = FITS[fit](y, x)
    x[:], y[:] = 0, 0
    assert_array_equal(results.bse, FITS[fit](Y, X).bse)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows_give_nan(fit, rows):
    results = FITS[fit](Y[:rows], X[:rows])
    assert np.isnan(results.params).all()
    assert np.isnan(results.bse).all()


@pytest.mark.parametrize("fit", FITS)
def test_results_pickle(fit):
    results = FITS[fit](pd.Series(Y), pd.DataFrame(X))
    assert pickle.loads(pickle.dumps(results)).bse.equals(results.bse)


def test_polars_in_and_out():
    x, plain = pl.DataFrame(X, NAMES), RollingOLS(Y, X, 9).fit()
    results = RollingOLS(pl.Series("y", Y), x, 9).fit()
    assert results.params.columns == NAMES
    assert results.params["a"].null_count() == results.rsquared.null_count() == 8
    assert_allclose(results.conf_int()["a"].struct["upper"], plain.conf_int()[:, 1, 1])
    several = RollingOLS(pl.DataFrame({"p": Y, "q": -Y}), x, 9).fit()
    assert_allclose(several.params["q"].struct.unnest(), -plain.params)
    assert LeastSquares().fit(x, Y).params.columns == NAMES


def test_several_targets_in_pandas():
    y, x = pd.DataFrame({"p": Y, "q": -Y}, DATES), pd.DataFrame(X, DATES, NAMES)
    several, alone = RollingOLS(y, x, 9).fit(), RollingOLS(y["q"], x, 9).fit()
    pd.testing.assert_frame_equal(several.params["q"], alone.params)
    pd.testing.assert_frame_equal(several.cov_params()["q"], alone.cov_params())
    assert_allclose(several.rsquared["q"], alone.rsquared)


LABELS = np.array(["p", "q"] * 20)


@pytest.mark.parametrize(
    "groups",
    [
        LABELS.tolist(),
        LABELS == "p",
        np.arange(40) % 2 * 10**12,
        (np.arange(40) % 2 * 255 - 128).astype("int8"),
        pd.Series(LABELS, dtype="category"),
        pd.Categorical(LABELS),
        pd.DataFrame(LABELS),
        pl.Series(LABELS),
        pl.Series(LABELS, dtype=pl.Categorical),
        pl.DataFrame({"code": np.arange(40) % 2}),
    ],
)
def test_any_form_of_groups(groups):
    params = RollingOLS(Y, X, 9, groups=groups).fit().params
    assert_allclose(params[1::2], RollingOLS(Y[1::2], X[1::2], 9).fit().params)


def test_a_panel_by_the_levels_of_its_index():
    index = pd.MultiIndex.from_product([DATES[:20], ["p", "q"]], names=["date", "asset"])
    params = RollingOLS(pd.Series(Y, index), X, "9D", groups="asset").fit().params
    expected = RollingOLS(Y[1::2], X[1::2], 9, expanding=True).fit().params
    assert_allclose(params.xs("q", level="asset"), expected)


@pytest.mark.parametrize(
    "times",
    [
        DATES.to_period("D"),
        DATES.tz_localize("Asia/Tokyo").to_pydatetime(),
        list(DATES.date),
        pd.Series(DATES).astype("timestamp[us][pyarrow]"),
        pl.Series(DATES).dt.date(),
        pl.Series(DATES).dt.replace_time_zone("Asia/Tokyo"),
        DATES - DATES[0],
        DATES.to_numpy().astype(">M8[s]"),
    ],
)
def test_any_form_of_times(times):
    params = RollingOLS(Y, X, "9D", times=times).fit().params
    assert_allclose(params, RollingOLS(Y, X, 9, expanding=True).fit().params)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_formula_keeps_rows_and_levels(frame):
    kinds = ["p", "q"] * 20
    kinds[7] = None
    columns = {"y": Y.tolist(), "a": X[:, 1].tolist(), "kind": kinds}
    x = np.column_stack([np.ones(40), np.arange(40) % 2, X[:, 1]])
    x[7] = np.nan
    first, rest = ({k: v[rows] for k, v in columns.items()} for rows in (slice(39), slice(39, 40)))
    results = RollingOLS.from_formula("y ~ a + kind", frame(first), 9).fit().append(frame(rest))
    assert list(results.params.columns) == ["Intercept", "kind[T.q]", "a"]
    assert_allclose(np.array(results.params), RollingOLS(Y, x, 9).fit().params)


def test_later_rows_go_through_the_formula():
    table = pd.DataFrame({"y": Y, "a": X[:, 1], "kind": LABELS})
    first = RollingOLS.from_formula("y ~ a", table[:30], 9, groups="kind").fit()
    whole = RollingOLS.from_formula("y ~ . - kind", table, 9, groups="kind").fit()
    pd.testing.assert_frame_equal(first.extend(table[30:]).params, whole.params[30:])

    def doubled(values):
        return 2 * values

    results = RecursiveLS.from_formula("y ~ doubled(a) + kind", table).fit()
    expected = results.model.exog[30:] @ results.params
    assert_allclose(results.forecast(exog=table[["a", "kind"]][30:]), expected)
    assert results.append(table[:2]).nobs == 42
    with pytest.raises(ValueError, match="category that the model lacks"):
        results.append(table.assign(kind="new"))


@pytest.mark.parametrize("frame", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_add_constant(frame):
    assert_array_equal(np.array(add_constant(frame(X[:, 1:]), prepend=False))[:, 2], 1)
    assert add_constant(frame(X)).shape == (40, 3)
    assert add_constant(frame(X), has_constant="add").shape == (40, 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"endog": Y[1:]}, "endog has 39 rows and exog has 40"),
        ({"exog": np.ones((40, 2, 2))}, "exog must have shape"),
        ({"exog": np.ones((40, 1001))}, "limit is 1,000"),
        ({"exog": X + 0j}, "complex"),
        ({"exog": pd.DataFrame({"when": DATES})}, "column 'when' of exog must hold real numbers"),
        ({"exog": pl.DataFrame({"name": LABELS})}, "column 'name' of exog must hold real numbers"),
        ({"window": 2}, "cannot fit 3 regressors"),
        ({"window": 9.5}, "must be an integer"),
        ({"window": "9D"}, "pass times="),
        ({"window": "1M", "times": DATES}, "such as '60D'"),
        ({"window": "9D", "times": DATES[::-1]}, "backwards at row 1"),
        ({"window": "9D", "times": np.arange(40)}, "epoch seconds convert"),
        ({"window": "9D", "times": DATES.where(DATES.day != 3)}, "missing value in row 2"),
        ({"min_nobs": 10}, "min_nobs must be from 3 to 9"),
        ({"weights": -np.ones(40)}, "negative"),
        ({"groups": [None, "p"] * 20}, "missing label"),
        ({"groups": [np.nan, "p"] * 20}, "missing label"),
        ({"groups": pl.Series([None, "p"] * 20)}, "missing label"),
        ({"groups": "asset"}, "names no level"),
        (
            {"missing": "raise", "endog": np.r_[Y[:39], np.nan]},
            "endog has a missing value in row 39",
        ),
        ({"missing": "fill"}, "must be one of"),
        ({"forgetting": 1.5}, r"in \(0, 1\]"),
        ({"forgetting": 0.9, "halflife": 5}, "not both"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        RollingWLS(**{"endog": Y, "exog": X, "window": 9} | changes)


def test_needs_numpy_alone():
    script = """
import sys, tapwise as tw
assert "tapwise.regression" not in sys.modules
tw.regression.RollingOLS([1, 2, 4], [1, 2, 3], 2).fit().bse
tw.regression.RecursiveLS([1, 2, 4, 3, 7], [1, 2, 3, 4, 5]).fit().cusum_test()
assert not {"scipy", "pandas", "polars", "matplotlib", "formulaic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_add_constant_passes_over_text_and_gaps():
    table = pd.DataFrame({"kind": list("abc"), "x": [1, 2, 4]})
    assert list(add_constant(table)) == ["const", "kind", "x"]
    assert list(add_constant(table.assign(one=[1, None, 1]))) == ["kind", "x", "one"]


def test_an_index_of_dates_gives_the_times():
    x, y = sample(30, 2)
    days = pd.bdate_range("2024", periods=30)
    dated = RollingOLS(pd.Series(y, days.date), x, "9D").fit()
    assert_array_equal(dated.params, RollingOLS(y, x, "9D", times=days).fit().params)


def test_labelled_penalties_and_constraints_are_matched_by_name():
    x, y = sample(30, 3)
    table = pd.DataFrame(x, columns=["const", "Mkt-RF", "x 1"])
    ridge = pd.Series({"x 1": 50.0, "Mkt-RF": 2.0, "const": 0.0})
    expected, late = LeastSquares(ridge=[0, 2, 50]).fit(x, y).params, LeastSquares().fit(table, y)
    late.ridge = ridge
    assert_allclose(late.params, expected)
    sent = pickle.loads(pickle.dumps(LeastSquares(ridge=ridge)))
    assert_allclose(sent.update([], []).update(table, y).params, expected)
    expected = RecursiveLS(y, x, ([0, 2, 50], 1)).fit().params
    for constraints in [(ridge.to_frame().T, 1), "2*Mkt-RF + 50 * `x 1` = 1"]:
        assert_allclose(RecursiveLS(y, table, constraints).fit().params, expected)
    with pytest.raises(ValueError, match="'SMB' is not among"):
        RecursiveLS(y, table, "SMB = 1")
    with pytest.raises(ValueError, match="several regressors are named 'a'"):
        RecursiveLS(y, table.set_axis(list("aab"), axis=1), "a = 1")
