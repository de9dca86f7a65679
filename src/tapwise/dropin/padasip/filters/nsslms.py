"""Normalised sign-sign LMS."""

from typing import Any, ClassVar

from .base_filter import CompiledFilter


class FilterNSSLMS(CompiledFilter):
    """``w += mu * sign(e) * sign(x) / (eps + x @ x)``"""

    kind = "NSSLMS"
    _kernel = "sign_data"
    _direct: ClassVar = {"mu": "step", "eps": "normalize"}
    _fixed: ClassVar = {"leakage": 0, "sign": 2}

    def __init__(self, n: int, mu: float = 0.1, eps: float = 0.001, **kwargs: Any) -> None:
        super().__init__(n, mu, **kwargs)
        self.eps = eps
