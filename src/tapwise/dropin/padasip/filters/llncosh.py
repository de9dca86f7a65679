"""Least log hyperbolic cosine."""

from typing import Any, ClassVar

from .base_filter import CompiledFilter


class FilterLlncosh(CompiledFilter):
    """``w += mu * tanh(lambd * e) * x``"""

    kind = "Llncosh"
    _kernel = "llncosh"
    _direct: ClassVar = {"mu": "step", "lambd": "sharpness"}

    def __init__(self, n: int, mu: float = 0.01, lambd: float = 3, **kwargs: Any) -> None:
        super().__init__(n, mu, **kwargs)
        self.lambd = lambd
