"""Generalised maximum correntropy."""

from typing import Any

from .base_filter import CompiledFilter


class FilterGMCC(CompiledFilter):
    """``w += mu * lambd * alpha * exp(-lambd * |e|**alpha) * |e|**(alpha - 1) * sign(e) * x``"""

    kind = "GMCC"
    _kernel = "gmcc"
    _derived = ("lambd", "alpha")

    def __init__(
        self, n: int, mu: float = 0.01, lambd: float = 0.03, alpha: float = 2, **kwargs: Any
    ) -> None:
        super().__init__(n, mu, **kwargs)
        self.lambd = lambd
        self.alpha = alpha

    def _parameters(self) -> dict[str, Any]:
        self._scale = self.lambd * self.alpha
        step = (1 if self._has_step_per_weight() else self.mu) * self._scale
        return {"step": step, "leakage": 0, "shape": self.alpha, "sharpness": self.lambd}
