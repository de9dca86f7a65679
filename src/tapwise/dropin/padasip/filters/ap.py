"""Affine projection."""

from typing import Any

import numpy as np

from tapwise._doubles import Array
from tapwise._parameters import whole_number
from tapwise._projection import MAX_ORDER
from tapwise.dropin._bridge import Engine
from tapwise.dropin._translated import (
    Mirror,
    rows_mirror,
    scalars,
    set_scalars,
    vector_mirror,
)

from .base_filter import AdaptiveFilterAP, CompiledFilter


def _store_outputs(engine: Engine, outputs: Any) -> None:
    if outputs is not False:
        set_scalars(engine, "outputs", outputs)


def _store_regulariser(engine: Engine, matrix: Array) -> None:
    if not np.array_equal(matrix, matrix[0, 0] * np.identity(len(matrix))):
        raise ValueError("it must be a multiple of the identity")
    engine.set_parameters({"eps": matrix[0, 0]})


def _fetch_regulariser(engine: Engine) -> Array:
    return engine.parameter("eps") * np.identity(int(engine.parameter("order")))


class FilterAP(CompiledFilter, AdaptiveFilterAP):
    """``w += mu * x_mem @ inv(x_mem.T @ x_mem + ifc * I) @ e_mem``"""

    kind = "AP"
    _kernel = "affine_projection"
    _derived = _sizes = ("order",)

    x_mem: Any = rows_mirror("rows", transposed=True)
    d_mem: Any = vector_mirror("targets")
    y_mem: Any = Mirror(lambda engine: scalars(engine, "outputs"), _store_outputs)
    e_mem: Any = Mirror(lambda engine: scalars(engine, "targets") - scalars(engine, "outputs"))
    ide_ifc: Any = Mirror(_fetch_regulariser, _store_regulariser)

    def _parameters(self) -> dict[str, Any]:
        eps = 0 if self._engine is None else self._engine.parameter("eps")
        return {
            **super()._parameters(),
            "order": whole_number(self.order, "order", MAX_ORDER),
            "eps": eps,
        }

    def learning_rule(self, e_mem: Array, x_mem: Array) -> Array:
        """Return the change of the weights for the errors `e_mem` on the columns of `x_mem`."""
        # From zero weights the errors are the targets. The newest sample comes last, to be learned.
        own = {name: getattr(self, name) for name in ("x_mem", "d_mem", "y_mem")}
        self.x_mem, self.d_mem = np.roll(x_mem, -1, axis=1), np.roll(e_mem, -1)
        try:
            return self._change_from(np.zeros(len(x_mem)), e_mem[0], x_mem[:, 0])
        finally:
            self.__setstate__(own)
