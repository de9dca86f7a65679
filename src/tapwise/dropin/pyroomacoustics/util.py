"""Toeplitz and Hankel helpers."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double, as_signal

has_mklfft = False


def _convolve(kernel: Array, columns: Array) -> Array:
    size = len(kernel) + len(columns) - 1
    real = np.isrealobj(kernel) and np.isrealobj(columns)
    forward, inverse = (np.fft.rfft, np.fft.irfft) if real else (np.fft.fft, np.fft.ifft)
    padded = 1 << size.bit_length()
    return inverse(forward(kernel, padded) * forward(columns.T, padded), padded).T[:size]


def _toeplitz_diagonals(c: ArrayLike, r: ArrayLike) -> Array:
    return np.concatenate([as_signal(r, "r")[:0:-1], as_signal(c, "c")])


def _multiply_by_diagonals(diagonals: Array, width: int, A: Array) -> Array:
    if len(A) != width:
        raise ValueError(f"A must have {width} rows, one for each entry of r, not {len(A)}")
    return _convolve(diagonals, A)[width - 1 : len(diagonals)]


def autocorr(x: ArrayLike) -> Array:
    """Return the autocorrelation of `x` from lag 0 on, divided by ``len(x) - 1``."""
    signal = as_signal(x, "x")
    return _convolve(signal, signal[::-1].conj())[len(signal) - 1 :] / (len(signal) - 1)


def toeplitz_multiplication(c: ArrayLike, r: ArrayLike, A: ArrayLike, **kwargs: Any) -> Array:
    """Return ``scipy.linalg.toeplitz(c, r) @ A``, by FFT."""
    return _multiply_by_diagonals(_toeplitz_diagonals(c, r), np.size(r), as_double(A))


def hankel_multiplication(
    c: ArrayLike, r: ArrayLike, A: ArrayLike, mkl: bool = True, **kwargs: Any
) -> Array:
    """Return ``scipy.linalg.hankel(c, r) @ A``, by FFT."""
    diagonals = np.concatenate([as_signal(c, "c"), as_signal(r, "r")[1:]])
    return _multiply_by_diagonals(diagonals, np.size(r), as_double(A)[::-1])


def mkl_toeplitz_multiplication(
    c: ArrayLike,
    r: ArrayLike,
    A: ArrayLike,
    A_padded: bool = False,
    out: Array | None = None,
    fft_len: int | None = None,
) -> Array:
    """Return ``scipy.linalg.toeplitz(c, r) @ A``, by NumPy's FFT, in `out` if that is given."""
    product = toeplitz_multiplication(c, r, as_double(A)[: np.size(r) if A_padded else None])
    if out is None:
        return product
    out[...] = product
    return out


def naive_toeplitz_multiplication(c: ArrayLike, r: ArrayLike, A: ArrayLike) -> Array:
    """Return ``scipy.linalg.toeplitz(c, r) @ A``, by direct sums."""
    return sliding_window_view(_toeplitz_diagonals(c, r), np.size(r))[:, ::-1] @ as_double(A)


def hankel_stride_trick(x: Array, shape: tuple[int, int]) -> Array:
    """Return a view of `x` as a Hankel matrix of the given shape."""
    if len(x) != shape[0] + shape[1] - 1:
        raise ValueError(f"a Hankel matrix of shape {shape} needs {sum(shape) - 1} values")
    return sliding_window_view(x, shape[1])


def _circulant(column: Array) -> Array:
    index = np.arange(len(column))
    return column[index[:, None] - index]


def toeplitz_strang_circ_approx(r: ArrayLike, matrix: bool = False) -> Array:
    """Return Strang's circulant for the symmetric Toeplitz matrix whose first row is `r`.

    The result is its first column, unless `matrix` is true.
    """
    row = as_signal(r, "r")
    lag = np.arange(len(row))
    column = row[np.minimum(lag, len(row) - lag)]
    return _circulant(column) if matrix else column


def toeplitz_opt_circ_approx(r: ArrayLike, matrix: bool = False) -> Array:
    """Return Chan's circulant for the symmetric Toeplitz matrix whose first row is `r`.

    The result is its first column, unless `matrix` is true.
    """
    row = as_signal(r, "r")
    lag = np.arange(len(row))
    column = ((len(row) - lag) * row + lag * row[-lag]) / len(row)
    return _circulant(column) if matrix else column
