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
    model.k_constraints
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
    assert ours.param_names == theirs.param_names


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
