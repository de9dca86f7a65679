import time

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import polars_ols  # noqa: F401 (adds `least_squares` to Polars expressions)
import pytest
import statsmodels.api as sm
from reference.regression import sample
from statsmodels.regression import rolling

from tapwise.regression import LeastSquares, RecursiveLS, RollingOLS

WINDOW = 250


def polars_peers(frame, names, window=WINDOW, over=None):
    fits = {
        "polars-ds": polars_ds.rolling_lin_reg(*names, target="y", window_size=window),
        "polars-ols": pl.col("y").least_squares.rolling_ols(
            *names, window_size=window, mode="coefficients"
        ),
    }
    fits = {name: fit.over(over) if over else fit for name, fit in fits.items()}
    return {name: lambda fit=fit: frame.select(fit) for name, fit in fits.items()}


def polars_sample(rows, columns):
    x, y = sample(rows, columns + 1)
    x = x[:, :columns] if columns > 1 else x[:, 1:]
    frame = pl.DataFrame(x)
    return frame.with_columns(y=y), frame.columns


@pytest.mark.parametrize(("columns", "target"), [(1, 5), (2, 5), (3, 5), (5, 5), (10, 2), (20, 2)])
def test_rolling_coefficients(race, columns, target):
    frame, names = polars_sample(100_000, columns)

    def ours():
        return RollingOLS(frame["y"], frame[names], WINDOW).fit().params

    case = f"window {WINDOW}, {columns} column{'s' * (columns > 1)}, in Polars"
    race("Rolling coefficients", case, ours, polars_peers(frame, names), len(frame), target, "row")


def test_rolling_groups(race):
    frame, names = polars_sample(200_000, 3)
    frame = frame.with_columns(asset=pl.format("asset {}", pl.row_index() % 200))

    def ours():
        return RollingOLS(frame["y"], frame[names], 60, groups=frame["asset"]).fit().params

    peers = polars_peers(frame, names, 60, "asset")
    case = "window 60, 3 columns, 200 interleaved groups"
    race("Rolling coefficients", case, ours, peers, len(frame), unit="row")


@pytest.mark.parametrize(("cov_type", "target"), [("nonrobust", 100), ("HC0", None)])
def test_rolling_statistics(race, cov_type, target):
    x, y = sample(100_000, 5)
    x, y = pd.DataFrame(x), pd.Series(y)

    def statistics(kind, rows):
        results = kind(y[:rows], x[:rows], WINDOW).fit(cov_type=cov_type)
        return results.params, results.bse, results.rsquared

    peer = {"statsmodels": (lambda: statistics(rolling.RollingOLS, 3000), 3000)}
    case = f"window {WINDOW}, 5 columns, {cov_type}"
    section = "Rolling standard errors and R-squared"
    race(section, case, lambda: statistics(RollingOLS, len(y)), peer, len(y), target, "row")


@pytest.mark.parametrize(
    ("rows", "columns"), [(203, 2), (1000, 2), (2000, 3), (20_000, 5), (5000, 20)]
)
def test_recursive(race, rows, columns):
    x, y = sample(rows, columns)
    peer = {"statsmodels": lambda: sm.RecursiveLS(y, x).fit().cusum}
    case = f"{rows:,} rows, {columns} columns"
    race(
        "RecursiveLS and its CUSUM",
        case,
        lambda: RecursiveLS(y, x).fit().cusum,
        peer,
        rows,
        50,
        "row",
    )


@pytest.mark.parametrize(
    ("rows", "columns", "target"),
    [(10**6, 20, 5), (10**6, 3, None), (20_000, 150, None), (3000, 700, None), (100, 5, None)],
)
def test_least_squares(race, rows, columns, target):
    x, y = sample(rows, columns)
    peer = {"numpy.linalg.lstsq": lambda: np.linalg.lstsq(x, y, rcond=None)}
    case = f"{rows:,} rows, {columns} columns"
    race("LeastSquares", case, lambda: LeastSquares().fit(x, y).params, peer, rows, target, "row")


def test_least_squares_row_by_row(race):
    x, y = sample(2000, 5)

    def ours():
        fit = LeastSquares()
        for row, target in zip(x, y, strict=True):
            fit.update(row, target)

    def textbook():
        inverse, params = 1e6 * np.eye(5), np.zeros(5)
        for row, target in zip(x, y, strict=True):
            direction = inverse @ row
            gain = direction / (1 + row @ direction)
            params += gain * (target - row @ params)
            inverse -= np.outer(gain, direction)

    race("LeastSquares", "row by row, 5 columns", ours, {"NumPy": textbook}, len(y), unit="row")


def rolling_fit(rows, window, workers=1):
    x, y = sample(rows, 5)
    return lambda: RollingOLS(y, x, window, workers=workers).fit()


@pytest.mark.parametrize("window", [10, 1000, 100_000])
def test_growth_with_the_window(race, window):
    rows = 300_000
    base = {f"window {WINDOW}": rolling_fit(rows, WINDOW)}
    race("Growth", f"window {window:,}", rolling_fit(rows, window), base, rows, unit="row")


@pytest.mark.parametrize("window", [1000, 30_000])
def test_growth_of_robust_errors_with_the_window(race, window):
    x, y = sample(120_000, 5)

    def errors(window):
        return lambda: RollingOLS(y, x, window).fit(cov_type="HC0").bse

    base = {f"window {WINDOW}": errors(WINDOW)}
    race("Growth", f"HC0, window {window:,}", errors(window), base, len(y), unit="row")


def test_growth_with_the_rows(race):
    base = {"1,000,000 rows": (rolling_fit(10**6, WINDOW), 10**6)}
    race("Growth", "10,000,000 rows", rolling_fit(10**7, WINDOW), base, 10**7, unit="row")


@pytest.mark.parametrize("job", ["LeastSquares", "one long rolling fit", "rolling fits of groups"])
def test_two_threads(race, job):
    x, y = sample(300_000, 20)
    groups = np.arange(len(y)) // 1000 if "groups" in job else None

    def fit(workers):
        if job == "LeastSquares":
            return LeastSquares(workers=workers).fit(x, y)
        return RollingOLS(y, x, WINDOW, groups=groups, workers=workers).fit()

    # The system may keep a new thread on its parent's core for a while.
    start = time.perf_counter()
    while time.perf_counter() - start < 1.5:
        fit(2)
    one = {"one thread": lambda: fit(1)}
    race("Regression on two threads", f"{job}, 20 columns", lambda: fit(2), one, len(y), 1.7, "row")
