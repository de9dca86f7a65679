"""Tests of normality, constant variance and independence for a series of residuals."""

import numpy as np

from tapwise._extras import need


def jarque_bera(residuals: np.ndarray) -> np.ndarray:
    """The statistic, its p-value, the skew and the kurtosis."""
    centred = residuals - residuals.mean()
    standard = centred / np.sqrt(np.mean(centred**2))
    skew, kurtosis = np.mean(standard**3), np.mean(standard**4)
    statistic = len(residuals) / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    return np.array([statistic, np.exp(-statistic / 2), skew, kurtosis])


def variance_ratio(residuals: np.ndarray, two_sided: bool) -> np.ndarray:
    """The last third's sum of squares over the first third's, and its p-value."""
    special = need("scipy.special", "regression")
    third = round(len(residuals) / 3)
    ratio = np.sum(residuals[len(residuals) - third :] ** 2) / np.sum(residuals[:third] ** 2)
    tails = special.fdtr(third, third, ratio), special.fdtrc(third, third, ratio)
    return np.array([ratio, 2 * min(tails) if two_sided else tails[1]])


def autocorrelations(residuals: np.ndarray, lags: int) -> np.ndarray:
    """At 1 to `lags` lags."""
    centred = residuals - residuals.mean()
    products = [centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1)]
    return np.array(products) / (centred @ centred)


def portmanteau(residuals: np.ndarray, lags: int, ljung_box: bool) -> np.ndarray:
    """Ljung and Box's statistics or Box and Pierce's, and the p-values, for 1 to `lags` lags."""
    special = need("scipy.special", "regression")
    count, each = len(residuals), np.arange(1, lags + 1)
    shares = (count + 2) / (count - each) if ljung_box else 1
    statistics = count * np.cumsum(shares * autocorrelations(residuals, lags) ** 2)
    return np.array([statistics, special.chdtrc(each, statistics)])
