"""Active noise control."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._parameters import Number, Setting, frozen
from tapwise._samples import as_numbers, convert

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

MAX_PATH = 1 << 16
_PATH_PADDING = 16  # as in csrc/filters/filtered_x.c


class Response(Setting):
    """An impulse response, or one per channel; the kernel gets its length."""

    def check(self, value: Any, channels: int | None) -> NDArray[Any] | None:
        if value is None:
            return None
        taps = as_numbers(value, self.name, allow_complex=True)
        taps = convert(taps, complex if taps.dtype.kind == "c" else float)
        if taps.ndim == 2 and taps.shape[1] == 1 and len(taps) != channels:
            taps = taps[:, 0]
        if not taps.ndim or taps.shape[:-1] not in ((), (channels,)):
            each = f" or ({channels}, M)" if channels else ""
            raise ValueError(f"{self.name} must have shape (M,){each}, not {taps.shape}")
        if not 1 <= taps.shape[-1] <= MAX_PATH:
            raise ValueError(
                f"{self.name} must have 1 to {MAX_PATH:,} taps, not {taps.shape[-1]:,}"
            )
        if not (np.isfinite(taps).all() and taps.any(axis=-1).all()):
            raise ValueError(f"{self.name} must be finite, and not all zero")
        return frozen(taps, taps.dtype)

    def encode(self, value: NDArray[Any]) -> float:
        return float(value.shape[-1])

    def is_per_channel(self, value: NDArray[Any]) -> bool:
        return value.ndim > 1


class FilteredXLMS(Filter):
    """Filtered-x LMS: cancels noise at a microphone through a loudspeaker, plant included.

    `x` is the reference and `d` the noise as it would reach the microphone. The output is what
    the loudspeaker brings there, ``secondary_path * (weights * x)``, and the error is what is left
    to hear. With ``v = estimate * x``, the update is
    ``w += step * e * conj(v) / (eps + v . conj(v))``. `process` simulates the plant, and
    `drive` controls a real one.

    Parameters
    ----------
    taps : int, optional
        Length of the controller.
    secondary_path : array_like
        The impulse response from the loudspeaker to the microphone; or one row per channel.
    estimate : array_like, optional
        What the controller takes that response to be; by default it is exact. The filter
        converges where their phases differ by less than 90 degrees.
    step : float, optional
        The path's delay limits it. By default ``0.5 / (1 + delay)``, where the delay is the
        estimate's centre of energy.
    eps, leakage : float, optional
        As in `NLMS`. Leakage limits the loudspeaker's effort.
    **shared
        `inputs` (references), `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(3000)
    >>> f = tw.FilteredXLMS(2, secondary_path=[0, 0, 0.5])
    >>> y, e = f.process(x, np.convolve(x, [0, 0, 1, -0.25])[:3000])
    >>> f.weights.round(3)
    array([ 2. , -0.5])
    """

    _kernel = "filtered_x"
    _kernel_switches = ("live",)
    secondary_path = Response()
    estimate = Response()
    step = Number("(0, 2)", optional=True)
    eps = Number("[0, inf)", optional=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        secondary_path: ArrayLike,
        estimate: ArrayLike | None = None,
        step: ArrayLike | None = None,
        eps: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        paths: dict[str, Any] = {"secondary_path": secondary_path, "estimate": estimate}
        super().__init__(taps, step=step, eps=eps, leakage=leakage, **paths, **shared)

    def drive(self, x: ArrayLike, error: ArrayLike, adapt: ArrayLike = True) -> NDArray[Any]:
        """Learn from a real microphone, and return what the loudspeaker is to play.

        Parameters
        ----------
        x, error : array_like
            The reference and the error microphone, recorded at the same instants.
        adapt : bool or array_like of bool
            Whether to learn, for all samples or for each.

        Returns
        -------
        ndarray
            ``-(weights * x)``, and zero while a missing `x` is in the filter. `secondary_path` is
            the way from this result to `error`, with the delay of all buffers between them.

        Examples
        --------
        >>> import tapwise as tw
        >>> f = tw.FilteredXLMS(1, secondary_path=[0, 1], weights=[0.5])
        >>> f.drive([1.0, 2.0], [0.0, 0.0])
        array([-0.5, -1. ])
        """
        self._set_parameter("live", 1.0)
        try:
            speaker = self.process(x, error, adapt).output
        finally:
            self._set_parameter("live", 0.0)
        speaker[np.isnan(speaker)] = 0
        return np.negative(speaker, out=speaker)

    def _complete_settings(self) -> None:
        super()._complete_settings()
        if self.secondary_path is None:
            raise TypeError("secondary_path must be an impulse response, not None")
        if self.estimate is None:
            self._settings["estimate"] = self.secondary_path
        for name in ("secondary_path", "estimate"):
            as_numbers(self._settings[name], name, allow_complex=self._dtype.kind == "c")
        if self.step is None:
            steps = self._steps_for_delay()
            self._settings["step"] = frozen(steps, float) if steps.ndim else float(steps)

    def _steps_for_delay(self) -> NDArray[np.float64]:
        power = abs(self.estimate) ** 2
        return np.asarray(0.5 / (1 + power @ np.arange(power.shape[-1]) / power.sum(axis=-1)))

    def _safe_step(self, x: NDArray[Any]) -> float:
        return float(self._steps_for_delay().min())

    def _kernel_table(self) -> NDArray[np.float64]:
        per_norm = 1 / np.linalg.norm(self.estimate, axis=-1, keepdims=True)
        parts = [per_norm]
        for taps in (self.secondary_path, self.estimate * per_norm):
            parts += [taps.real, np.zeros(_PATH_PADDING), taps.imag, np.zeros(_PATH_PADDING)]
        rows = max(len(np.atleast_2d(part)) for part in parts)
        return np.hstack([np.broadcast_to(part, (rows, part.shape[-1])) for part in parts])
