"""On tame data, a script that changes only its import gets the same results."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from reference.regression import sample
from statsmodels.regression import rolling

from tapwise import regression

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:::pandas")

ROLLING = """
    params bse tvalues pvalues nobs df_resid df_model ssr ess centered_tss uncentered_tss
    rsquared rsquared_adj mse_model mse_resid mse_total fvalue f_pvalue llf aic bic k_constant
    use_t cov_params() conf_int() conf_int(0.2) info_criteria('hqic')
    info_criteria('aic',dk_params=1) model.const_idx model.k_constant model.endog model.exog
"""

RECURSIVE = """
    params bse tvalues zvalues pvalues nobs nobs_effective nobs_diffuse df_resid df_model ssr
    ess centered_tss uncentered_tss rsquared mse_model mse_resid mse_total scale llf
    llf_recursive aic aicc bic hqic k_constant use_t cov_params() conf_int(0.1) cusum
    cusum_squares resid_recursive resid[4:] fittedvalues[4:] forecasts[:,4:]
    forecasts_error[:,4:] llf_recursive_obs recursive_coefficients.filtered[:,4:]
    recursive_coefficients['filtered_cov'][...,4:] recursive_coefficients.smoothed[:,4:]
    recursive_coefficients.smoothed_cov[...,4:] test_normality(None)
    test_heteroskedasticity(None) test_serial_correlation(None,lags=3) model.k_exog
    model.k_constraints test_serial_correlation('boxpierce',lags=3)
"""


def differences(ours, theirs, expressions):
    found = []
    for expression in expressions.split() if isinstance(expressions, str) else expressions:
        own, other = (eval(f"results.{expression}", {"results": r}) for r in (ours, theirs))
        try:
            if isinstance(other, (pd.Series, pd.DataFrame)):
                assert type(own) is type(other)
                assert all(a.equals(b) for a, b in zip(own.axes, other.axes, strict=True))
            assert np.shape(own) == np.shape(other)
            assert_allclose(np.array(own, float), np.array(other, float), rtol=1e-6, atol=1e-9)
        except AssertionError as error:
            found.append(f"{expression}: {str(error)[:400]}")
    return "\n".join(found)


def tame(design="constant", frames=False):
    x, y = sample(60, 4)
    if design == "no constant":
        x = x[:, 1:]
    elif design == "constant last":
        x = 2.5 * x[:, ::-1]
    elif design == "dummies":
        x[:, 1] = np.arange(60) % 2
        x[:, 0] -= x[:, 1]
    if not frames:
        return y, x
    dates = pd.date_range("2020", periods=60)
    return pd.Series(y, dates, name="y"), pd.DataFrame(x, dates, list("abcd")[: x.shape[1]])


def comparable(design, theirs):
    """statsmodels' robust F test raises if the constant is a sum of columns."""
    raises = design == "dummies" and theirs.cov_type != "nonrobust"
    return [name for name in ROLLING.split() if not (raises and name in ("fvalue", "f_pvalue"))]


DESIGNS = ["constant", "no constant", "constant last", "dummies"]


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "options", [{}, {"use_t": True, "method": "pinv"}, {"cov_type": "HC0", "reset": 7}]
)
def test_rolling(design, frames, options):
    ours, theirs = (
        m.RollingOLS(*tame(design, frames), 15).fit(**options) for m in (regression, rolling)
    )
    assert not differences(ours, theirs, comparable(design, theirs))


@pytest.mark.parametrize("window", [15, None])
@pytest.mark.parametrize("missing", ["drop", "skip"])
@pytest.mark.parametrize("expanding", [False, True])
@pytest.mark.parametrize("min_nobs", [6, 14])
def test_missing_rows(window, missing, expanding, min_nobs):
    y, x = tame()
    y[20], x[24, 2] = np.nan, np.nan
    options = {"missing": missing, "expanding": expanding, "min_nobs": min_nobs}
    ours, theirs = (m.RollingOLS(y, x, window, **options).fit() for m in (regression, rolling))
    if missing == "skip" and window:
        # After the gap statsmodels starts a row early, and then keeps a row too many.
        assert not differences(ours, theirs, ["params[:38]", "bse[:38]", "nobs[:38]"])
        assert np.isnan(ours.params[38]).all()
        assert_allclose(ours.params[39:], rolling.RollingOLS(y[25:], x[25:], 15).fit().params[14:])
    else:
        assert not differences(ours, theirs, ROLLING)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HCCM"])
def test_weights(design, cov_type):
    weights = np.random.default_rng(1).uniform(0.1, 3, 60)
    ours, theirs = (
        m.RollingWLS(*tame(design), 15, weights=weights).fit(cov_type=cov_type)
        for m in (regression, rolling)
    )
    assert not differences(ours, theirs, comparable(design, theirs))


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_recursive(design, frames):
    ours, theirs = (m.RecursiveLS(*tame(design, frames)).fit() for m in (regression, sm))
    assert not differences(ours, theirs, RECURSIVE)
    assert not differences(ours, theirs, "standardized_forecasts_error forecasts_error_cov[...,4:]")
    assert ours.param_names == ours.model.param_names == theirs.param_names


@pytest.mark.parametrize(
    "constraints", ["b + c = 3", "b = c, 2 * d + b = 3", [[0, 1, -1, 0]], ([[1, 1, 0, 2]], [4])]
)
def test_constraints(constraints):
    ours, theirs = (m.RecursiveLS(*tame(frames=True), constraints).fit() for m in (regression, sm))
    # statsmodels counts the constraints' rows into the target's mean.
    about_mean = {"ess", "centered_tss", "rsquared", "mse_model", "mse_total"}
    assert not differences(ours, theirs, set(RECURSIVE.split()) - about_mean)
    assert ours.rsquared == pytest.approx(1 - theirs.ssr / (60 * tame()[0].var()))


@pytest.mark.parametrize("formula", ["y ~ b + c", "y ~ b * c + d - 1", "y ~ np.exp(b) + C(kind)"])
def test_formulas(formula):
    y, x = tame(frames=True)
    table = x.assign(y=y, kind=["p", "q", "r"] * 20)
    ours, theirs = (
        m.RollingWLS.from_formula(formula, table, 15, weights=table["d"] ** 2).fit()
        for m in (regression, rolling)
    )
    assert not differences(ours, theirs, ["params", "bse"])
    ours, theirs = (
        m.RecursiveLS.from_formula(formula, table, table["d"] > -1).fit() for m in (regression, sm)
    )
    assert not differences(ours, theirs, ["params", "bse", "llf"])


@pytest.mark.parametrize("hypothesis", ["x1 = 5e-1", "x1 = x2, const = 1", ([[0, 1, 2]], [0.3])])
def test_hypotheses(hypothesis):
    x, y = sample(80, 3)
    pairs = [
        (regression.RecursiveLS(y, x).fit(), sm.RecursiveLS(y, x).fit()),
        (regression.LeastSquares().fit(x, y), sm.OLS(y, x).fit()),
    ]
    for fits in pairs:
        ours, theirs = (fit.t_test(hypothesis) for fit in fits)
        for name in ("effect", "sd", "tvalue", "pvalue"):
            assert_allclose(getattr(ours, name), np.ravel(getattr(theirs, name)), rtol=1e-6)
        assert_allclose(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-6)
        for test in (
            lambda f: f.f_test(hypothesis),
            lambda f: f.wald_test(hypothesis, scalar=True),
        ):
            ours, theirs = map(test, fits)
            assert_allclose(ours.statistic, theirs.statistic, rtol=1e-6)
            assert_allclose(ours.pvalue, theirs.pvalue, rtol=1e-6)


@pytest.mark.parametrize(("start", "end"), [(5, 9), (-3, None), ("2024-02", "2024-02"), (58, 61)])
def test_predict(start, end):
    x, y = sample(62, 3)
    x = pd.DataFrame(x, pd.date_range("2024", periods=62), list("abc"))
    y, later = pd.Series(y, x.index), x[60:] if end == 61 else None
    ours, theirs = (m.RecursiveLS(y[:60], x[:60]).fit() for m in (regression, sm))
    predicted = ours.predict(start, end, exog=later)
    expected = pd.concat([theirs.fittedvalues, x[60:] @ theirs.params])[: 62 if end == 61 else 60]
    expected = expected[start : end + 1 if isinstance(end, int) else end]
    assert predicted.index.equals(expected.index)
    assert_allclose(predicted, expected, rtol=1e-6)
    errors = theirs.resid[3:]
    assert_allclose([ours.sse, ours.mse], [errors @ errors, errors @ errors / 57], rtol=1e-6)
    assert_allclose(ours.mae, abs(errors).mean(), rtol=1e-6)
    with pytest.raises(ValueError, match="exog"):
        ours.predict(58, 61)
    with pytest.raises(ValueError, match="past the sample"):
        ours.predict(exog=x)


@pytest.mark.parametrize("alternative", ["increasing", "decreasing"])
def test_one_sided_heteroskedasticity(alternative):
    x, y = sample(80, 3)
    ours, theirs = (
        m.RecursiveLS(y, x).fit().test_heteroskedasticity("breakvar", alternative=alternative)
        for m in (regression, sm)
    )
    assert_allclose(ours, theirs, rtol=1e-6)


PREDICTION = "predicted_mean se_mean var_pred_mean tvalues conf_int(alpha=0.2) summary_frame()"


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_get_prediction(design, frames):
    fits = [m.RecursiveLS(*tame(design, frames)).fit() for m in (regression, sm)]
    for options in [
        {},
        {"end": "2020-02-03" if frames else 30, "signal_only": True},
        {"information_set": "filtered"},
        {"information_set": "smoothed"},
        {"dynamic": True},
        {"dynamic": 0},
        {"dynamic": 20, "end": 50},
    ]:
        ours, theirs = (fit.get_prediction(8, **options) for fit in fits)
        assert not differences(ours, theirs, PREDICTION), options
        assert_allclose(fits[0].predict(8, **options), theirs.predicted_mean, rtol=1e-6)
    if frames:  # statsmodels counts that date's row from `start`, against its own manual
        assert_allclose(fits[0].predict(8, 50, "2020-01-29"), theirs.predicted_mean, rtol=1e-6)


@pytest.mark.parametrize("constraints", [None, "b + c = 3"])
@pytest.mark.parametrize("periods", [False, True])
def test_a_forecast_has_the_errors_of_ordinary_least_squares(constraints, periods):
    """statsmodels' RecursiveLS cannot forecast, so its OLS is the reference."""
    y, x = (part.to_period() if periods else part for part in tame(frames=True))
    offset, free = 0 * y, x
    if constraints:
        offset, free = 3 * x["c"], x.assign(b=x["b"] - x["c"]).drop(columns="c")
    theirs = sm.OLS((y - offset)[:50], free[:50]).fit().get_prediction(free[50:])
    fit = regression.RecursiveLS(y[:50], x[:50], constraints).fit()
    for ours in (fit.get_forecast(10, exog=x[50:]), fit.get_prediction(50, 59, exog=x.values[50:])):
        assert ours.row_labels.equals(x.index[50:])
        assert_allclose(ours.predicted_mean, theirs.predicted_mean + offset[50:])
        assert_allclose(ours.se_mean, theirs.se_obs)
    assert_allclose(fit.get_forecast(signal_only=True, exog=x[50:]).se_mean, theirs.se_mean)


@pytest.mark.parametrize("frames", [False, True])
@pytest.mark.parametrize("cols", [[2, 0], [1]])
def test_conf_int_of_some_columns(frames, cols):
    """statsmodels took `cols` up to 0.14; the reference is a part of its whole table."""
    y, x = tame(frames=frames)
    single = sm.RecursiveLS(y, x).fit().conf_int(0.1)
    each = rolling.RollingOLS(y, x, 15).fit().conf_int(0.1)
    names = list(x.columns[cols]) if frames else [["const", "x1", "x2"][j] for j in cols]
    for chosen in (cols, names):
        ours = regression.RecursiveLS(y, x).fit().conf_int(0.1, chosen)
        assert_allclose(ours, np.asarray(single)[cols], rtol=1e-6)
        assert not frames or list(ours.index) == names
        ours = regression.RollingOLS(y, x, 15).fit().conf_int(0.1, cols=chosen)
        assert_allclose(ours, each[names] if frames else each[..., cols], rtol=1e-6)
        assert not frames or ours.columns.equals(each[names].columns)


def lines_from(summary, *beginnings):
    return [line.split() for line in str(summary).splitlines() if line.startswith(beginnings)]


def test_summaries():
    fits = [m.RecursiveLS(*tame()).fit() for m in (regression, sm)]
    ours, theirs = (fit.summary(0.1, 7, "Mine", "Demand") for fit in fits)
    assert lines_from(ours, "const", "x") == lines_from(theirs, "const", "x")
    for summary in (ours, theirs):
        assert str(summary).split()[0] == "Mine"
        assert [line[1] for line in lines_from(summary, "Model", "Sample")] == ["Demand", "7"]
    bare = str(fits[0].summary(display_params=False, display_diagnostics=False))
    assert "AIC" in bare and "coef" not in bare and "Skew" not in bare
    with pytest.raises(ValueError, match="past the last"):
        fits[0].summary(start=60)
    ours, theirs = (lines_from(fit.t_test("x1 = x2, const = 1"), "c") for fit in fits)
    assert ours == theirs and len(ours) == 2


def test_plot_diagnostics():
    from matplotlib.figure import Figure

    ours, theirs = (
        m.RecursiveLS(*tame()).fit().plot_diagnostics(lags=7, fig=Figure()).axes
        for m in (regression, sm)
    )
    assert len(ours) == len(theirs) == 4
    assert_allclose(ours[0].lines[0].get_ydata(), theirs[0].lines[0].get_ydata(), rtol=1e-6)
    for panel, own, other in [(2, 0, 0), (2, 1, 1), (3, 0, 1)]:
        drawn = ours[panel].lines[own].get_xydata()
        assert_allclose(drawn, theirs[panel].lines[other].get_xydata(), rtol=1e-6, atol=1e-9)
    for own, other in zip(ours[1].lines, theirs[1].lines, strict=True):
        assert_allclose(np.interp(other.get_xdata(), *own.get_data()), other.get_ydata(), atol=1e-3)
    with pytest.raises(ValueError, match="exact"):
        regression.RecursiveLS(np.arange(9), np.arange(9)).fit().plot_diagnostics()
