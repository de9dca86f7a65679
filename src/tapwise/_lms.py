"""LMS and normalised LMS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._parameters import Number
from tapwise._samples import convert

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack


def peak_energy(x: NDArray[Any], taps: int) -> float:
    """The largest energy of any regressor of `x`, found a piece at a time."""
    piece = max((1 << 20) // max(x[:1].size, 1), taps)
    peak = 0.0
    for start in range(0, len(x), piece):
        part = convert(x[max(start - taps, 0) : start + piece], np.complex128)
        with np.errstate(all="ignore"):
            power = np.where(np.isfinite(part), abs(part) ** 2, 0).reshape(len(part), -1)
            total = np.cumsum(power.sum(axis=1))
            total[taps:] -= total[:-taps].copy()
        peak = max(peak, float(np.nanmax(total)))
    return peak


def overshoot_free_step(f: Any, x: NDArray[Any]) -> float | None:
    """The step at which no LMS update of the leaky filter `f` overshoots on `x`."""
    # A short call sees only part of each regressor.
    taps = f.taps or 1
    energy = peak_energy(x, taps) * max(taps / len(x), 1) + np.max(f.leakage)
    return 1 / energy if 0 < energy < np.inf else None


def check_normalised_step(f: Any) -> None:
    """Refuse a step that must diverge. With a number for `eps`, a larger one may be stable."""
    if f.eps is None and np.max(f.step) >= 2:
        raise ValueError(
            f"step must be below 2, where {type(f).__name__} is stable, not {np.max(f.step)}"
        )


class LMS(Filter):
    """Least mean squares: ``w += step * e * conj(x)``.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        Stable below about 2 / (weights * input power). `NLMS` needs no such tuning.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> tw.LMS(1, step=0.5).process([1, 1], [1, 1]).output
    array([0. , 0.5])
    """

    _kernel = "lms"
    step = Number("(0, inf)")
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, leakage=leakage, **shared)

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        return overshoot_free_step(self, x)


class NLMS(Filter):
    """Normalised LMS: ``w += step * e * conj(x) / (eps + x . conj(x))``.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        Between 0 and 2. 1 converges fastest; smaller steps leave less noise in the weights.
    eps : float, optional
        By default it follows the input's level, so that neither scale, silence nor hiss
        upsets the filter. A number gives the textbook rule.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(500)
    >>> f = tw.NLMS(2)
    >>> y, e = f.process(x, np.convolve(x, [0.5, -0.25])[:500])
    >>> f.weights.round(3)
    array([ 0.5 , -0.25])
    """

    _kernel = "nlms"
    step = Number("(0, inf)")
    eps = Number("[0, inf)", optional=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike = 0.5,
        eps: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, eps=eps, leakage=leakage, **shared)

    def _complete_settings(self) -> None:
        super()._complete_settings()
        check_normalised_step(self)

    def _safe_step(self, x: NDArray[Any]) -> float:
        return 1 / (1 + float(np.max(self.leakage)))
