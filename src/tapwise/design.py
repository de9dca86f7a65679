"""Figures for choosing a filter and its step, from a sample of the signals.

Where a function takes `x` and `taps`, they give the layout as they do for a filter: `x` of shape
(N,) goes through a delay line of `taps`; (N, K) is rows of regressors or, with `taps`, K delay
lines. Samples that a NaN, an infinity or a masked entry touches are left out.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tapwise._correlation import Regressors
from tapwise._doubles import Array, as_double, as_signal, field_of

if TYPE_CHECKING:
    from tapwise._filter import Filter

__all__ = ["max_step", "misadjustment", "misalignment", "wiener"]

_TOLERATED_MISADJUSTMENT = 10.0
_DEFAULT_EPS = 1e-3  # of the peak energy: csrc/core/level.h takes 2e-3 of a level that lags it


def wiener(x: ArrayLike, d: ArrayLike, taps: int | None = None) -> Array:
    """Return the fixed weights with the least mean squared error on the data.

    Only full windows count, so nothing is assumed about `x` before its start. Directions that
    `x` does not excite get no weight.

    Parameters
    ----------
    x : array_like, shape (N,) or (N, K)
        The input.
    d : array_like, shape (N,)
        The desired signal.
    taps : int, optional
        The length of each delay line.

    Returns
    -------
    ndarray
        Shaped and ordered as a filter's ``weights``.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100)
    >>> wiener(x, np.convolve(x, [0.5, -0.3])[:100], taps=2)
    array([ 0.5, -0.3])
    """
    return Regressors(x, taps, as_signal(d, "d")).least_squares()


def max_step(
    x: ArrayLike,
    taps: int | None = None,
    *,
    criterion: Literal["trial", "mean-square", "mean", "sample"] = "trial",
) -> float:
    """Return the largest stable ``step`` of `tapwise.LMS` on the input `x`.

    At this step the filter only just holds together; a tenth of it is a good first choice.

    Parameters
    ----------
    x : array_like, shape (N,) or (N, K)
        The input.
    taps : int, optional
        The length of each delay line.
    criterion : str
        ``"trial"`` starts from the mean-square bound and goes down until LMS, run on `x`, has a
        misadjustment under 10. It alone suits speech and other input whose level varies.
        ``"mean-square"`` keeps the error's variance finite on stationary Gaussian input.
        ``"mean"`` is 2 over the largest eigenvalue of the input's correlation matrix: the mean
        weights converge, though their variance may not. ``"sample"`` is 2 over the largest
        energy of a window: no single update overshoots.

    Returns
    -------
    float
        Infinite if `x` is silent.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> round(max_step(x, taps=18, criterion="mean-square"), 2)
    0.1
    """
    if criterion not in ("trial", "mean-square", "mean", "sample"):
        raise ValueError(
            f"criterion must be 'trial', 'mean-square', 'mean' or 'sample', not {criterion!r}"
        )
    data = Regressors(x, taps)
    if not data.energies().any():
        return np.inf
    safe = float(2 / data.energies().max())
    if criterion == "sample":
        return safe
    modes = data.eigenvalues()
    if criterion == "mean":
        return float(2 / modes.max())
    bound = _largest(lambda step: _loop_gain(step, modes, data) < 1, safe / 4, 2 / modes.max(), 50)
    if criterion == "mean-square" or _survives(bound, data):
        return bound
    return _largest(lambda step: _survives(step, data), min(safe, bound) / 2, bound, 10)


def misadjustment(f: "Filter", x: ArrayLike) -> Any:
    """Predict the excess mean squared error of `f`, once settled, as a share of the least.

    The settled error power is ``1 + misadjustment`` times the noise's. The prediction is
    independence theory's: close for stationary input and moderate steps, and without leakage.

    Parameters
    ----------
    f : LMS, NLMS, BlockLMS, AffineProjection, RLS or LatticeRLS
        The filter, which is not changed.
    x : array_like
        Typical input for one channel of `f`.

    Returns
    -------
    float or ndarray
        Infinite if the step is unstable. One figure for each channel, if their keywords differ.

    Examples
    --------
    >>> import tapwise as tw
    >>> x = np.random.default_rng(0).normal(size=10_000)
    >>> round(misadjustment(tw.LMS(20, step=0.01), x), 2)
    0.11
    """
    from tapwise import LMS, NLMS, RLS, AffineProjection, BlockLMS, LatticeRLS

    data = Regressors(x, f.taps)
    if data.inputs != (f.inputs or 1):
        raise ValueError(f"x has {data.inputs} inputs, but the filter takes {f.inputs or 1}")
    if isinstance(f, RLS | LatticeRLS):
        return data.size * (1 - f.forgetting) / (1 + f.forgetting)
    if isinstance(f, NLMS | AffineProjection):
        energy, order = data.energies(), getattr(f, "order", 1)
        eps = _DEFAULT_EPS * energy.max() if f.eps is None else f.eps
        return _by_channel(partial(_normalized_misadjustment, energy, order), f.step, eps)
    if isinstance(f, LMS) or (isinstance(f, BlockLMS) and f.normalize is None):
        modes, block = data.eigenvalues(), getattr(f, "block", 1)

        def settled(step: float) -> float:
            gain = _loop_gain(step, modes, data, block)
            return gain / (1 - gain) if gain < 1 else np.inf

        return _by_channel(settled, f.step)
    raise TypeError(
        "misadjustment is predicted for LMS, NLMS, plain BlockLMS, AffineProjection, RLS and "
        f"LatticeRLS, not for {type(f).__name__}"
    )


def misalignment(weights: Any, true: ArrayLike) -> Any:
    """Return ``|weights - true|**2 / |true|**2`` in dB.

    Parameters
    ----------
    weights : array_like, filter, or the result of ``trace``
        One set of weights, or many along leading axes.
    true : array_like
        The system's weights. If it has more or fewer taps, the missing ones count as zeros.

    Returns
    -------
    float or ndarray
        One figure for each set of weights.

    Examples
    --------
    >>> float(misalignment([0.9, 0.0], [1.0]).round(6))
    -20.0
    """
    found, wanted = as_double(field_of(weights, "weights")), as_double(true)
    if not wanted.any():
        raise ValueError("misalignment is relative to `true`, which is all zeros")
    if wanted.ndim == 0 or found.shape[-wanted.ndim :][:-1] != wanted.shape[:-1] or not found.ndim:
        raise ValueError(f"weights of shape {found.shape} do not end as true's, {wanted.shape}")
    shared = min(found.shape[-1], wanted.shape[-1])

    def energy(part: Array) -> Array:
        return np.sum(np.abs(part) ** 2, axis=tuple(range(-wanted.ndim, 0)))

    distance = energy(found[..., :shared] - wanted[..., :shared])
    distance = distance + energy(found[..., shared:]) + energy(wanted[..., shared:])
    with np.errstate(divide="ignore"):
        return 10 * np.log10(distance / energy(wanted))


def _loop_gain(step: float, modes: Array, data: Regressors, block: int = 1) -> float:
    """Return the share of LMS's error power that its own gradient noise feeds back."""
    # A Gaussian's fourth moment is 3 times its squared variance if real, and 2 times if circular.
    margin = 2 - step * modes * (block + (not data.is_complex))
    return float(np.sum(step * modes / margin)) if margin.min() > 0 else np.inf


def _by_channel(function: Callable[..., float], *keywords: Any) -> Any:
    figures = np.vectorize(function, otypes=[float])(*keywords)
    return figures if figures.ndim else float(figures)


def _normalized_misadjustment(energy: Array, order: int, step: float, eps: float) -> float:
    energy = energy[energy > 0]
    if not len(energy):
        return 0.0
    share = energy / (energy + eps)
    margin = 2 * share.mean() - step * np.mean(share**2)
    if margin <= 0:
        return np.inf
    settled = step * energy.mean() * np.mean(share**2 / energy) / margin
    # Each sample's noise is fitted once more for each further order, from what the last fit left.
    left = (1 - step * share.mean()) ** np.arange(1, order)
    return float(settled * (1 + 2 * np.sum(left * (1 - np.arange(1, order) / order))))


def _survives(step: float, data: Regressors) -> bool:
    from tapwise import LMS, DivergenceError

    noise = np.random.default_rng(0).choice([-1.0, 1.0], len(data.x))
    f = LMS(data.taps, inputs=data.inputs, step=step, dtype=data.x.dtype)
    try:
        excess = f.process(data.x, noise).output
    except DivergenceError:
        return False
    with np.errstate(over="ignore"):
        return bool(np.nanmean(np.abs(excess) ** 2) < _TOLERATED_MISADJUSTMENT)


def _largest(holds: Callable[[float], bool], low: float, high: float, halvings: int) -> float:
    """Return the largest value for which `holds`, by bisection on a logarithmic scale."""
    for _ in range(halvings):
        middle = np.sqrt(low) * np.sqrt(high)
        low, high = (middle, high) if holds(middle) else (low, middle)
    return float(low)
