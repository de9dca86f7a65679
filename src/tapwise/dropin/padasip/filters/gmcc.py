"""Generalised maximum correntropy."""

from typing import Any, ClassVar

from .base_filter import CompiledFilter


class FilterGMCC(CompiledFilter):
    """``w += mu * lambd * alpha * exp(-lambd * |e|**alpha) * |e|**(alpha - 1) * sign(e) * x``"""

    kind = "GMCC"
    _kernel = "gmcc"
    _direct: ClassVar = {}
    _derived = ("mu", "lambd", "alpha")

    def __init__(
        self, n: int, mu: float = 0.01, lambd: float = 0.03, alpha: float = 2, **kwargs: Any
    ) -> None:
        super().__init__(n, mu, **kwargs)
        self.lambd = lambd
        self.alpha = alpha

    def _parameters(self) -> dict[str, Any]:
        step = (1 if self._has_step_per_weight() else self.mu) * self.lambd * self.alpha
        return {"step": step, "leakage": 0, "shape": self.alpha, "sharpness": self.lambd}
