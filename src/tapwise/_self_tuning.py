"""Relatives of LMS that tune their own step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._parameters import Choice, Number

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack


class GNGD(Filter):
    """Generalised normalised gradient descent: `NLMS` whose `eps` adapts to lower the error.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        As for `NLMS`. A step that is too large for the noise is offset by a growing `eps`.
    eps : float, optional
        By default it moves in proportion to the input's level, and never below `NLMS`'s default.
        A number is the start of the textbook rule, which has no bounds.
    rate : float
        How fast `eps` adapts.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(500)
    >>> f = tw.GNGD(2)
    >>> y, e = f.process(x, np.convolve(x, [0.5, -0.3])[:500])
    >>> f.weights.round(6)
    array([ 0.5, -0.3])
    """

    _kernel = "gngd"
    step = Number("(0, inf)")
    eps = Number("[0, inf)", optional=True, fixed=True)
    rate = Number("[0, inf)")
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike = 1.0,
        eps: ArrayLike | None = None,
        rate: ArrayLike = 0.1,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, step=step, eps=eps, rate=rate, leakage=leakage, **shared)

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        return 1.0 if self.eps is None else None


class VariableStepLMS(Filter):
    """LMS whose step follows the gradient of the squared error: large to learn, small to settle.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    step : float
        The first step; see `current_step` for the latest.
    rule : {"ang", "benveniste", "mathews"}
        How the effect of the step on the weights is estimated: from a fading sum of past
        updates, exactly, or from the last update alone (the cheapest and the noisiest).
    rate : float, optional
        A number gives the textbook rule, ``step += rate * slope``. By default the step changes
        by a small share of itself, which suits any signal level.
    min_step : float, optional
        By default a hundredth of `step`.
    max_step : float, optional
        By default ``1 / (x . conj(x))``, so that no update overshoots.
    smoothing : float
        How slowly the sum of the "ang" rule fades.
    lagged : bool
        Take the slope of "ang" and "benveniste" along the previous regressor, as padasip does,
        instead of the present one.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``, for the first step.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 20_000))
    >>> f = tw.VariableStepLMS(8, step=0.05)
    >>> y, e = f.process(x, x + 0.1 * noise)
    >>> f.current_step < 0.005
    True
    """

    step = Number("(0, inf)", fixed=True)
    rule = Choice("mathews", "ang", "benveniste")
    rate = Number("[0, inf)", optional=True)
    min_step = Number("(0, inf)")
    max_step = Number("(0, inf)", optional=True)
    smoothing = Number("[0, 1)")
    lagged = Choice(False, True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        step: ArrayLike,
        rule: str = "ang",
        rate: ArrayLike | None = None,
        min_step: ArrayLike | None = None,
        max_step: ArrayLike | None = None,
        smoothing: ArrayLike = 0.95,
        lagged: bool = False,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        if min_step is None:
            min_step = type(self).step.check(step, shared.get("channels")) / 100
        super().__init__(
            taps,
            step=step,
            rule=rule,
            rate=rate,
            min_step=min_step,
            max_step=max_step,
            smoothing=smoothing,
            lagged=lagged,
            leakage=leakage,
            **shared,
        )

    def _complete_settings(self) -> None:
        super()._complete_settings()
        if self.max_step is not None and np.any(self.min_step > self.max_step):
            raise ValueError(f"min_step, {self.min_step}, is above max_step, {self.max_step}")

    @property
    def _kernel(self) -> str:
        return "mathews" if self.rule == "mathews" else "variable_step"

    @property
    def current_step(self) -> Any:
        """The step of the latest update; one for each channel, if there are channels."""
        latest = self._state()["memory"][:, 0]
        steps = np.where(latest != 0, latest, self.step)
        return steps if self.channels else float(steps[0])
