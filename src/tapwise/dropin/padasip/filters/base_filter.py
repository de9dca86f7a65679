"""The classes that padasip's filters, and users' own, derive from."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double, as_signal
from tapwise._filter import MAX_WEIGHTS
from tapwise._parameters import whole_number
from tapwise.dropin._bridge import RowAdapter
from tapwise.dropin._translated import Translated

Run = tuple[Array, Array, Array]


class AdaptiveFilter(RowAdapter, Translated):
    """A linear filter on rows of `n` inputs. Subclasses override `learning_rule`.

    Parameters
    ----------
    n : int
        The number of weights.
    mu : float
        The step; for RLS, the forgetting factor.
    w : "random", "zeros" or array_like
        The first weights.
    """

    def __init__(self, n: int, mu: float, w: ArrayLike = "random") -> None:
        self.n = whole_number(n, "n", MAX_WEIGHTS)
        self.w = self.init_weights(w, n)
        self.w_history: Any = False
        self.mu = mu

    def init_weights(self, w: ArrayLike, n: int = -1) -> Array:
        """Return weights: "random" (from ``np.random``), "zeros", or a copy of an array."""
        size = self.n if n == -1 else n
        if isinstance(w, str) and w in ("random", "zeros"):
            return np.random.normal(0, 0.5, size) if w == "random" else np.zeros(size)
        if isinstance(w, str) or np.shape(w) != (size,):
            raise ValueError(f"w must be 'random', 'zeros' or {size} weights, not {w!r}")
        return as_double(w).copy()

    def learning_rule(self, e: Any, x: Array) -> Array:
        """Return the change of the weights for the error `e` on the inputs `x`."""
        return np.zeros(len(x))

    def run(self, d: ArrayLike, x: ArrayLike) -> Run:
        """Learn from the targets `d` and the rows `x`.

        Returns
        -------
        y, e, w_history : ndarray
            The outputs, the errors and the weights, each from before its sample's update.
        """
        targets, rows = self._series(d, x)
        if self._uses_kernel():
            engine = self._bring_in_step("c" in (targets.dtype.kind, rows.dtype.kind))
            y, e, self.w_history = engine.trace(rows, targets)
            engine.write_to(self.w)
            return y, e, self.w_history
        dtype = np.result_type(targets, rows, as_double(self.w))
        y, self.w_history = np.zeros(len(rows), dtype), np.zeros(rows.shape, dtype)
        self.w = np.asarray(self.w, dtype)
        present = np.isfinite(targets) & np.isfinite(rows).all(axis=1)
        for k, row in enumerate(rows):
            self.w_history[k] = self.w
            y[k] = self._step_in_python(targets[k], row) if present[k] else self.predict(row)
        return y, targets - y, self.w_history

    def pretrained_run(
        self, d: ArrayLike, x: ArrayLike, ntrain: float = 0.5, epochs: int = 1
    ) -> Run:
        """Learn from the first share `ntrain` of the data `epochs` times, then `run` the rest."""
        targets, rows = self._series(d, x)
        split = int(len(targets) * ntrain)
        for _ in range(epochs):
            self.run(targets[:split], rows[:split])
        return self.run(targets[split:], rows[split:])

    def _series(self, d: ArrayLike, x: ArrayLike) -> tuple[Array, Array]:
        targets, rows, size = as_signal(d, "d"), as_double(x), len(self.w)
        if rows.ndim == 1 and (size == 1 or not len(rows)):
            rows = rows.reshape(-1, size)
        if rows.ndim != 2 or rows.shape[1] != size:
            raise ValueError(
                f"x must have shape (N, {size}), a column per weight, not {rows.shape}"
            )
        if len(rows) != len(targets):
            raise ValueError(f"The length of d, {len(targets)}, and of x, {len(rows)}, must agree")
        return targets, rows

    def _sample(self, d: ArrayLike, x: ArrayLike) -> tuple[Any, Array]:
        target, row = as_double(d), as_double(x).reshape(-1)
        if target.size != 1 or len(row) != len(self.w):
            raise ValueError(
                f"a sample is one target and {len(self.w)} inputs, not {target.size} and {len(row)}"
            )
        return target.flat[0], row

    def _sample_for_kernel(self, d: ArrayLike, x: ArrayLike) -> tuple[Any, Array]:
        target, row = self._sample(d, x)
        is_complex = isinstance(target, complex) or row.dtype.kind == "c"
        return target, np.require(row, self._bring_in_step(is_complex).dtype, "A")

    def _uses_kernel(self) -> bool:
        return False

    def _adapt_slowly(self, d: ArrayLike, x: ArrayLike) -> None:
        target, row = self._sample(d, x)
        self._interpreted = not self._uses_kernel()
        if not self._interpreted:
            self._learn(target, row)
        elif np.isfinite(target) and np.isfinite(row).all():
            self.w = np.asarray(self.w, np.result_type(target, row, as_double(self.w)))
            self._step_in_python(target, row)

    def _step_in_python(self, d: Any, x: Array) -> Any:
        y = self.predict(x)
        change = self.learning_rule(d - y, x)
        self.w += change
        return y

    def _predict_slowly(self, x: ArrayLike) -> Any:
        return np.dot(as_double(self.w), as_double(x))


class AdaptiveFilterAP(AdaptiveFilter):
    """A filter whose rule sees the last `order` samples: `x_mem`'s columns, newest first."""

    def __init__(self, *args: Any, order: int = 5, ifc: float = 0.001, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.order = whole_number(order, "order", 1 << 12)
        self.x_mem: Any = np.zeros((self.n, order))
        self.d_mem: Any = np.zeros(order)
        self.ide = np.identity(order)
        self.ide_ifc: Any = ifc * self.ide
        self.y_mem: Any = False
        self.e_mem: Any = False

    def learning_rule(self, e_mem: Array, x_mem: Array) -> Array:
        """Return the change of the weights for the errors `e_mem` on the columns of `x_mem`."""
        return np.zeros(len(x_mem))

    def _step_in_python(self, d: Any, x: Array) -> Any:
        self.x_mem = np.column_stack([x, self.x_mem[:, :-1]])
        self.d_mem = np.append(d, self.d_mem[:-1])
        self.y_mem = outputs = self.w @ self.x_mem
        self.e_mem = self.d_mem - outputs
        change = self.learning_rule(self.e_mem, self.x_mem)
        self.w += change
        return outputs[0]


class CompiledFilter(AdaptiveFilter):
    """A filter whose rule is a kernel, unless a subclass or an instance replaces it."""

    kind: ClassVar[str]
    _stock: ClassVar[type[CompiledFilter]]
    _direct: ClassVar[dict[str, str]] = {"mu": "step"}
    _fixed: ClassVar[dict[str, float]] = {"leakage": 0}
    _linear_in_mu = True  # so that `mu` may hold a step for each weight

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith(__package__ or ""):
            cls._stock = cls

    def learning_rule(self, e: Any, x: Array) -> Array:
        """Return the change of the weights for the error `e` on the inputs `x`."""
        return self._change_from(np.zeros(len(self.w)), e, x)

    def _change_from(self, start: Array, d: Any, x: Array) -> Array:
        """Return what the kernel adds to the weights `start`; from zeros, the error is `d`."""
        weights, self.w = self.w, start.copy()
        try:
            self._learn(d, x)
            change = self.w - start
        finally:
            self.w = weights
        return change * self.mu if self._has_step_per_weight() else change

    def _has_step_per_weight(self) -> bool:
        return self._linear_in_mu and not isinstance(self.mu, float) and np.ndim(self.mu) > 0

    def _parameters(self) -> dict[str, Any]:
        parameters = super()._parameters()
        return {**parameters, "step": 1} if self._has_step_per_weight() else parameters

    def _uses_kernel(self) -> bool:
        own, stock = type(self), self._stock
        self._compiled = (
            own.learning_rule is stock.learning_rule
            and own.predict is stock.predict
            and self.__dict__.keys().isdisjoint(("learning_rule", "predict"))
            and not self._has_step_per_weight()
        )
        return self._compiled
