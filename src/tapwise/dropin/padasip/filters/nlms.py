"""Normalised least mean squares."""

from typing import Any, ClassVar

from .base_filter import CompiledFilter


class FilterNLMS(CompiledFilter):
    """``w += mu * e * x / (eps + x @ x)``"""

    kind = "NLMS"
    _kernel = "nlms"
    _direct: ClassVar = {"mu": "step", "eps": "eps"}

    def __init__(self, n: int, mu: float = 0.1, eps: float = 0.001, **kwargs: Any) -> None:
        super().__init__(n, mu, **kwargs)
        self.eps = eps
