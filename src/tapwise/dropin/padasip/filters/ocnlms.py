"""Online-centred NLMS."""

import operator
from typing import Any, ClassVar

import numpy as np

from tapwise._doubles import Array
from tapwise._parameters import whole_number
from tapwise.dropin._translated import (
    Mirror,
    rows_mirror,
    vector_mirror,
)

from .base_filter import CompiledFilter


def _count_mirror(field: str, show: Any, keep: Any) -> Mirror:
    return Mirror(
        lambda engine: show(engine.field(field)[0]),
        lambda engine, value: engine.set_field(field, keep(value)),
    )


class FilterOCNLMS(CompiledFilter):
    """NLMS on inputs and targets from which the means of the last `mem` samples are taken."""

    kind = "OCNLMS"
    _kernel = "centred_nlms"
    _direct: ClassVar = {"mu": "step", "eps": "eps"}
    _fixed: ClassVar = {}
    _derived = ("mem",)
    _sizes = ("memory",)

    mem_x: Any = rows_mirror("rows")
    mem_d: Any = vector_mirror("targets")
    mem_idx: Any = _count_mirror("next", int, int)
    mem_empty: Any = _count_mirror("full", operator.not_, operator.not_)

    def __init__(
        self, n: int, mu: float = 0.1, eps: float = 1.0, mem: int = 100, **kwargs: Any
    ) -> None:
        super().__init__(n, mu, **kwargs)
        self.eps = eps
        self.mem = whole_number(mem, "mem", 1 << 30)
        self.clear_memory()

    def _parameters(self) -> dict[str, Any]:
        return {**super()._parameters(), "memory": whole_number(self.mem, "mem", 1 << 30)}

    def predict(self, x: Any) -> Any:
        """Return the output for the row of inputs `x`."""
        _, row = self._sample_for_kernel(0.0, x)
        return self._engine.predict(row[None])[0]

    def learning_rule(self, e: Any, x: Array) -> Array:
        """Remember the sample, and return the change of the weights for its error `e`."""
        target = e + FilterOCNLMS.predict(self, x)
        return self._change_from(self.w, target, x)

    def clear_memory(self) -> None:
        """Forget the samples that the means are taken over."""
        self.mem_x = np.zeros((self.mem, self.n))
        self.mem_d = np.zeros(self.mem)
        self.mem_idx = 0
        self.mem_empty = True

    def update_memory_x(self, x_k: Any) -> None:
        """Remember a row of inputs, in the next place of the ring."""
        self.mem_x[self.mem_idx] = x_k
        self.mem_idx = (self.mem_idx + 1) % self.mem
        self.mem_empty = self.mem_empty and self.mem_idx > 0

    def update_memory_d(self, d_k: Any) -> None:
        """Remember the target of the latest row."""
        self.mem_d[self.mem_idx - 1] = d_k

    def read_memory(self) -> tuple[Any, Array]:
        """Return the means of the remembered targets and rows."""
        held = max(self.mem_idx, 1) if self.mem_empty else self.mem
        # Once the ring is full, the oldest target makes room for the coming one.
        targets = (
            self.mem_d[:held]
            if self.mem_empty or held == 1
            else np.delete(self.mem_d, self.mem_idx)
        )
        return targets.mean(), self.mem_x[:held].mean(axis=0)
