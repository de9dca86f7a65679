"""Filters and regressions over Dask collections, on one machine or many."""

from tapwise.dask._filters import LazyResult, process
from tapwise.dask._regression import least_squares, rolling

__all__ = ["LazyResult", "least_squares", "process", "rolling"]
