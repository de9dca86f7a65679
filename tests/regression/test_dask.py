"""Regressions over partitions equal those of one process."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference.regression import sample

import tapwise as tw
from tapwise.dask._regression import STATISTICS
from tapwise.regression import LeastSquares, RollingOLS, RollingWLS

RAGGED = (3, 0, 1, 150, 7, 2, 90, 5, 4, 38)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


def panel(rows=300):
    x, y = sample(rows, 3)
    rng = np.random.default_rng(1)
    y[::41] = np.nan
    times = pd.to_datetime(1.7e9 + 60 * rng.poisson(1, rows).cumsum(), unit="s")
    table = pd.DataFrame(x, times, ["const", "a", "b"])
    return table.assign(y=y, w=rng.uniform(1, 2, rows), asset=rng.choice(list("pqr"), rows))


def ragged(table):
    ends = np.cumsum(RAGGED)
    return dd.from_map(lambda a, b: table.iloc[a:b], ends - RAGGED, ends, meta=table.iloc[:0])


COLUMNS = ["const", "a", "b"]


@pytest.mark.parametrize("settings", [{}, {"halflife": 40, "ridge": [0, 2, 3]}])
def test_least_squares_of_arrays(settings):
    x, y = sample(300, 3, targets=2)
    y[200, 1], weights = np.nan, np.linspace(1, 2, 300)
    lazy = da.from_array(x, (RAGGED, 2)), da.from_array(y, 77), weights
    fit = tw.dask.least_squares(*lazy, **settings).compute()
    whole = LeastSquares(**settings).fit(x, y, weights)
    assert_allclose([fit.params, fit.bse], [whole.params, whole.bse], rtol=1e-11)


def test_least_squares_of_selections_from_a_file(tmp_path):
    table = panel().reset_index(drop=True)
    dd.from_pandas(table, npartitions=12).to_parquet(tmp_path)
    lazy, table = (frame[frame["a"] > -1] for frame in (dd.read_parquet(tmp_path), table))
    fit = tw.dask.least_squares(lazy[COLUMNS], lazy["y"]).compute()
    pd.testing.assert_series_equal(
        fit.params, LeastSquares().fit(table[COLUMNS], table["y"]).params
    )
    params = tw.dask.rolling(lazy["y"], lazy[COLUMNS], 30)
    expected = RollingOLS(table["y"], table[COLUMNS], 30).fit().params
    pd.testing.assert_frame_equal(params.compute(), expected, rtol=1e-9)


def test_results_align_with_their_frame():
    table = panel()
    lazy = dd.from_pandas(table, npartitions=4)
    errors = tw.dask.rolling(lazy["y"], lazy[COLUMNS], "1h", "forecasts_error")
    assert errors.divisions == lazy.divisions
    expected = RollingOLS(table["y"], table[COLUMNS], "1h").fit().forecasts_error
    assert_allclose(lazy.assign(errors=errors).compute()["errors"], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("window", "options"),
    [
        (20, {}),
        (170, {"expanding": True, "min_nobs": 5, "halflife": 30}),
        ("25min", {"missing": "skip", "min_nobs": 5}),
        ("1h", {"groups": "asset", "weights": "w", "halflife": "20min", "min_nobs": 5}),
        (12, {"groups": "asset"}),
    ],
)
def test_rolling_of_frames(window, options):
    table, names = panel(), ["params", "bse", "forecasts", "rsquared", "nobs"]

    def arguments(frame):
        columns = {name: frame[options[name]] for name in options.keys() & {"groups", "weights"}}
        return {"endog": frame["y"], "exog": frame[COLUMNS], "window": window} | options | columns

    (found,) = dask.compute(tw.dask.rolling(statistics=names, **arguments(ragged(table))))
    whole = RollingWLS(**arguments(table)).fit()
    for name in names:
        pd.testing.assert_frame_equal(
            pd.DataFrame(found[name]), pd.DataFrame(getattr(whole, name)), rtol=1e-9
        )


def test_every_statistic_of_arrays():
    """The first column is constant in some partitions, but the model has no constant."""
    x, y = sample(300, 3, targets=2)
    x[150:, 0] = 2
    options = {"cov_type": "HC0", "use_t": True}
    lazy = tw.dask.rolling(y, da.from_array(x, 75), 20, STATISTICS, **options)
    whole = RollingOLS(y, x, 20).fit(**options)
    for name, found in dask.compute(lazy)[0].items():
        assert lazy[name].shape == found.shape
        assert_allclose(found, getattr(whole, name), rtol=1e-8, err_msg=name)


def test_several_models_in_one_graph():
    x, y = sample(300, 3)
    choices = [{"window": 30}, {"window": 40}, {"window": 40, "halflife": 9}]
    found = dask.compute(*(tw.dask.rolling(y, da.from_array(x, 70), **one) for one in choices))
    for params, options in zip(found, choices, strict=True):
        assert_allclose(params, RollingOLS(y, x, **options).fit().params, rtol=1e-9)


def test_arrays_of_unknown_lengths():
    table = panel()
    x, y = (ragged(table)[names].to_dask_array() for names in (COLUMNS, "y"))
    expected = RollingOLS(table["y"], table[COLUMNS], 20).fit().params
    assert_allclose(tw.dask.rolling(y, x, 20).compute(), expected, rtol=1e-9)


def test_inputs_that_do_not_pair_up_are_refused():
    table = panel().reset_index(drop=True)
    lazy, x = dd.from_pandas(table, npartitions=3), da.ones((300, 2), chunks=100)
    with pytest.raises(ValueError, match="X has 300 rows and y has 299"):
        tw.dask.least_squares(x, da.ones(299))
    with pytest.raises(ValueError, match="y has other divisions"):
        tw.dask.least_squares(lazy[COLUMNS], dd.from_pandas(table["y"], npartitions=4))
    with pytest.raises(ValueError, match="partitioned alike"):
        tw.dask.least_squares(lazy[COLUMNS], ragged(table)["y"])
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        tw.dask.least_squares(ragged(table)[COLUMNS], ragged(table[::-1])["y"]).compute()
    with pytest.raises(TypeError, match="column 'asset' of X"):
        tw.dask.least_squares(lazy, lazy["y"])
    with pytest.raises(ValueError, match="statistics must be among"):
        tw.dask.rolling(x, x, 5, "slope")
    with pytest.raises(ValueError, match="give a window"):
        tw.dask.rolling(x, x, None)


def test_least_squares_survives_a_killed_worker(client, fatal):
    x, y = sample(40_000, 4)
    lazy = da.from_array(x, (2000, 4))
    doomed = lazy[30_000:32_000].map_blocks(fatal, meta=x[:0])
    lazy = da.concatenate([lazy[:30_000], doomed, lazy[32_000:]])
    fit = tw.dask.least_squares(lazy, y, halflife=5000).compute(scheduler=client)
    whole = LeastSquares(halflife=5000).fit(x, y)
    assert_allclose([fit.params, fit.bse], [whole.params, whole.bse], rtol=1e-11)


def test_rolling_survives_a_killed_worker(client, fatal):
    table = panel(6000)

    def partition(start):
        rows = table.iloc[start : start + 500]
        return fatal(rows) if start == 4000 else rows

    lazy = dd.from_map(partition, range(0, 6000, 500), meta=table.iloc[:0])
    params = tw.dask.rolling(lazy["y"], lazy[COLUMNS], "12h", groups=lazy["asset"])
    whole = RollingOLS(table["y"], table[COLUMNS], "12h", groups=table["asset"]).fit()
    pd.testing.assert_frame_equal(params.compute(scheduler=client), whole.params, rtol=1e-9)
