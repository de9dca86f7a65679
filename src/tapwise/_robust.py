"""Relatives of LMS that reshape the error, for impulsive or light-tailed noise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._lms import check_normalised_step, overshoot_free_step
from tapwise._parameters import Choice, Number

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack


class SignLMS(Filter):
    """LMS with signs for the error, the input or both: ``w += step * sign(e) * conj(x)`` and so on.

    The sign of a complex number is ``sign(real) + 1j * sign(imag)``.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        With the error's sign the weights cannot run away, but they jitter by about a step.
    sign : {"error", "data", "both"}
        What is replaced by its sign. The error's sign makes impulsive noise harmless.
    normalize : float, optional
        If given, the step is divided by ``normalize + x . conj(x)``.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> tw.SignLMS(1, step=0.25).process([1, 1, 1], [9, 9, 9]).output
    array([0.  , 0.25, 0.5 ])
    """

    step = Number("(0, inf)")
    sign = Choice("error", "data", "both")
    normalize = Number("[0, inf)", optional=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike,
        sign: str = "error",
        normalize: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, sign=sign, normalize=normalize, leakage=leakage, **shared)

    @property
    def _kernel(self) -> str:
        return "sign_error" if self.sign == "error" else "sign_data"


class LMF(Filter):
    """Least mean fourth: ``w += step * abs(e)**2 * e * conj(x)``.

    It settles lower than LMS in light-tailed noise (uniform, binary, tonal), and slows down as the
    error shrinks.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        Required unless `normalized`, where it is 0.5 by default. No step keeps the plain rule
        stable against every error; the normalised one, with the default `eps`, is stable below 2.
    normalized : bool
        Divide the update by ``eps + x . conj(x)``.
    eps : float, optional
        For the normalised rule. By default it follows the input's level, and the update is also
        divided by ``eps + x . conj(x) + abs(e)**2``, which frees it from the signals' scale.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> tw.LMF(1, step=0.125).process([1, 1, 1], [2, 2, 2]).output
    array([0.   , 1.   , 1.125])
    """

    step = Number("(0, inf)")
    normalized = Choice(False, True)
    eps = Number("[0, inf)", optional=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike | None = None,
        normalized: bool = False,
        eps: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        if not normalized and step is None:
            raise TypeError("LMF needs a step, unless normalized=True")
        step = 0.5 if step is None else step
        super().__init__(taps, step=step, normalized=normalized, eps=eps, leakage=leakage, **shared)

    def _complete_settings(self) -> None:
        super()._complete_settings()
        if self.normalized:
            check_normalised_step(self)
        elif self.eps is not None:
            raise ValueError("eps has no effect unless normalized=True; leave it out")

    @property
    def _kernel(self) -> str:
        return "nlmf" if self.normalized else "lmf"

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        return 1.0 if self.normalized and self.eps is None else None


class GMCC(Filter):
    """Generalised maximum correntropy, which all but ignores large errors.

    ``w += step * exp(-sharpness * abs(e)**shape) * abs(e)**(shape - 2) * e * conj(x)``

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        At the default shape, as for `LMS`.
    shape : float
        Small errors are treated as by LMS at 2, by `LMF` at 4 and by `SignLMS` at 1.
    sharpness : float
        Errors well above ``sharpness ** (-1 / shape)`` count as outliers. Keep that above the
        errors from which the filter has to start, or it will learn nothing.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> f = tw.GMCC(1, step=0.5, sharpness=0.1, weights=[1])
    >>> y, e = f.process([1, 1], [1, 100])
    >>> f.weights
    array([1.])
    """

    _kernel = "gmcc"
    step = Number("(0, inf)")
    shape = Number("(0, inf)")
    sharpness = Number("[0, inf)")
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike,
        sharpness: ArrayLike,
        shape: ArrayLike = 2.0,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(
            taps, step=step, shape=shape, sharpness=sharpness, leakage=leakage, **shared
        )

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        return overshoot_free_step(self, x) if np.all(self.shape == 2) else None


class Llncosh(Filter):
    """Least log hyperbolic cosine: ``w += step * tanh(sharpness * e) * conj(x)``.

    It is LMS with a step of ``step * sharpness`` for small errors, and sign-error LMS for large
    ones. A complex error keeps its phase, and its magnitude goes through tanh.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        The weights cannot run away; they settle if ``step * sharpness`` would suit `LMS`.
    sharpness : float
        One over the error at which the update levels off.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> tw.Llncosh(1, step=0.25).process([1, 1, 1], [99, 99, 99]).output
    array([0.  , 0.25, 0.5 ])
    """

    _kernel = "llncosh"
    step = Number("(0, inf)")
    sharpness = Number("(0, inf)")
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike,
        sharpness: ArrayLike = 1.0,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, sharpness=sharpness, leakage=leakage, **shared)
