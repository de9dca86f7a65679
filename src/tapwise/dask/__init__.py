"""Filters and regressions over Dask collections, on one machine or many."""

from tapwise.dask._regression import least_squares, rolling

__all__ = ["least_squares", "rolling"]
