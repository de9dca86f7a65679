"""Every kind of window, against a fresh fit of the rows that it should hold."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.regression import each_window, least_squares, sample, trailing
from support import pick, seeds

from tapwise.regression import RollingOLS, RollingWLS

NAN = np.nan


def problem(rng):
    rows, k = pick(rng, 1, 40, 333, 2500), pick(rng, 1, 2, 3, 6, 17)
    x, y = sample(rows, k + 1, rng.integers(999))
    x = pick(rng, x[:, :k], x[:, 1:])
    y[rng.random(rows) < pick(rng, 0, 0.02, 0.3)] = NAN
    length = k + pick(rng, 4, 30, 129, 700)
    steps = rng.poisson(1, rows) + 50 * (rng.random(rows) < 0.01)
    groups = rng.integers(-1, 2, rows)
    options = {
        "window": pick(rng, length, f"{length}s", None),
        "weights": pick(rng, None, rng.uniform(0.1, 9, rows) * (steps != 3)),
        "groups": pick(rng, None, groups, np.sort(groups)),
        "halflife": pick(rng, None, 4 * k, f"{20 * k}s"),
        "times": steps.cumsum().astype("M8[s]"),
        "expanding": True,
        "min_nobs": k + 2,
    }
    return y, x, options


def weights_in_window(row, options):
    """Each row's weight in the window of `row`."""
    times, window, halflife = options["times"].astype(int), options["window"], options["halflife"]
    groups = np.zeros(len(times)) if options["groups"] is None else options["groups"]
    inside = (groups == groups[row]) & (np.arange(len(times)) <= row)
    rows_ago = inside[::-1].cumsum()[::-1] - 1

    def age_in(span):
        return (times[row] - times) / int(span[:-1]) if isinstance(span, str) else rows_ago / span

    if window is not None:
        inside &= age_in(window) < 1
    weights = inside * (1.0 if halflife is None else 0.5 ** age_in(halflife).clip(0, 999))
    return weights * (1 if options["weights"] is None else options["weights"])


@pytest.mark.parametrize("seed", seeds(120))
def test_any_window(seed):
    y, x, options = problem(np.random.default_rng(seed))
    results, times = RollingWLS(y, x, **options).fit(), options["times"]

    def fresh(row):
        weights = weights_in_window(row, options)
        enough = np.count_nonzero(weights[np.isfinite(y)]) >= options["min_nobs"]
        return least_squares(x, y, weights * enough)

    for row in np.unique(np.linspace(0, len(y) - 1, 9, dtype=int)):
        fit = fresh(row)
        assert_allclose(results.params[row], fit.params, rtol=1e-8)
        assert_allclose(results.ssr[row], fit.ssr, rtol=1e-8)
        assert_allclose(results.fittedvalues[row], x[row] @ fit.params, rtol=1e-8)
        if options["halflife"] is None:
            assert_allclose(results.bse[row], fit.bse, rtol=1e-8)
        same = True if options["groups"] is None else options["groups"] == options["groups"][row]
        before = np.flatnonzero((times < times[row]) & same)
        forecast = x[row] @ fresh(before[-1]).params if len(before) else NAN
        assert_allclose(results.forecasts[row], forecast, rtol=1e-8)
        assert_allclose(results.forecasts_error[row], y[row] - forecast, rtol=1e-7)


@pytest.mark.parametrize("seed", seeds(60))
def test_append_and_extend_equal_one_fit(seed):
    rng = np.random.default_rng(seed)
    y, x, options = problem(rng)
    cuts = [pick(rng, 0, 1, *rng.random(4)) for _ in range(pick(rng, 1, 2, 3))]
    whole, ends = RollingWLS(y, x, **options).fit(), sorted(int(cut * len(y)) for cut in cuts)

    def piece(rows):
        names = [name for name in ("weights", "groups", "times") if options[name] is not None]
        return {"endog": y[rows], "exog": x[rows]} | {name: options[name][rows] for name in names}

    appended = extended = RollingWLS(**options | piece(slice(ends[0]))).fit()
    for rows in map(slice, ends, [*ends[1:], len(y)]):
        appended, extended = appended.append(**piece(rows)), extended.extend(**piece(rows))
        for name in ("params", "bse", "forecasts", "rsquared"):
            expected = getattr(whole, name)
            assert_allclose(getattr(appended, name), expected[: rows.stop], rtol=1e-8, atol=1e-12)
            assert_allclose(getattr(extended, name), expected[rows], rtol=1e-8, atol=1e-12)


def test_extend_keeps_one_window_and_counts_on():
    x, y = sample(400, 2)
    results = RollingOLS(pd.Series(y[:100]), x[:100], 20).fit()
    size = len(pickle.dumps(results))
    for row in range(100, 400):
        results = results.extend(y[row : row + 1], x[row : row + 1])
    assert list(results.params.index) == [399]
    assert_allclose(results.params.loc[399], least_squares(x[-20:], y[-20:]).params)
    assert len(pickle.dumps(results)) < size


def test_forecasts_do_not_look_ahead():
    x, y = sample(500, 3)
    before = RollingOLS(y, x, 50).fit().forecasts
    y[300:], x[301:, 1:] = 1e9, -7
    assert_array_equal(RollingOLS(y, x, 50).fit().forecasts[:301], before[:301])


def test_recursive_residual_is_the_growth_of_the_squares():
    x, y = sample(60, 3)
    results = RollingWLS(y, x, weights=np.linspace(1, 5, 60), expanding=True).fit()
    assert_allclose(results.resid_recursive[3:] ** 2, np.diff(results.ssr[2:]), atol=1e-11)


@pytest.mark.parametrize("missing", ["drop", "skip"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_each_target_is_as_if_alone(cov_type, missing):
    x, y = sample(200, 3, targets=4)
    y[50, 1], y[90, [0, 3]] = NAN, NAN
    several = RollingOLS(y, x, 25, missing=missing).fit(cov_type=cov_type)
    for target in range(4):
        alone = RollingOLS(y[:, target], x, 25, missing=missing).fit(cov_type=cov_type)
        for name in ("params", "bse", "pvalues", "nobs", "rsquared", "fvalue", "aic", "forecasts"):
            assert_allclose(getattr(several, name)[..., target], getattr(alone, name), rtol=1e-9)
        assert_allclose(several.cov_params()[..., target], alone.cov_params(), rtol=1e-9)
        assert_allclose(several.conf_int()[..., target], alone.conf_int(), rtol=1e-9)


def test_groups_wait_for_full_windows_of_their_own():
    x, y = sample(90, 2)
    groups = np.array(["a", "b", "c"] * 30)
    for window in (10, None):
        params = RollingOLS(y, x, window, groups=groups).fit().params
        for rows in (groups == label for label in "abc"):
            assert_allclose(params[rows], RollingOLS(y[rows], x[rows], window).fit().params)


@pytest.mark.parametrize(
    "window",
    [
        "3D",
        "72h",
        "3d",
        "D47h 60min",
        pd.offsets.Day(3),
        datetime.timedelta(3),
        pd.Timedelta("3D"),
        np.timedelta64(3, "D"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_durations_hold_the_rows_that_pandas_would(window, zone):
    hours = np.random.default_rng(0).poisson(6, 400).cumsum()
    times = pd.Timestamp("2024-03-01", tz=zone) + pd.to_timedelta(hours, "h")
    y = pd.Series(sample(400, 1)[1], times)
    means = RollingOLS(y, np.ones(400), window).fit().params["const"]
    assert_allclose(means, y.rolling("3D").mean())


def test_forgetting_outlasts_an_outlier():
    x, y = sample(3000, 2)
    x[:, 1] += 1.7e9
    y[100] = 1e100
    results = RollingOLS(y, x, forgetting=0.8).fit()
    exact = least_squares(x[200:], y[200:], 0.8 ** np.arange(2799.0, -1, -1))
    assert_allclose(results.params[-1], exact.params, rtol=1e-8)
    assert results.nobs[-1] == pytest.approx(5)


@pytest.mark.parametrize("window", [5000, 70_000])
def test_long_windows_forget_an_outlier(window):
    x, y = sample(100_000, 3)
    x[:, 1], x[1234, 2] = 1.7e9 + np.arange(100_000), 1e15
    ends = [1234 + window, 99_999]
    params = RollingOLS(y, x, window).fit().params[ends]
    assert_allclose(params, each_window(x, y, trailing(ends, window)).params, rtol=1e-8)


def test_no_matrix_per_row_unless_asked_for():
    x, y = sample(20_000, 30)
    tracemalloc.start()
    results = RollingOLS(y, x, 100).fit()
    assert np.isfinite(results.bse[-1].sum() + results.rsquared[-1] + results.fvalue[-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * x.nbytes


def white_errors(x, y, weights):
    """HC0 standard errors by QR, for a first column of ones."""
    used = np.isfinite(y)
    x, y, roots = x[used], y[used], np.sqrt(weights[used])
    shift = np.eye(x.shape[1])
    shift[0, 1:] = -np.median(x[:, 1:], axis=0)
    q, r = np.linalg.qr((x + np.outer(x[:, 0], shift[0] - np.eye(len(shift))[0])) * roots[:, None])
    y = (y - np.median(y)) * roots
    return np.linalg.norm(shift @ np.linalg.solve(r, q.T * (y - q @ (q.T @ y))), axis=1)


@pytest.mark.parametrize("window", [40, 333, 1500, None])
@pytest.mark.parametrize("halflife", [None, 60])
@pytest.mark.parametrize("trouble", ["none", "outliers", "epoch", "quiet", "groups"])
def test_robust_errors_of_long_windows_depend_on_their_own_rows_alone(window, halflife, trouble):
    x, y = sample(6000, 4)
    rows, groups = np.arange(6000), np.zeros(6000)
    y, weights = np.c_[y, y[::-1]], 1.0 + rows % 3
    y[::97] = np.nan
    if trouble == "outliers":
        x[700, 1], y[2100], x[2300, 2] = 1e12, 1e200, 1e4
    elif trouble == "epoch":
        x[:, 1], y = 1.7e9 + rows, y + rows[:, None] + 1e9
    elif trouble == "quiet":
        y[:2000] *= 1e7
    elif trouble == "groups":
        groups = rows // 2100
    model = RollingWLS(
        y,
        x,
        window,
        weights=weights,
        expanding=True,
        halflife=halflife,
        groups=groups if trouble == "groups" else None,
    )
    results = model.fit(cov_type="HC0")
    for last in range(29, 6000, 41):
        own = (rows <= last) & (rows > last - (window or 6000)) & (groups == groups[last])
        if own.sum() < 20 or (trouble == "outliers" and own[[700, 2100]].any()):
            continue
        faded = weights[own] * 0.5 ** ((last - rows[own]) / (halflife or np.inf))
        for target in (0, 1):
            expected = white_errors(x[own], y[own, target], faded)
            np.testing.assert_allclose(results.bse[last, :, target], expected, rtol=1e-8)
    variances = np.diagonal(results.cov_params(), axis1=1, axis2=2).swapaxes(1, 2)
    if trouble != "outliers":
        np.testing.assert_allclose(variances[-900:], results.bse[-900:] ** 2, rtol=1e-9)
