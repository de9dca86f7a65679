"""Lag matrices."""

from numbers import Integral

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double


def input_from_history(a: ArrayLike, n: int, bias: bool = False) -> Array:
    """Return every run of `n` samples of `a` as a row, oldest first.

    With `bias`, each row ends with a 1.
    """
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n must be a positive integer, not {n!r}")
    series = as_double(a)
    count = max(len(series) - n + 1, 0)
    rows = np.ones((count, n + bool(bias), *series.shape[1:]), series.dtype)
    if count:
        rows[:, :n] = np.moveaxis(sliding_window_view(series, n, axis=0), -1, 1)
    return rows
