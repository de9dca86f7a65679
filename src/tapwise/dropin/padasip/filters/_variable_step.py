"""What the three variable-step filters share."""

from typing import Any, ClassVar

import numpy as np

from tapwise.dropin._translated import (
    memory_mirror,
    vector_mirror,
)

from .base_filter import CompiledFilter


class VariableStepFilter(CompiledFilter):
    """LMS whose step, `last_mu`, starts at `mu` and adapts at the rate `ro`, without bounds."""

    _direct: ClassVar = {"ro": "rate"}
    _fixed: ClassVar = {"step": 0, "leakage": 0, "min_step": -np.inf, "max_step": np.inf}
    _linear_in_mu = False

    last_mu: Any = memory_mirror(0)
    last_e: Any = memory_mirror(2, of_dtype=True)
    last_x: Any = vector_mirror("previous")

    def __init__(self, n: int, mu: float = 1.0, ro: float = 0.1, **kwargs: Any) -> None:
        super().__init__(n, mu, **kwargs)
        self.ro = ro
        self.last_e = 0
        self.last_x = np.zeros(n)
        self.last_mu = mu
