"""The class that pyroomacoustics' filters, and users' own, derive from."""

import numpy as np

from tapwise._filter import MAX_WEIGHTS
from tapwise._parameters import whole_number
from tapwise.dropin._bridge import Shifter
from tapwise.dropin._translated import Translated


class AdaptiveFilter(Shifter, Translated):
    """A filter that learns nothing. It counts samples in `n`, and holds the last in `x` and `d`.

    Parameters
    ----------
    length : int
        The number of taps. `w` and `x` have the newest sample's first.
    """

    _slots = ("w", "n", "length", "_block", "_buffers")

    def __init__(self, length: int) -> None:
        self.length = whole_number(length, "length", MAX_WEIGHTS)
        self.reset()

    def reset(self) -> None:
        """Forget all samples, and set the weights to zero."""
        self.n = 0
        self.w = np.zeros(self.length)
        self._buffers = np.zeros(self.length + max(self._block - 1, 0)), np.zeros(self._block or 1)
        self._detach()
        for name in (*self._mirrors, "_handed_out"):
            self.__dict__.pop(name, None)

    def name(self) -> str:
        """Return the name of the class."""
        return type(self).__name__
