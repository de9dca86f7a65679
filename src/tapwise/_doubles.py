"""Conversion to double precision, for the NumPy code around the kernels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapwise._filter import Filter
from tapwise._results import Result, Trace
from tapwise._samples import as_numbers, convert

Array = NDArray[Any]


def as_double(values: ArrayLike, name: str = "the input") -> Array:
    """Return `values` as float64 or complex128, with NaN for masked entries."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.aligned:
        return values
    array = as_numbers(values, name, allow_complex=True)
    return convert(array, np.complex128 if array.dtype.kind == "c" else np.float64)


def field_of(source: Any, name: str) -> Any:
    """Return the "error" or "weights" of a filter or a result; an array stands for itself."""
    # The drop-ins' results are plain tuples, laid out as a Trace.
    if type(source) is tuple and len(source) == 3 and np.ndim(source[2]) > np.ndim(source[1]) > 0:
        source = Trace(*source)
    if not isinstance(source, Result | Trace | Filter):
        return source
    if not hasattr(source, name):
        raise TypeError(f"{type(source).__name__} holds no {name}; pass the result of trace()")
    return getattr(source, name)


def as_signal(values: ArrayLike, name: str) -> Array:
    """Return `values` as one axis of doubles; a single column counts as that."""
    signal = as_double(values, name)
    if signal.ndim == 2 and signal.shape[1] == 1:
        return signal[:, 0]
    if signal.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {signal.shape}")
    return signal
