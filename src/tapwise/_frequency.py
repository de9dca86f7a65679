"""Long filters that adapt once per block, in the frequency domain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import MAX_WEIGHTS, Filter, SharedKeywords
from tapwise._lms import peak_energy
from tapwise._parameters import Choice, Number, Size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

MAX_BLOCK = 1 << 18
SMALLEST_TRANSFORM = 64  # a partition takes the memory of at least this many taps


class PartitionedFilter(Filter):
    """The sizes of a filter built on csrc/engine/partitioned.h."""

    block = Size(MAX_BLOCK)

    def _complete_settings(self) -> None:
        name = type(self).__name__
        if self.taps is None:
            raise TypeError(f"{name} needs taps; for rows of regressors, use NLMS or RLS")
        super()._complete_settings()
        partitions = -(-self.taps // self.block) * (self.inputs or 1)
        most = 2 * MAX_WEIGHTS // max(self.block, SMALLEST_TRANSFORM)
        if partitions > most:
            raise ValueError(
                f"{name} takes at most {most:,} partitions (inputs times taps / block) "
                f"at block {self.block:,}, not {partitions:,}; choose a block nearer to taps"
            )


class FrequencyDomainLMS(PartitionedFilter):
    """Partitioned overlap-save LMS, normalised per frequency bin.

    The weights change once per block. Chunks may have any length, and outputs are not delayed.

    Parameters
    ----------
    taps : int
        Length of the delay line.
    block : int, optional
        Samples per update and taps per partition. By default `taps`, kept within 16 to 256.
    step : float, optional
        When normalised, between 0 and 2, and 1 by default. Otherwise required: the filter is then
        block LMS, ``w += step * sum(e * conj(x))`` over each block.
    eps : float, optional
        Added to each bin's energy over the taps. By default it follows the input's level.
    normalized : bool
        Whether each bin's step is divided by its energy.
    constrained : bool
        False saves two transforms in all partitions but the first and the last. The filter then
        varies within each block, and `weights` is its average.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(50_000)
    >>> f = tw.FrequencyDomainLMS(1024)
    >>> y, e = f.process(x, 0.5 * np.r_[np.zeros(700), x[:-700]])
    >>> print(f.weights[700].round(3))
    0.5
    """

    _kernel = "frequency_lms"
    step = Number("(0, inf)")
    eps = Number("[0, inf)", optional=True)
    normalized = Choice(False, True)
    constrained = Choice(False, True)

    def __init__(
        self,
        taps: int,
        *,
        block: int | None = None,
        step: ArrayLike | None = None,
        eps: ArrayLike | None = None,
        normalized: bool = True,
        constrained: bool = True,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        if step is None and not normalized:
            raise TypeError("give a step: without normalisation, none suits every input")
        if block is None:
            block = min(max(Filter.taps.check(taps, None) or 0, 16), 256)
        super().__init__(
            taps,
            block=block,
            step=1.0 if step is None else step,
            eps=eps,
            normalized=normalized,
            constrained=constrained,
            **shared,
        )

    def _complete_settings(self) -> None:
        super()._complete_settings()
        if self.normalized and np.max(self.step) >= 2:
            raise ValueError(f"step must be below 2, where it is stable, not {np.max(self.step)}")
        if not self.normalized and self.eps is not None:
            raise ValueError("eps has no effect with normalized=False; leave it out")

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        if self.normalized:
            return None
        # No bin's power, summed over the partitions, can be more than this.
        span = self.taps + 2 * self.block
        power = 4 * self.block * peak_energy(x, span) * max(span / len(x), 1)
        return 1 / power if 0 < power < np.inf else None


class EchoCanceller(PartitionedFilter):
    """Removes a loudspeaker's echo from a microphone signal, with nothing to tune.

    In ``process(x, d)``, `x` is what the loudspeaker played and `d` what the microphone heard; the
    error is the cleaned microphone signal, aligned with `d`. It holds through double talk, and
    follows a changed room, volume or clock. Until it has found an echo, its weights are zero and
    the microphone passes unchanged.

    Parameters
    ----------
    taps : int
        Samples of echo to cover, any delay included: a quarter of a second suits most rooms.
        `estimate_delay` finds a long delay, to be taken out first.
    block : int
        Samples per update. Chunks may have any length, and outputs are not delayed.
    **shared
        `inputs` (loudspeakers), `channels` (microphones), `dtype`, `weights` and `workers`; see
        `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> far = np.random.default_rng(0).standard_normal(80_000)
    >>> mic = 0.5 * np.r_[np.zeros(700), far[:-700]]
    >>> clean = tw.EchoCanceller(1024).process(far, mic).error
    >>> print(clean[-8000:].std() < 0.001)
    True
    """

    _kernel = "echo"

    def __init__(
        self, taps: int = 4096, *, block: int = 256, **shared: Unpack[SharedKeywords]
    ) -> None:
        super().__init__(taps, block=block, **shared)
