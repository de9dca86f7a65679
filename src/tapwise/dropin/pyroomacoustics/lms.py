"""NLMS and block LMS."""

from typing import Any, ClassVar

import numpy as np

from tapwise._block_lms import MAX_BLOCK
from tapwise._parameters import whole_number
from tapwise.dropin._bridge import Updater

from .adaptive_filter import AdaptiveFilter


class NLMS(Updater, AdaptiveFilter):
    """``w += mu * e * x / (x @ x)``, skipped while `x` is all zeros."""

    _kernel = "nlms"
    _direct: ClassVar = {"mu": "step"}
    _fixed: ClassVar = {"leakage": 0, "eps": 0}

    def __init__(self, length: int, mu: float = 0.5) -> None:
        self.mu = mu
        super().__init__(length)


class BlockLMS(NLMS):
    """LMS, or with `nlms` NLMS, whose updates are summed and applied every `L` samples."""

    _kernel = "block_lms"
    _derived = ("nlms",)

    def __init__(self, length: int, mu: float = 0.01, L: int = 1, nlms: bool = False) -> None:
        self.nlms = nlms
        self.L = L
        super().__init__(length, mu)

    def reset(self) -> None:
        """Forget all samples, and set the weights to zero. A new `L` counts from here."""
        self._block = whole_number(self.L, "L", MAX_BLOCK)
        super().reset()

    def _parameters(self) -> dict[str, Any]:
        normalize = 0 if self.nlms else np.nan
        return {"step": self.mu, "leakage": 0, "normalize": normalize, "block": self._block}
