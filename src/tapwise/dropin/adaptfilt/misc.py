"""The error of a history of weights."""

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double


def mswe(w: ArrayLike, v: ArrayLike) -> Array:
    """Return the mean squared difference between each row of `w` and the true weights `v`.

    `v` is cut, or padded with zeros, to the rows' length.
    """
    history, true = as_double(w), as_double(v)
    if history.ndim != 2 or true.ndim != 1:
        raise TypeError(f"w must be a matrix and v a vector, not {history.shape} and {true.shape}")
    taps = history.shape[1]
    return np.mean(np.abs(history - np.pad(true, (0, taps))[:taps]) ** 2, axis=1)
