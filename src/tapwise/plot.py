"""Plots of a filter's learning and of its weights. Needs matplotlib: ``tapwise[plot]``.

Each function draws on `ax`, or on pyplot's current axes, and returns those axes. Further keywords
go to ``Axes.plot``; a ``label`` also adds a legend. With a sample `rate` in Hz, the horizontal
axis is in seconds or Hz.
"""

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._correlation import window_sums
from tapwise._doubles import Array, as_double, field_of
from tapwise._extras import need

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["frequency_response", "impulse_response", "learning_curve", "weight_tracks"]

_CURVE_POINTS = 4000


def learning_curve(
    error: Any,
    *,
    window: int | None = None,
    rate: float | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot the mean squared error in dB against time.

    Parameters
    ----------
    error : array_like, or the result of ``process`` or ``trace``
        Time is axis 0. Further axes (channels, or repeated trials) are averaged, and missing
        samples are left out.
    window : int, optional
        Samples in the moving average; by default a hundredth of them all.
    """
    errors = _columns(field_of(error, "error"))
    window = max(len(errors) // 100, 1) if window is None else operator.index(window)
    if not 1 <= window <= max(len(errors), 1):
        raise ValueError(f"window must be from 1 to the {len(errors)} samples, not {window}")
    present = np.isfinite(errors)
    power = window_sums((np.abs(np.where(present, errors, 0)) ** 2).sum(axis=1), window)
    # Windows that overlap almost wholly add nothing to the picture.
    shown = np.arange(0, len(power), max(min(window // 4, len(power) // _CURVE_POINTS), 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        level = 10 * np.log10(power[shown] / window_sums(present.sum(axis=1), window)[shown])
    time, name = _time(shown + (window - 1) / 2, rate, "Sample")
    return _draw(ax, time, level[:, None], name, "Mean squared error (dB)", style)


def weight_tracks(
    weights: Any,
    *,
    true: ArrayLike | None = None,
    every: int | None = None,
    rate: float | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot each weight against time; complex weights by magnitude.

    Parameters
    ----------
    weights : array_like, or the result of ``trace``
        Time is axis 0.
    true : array_like, optional
        The values that the weights should reach, drawn as dotted lines.
    every : int, optional
        Samples between rows. By default 1, or for a trace the least that fits its lengths.
    """
    tracks = _columns(field_of(weights, "weights"))
    if every is None:
        every = math.ceil(len(field_of(weights, "error")) / max(len(tracks), 1))
    time, name = _time(np.arange(len(tracks)) * every, rate, "Sample")
    ax = _draw(ax, time, _real(tracks), name, _amplitude_name(tracks), style)
    if true is not None:
        for value in _real(as_double(true)).ravel():
            ax.axhline(value, color="0.3", linestyle=":", linewidth=1)
    return ax


def impulse_response(
    weights: Any, *, rate: float | None = None, ax: "Axes | None" = None, **style: Any
) -> "Axes":
    """Plot weights against their delay; complex weights by magnitude.

    Parameters
    ----------
    weights : array_like or filter
        Taps are the last axis; each input and channel gets a line.
    """
    responses = _responses(weights)
    delay, name = _time(np.arange(len(responses)), rate, "Tap")
    style = {"marker": "." if len(responses) <= 64 else "", **style}
    return _draw(ax, delay, _real(responses), name, _amplitude_name(responses), style)


def frequency_response(
    weights: Any,
    *,
    phase: bool = False,
    rate: float | None = None,
    ax: "Axes | None" = None,
    **style: Any,
) -> "Axes":
    """Plot the gain of the weights in dB against frequency; two-sided if they are complex.

    Parameters
    ----------
    weights : array_like or filter
        Taps are the last axis; each input and channel gets a line.
    phase : bool
        Plot the unwrapped phase instead.
    """
    responses = _responses(weights)
    size = max(1024, 8 * len(responses))
    if np.iscomplexobj(responses):
        frequency = np.fft.fftshift(np.fft.fftfreq(size))
        spectrum = np.fft.fftshift(np.fft.fft(responses, size, axis=0), axes=0)
    else:
        frequency, spectrum = np.fft.rfftfreq(size), np.fft.rfft(responses, size, axis=0)
    if phase:
        values, quantity = np.unwrap(np.angle(spectrum), axis=0), "Phase (rad)"
    else:
        with np.errstate(divide="ignore"):
            values, quantity = 20 * np.log10(np.abs(spectrum)), "Gain (dB)"
    name = "Frequency (Hz)" if rate else "Frequency (cycles per sample)"
    return _draw(ax, frequency * (rate or 1), values, name, quantity, style)


def _columns(values: ArrayLike) -> Array:
    array = np.atleast_1d(as_double(values))
    return array.reshape(len(array), math.prod(array.shape[1:]))


def _responses(weights: Any) -> Array:
    return _columns(as_double(field_of(weights, "weights")).T)


def _real(values: Array) -> Array:
    return np.abs(values) if np.iscomplexobj(values) else values


def _amplitude_name(values: Array) -> str:
    return "Weight magnitude" if np.iscomplexobj(values) else "Weight"


def _time(samples: Array, rate: float | None, unit: str) -> tuple[Array, str]:
    return (samples / rate, "Time (s)") if rate else (samples, unit)


def _draw(
    ax: "Axes | None", x: Array, lines: Array, xlabel: str, ylabel: str, style: dict[str, Any]
) -> "Axes":
    if ax is None:
        ax = need("matplotlib.pyplot", "plot").gca()
    drawn = ax.plot(x, lines, **style)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(True, alpha=0.3)
    if "label" in style:
        if isinstance(style["label"], str):
            for line in drawn[1:]:
                line.set_label("_nolegend_")
        ax.legend(loc="best")
    return ax
