"""Recursive least squares, by the sample and by the block."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from tapwise._block_lms import MAX_BLOCK
from tapwise._doubles import Array
from tapwise._parameters import whole_number
from tapwise.dropin._bridge import Updater
from tapwise.dropin._least_squares import (
    MAX_RLS_WEIGHTS,
    RLS_PARAMETERS,
    rls_mirrors,
)

from .adaptive_filter import AdaptiveFilter
from .data_structures import Buffer


def _as_buffer(values: Array) -> Buffer:
    """Return a read-only copy, so that a write that would be lost raises."""
    buffer = Buffer(len(values))
    buffer.buf[:], buffer.head = values, 0
    buffer.buf.flags.writeable = False
    return buffer


class RLS(Updater, AdaptiveFilter):
    """RLS with the forgetting factor `lmbd`. The inverse correlation `P` starts as ``I / delta``.

    It works in float64, whatever `dtype` is.
    """

    _kernel = "rls"
    _direct: ClassVar = {"lmbd": "forgetting"}
    _fixed: ClassVar = RLS_PARAMETERS

    P: Any
    _factor, P = rls_mirrors()

    def __init__(
        self, length: int, lmbd: float = 0.999, delta: float = 10, dtype: DTypeLike = np.float32
    ) -> None:
        self.lmbd = lmbd
        self.lmbd_inv = 1 / lmbd
        self.delta = delta
        self.dtype = dtype
        super().__init__(whole_number(length, "length", MAX_RLS_WEIGHTS))

    def reset(self) -> None:
        """Forget all samples, and set the weights to zero."""
        if not self.delta > 0:
            raise ValueError(f"delta must be positive, not {self.delta}")
        super().reset()
        self.P = np.identity(self.length) / self.delta
        if not self._block:
            self.d = 0.0

    @property
    def x(self) -> Buffer:
        """The input samples that the filter holds, newest first."""
        window = self._buffers[0]
        if self._block:
            return _as_buffer(window[self._block - self.n % self._block :])
        return _as_buffer(window if self.n else window[1:])


class BlockRLS(RLS):
    """RLS that learns from `L` samples at a time (by default `length`), with the same results."""

    def __init__(
        self,
        length: int,
        lmbd: float = 0.999,
        delta: float = 10,
        dtype: DTypeLike = np.float32,
        L: int | None = None,
    ) -> None:
        self.block = length if L is None else L
        super().__init__(length, lmbd, delta, dtype)

    def reset(self) -> None:
        """Forget all samples, and set the weights to zero."""
        self._block = whole_number(self.block, "L", MAX_BLOCK)
        super().reset()

    @property
    def d(self) -> Buffer:
        """The targets that wait for their block to fill, newest first."""
        return _as_buffer(self._buffers[1][self._block - self.n % self._block :])
