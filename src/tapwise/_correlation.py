"""Second-order statistics of a filter's regressors, without forming the N x taps matrix."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double

MAX_WEIGHTS = 8192  # the correlation matrix and its eigenvectors take a few GB at this size
_WINDOWS_AT_ONCE = 1024
_WEAKEST_SOUND_MODE = 1e-10  # below it, the normal equations keep under six digits


def window_sums(values: Array, length: int) -> Array:
    """Return the sum of every run of `length` values.

    Each is the tail of one block plus the head of the next. Nothing is subtracted, so a loud
    passage leaves no rounding error in the quiet one after it.
    """
    count = max(len(values) - length + 1, 0)
    blocks = np.zeros((len(values) // length + 1, length), values.dtype)
    blocks.ravel()[: len(values)] = values
    sums = np.cumsum(blocks[:-1, ::-1], axis=1)[:, ::-1]
    sums[:, 1:] += np.cumsum(blocks[1:, :-1], axis=1)
    return sums.ravel()[:count]


class Regressors:
    """The full windows of `x` in which nothing is missing, with their targets `d`."""

    def __init__(self, x: ArrayLike, taps: int | None, d: Array | None = None) -> None:
        signal = as_double(x)
        if signal.ndim not in (1, 2) or (signal.ndim == 1 and taps is None):
            raise ValueError(
                f"x must have shape (N, K), or (N,) with `taps` given; it has {signal.shape}"
            )
        self.x = signal[:, None] if signal.ndim == 1 else signal
        self.taps, self.inputs = taps, self.x.shape[1]
        self.length = 1 if taps is None else operator.index(taps)
        self.size = self.inputs * self.length
        if not 1 <= self.size <= MAX_WEIGHTS:
            raise ValueError(f"there must be 1 to {MAX_WEIGHTS} weights, not {self.size}")
        if d is not None and len(d) != len(signal):
            raise ValueError(f"x has {len(signal)} samples, but d has {len(d)}")
        self.shape = (self.inputs, self.length) if taps and self.inputs > 1 else (self.size,)
        self.is_complex = np.iscomplexobj(signal)

        present = np.asarray(np.isfinite(self.x).all(axis=1))
        self.clean = np.where(present[:, None], self.x, 0)
        self.usable = np.zeros(len(signal), bool)
        self.usable[self.length - 1 :] = window_sums(~present * 1, self.length) == 0
        if d is not None:
            self.usable &= np.isfinite(d)
            self.d = np.where(self.usable, d, 0)
        if not self.usable.any():
            raise ValueError(f"x has no window of {self.length} samples with nothing missing")

    def energies(self) -> Array:
        """Return the energy of each window."""
        sums = window_sums((np.abs(self.clean) ** 2).sum(axis=1), self.length)
        return sums[self.usable[self.length - 1 :]]

    def eigenvalues(self) -> Array:
        """Return the eigenvalues of the correlation matrix."""
        return np.linalg.eigvalsh(self._gram() / self.usable.sum()).clip(0)

    def least_squares(self) -> Array:
        """Return the weights that fit `d` best."""
        # Each input is scaled first, so that one in small units is not taken for a redundant one.
        scale = np.repeat(np.linalg.norm(self.clean, axis=0), self.length)
        scale[scale == 0] = 1
        if self.length > 1:
            gram = self._gram() / np.outer(scale, scale)
            modes = np.linalg.eigvalsh(gram)
            if modes[0] > _WEAKEST_SOUND_MODE * modes[-1]:
                weights = np.linalg.solve(gram, self._correlate(self.d).ravel() / scale)
                return (weights / scale).reshape(self.shape)
        factor = self._factor()
        weights = np.linalg.lstsq(factor[:, :-1] / scale, factor[:, -1], rcond=1e-12)[0]
        return (weights / scale).reshape(self.shape)

    def _windows(self, ends: Array) -> Array:
        windows = self.clean[ends[:, None] - np.arange(self.length)].transpose(0, 2, 1)
        return windows.reshape(len(ends), self.size)

    def _factor(self) -> Array:
        """Return the triangle of the windows and their targets: slower than `_gram`, and exact."""
        ends, at_once = np.flatnonzero(self.usable), max(_WINDOWS_AT_ONCE, 2 * self.size)
        factor: Any = np.zeros((0, self.size + 1))
        for first in range(0, len(ends), at_once):
            some = ends[first : first + at_once]
            rows = np.column_stack([self._windows(some), self.d[some]])
            factor = np.linalg.qr(np.vstack([factor, rows]), mode="r")
        return factor

    def _correlate(self, signal: Array) -> Array:
        """Return ``sum(conj(x[t - i, k]) * signal[t])`` over t, at [k, i]."""
        real = not self.is_complex and np.isrealobj(signal)
        forward, inverse = (np.fft.rfft, np.fft.irfft) if real else (np.fft.fft, np.fft.ifft)
        size = 1 << (len(signal) + self.length).bit_length()
        spectrum = forward(self.clean.T, size).conj() * forward(signal, size)
        return inverse(spectrum, size)[:, : self.length]

    def _gram(self) -> Array:
        """Return the sum of ``conj(u) u^T`` over the windows u."""
        if self.length == 1:
            rows = self.clean[self.usable]
            return rows.conj().T @ rows
        # One step down a diagonal moves every window a sample back, which changes the sum only
        # by the windows at the edges of the usable stretches.
        shape = (self.inputs, self.length)
        turns = np.diff(self.usable * 1, append=0)
        edges = np.flatnonzero(turns)
        change = np.zeros((self.size, self.size), self.clean.dtype)
        for first in range(0, len(edges), _WINDOWS_AT_ONCE):
            some = edges[first : first + _WINDOWS_AT_ONCE]
            windows = self._windows(some)
            change += (windows.conj().T * turns[some]) @ windows
        change = change.reshape(shape + shape)
        gram = np.empty_like(change)
        for k in range(self.inputs):
            gram[:, :, k, 0] = self._correlate(self.clean[:, k] * self.usable)
            gram[k, 0] = gram[:, :, k, 0].conj()
        for i in range(1, self.length):
            gram[:, i, :, 1:] = gram[:, i - 1, :, :-1] + change[:, i - 1, :, :-1]
        return gram.reshape(self.size, self.size)
