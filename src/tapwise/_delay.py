"""The bulk delay between a signal and its echo."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._fft import next_size
from tapwise._parameters import whole_number
from tapwise._samples import as_numbers, convert

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

MAX_COLUMNS = 1024
FADE = 64  # samples
# A peak counts at this multiple of the largest that noise would give; unrelated voices reach 2.
CERTAINTY = 2.4


def estimate_delay(x: ArrayLike, d: ArrayLike, max_delay: int | None = None) -> int:
    """The samples by which `d` lags `x`: negative if it leads.

    This is the strongest peak of their whitened cross-correlation (GCC-PHAT). A room's echo may
    begin a little before its peak, so leave the filter some of the delay.

    Parameters
    ----------
    x, d : array_like, shape (N,) or (N, columns)
        The reference and the signal that holds its echo. Their lengths may differ. Of several
        columns, the clearest pair decides. Missing samples are left out.
    max_delay : int, optional
        Look only this far, both ways.

    Raises
    ------
    ValueError
        If no delay stands out from chance.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(20_000)
    >>> tw.estimate_delay(x, np.r_[np.zeros(9600), 0.5 * x])
    9600
    """
    if max_delay is not None:
        max_delay = whole_number(max_delay, "max_delay", sys.maxsize, 0)
    delay = find_delay(_columns(x, "x"), _columns(d, "d"), max_delay)
    if delay is None:
        within = "" if max_delay is None else f" within {max_delay:,} samples"
        raise ValueError(f"d holds no clear echo of x{within}; try a longer stretch of both")
    return delay


def _columns(signal: ArrayLike, name: str) -> NDArray[Any]:
    array = as_numbers(signal, name, allow_complex=True)
    if array.ndim == 1:
        return array[:, None]
    if array.ndim != 2 or array.shape[1] > min(len(array), MAX_COLUMNS):
        raise ValueError(
            f"{name} must have shape (N,) or (N, columns), with time along axis 0 and at most "
            f"{MAX_COLUMNS:,} columns, not {array.shape}"
        )
    return array


def find_delay(x: NDArray[Any], d: NDArray[Any], max_delay: int | None) -> int | None:
    """`estimate_delay` for two-dimensional arrays; None if there is no clear echo."""
    if not (x.size and d.size):
        return None
    reach = max(len(x), len(d)) if max_delay is None else max_delay
    before, after = min(len(x) - 1, reach), min(len(d) - 1, reach)
    size = next_size(max(len(x) + after, len(d) + before))
    real = x.dtype.kind != "c" and d.dtype.kind != "c"
    inverse: Any = np.fft.irfft if real else np.fft.ifft
    # The largest of n Gaussian values is about sqrt(2 log n) deviations.
    best = CERTAINTY * math.sqrt(2 * math.log(size) / size)
    delay = None
    references = [_phases(column, size, real).conj() for column in x.T]
    for column in d.T:
        phases = _phases(column, size, real)
        for reference in references:
            correlation = inverse(reference * phases, size)
            heights = abs(np.concatenate([correlation[size - before :], correlation[: after + 1]]))
            peak = int(heights.argmax())
            if heights[peak] > best:
                best, delay = heights[peak], peak - before
    return delay


def _phases(column: NDArray[Any], size: int, real: bool) -> NDArray[Any]:
    """The spectrum with its magnitudes set to 1."""
    signal = convert(column, np.float64 if real else np.complex128)
    known = np.isfinite(signal)
    signal = np.where(known, signal, 0)
    signal /= abs(signal).max() or 1
    signal -= known * (signal.sum() / max(known.sum(), 1))
    # Abrupt ends are clicks, which whitening would line up with each other.
    fade = np.sin(np.linspace(0, np.pi / 2, min(FADE, len(signal) // 8) + 2)[1:-1]) ** 2
    signal[: len(fade)] *= fade
    signal[len(signal) - len(fade) :] *= fade[::-1]
    spectrum = np.fft.rfft(signal, size) if real else np.fft.fft(signal, size)
    magnitude = abs(spectrum)
    return spectrum / (magnitude + (1e-4 * magnitude.mean() or 1))
