"""What adaptfilt's filters share: their checks, their alignment and their results."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._correlation import window_sums
from tapwise._doubles import Array, as_signal
from tapwise._filter import MAX_WEIGHTS
from tapwise._parameters import whole_number
from tapwise.dropin._bridge import Engine

Filtered = tuple[Array, Array, Array]


def number(value: Any, name: str, highest: float = np.inf) -> float:
    """Return `value`, which must lie from 0 to `highest`."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if not 0 <= float(value) <= highest:
        raise ValueError(f"{name} must be from 0 to {highest}, not {value}")
    return float(value)


class Job:
    """The samples of one call. The first `lead` of them only fill the filter's memory."""

    def __init__(
        self,
        u: ArrayLike,
        d: ArrayLike,
        M: int,
        start: ArrayLike | None,
        N: int | None,
        order: int | None = None,
    ) -> None:
        inputs, targets = as_signal(u, "u"), as_signal(d, "d")
        self.taps = whole_number(M, "M", MAX_WEIGHTS)
        self.lead = self.taps + (order or 1) - 2
        if len(inputs) <= self.lead:
            raise ValueError(
                f"u has {len(inputs)} samples, but M={M} needs {self.lead + 1} or more"
            )
        most = len(inputs) - self.lead
        usual = max(most - 1, 1) if order else most  # adaptfilt's ap stops a sample early
        end = self.lead + (usual if N is None else whole_number(N, "N", most))
        if len(targets) < end:
            raise ValueError(f"d has {len(targets)} samples, but needs {end}")
        weights = np.zeros(self.taps) if start is None else as_signal(start, "initCoeffs")
        if len(weights) != self.taps:
            raise ValueError(f"initCoeffs must hold {M} weights, not {len(weights)}")
        self.u, self.d = inputs[:end], targets[:end]
        self.weights = weights.astype(np.result_type(inputs, targets, weights))

    def engine(self, kernel: str, parameters: dict[str, float]) -> Engine:
        """Return that kernel with the first weights, and its delay line full."""
        engine = Engine(kernel, self.weights.dtype, parameters, taps=self.taps)
        engine.read_from(self.weights)
        engine.process(self.u[: self.taps - 1], self.d[: self.taps - 1], adapt=False)
        return engine

    def run(self, engine: Engine, history: bool) -> Filtered:
        """Return the outputs and errors before each update, and the weights after."""
        u, d = self.u[self.lead :], self.d[self.lead :]
        if not history:
            y, e = engine.process(u, d)
            engine.write_to(self.weights)
            return y, e, self.weights
        # One more sample, with no target to learn from, finds the last weights.
        y, e, weights = engine.trace(np.append(u, 0), np.append(d, np.nan))
        return y[:-1], e[:-1], weights[1:]

    def run_lms(self, step: float, leak: float, eps: float | None, history: bool) -> Filtered:
        """Run LMS, or with an `eps` NLMS. Their outputs are from after each update."""
        step, leak = number(step, "step"), number(leak, "leak", 1)
        parameters = {"step": step, "leakage": leak, "eps": eps or 0.0}
        y, e, weights = self.run(self.engine("lms" if eps is None else "nlms", parameters), history)
        # An update of gain * conj(u) moves the output on the same u by gain * energy.
        with np.errstate(all="ignore"):
            moved = window_sums((self.u * self.u.conj()).real, self.taps)
            if eps is not None:
                moved /= np.maximum(moved + eps, np.finfo(float).tiny)
            change = moved * e
            if leak:
                change -= leak * y
            change *= step
            np.add(y, change, out=y, where=np.isfinite(self.d[self.lead :]))
        return y, e, weights
