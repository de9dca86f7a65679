"""Measures of an error `x1`, or of the difference between two series `x1` and `x2`."""

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double


def get_valid_error(x1: ArrayLike, x2: ArrayLike = -1) -> Array:
    """Return ``x1 - x2``, or `x1` alone if `x2` is left at -1."""
    first, second = as_double(x1), as_double(x2)
    if second.ndim == 0:
        return first.copy() if second == -1 else first - second
    if len(first) != len(second):
        raise ValueError(f"The length of both series must agree: {len(first)} and {len(second)}")
    if first.size == second.size == len(first):
        # A column against a flat series must not broadcast to a square.
        second = second.reshape(first.shape)
    return first - second


def logSE(x1: ArrayLike, x2: ArrayLike = -1) -> Array:
    """Return each sample's squared error in dB."""
    return 20 * np.log10(np.abs(get_valid_error(x1, x2)))


def MAE(x1: ArrayLike, x2: ArrayLike = -1) -> float:
    """Return the mean absolute error."""
    error = get_valid_error(x1, x2)
    return np.abs(error).sum() / len(error)


def MSE(x1: ArrayLike, x2: ArrayLike = -1) -> float:
    """Return the mean squared error."""
    error = get_valid_error(x1, x2)
    return np.vdot(error, error).real / len(error)


def RMSE(x1: ArrayLike, x2: ArrayLike = -1) -> float:
    """Return the root of the mean squared error."""
    return np.sqrt(MSE(x1, x2))


def get_mean_error(x1: ArrayLike, x2: ArrayLike = -1, function: str = "MSE") -> float:
    """Return the measure that `function` names: "MSE", "MAE" or "RMSE"."""
    measures = {"MSE": MSE, "MAE": MAE, "RMSE": RMSE}
    if function not in measures:
        raise ValueError(f"Unknown error function {function!r}; choose from {list(measures)}")
    return measures[function](x1, x2)
