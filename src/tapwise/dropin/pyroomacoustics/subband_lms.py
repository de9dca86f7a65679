"""One complex LMS filter per frequency band."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array
from tapwise.dropin._bridge import Engine

_EPS = 1e-6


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
        self.num_taps, self.num_bands = num_taps, num_bands
        self.mu, self.nlms = mu, nlms
        self.reset()

    def reset(self) -> None:
        """Forget all frames, and set the weights to zero."""
        self.W = np.zeros((self.num_taps, self.num_bands), np.complex64)
        self.X = np.zeros_like(self.W)
        self.D: Any = np.zeros(self.num_bands, np.complex64)
        self.E = np.zeros_like(self.D)
        self._engine: Engine | None = None

    def update(self, X_n: ArrayLike, D_n: ArrayLike) -> None:
        """Learn from one frame of the input's spectrum `X_n` and of the target's `D_n`."""
        frame, targets = np.asarray(X_n), np.asarray(D_n)
        if frame.shape != (self.num_bands,) or targets.shape != frame.shape:
            raise ValueError(
                f"a frame has {self.num_bands} bands, not shapes {frame.shape} and {targets.shape}"
            )
        engine = self._current_engine()
        self.X[1:] = self.X[:-1]
        self.X[0] = frame
        self.D = D_n
        engine._write_weights(self.W.T.conj())
        self.E = engine.update(self.X.T, targets)
        np.conjugate(engine._read_weights().T, out=self.W)

    def _current_engine(self) -> Engine:
        step = self.mu if isinstance(self.mu, float) else np.asarray(self.mu, float).tolist()
        if self._engine is None or self._build != (step, self.nlms):
            if np.shape(step) not in ((), (self.num_bands,)):
                raise ValueError(f"mu must be one step or {self.num_bands}, not {np.shape(step)}")
            self._build: tuple[Any, bool] = (step, self.nlms)
            self._engine = Engine(
                "nlms" if self.nlms else "lms",
                np.complex64,
                {"step": step, "leakage": 0.0, "eps": _EPS},
                inputs=self.num_taps,
                channels=self.num_bands,
            )
        return self._engine

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None}
