"""One complex LMS filter per frequency band."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array
from tapwise._parameters import whole_number
from tapwise._results import DivergenceWarning

from ._subbands import learn_frame

MAX_SUBBAND_WEIGHTS = 1 << 28  # taps times bands; they then take 2 GiB


def hermitian(X: Array) -> Array:
    """Return the conjugate transpose."""
    return np.conj(X).T


class SubbandLMS:
    """NLMS, or LMS, in each band. The output of band k is ``vdot(W[:, k], X[:, k])``.

    Parameters
    ----------
    num_taps, num_bands : int
        The shape of the weights `W` and of the past inputs `X`, which are complex64.
    mu : float or array_like
        The step, for all bands or for each.
    nlms : bool
        Whether to normalise it.
    """

    def __init__(
        self, num_taps: int, num_bands: int, mu: ArrayLike = 0.5, nlms: bool = True
    ) -> None:
        self.num_bands = whole_number(num_bands, "num_bands", MAX_SUBBAND_WEIGHTS)
        self.num_taps = whole_number(num_taps, "num_taps", MAX_SUBBAND_WEIGHTS // self.num_bands)
        self.mu, self.nlms = mu, nlms
        self.reset()

    def reset(self) -> None:
        """Forget all frames, and set the weights to zero."""
        self.W = np.zeros((self.num_taps, self.num_bands), np.complex64)
        self.X = np.zeros_like(self.W)
        self.D: Any = np.zeros(self.num_bands, np.complex64)
        self.E = np.zeros_like(self.D)
        self._diverged = False

    def update(self, X_n: ArrayLike, D_n: ArrayLike) -> None:
        """Learn from one frame of the input's spectrum `X_n` and of the target's `D_n`."""
        if learn_frame(self, X_n, D_n) and not self._diverged:
            self._diverged = True
            warnings.warn("a band diverged; its step is too large", DivergenceWarning, stacklevel=2)
