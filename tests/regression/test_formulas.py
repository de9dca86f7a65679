"""Formulas on columns of the types that users hold."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from tapwise.regression import RecursiveLS, RollingWLS

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": RNG.normal(size=60),
        "x": RNG.normal(size=60).round(3),
        "n": RNG.integers(1, 4, 60) * 200,
        "on": RNG.random(60) < 0.5,
        "kind": RNG.choice(list("abc"), 60),
    }
)


def assert_as_ols(formula, table, clean):
    ours, theirs = RecursiveLS.from_formula(formula, table).fit(), smf.ols(formula, clean).fit()
    assert ours.param_names == list(theirs.params.index)
    assert_allclose(ours.params.to_numpy().ravel(), theirs.params, rtol=1e-9)


@pytest.mark.parametrize(
    ("formula", "name", "dtype"),
    [
        ("y ~ x + kind", "kind", "string"),
        ("y ~ x + n", "x", object),
        ("y ~ I(n ** 2)", "n", "Int16"),
        ("y ~ C(n)", "n", "Int16"),
        ("y ~ x + on", "on", "boolean"),
        ("y ~ x:on", "on", object),
        ("y ~ center(x)", "x", float),
    ],
)
def test_a_column_with_a_gap(formula, name, dtype):
    table = TABLE.astype({name: dtype})
    table.loc[5, name] = None
    assert_as_ols(formula, table, TABLE.drop(5))


def test_products_of_integers_do_not_wrap_round():
    assert_as_ols("y ~ I(n ** 2)", TABLE.astype({"n": "int16"}), TABLE)
    assert_as_ols("y ~ I(n ** 8) - 1", TABLE, TABLE.astype({"n": float}))


def test_decimals_are_numbers_and_an_enum_keeps_its_order():
    exact = [decimal.Decimal(str(x)) for x in TABLE["x"]]
    table = pl.DataFrame(TABLE.to_dict("list") | {"x": exact}).cast({"kind": pl.Enum(list("cab"))})
    assert_as_ols("y ~ x + kind", table, TABLE.astype({"kind": pd.CategoricalDtype(list("cab"))}))
    with pytest.raises(TypeError, match="collect"):
        RecursiveLS.from_formula("y ~ x", table.lazy())


@pytest.mark.parametrize("weights", [TABLE["n"], TABLE["n"].to_numpy(), TABLE["n"].tolist()])
def test_subset_picks_the_weights_too(weights):
    given, named = (
        RollingWLS.from_formula("y ~ x", TABLE, 9, each, TABLE["on"]).fit().params
        for each in (weights, "n")
    )
    assert given.equals(named)
    assert given.index.equals(TABLE.index[TABLE["on"]])


@pytest.mark.parametrize("name", TABLE)
def test_a_later_row_may_miss_any_column(name):
    fit = RecursiveLS.from_formula("y ~ np.exp(x) + C(n) + on + kind", TABLE).fit()
    assert fit.append(TABLE[:2].assign(**{name: None})).nobs == len(TABLE)


@pytest.mark.parametrize(("early", "late"), [("category", int), (int, "category")])
def test_later_rows_are_read_as_the_first_were(early, late):
    table = TABLE.astype({"n": early})
    whole, first = (RecursiveLS.from_formula("y ~ n + on", t).fit() for t in (table, table[:59]))
    assert_allclose(first.append(TABLE[59:].astype({"n": late})).params, whole.params)
