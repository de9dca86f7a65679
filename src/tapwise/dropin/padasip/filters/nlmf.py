"""Normalised least mean fourth."""

from typing import Any, ClassVar

from .base_filter import CompiledFilter


class FilterNLMF(CompiledFilter):
    """``w += mu * e**3 * x / (eps + x @ x)``"""

    kind = "NLMF"
    _kernel = "nlmf"
    _direct: ClassVar = {"mu": "step", "eps": "eps"}

    def __init__(self, n: int, mu: float = 0.1, eps: float = 0.001, **kwargs: Any) -> None:
        super().__init__(n, mu, **kwargs)
        self.eps = eps
