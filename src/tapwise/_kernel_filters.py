"""Nonlinear filters with a Gaussian kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._learning import predict_variance
from tapwise._parameters import Number, Size
from tapwise._samples import convert

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack


class KernelFilter(Filter):
    """A sum of Gaussians around stored inputs, the centres; `weights` are their heights."""

    _max_weights = 100_000
    width = Number("[1e-150, 1e150]", fixed=True)
    budget = Size(1_000_000)

    @property
    def _weights_shape(self) -> tuple[int, ...]:
        return (self.channels, self.budget) if self.channels else (self.budget,)

    @property
    def n_centres(self) -> Any:
        """How many centres are in use; one count per channel if there are channels."""
        counts = self._state()["size"][:, 0].astype(int)
        return counts if self.channels else int(counts[0])

    @property
    def centres(self) -> NDArray[np.float64]:
        """A read-only copy of the centres, one for each of `weights`; zeros for those not in use.

        Each has the shape that a linear filter's weights would have.
        """
        centres = self._state()["centres"].reshape(-1, self._size, self.budget).swapaxes(1, 2)
        own = [size for size in (self.inputs, self.taps) if size is not None]
        centres = centres.reshape(*self._weights_shape, *own)
        centres.flags.writeable = False
        return centres

    def _checked_weights(self, weights: ArrayLike) -> NDArray[Any]:
        array = super()._checked_weights(weights)
        unused = np.arange(self.budget) >= np.expand_dims(self.n_centres, -1)
        if array[unused].any():
            raise ValueError(
                "a kernel filter's weights belong to its centres, so those past the first "
                f"n_centres ({self.n_centres}) must be zero"
            )
        return array


class KRLST(KernelFilter):
    """The kernel RLS tracker: Gaussian-process regression on a budget, with forgetting.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    width : float
        Of the kernel ``exp(-distance**2 / (2 * width**2))``, in the units of `x`. The typical
        distance between two regressors is a good first try.
    budget : int
        The most centres to keep, up to 5,000. Time per sample grows with its square.
    noise : float
        The variance of the noise in `d`, as a share of the signal's; at least 1e-8.
    forgetting : float
        Below 1, what was learned fades back to the prior, by this factor per sample.
    signal_variance : float, optional
        The prior variance of the function. It scales `variance` and nothing else. By default it
        is estimated from the errors so far, by maximum likelihood.
    **shared
        `inputs`, `channels`, `dtype` (real) and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).uniform(-3, 3, 500)
    >>> f = tw.KRLST(1, width=1.0, budget=20)
    >>> _ = f.process(x, np.sin(x))
    >>> f.predict([1.0]).round(2)
    array([0.84])
    """

    _kernel = "krlst"
    budget = Size(5000)
    noise = Number("[1e-8, 1e100]", fixed=True)
    forgetting = Number("(0, 1]")
    signal_variance = Number("(0, inf)", optional=True)

    def __init__(
        self,
        taps: int | None = None,
        *,
        width: ArrayLike,
        budget: int = 100,
        noise: ArrayLike = 1e-2,
        forgetting: ArrayLike = 1.0,
        signal_variance: ArrayLike | None = None,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(
            taps,
            width=width,
            budget=budget,
            noise=noise,
            forgetting=forgetting,
            signal_variance=signal_variance,
            **shared,
        )

    def variance(self, x: ArrayLike, *, include_noise: bool = False) -> NDArray[Any]:
        """The variance of ``predict(x)`` about the true function. Changes nothing.

        Parameters
        ----------
        x : array_like
            As for `predict`.
        include_noise : bool
            Give the variance about a new, noisy measurement instead.
        """
        return predict_variance(
            self, convert(self._layout.inputs_from(x), self.dtype), include_noise
        )


class QKLMS(KernelFilter):
    """Quantised kernel LMS: cheaper per centre than `KRLST`, and slower to converge.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    width : float
        Of the kernel ``exp(-distance**2 / (2 * width**2))``, in the units of `x`.
    step : float
        The share of each error that is learned, below 2.
    radius : float, optional
        An input this near a centre updates that centre instead of becoming one. A quarter of
        `width` by default; 0 gives plain kernel LMS.
    budget : int
        The most centres to keep, up to 1,000,000. Once they are used up, the nearest centre learns
        from every input.
    **shared
        `inputs`, `channels`, `dtype` (real) and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> f = tw.QKLMS(1, width=1.0, radius=0.5)
    >>> _ = f.process([0.0, 0.1, 5.0], [1.0, 1.0, -1.0])
    >>> f.centres[: f.n_centres].ravel()
    array([0., 5.])
    """

    _kernel = "qklms"
    step = Number("(0, 2)")
    radius = Number("[0, inf)", optional=True)

    def __init__(
        self,
        taps: int | None = None,
        *,
        width: ArrayLike,
        step: ArrayLike = 0.5,
        radius: ArrayLike | None = None,
        budget: int = 1000,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(taps, width=width, step=step, radius=radius, budget=budget, **shared)
