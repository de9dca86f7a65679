"""Tones in a signal that has no reference: mains hum, and the line enhancer."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter
from tapwise._lms import NLMS
from tapwise._parameters import Number, Size, real_number, whole_number
from tapwise._samples import as_numbers, convert
from tapwise._saving import Saveable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from tapwise._results import Result

MAX_HARMONICS = 1000
DEFAULT_HARMONICS = 40
STRONG_HARMONICS = 3  # those that may get past an anti-aliasing filter
LOWEST_FOLD = 0.3  # of the frequency; below it lie rhythms, such as alpha waves, that pass for hum
WIDEST_OFFSET = 0.03  # of the frequency, as in csrc/filters/hum.c
SETTLING_CYCLES = 200


class _HumKernel(Filter):
    """The signal is its `d`; it has no use for an `x`."""

    _kernel = "hum"
    sample_rate = Number("(0, inf)", fixed=True)
    frequency = Number("(0, inf)", fixed=True)
    harmonics = Size(MAX_HARMONICS, optional=True)
    bandwidth = Number("(0, inf)")

    def _complete_settings(self) -> None:
        for name in ("sample_rate", "frequency"):
            real_number(self._settings[name], name, "(0, inf)")
        cycle = self.sample_rate / self.frequency
        if not 1 < cycle <= 1e6:
            raise ValueError(
                f"sample_rate must be above the frequency and at most a million times it, not "
                f"{self.sample_rate:g} for {self.frequency:g}; the order is sample_rate, frequency"
            )
        if _folded(2, cycle) < 2 * WIDEST_OFFSET:
            place = "half the sample rate" if cycle > 1.5 else "0 Hz, once sampled"
            raise ValueError(
                f"{self.frequency:g} Hz hum sampled at {self.sample_rate:g} Hz lies within "
                f"{WIDEST_OFFSET:.0%} of its frequency from {place}, where its size and phase "
                f"cannot be told apart; use a fixed {'low' if cycle > 1.5 else 'high'}-pass filter"
            )
        if self.harmonics is None:
            self._settings["harmonics"] = _default_harmonics(cycle)
        most = max(math.floor(cycle - 0.9), 1)
        while most < STRONG_HARMONICS and _folded(most + 1, cycle) > 2 * WIDEST_OFFSET:
            most += 1
        if self.harmonics > most:
            raise ValueError(f"harmonics must be at most {most}; more would fold to 0 Hz")


def _folded(harmonic: int, cycle: float) -> float:
    """Where sampling puts a harmonic, in multiples of the fundamental's frequency."""
    return abs(harmonic - cycle * round(harmonic / cycle))


def _default_harmonics(cycle: float) -> int:
    count = min(max(math.floor(cycle / 2), 1), DEFAULT_HARMONICS)
    while count < STRONG_HARMONICS:
        place = _folded(count + 1, cycle)
        if place < LOWEST_FOLD or abs(place - _folded(1, cycle)) < 4 * WIDEST_OFFSET:
            break
        count += 1
    return count


class HumCanceller(Saveable):
    """Removes mains hum from a live signal, with no delay. For a recording, `remove_hum` is better.

    It follows the frequency within 3% of the nominal one, and each harmonic's size and phase. A
    harmonic that does not stand out of the signal is left alone.

    Parameters
    ----------
    sample_rate, frequency : float
        In Hz. The frequency is the mains' nominal one, usually 50 or 60. It may be above half the
        sample rate, but not within 3% of that.
    harmonics : int, optional
        How many, the fundamental included. By default all up to half the sample rate, and at most
        40; and up to the third, those that sampling folds back clear of the fundamental and of slow
        rhythms. A larger number takes other folded ones too.
    bandwidth : float
        Width of each notch in Hz. A wider one follows changes in size sooner, and takes more of
        the signal with it.
    channels, workers : int, optional
        Signals side by side along axis 1, and threads; see `Filter`.
    dtype : dtype
        float64 or float32.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> t = np.arange(5000) / 500
    >>> canceller = tw.HumCanceller(500, 50)
    >>> hum, cleaned = canceller.process(np.sin(2 * np.pi * 50.2 * t))
    >>> round(canceller.frequency, 2)
    50.2
    """

    def __init__(
        self,
        sample_rate: float,
        frequency: float,
        *,
        harmonics: int | None = None,
        bandwidth: ArrayLike = 0.5,
        channels: int | None = None,
        dtype: DTypeLike = np.float64,
        workers: int = 1,
    ) -> None:
        self._kernel = _HumKernel(
            sample_rate=sample_rate,
            frequency=frequency,
            harmonics=harmonics,
            bandwidth=bandwidth,
            channels=channels,
            dtype=dtype,
            workers=workers,
        )

    def process(self, x: ArrayLike, adapt: ArrayLike = True) -> Result:
        """Go on from the last call. The `output` is the hum, and the `error` is `x` without it."""
        signal = self._kernel._layout.inputs_from(x)
        nothing = np.ndarray(len(signal), self._kernel.dtype, bytes(8), strides=(0,))
        return self._kernel.process(nothing, signal, adapt)

    @property
    def frequency(self) -> Any:
        """The mains' present frequency in Hz; an array, with `channels`."""
        frequencies = self._kernel._read_weights()[:, 0]
        return frequencies if self._kernel.channels else float(frequencies[0])

    @property
    def amplitudes(self) -> NDArray[Any]:
        """The present peak amplitude of each harmonic; one row per channel, with `channels`."""
        amplitudes = self._kernel._read_weights()[:, 1:]
        return amplitudes if self._kernel.channels else amplitudes[0]

    def reset(self) -> None:
        """Forget all that was learned."""
        self._kernel.reset()

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        return self._kernel._export()

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        self._kernel = _HumKernel.__new__(_HumKernel)
        self._kernel._restore({**settings, "taps": None, "inputs": None, "weights": None}, state)

    def __repr__(self) -> str:
        return repr(self._kernel).replace(_HumKernel.__name__, type(self).__name__)


def remove_hum(
    x: ArrayLike,
    sample_rate: float,
    frequency: float,
    *,
    harmonics: int | None = None,
    bandwidth: ArrayLike = 0.5,
    workers: int = 1,
) -> NDArray[Any]:
    """A recording without its mains hum, from the first sample to the last.

    It blends a `HumCanceller` that runs forwards with one that runs backwards, so that neither's
    settling shows and their lags cancel.

    Parameters
    ----------
    x : array_like
        Shape (N,), or (N, channels). Missing samples stay NaN.
    sample_rate, frequency, harmonics, bandwidth, workers
        As in `HumCanceller`.

    Returns
    -------
    ndarray
        Shaped as `x`; float32 if `x` is, and otherwise float64.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> t = np.arange(5000) / 500
    >>> signal = np.sin(2 * np.pi * t)
    >>> cleaned = tw.remove_hum(signal + np.cos(2 * np.pi * 60.1 * t), 500, 60)
    >>> bool(abs(cleaned - signal).max() < 0.01)
    True
    """
    signal, shared = _recording(x, allow_complex=False)
    canceller = HumCanceller(
        sample_rate, frequency, harmonics=harmonics, bandwidth=bandwidth, workers=workers, **shared
    )
    cleaned = canceller.process(signal).error
    canceller.reset()
    backwards = canceller.process(signal[::-1]).error[::-1]
    settling = SETTLING_CYCLES * sample_rate / frequency
    for start in range(0, len(signal), piece := max((1 << 15) // (shared["channels"] or 1), 1)):
        part = slice(start, start + piece)
        share: Any = 0.5
        if start < settling or start + piece > len(signal) - settling:
            age = np.arange(start, min(start + piece, len(signal))) + 0.5
            trust, rival = (np.minimum(a / settling, 1) ** 6 for a in (age, len(signal) - age))
            share = (rival / (trust + rival)).reshape(-1, *[1] * (signal.ndim - 1))
        cleaned[part] += share * (backwards[part] - cleaned[part])
    return cleaned


def enhance_lines(
    x: ArrayLike, taps: int = 128, *, delay: int = 1, step: ArrayLike = 0.02, workers: int = 1
) -> Result:
    """Part tones from noise, with an adaptive line enhancer.

    `NLMS` predicts each sample from those `delay` and more before it. Only what is periodic can
    be predicted.

    Parameters
    ----------
    x : array_like
        Shape (N,), or (N, channels); real or complex.
    taps : int
        It tells apart tones that are about ``sample_rate / taps`` apart.
    delay : int
        Longer than the noise stays correlated; 1 for white noise.
    step : float
        A larger one follows moving tones, and lets more noise through.
    workers : int
        Threads to spread the channels over.

    Returns
    -------
    Result
        The `output` is the tones, and the `error` is the rest.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> tone = np.sin(0.3 * np.arange(20_000))
    >>> noisy = tone + np.random.default_rng(0).standard_normal(20_000)
    >>> tones, rest = tw.enhance_lines(noisy)
    >>> bool(np.var((tones - tone)[10_000:]) < 0.05)
    True
    """
    signal, shared = _recording(x, allow_complex=True)
    delay = whole_number(delay, "delay", 1 << 40)
    predictor = NLMS(taps, step=step, workers=workers, **shared)
    past = np.zeros(signal.shape, predictor.dtype)
    past[delay:] = convert(signal[:-delay], predictor.dtype)
    # A missing sample would blind the predictor for as long as it stays in the delay line.
    missing = ~np.isfinite(past)
    if missing.any():
        past[missing] = 0
    return predictor.process(past, signal)


def _recording(x: ArrayLike, *, allow_complex: bool) -> tuple[NDArray[Any], dict[str, Any]]:
    """The signal, and the `channels` and `dtype` that suit it."""
    signal = as_numbers(x, "x", allow_complex=allow_complex)
    if signal.ndim not in (1, 2):
        raise ValueError(f"x must have shape (N,) or (N, channels), not {signal.shape}")
    if signal.ndim == 2 and 0 < len(signal) < signal.shape[1]:
        raise ValueError(
            f"x has more channels than samples, {signal.shape}; time is axis 0, so pass x.T"
        )
    single = signal.dtype.name in ("float32", "complex64")
    dtype = signal.dtype.name if single else complex if signal.dtype.kind == "c" else float
    return signal, {"channels": signal.shape[1] if signal.ndim == 2 else None, "dtype": dtype}
