"""A model's difference equations, and the ways to run them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tapwise._results import DivergenceError
from tapwise.narx._kernels import FreeRun, Simulator
from tapwise.narx._record import Flags, Floats, Record, stretch_length, stretches
from tapwise.narx._terms import Table, longest_delay


class Equations:
    """Each output's terms, in the order that the kernels run fastest.

    Parameters
    ----------
    table : array of shape (terms, degree, 2)
        All terms, the constant included.
    support : bool array of shape (outputs, terms)
        Which terms each output uses.
    n_signals : int
        Outputs and inputs together.

    Attributes
    ----------
    places : array of int
        The methods take coefficients as ``matrix.take(places)``, for a matrix like `support`.
    feeds_back : array of bool
        Which of those coefficients multiply an output.
    """

    def __init__(self, table: Table, support: Flags, n_signals: int) -> None:
        self.table, self.support = table, support
        self.delay = longest_delay(table)
        owners, terms = np.nonzero(support)
        signal, delay = table[terms, :, 0], table[terms, :, 1]
        fed_back = (signal >= 0) & (signal < len(support))
        # What waits for the newest output goes last, among factors and among terms.
        urgency = np.where(fed_back, -delay, -self.delay - 1)
        factors = np.argsort(urgency, axis=1, kind="stable")
        moved = np.arange(len(terms))[:, None], factors
        signal, delay, fed_back = signal[moved], delay[moved], fed_back[moved]
        # Terms that differ in their inputs only lie side by side, and form a group.
        degrees = np.maximum(fed_back.sum(axis=1), 1)
        degree = degrees.max(initial=1)
        parts = owners * degree + degrees - 1
        keys = np.column_stack(
            [np.where(fed_back, signal, n_signals), delay * fed_back, urgency.max(axis=1), parts]
        )
        order = np.lexsort(keys.T)
        self._signal, self._delay = signal[order] % (n_signals + 1), delay[order]
        self._fed_back = fed_back[order]
        self.places = np.flatnonzero(support)[order]
        self.feeds_back = self._fed_back.any(axis=1)
        self._first = _starts(owners, len(support))

        leaders = np.flatnonzero(np.diff(keys[order], axis=0, prepend=-1).any(axis=1))
        groups = keys[order[leaders], :-2].reshape(len(leaders), 2, table.shape[1])
        groups = groups[..., -degree:]
        self.free_run = FreeRun(
            np.stack([self._signal, self._delay], axis=2),
            self._first,
            np.ascontiguousarray(groups.swapaxes(1, 2)),
            _starts(parts[order[leaders]], len(support) * degree),
            np.append(leaders, len(order)).astype(np.int64),
            (signal[order] >= 0) & ~self._fed_back,
            self.places.astype(np.int64),
            self.delay,
            stretch_length(self._signal.size),
        )

    def simulate(
        self, coef: Floats, signals: Floats, given: Flags, hold: bool = False, origin: int = 0
    ) -> Flags:
        """Run free over the rows that are not `given`, overwriting the outputs in `signals`.

        Returns the outputs (outputs, rows) that were skipped, because they read a missing value.
        After a gap the run goes on from the measured outputs or, with `hold`, from its own last.
        `origin` is the row that the user counts as sample 0.
        """
        rows = signals.shape[1]
        skipped = np.zeros((len(self.support), rows), dtype=bool)
        stop = self.free_run.run(signals, coef, given, hold, skipped)
        if stop < rows:
            raise DivergenceError(
                f"the simulation blew up at sample {stop - origin}: the model is unstable for "
                "this input and start. Try refine=True, fewer terms or a lower poly_degree, "
                "or look only a few steps on with predict_ahead",
                stop - origin,
            )
        return skipped

    def ahead(self, coef: Floats, record: Record, steps: int) -> Floats:
        """Predict each row (outputs, rows) from outputs `steps` rows earlier, using up `record`."""
        first = self.delay + steps - 1
        wanted = ~record.opening(first)
        model = Simulator(record.signals, self._offsets(record.rows), self._first, coef)
        for begin, end in reversed(stretches(first, record.rows, self._signal.size * steps)):
            stop = model.ahead(begin, end, wanted, steps)
            if stop < end:
                message = f"the prediction of sample {stop} blew up within {steps} steps"
                raise DivergenceError(message, stop)
        return np.where(wanted, record.outputs, np.nan)

    def jacobian(self, coef: Floats, signals: Floats, made: Flags) -> Floats:
        """Differentiate a finished simulation by the coefficients: (outputs, rows, terms)."""
        rows = signals.shape[1]
        offsets = self._offsets(rows)
        slots = np.full(offsets.shape, -1, dtype=np.int64)
        feedback, slots[self._fed_back] = np.unique(offsets[self._fed_back], return_inverse=True)
        jacobian, slopes = np.zeros((*made.shape, len(coef))), np.zeros(len(feedback))
        model = Simulator(signals, offsets, self._first, coef)
        for begin, end in stretches(self.delay, rows, offsets.size * (len(feedback) + 1)):
            model.differentiate(begin, end, made, feedback, slots, slopes, jacobian)
        return jacobian

    def _offsets(self, rows: int) -> NDArray[np.int64]:
        return self._signal * rows - self._delay


def _starts(labels: NDArray[np.intp], count: int) -> NDArray[np.int64]:
    """Where each of 0..count begins in sorted labels."""
    return np.searchsorted(labels, np.arange(count + 1)).astype(np.int64)
