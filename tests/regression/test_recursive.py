"""Recursive fits, their tests of stability, and what they show."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference.regression import each_window, least_squares, sample

from tapwise.regression import RecursiveLS, RollingOLS, _cusum


@pytest.mark.parametrize("forgetting", [1, 0.97])
def test_path_is_the_fit_of_the_rows_so_far(forgetting):
    x, y = sample(900, 3)
    x[:, 1], y[[0, 500]] = 1.7e9 + np.arange(900), np.nan
    results, weights = (
        RecursiveLS(y, x, forgetting=forgetting).fit(),
        forgetting ** -np.arange(900.0),
    )
    exact = each_window(x, y, [slice(end + 1) for end in range(900)], weights).params
    assert_allclose(results.recursive_coefficients.filtered.T[3:], exact[3:], rtol=1e-8)
    assert_allclose(results.params, exact[-1], rtol=1e-8)
    assert_allclose(results.fittedvalues[4:], (x[4:] * exact[3:-1]).sum(axis=1), atol=1e-5)
    assert_allclose(results.forecast(exog=x[:2]), x[:2] @ results.params)


def test_halflife_in_time():
    x, y = sample(200, 2)
    hours = np.random.default_rng(0).poisson(2, 200).cumsum()
    results = RecursiveLS(y, x, halflife="1D", times=hours.astype("M8[h]")).fit()
    assert_allclose(results.params, least_squares(x, y, 2 ** (hours / 24)).params)


def test_missing_rows_are_as_if_absent():
    x, y = sample(80, 3)
    kept = np.arange(80) % 9 != 0
    gappy, dense = (
        RecursiveLS(np.where(kept, y, np.nan), x).fit(),
        RecursiveLS(y[kept], x[kept]).fit(),
    )
    assert_allclose(gappy.resid_recursive[kept], dense.resid_recursive)
    assert_allclose(gappy.cusum[kept[3:]][1:], dense.cusum)
    assert_allclose([gappy.llf, gappy.bic, gappy.nobs], [dense.llf, dense.bic, dense.nobs])
    assert_allclose(gappy.cusum_test()[:2], dense.cusum_test()[:2])
    assert_allclose(gappy.cusum_squares_test()[:2], dense.cusum_squares_test()[:2])


def test_append_with_constraints():
    x, y = sample(50, 3)
    whole = RecursiveLS(y, x, "x1 + x2 = 3").fit()
    appended = RecursiveLS(y[:20], x[:20], "x1 + x2 = 3").fit().append(y[20:], x[20:])
    assert_allclose(appended.cusum, whole.cusum)
    assert appended.params[1:].sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("x1 = 1, x1 = 2", "contradicts"),
        ("x1 = x2, 2 * x2 = 2 * x1", "follows from"),
        (np.eye(3), "no coefficient"),
        ([1, 1], "need 3 columns"),
    ],
)
def test_bad_constraints(constraints, message):
    x, y = sample(9, 3)
    with pytest.raises(ValueError, match=message):
        RecursiveLS(y, x, constraints)


def test_tests_date_a_break():
    x, y = sample(400, 2)
    dates, late = pd.date_range("2020", periods=400), np.arange(400) >= 250
    shift = RecursiveLS(pd.Series(y + 3 * late, dates), x).fit().cusum_test()
    noise = 5 * late * np.random.default_rng(1).standard_normal(400)
    spread = RecursiveLS(pd.Series(y + noise, dates), x).fit().cusum_squares_test()
    for test in (shift, spread):
        assert test.pvalue < 1e-6
        assert abs((test.break_date - dates[250]).days) <= 5


def test_pvalues_of_stable_regressions_are_uniform():
    fits = [RecursiveLS(*sample(150, 2, seed)[::-1]).fit() for seed in range(1000)]
    pvalues = np.array([[f.cusum_test().pvalue, f.cusum_squares_test().pvalue] for f in fits])
    assert_allclose((pvalues < 0.1).mean(axis=0), 0.1, atol=0.03)


def test_squares_margin():
    """Against a simulation, and across the change to the limiting form."""
    squares = (np.random.default_rng(0).standard_normal((20_000, 400)) ** 2).cumsum(axis=1)
    distances = abs(squares / squares[:, -1:] - np.arange(1, 401) / 400).max(axis=1)
    assert _cusum.squares_margin(0.05, 400) == pytest.approx(np.quantile(distances, 0.95), rel=0.03)
    edge = 2 * _cusum.MAX_EXACT_TERMS
    assert _cusum.squares_pvalue(0.014, edge + 4) == pytest.approx(
        _cusum.squares_pvalue(0.014, edge + 2), rel=1e-3
    )


@pytest.mark.parametrize("offset", [0, 1e6])
def test_an_exact_fit_has_no_break(offset):
    x = sample(200, 3)[0]
    assert np.isnan(RecursiveLS(x @ [offset, 0.3, 0.7], x).fit().cusum_test().pvalue)


ODD_NAMES = ["$\\frac{$", "_<b>x</b>\n"]


@pytest.fixture
def frames():
    x, y = sample(60, 2)
    quarters = pd.period_range("2000", periods=60, freq="Q")
    yield pd.Series(y, quarters, name="<i>"), pd.DataFrame(x, quarters, ODD_NAMES)
    plt.close("all")


def test_summary(frames):
    results = RecursiveLS(*frames).fit()
    summary = results.summary()
    (line,) = (line for line in str(summary).splitlines() if line.startswith("_<b>x</b>\\n"))
    expected = [results.params.iloc[1], results.bse.iloc[1], results.tvalues.iloc[1], 0]
    assert_allclose(np.array(line.split()[1:5], float), expected, atol=5e-4)
    assert "<b>" not in summary.as_html() and "<i>" not in summary.as_html()


def test_plots_draw_the_results(frames):
    results = RecursiveLS(*frames).fit()
    for figure, path, bounds in [
        (results.plot_cusum(0.1), results.cusum, results.cusum_bounds(0.1)),
        (results.plot_cusum_squares(), results.cusum_squares, results.cusum_squares_bounds()),
    ]:
        drawn = [line.get_ydata() for line in figure.axes[0].lines]
        assert_allclose([drawn[0], drawn[3], drawn[2]], [path, *bounds])
    figure = results.plot_recursive_coefficient(ODD_NAMES)
    figure.canvas.draw()
    assert_allclose(figure.axes[1].lines[0].get_ydata(), results.recursive_coefficients.filtered[1])


def test_rolling_plot_has_a_line_per_group(frames):
    results = RollingOLS(*frames, 9, groups=ODD_NAMES * 30).fit()
    figure = results.plot_recursive_coefficient(1)
    figure.canvas.draw()
    assert_allclose(figure.axes[0].lines[1].get_ydata(), results.params.iloc[1::2, 1])


@pytest.mark.parametrize("rows", [0, 1, 20, 203])
@pytest.mark.parametrize(
    "design",
    ["ones", "ones last", "twos", "none", "dummies", "dummy", "late", "tiny", "gaps", "two ones"],
)
def test_a_small_sample_takes_a_shortcut_to_the_same_bits(design, rows, monkeypatch):
    x, y = sample(203, 4)
    odd = np.arange(203) % 2
    x = {
        "ones": x,
        "ones last": x[:, ::-1],
        "twos": 2 * x,
        "none": x[:, 1:],
        "dummies": np.c_[odd, 1 - odd, x[:, 1] + 1e9],
        "dummy": np.c_[odd, x],
        "late": np.c_[np.arange(203) < 99, x[:, 1:]],
        "tiny": x * [1, 1, 1e-200, 1],
        "gaps": np.where(np.arange(203)[:, None] % 7 == np.arange(4), np.nan, x),
        "two ones": x[:, [0, 1, 0]],
    }[design]
    quick = RecursiveLS(y[:rows], x[:rows]).fit().resid_recursive
    monkeypatch.setattr("tapwise.regression._factors.plain_recursion", lambda *_: None)
    np.testing.assert_array_equal(quick, RecursiveLS(y[:rows], x[:rows]).fit().resid_recursive)


def test_a_forecast_needs_only_what_the_rows_determine():
    x, y = sample(50, 3)
    twice, later = x[:, [0, 1, 2, 2]], [[1, 2, 3, 3], [1, 2, 3, 4], [1, np.inf, 3, 3]]
    ours = RecursiveLS(y, twice).fit().get_forecast(exog=later)
    expected = RecursiveLS(y, x).fit().get_forecast(exog=[1, 2, 3]).conf_int()
    np.testing.assert_allclose(ours.conf_int(), [*expected, [np.nan] * 2, [np.nan] * 2])


def test_prediction_errors_survive_an_offset_a_scale_and_a_missing_target():
    x, y = sample(50, 3)
    x[:, 1], y[30] = np.arange(50), np.nan
    tame, wild = (RecursiveLS(y, z).fit() for z in (x, np.add(x, [0, 1.7e9, 0]) * [3, 1, 1e-200]))
    for options in ({}, {"dynamic": 9}, {"information_set": "smoothed"}):
        expected = tame.get_prediction(5, **options).conf_int()
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(wild.get_prediction(5, **options).conf_int(), expected, 1e-8)
