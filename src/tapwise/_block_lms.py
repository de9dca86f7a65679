"""Block LMS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tapwise._filter import Filter, SharedKeywords
from tapwise._lms import overshoot_free_step
from tapwise._parameters import Number, Size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

MAX_BLOCK = 1 << 30


class BlockLMS(Filter):
    """LMS that updates once a block, by the sum ``step * sum(e * conj(x))`` over its samples.

    Outputs are not delayed, and calls need not be whole blocks. Samples that are not learned
    from do not count towards a block.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    block : int
        Samples per update. 1 is `LMS`.
    step : float
        As for `LMS`, and also below 2 / (block * the input's largest eigenvalue).
    normalize : float, optional
        If given, each sample's term is divided by ``normalize + x . conj(x)``. A step under
        2 / block is then stable on any input.
    leakage : float
        Each update first multiplies the weights by ``1 - step * leakage``.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import tapwise as tw
    >>> tw.BlockLMS(1, block=2, step=0.25).process([1, 1, 1], [1, 1, 1]).output
    array([0. , 0. , 0.5])
    """

    block = Size(MAX_BLOCK)
    step = Number("(0, inf)")
    normalize = Number("[0, inf)", optional=True, fixed=True)
    leakage = Number("[0, inf)")

    def __init__(
        self,
        taps: int | None = None,
        *,
        block: int,
        step: ArrayLike,
        normalize: ArrayLike | None = None,
        leakage: ArrayLike = 0.0,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(
            taps, block=block, step=step, normalize=normalize, leakage=leakage, **shared
        )

    @property
    def _kernel(self) -> str:
        return "lms" if self.block == 1 and self.normalize is None else "block_lms"

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        step = overshoot_free_step(self, x) if self.normalize is None else 1.0
        return step and step / self.block
