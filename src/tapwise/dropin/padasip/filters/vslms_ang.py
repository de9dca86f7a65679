"""Ang's variable-step LMS."""

from typing import Any, ClassVar

import numpy as np

from tapwise.dropin._translated import (
    vector_mirror,
)

from ._variable_step import VariableStepFilter


class FilterVSLMS_Ang(VariableStepFilter):
    """``fi = a * fi + last_e * last_x``; ``last_mu += ro * e * (last_x @ fi)``; then LMS."""

    kind = "VSLMS_Ang"
    _kernel = "variable_step"
    _direct: ClassVar = {"ro": "rate", "a": "smoothing"}
    _fixed: ClassVar = {**VariableStepFilter._fixed, "rule": 1, "lagged": 1}

    last_fi: Any = vector_mirror("phi")

    def __init__(
        self, n: int, mu: float = 1.0, ro: float = 0.0002, a: float = 0.95, **kwargs: Any
    ) -> None:
        super().__init__(n, mu, ro, **kwargs)
        self.a = a
        self.last_fi = np.zeros(n)
