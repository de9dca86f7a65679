"""Exact least squares over growing samples, rolling windows and streams."""

from tapwise.regression._constant import add_constant
from tapwise.regression._cusum import BreakTest
from tapwise.regression._least_squares import LeastSquares
from tapwise.regression._predictions import PredictionResults
from tapwise.regression.recursive_ls import RecursiveLS, RecursiveLSResults
from tapwise.regression.rolling import RollingOLS, RollingRegressionResults, RollingWLS

__all__ = [
    "BreakTest",
    "LeastSquares",
    "PredictionResults",
    "RecursiveLS",
    "RecursiveLSResults",
    "RollingOLS",
    "RollingRegressionResults",
    "RollingWLS",
    "add_constant",
]
