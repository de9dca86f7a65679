"""Relatives of NLMS that converge faster: on sparse systems, and on coloured input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tapwise._filter import Filter, SharedKeywords
from tapwise._lms import check_normalised_step
from tapwise._parameters import Number, Size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

MAX_ORDER = 512


class IPNLMS(Filter):
    """Improved proportionate NLMS: large weights get large steps, which suits sparse systems.

    ``w += step * e * k * conj(x) / (eps + sum(k * abs(x)**2))``, where
    ``k = (1 - alpha) / 2 + (1 + alpha) / 2 * abs(w) / mean(abs(w))``.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        Between 0 and 2, as for `NLMS`.
    alpha : float
        -1 is NLMS; towards 1 the steps become wholly proportionate.
    eps : float, optional
        As for `NLMS`. The papers' regulariser is ``eps`` over the number of weights.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> f = tw.IPNLMS(256)
    >>> y, e = f.process(x, 0.5 * np.r_[np.zeros(100), x[:-100]])
    >>> print(f.weights[100].round(2))
    0.5
    """

    _kernel = "ipnlms"
    step = Number("(0, inf)")
    alpha = Number("[-1, 1)")
    eps = Number("[0, inf)", optional=True)

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike = 0.5,
        alpha: ArrayLike = -0.5,
        eps: ArrayLike | None = None,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, alpha=alpha, eps=eps, **shared)

    def _complete_settings(self) -> None:
        super()._complete_settings()
        check_normalised_step(self)

    def _safe_step(self, x: NDArray[Any]) -> float:
        return 1.0


class AffineProjection(Filter):
    """Affine projection: NLMS on the last `order` samples at once, which undoes the input's colour.

    ``w += step * X^H (X X^H + eps I)^-1 (d - X w)``, where the rows of X are the last `order`
    regressors that were learned from.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    order : int
        1 is NLMS. Higher orders converge faster on speech and other coloured input, and leave
        more noise in the weights.
    step : float
        Between 0 and 2.
    eps : float, optional
        As for `NLMS`.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> f = tw.AffineProjection(inputs=2, order=2, step=1, eps=0)
    >>> y, e = f.process([[1, 0], [1, 1]], [2, 5])
    >>> f.weights
    array([2., 3.])
    """

    order = Size(MAX_ORDER)
    step = Number("(0, inf)")
    eps = Number("[0, inf)", optional=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        order: int = 4,
        step: ArrayLike = 0.25,
        eps: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, order=order, step=step, eps=eps, leakage=leakage, **shared)

    @property
    def _kernel(self) -> str:
        return "nlms" if self.order == 1 else "affine_projection"

    def _complete_settings(self) -> None:
        super()._complete_settings()
        check_normalised_step(self)

    def _safe_step(self, x: NDArray[Any]) -> float:
        return 1.0
