"""Recursive least squares."""

from typing import Any, ClassVar

import numpy as np

from tapwise._parameters import whole_number
from tapwise.dropin._least_squares import (
    MAX_RLS_WEIGHTS,
    RLS_PARAMETERS,
    rls_mirrors,
)

from .base_filter import CompiledFilter


class FilterRLS(CompiledFilter):
    """RLS with the forgetting factor `mu`. The inverse correlation `R` starts as ``I / eps``."""

    kind = "RLS"
    _kernel = "rls"
    _direct: ClassVar = {"mu": "forgetting"}
    _fixed: ClassVar = RLS_PARAMETERS
    _linear_in_mu = False

    R: Any
    _factor, R = rls_mirrors()

    def __init__(self, n: int, mu: float = 0.1, eps: float = 0.001, **kwargs: Any) -> None:
        super().__init__(whole_number(n, "n", MAX_RLS_WEIGHTS), mu, **kwargs)
        self.eps = eps
        self.R = np.identity(n) / eps
