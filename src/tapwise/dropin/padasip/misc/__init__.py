"""Measures of error."""

from .error_evaluation import MAE, MSE, RMSE, get_mean_error, logSE

__all__ = ["MAE", "MSE", "RMSE", "get_mean_error", "logSE"]
