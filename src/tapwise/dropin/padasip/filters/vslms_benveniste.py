"""Benveniste's variable-step LMS."""

from typing import Any, ClassVar

import numpy as np

from tapwise.dropin._translated import (
    vector_mirror,
)

from ._variable_step import VariableStepFilter


class FilterVSLMS_Benveniste(VariableStepFilter):
    """As Ang's, with ``fi += (last_e - last_mu * (last_x @ fi)) * last_x``."""

    kind = "VSLMS_Benveniste"
    _kernel = "variable_step"
    _fixed: ClassVar = {**VariableStepFilter._fixed, "rule": 2, "lagged": 1, "smoothing": 1}

    last_fi: Any = vector_mirror("phi")

    def __init__(self, n: int, mu: float = 1.0, ro: float = 0.1, **kwargs: Any) -> None:
        super().__init__(n, mu, ro, **kwargs)
        self.last_fi = np.zeros(n)
