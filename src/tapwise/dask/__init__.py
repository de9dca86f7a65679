"""Filters and regressions over Dask collections, on one machine or many."""

from tapwise._extras import need

need("dask.array", "dask")

from tapwise.dask._filters import LazyResult, process  # noqa: E402
from tapwise.dask._regression import least_squares, rolling  # noqa: E402

__all__ = ["LazyResult", "least_squares", "process", "rolling"]
