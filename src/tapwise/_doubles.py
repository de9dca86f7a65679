"""Conversion to double precision, for the NumPy code around the kernels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapwise._samples import as_numbers, convert

Array = NDArray[Any]


def as_double(values: ArrayLike, name: str = "the input") -> Array:
    """Return `values` as float64 or complex128, with NaN for masked entries."""
    array = as_numbers(values, name, allow_complex=True)
    return convert(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def as_signal(values: ArrayLike, name: str) -> Array:
    """Return `values` as one axis of doubles; a single column counts as that."""
    signal = as_double(values, name)
    if signal.ndim == 2 and signal.shape[1] == 1:
        return signal[:, 0]
    if signal.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {signal.shape}")
    return signal
