"""Generalised normalised gradient descent."""

from typing import Any, ClassVar

import numpy as np

from tapwise._doubles import Array
from tapwise.dropin._bridge import Engine
from tapwise.dropin._translated import (
    Mirror,
    memory_mirror,
    scalars,
    set_scalars,
)

from .base_filter import CompiledFilter

_last_energy = memory_mirror(1)


def _store_last_x(engine: Engine, x: Array) -> None:
    set_scalars(engine, "previous", x)
    _last_energy.store(engine, np.vdot(x, x).real)


class FilterGNGD(CompiledFilter):
    """NLMS whose `eps` descends the gradient of the squared error, at the rate `ro`."""

    kind = "GNGD"
    _kernel = "gngd"
    _direct: ClassVar = {"mu": "step", "ro": "rate"}
    _fixed: ClassVar = {"leakage": 0, "eps": 0}
    _linear_in_mu = False

    eps: Any = memory_mirror(0)
    last_e: Any = memory_mirror(2, of_dtype=True)
    last_x: Any = Mirror(lambda engine: scalars(engine, "previous"), _store_last_x)

    def __init__(
        self, n: int, mu: float = 1.0, eps: float = 1.0, ro: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(n, mu, **kwargs)
        self.eps = eps
        self.ro = ro
        self.last_e = 0
        self.last_x = np.zeros(n)
