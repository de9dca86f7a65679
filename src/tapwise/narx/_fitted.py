"""What a fitted model does: simulate, predict and report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._frames import index_of
from tapwise._parameters import whole_number
from tapwise._results import NotFittedError
from tapwise.narx import _report
from tapwise.narx._equations import Equations
from tapwise.narx._record import Floats, Record, columns_like, join, read_columns, read_pair
from tapwise.narx._terms import MAX_DELAY, to_text

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import ArrayLike

MAX_STEPS = 1 << 31


class FittedModel:
    """The half of `NARX` that only reads what `fit` has learned."""

    coef_: Floats
    intercept_: Any
    input_names_: list[str]
    output_names_: list[str]
    _equations: Equations
    _labels: list[Any]  # of X's and y's columns, as given
    _level: Floats  # each output's mean
    _past: Floats  # the last rows learned from, (signals, delay)

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    @property
    def _fitted(self) -> Equations:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this NARX is not fitted yet; call fit(X, y) first")
        return self._equations

    @property
    def terms_(self) -> list[str]:
        """The terms as text, one for each of `coef_`."""
        return to_text(self._fitted.table[1:], self._names)

    @property
    def support_(self) -> Any:
        """Which terms each output uses; shaped as `coef_`."""
        return self._split(self._fitted.support)[1]

    @property
    def max_delay_(self) -> int:
        """How many rows the terms reach back."""
        return self._fitted.delay

    @property
    def n_features_in_(self) -> int:
        """The number of inputs."""
        return len(self._names) - len(self._fitted.support)

    @property
    def feature_names_in_(self) -> Any:
        """The inputs' names, if a data frame gave them."""
        if self._labels[0] != self.input_names_:
            raise AttributeError("the inputs had no names; see input_names_")
        return np.array(self.input_names_, dtype=object)

    @property
    def _names(self) -> list[str]:
        return self.output_names_ + self.input_names_

    @property
    def _matrix(self) -> Floats:
        """The coefficients (outputs, terms), the intercept first."""
        matrix = np.empty(self._fitted.support.shape)
        matrix[:, 0], matrix[:, 1:] = self.intercept_, self.coef_
        return matrix

    def _split(self, matrix: Any) -> tuple[Any, Any]:
        """The intercept's entries and the others', shaped as users see them."""
        if np.ndim(self.coef_) == 1:
            return matrix[0, 0].item(), matrix[0, 1:].copy()
        return matrix[:, 0].copy(), matrix[:, 1:].copy()

    def predict(
        self, X: Any, y_init: ArrayLike | None = None, *, lengths: Sequence[int] | None = None
    ) -> Floats:
        """Run free: simulate the outputs from the inputs and a start alone.

        Parameters
        ----------
        X : array_like, (rows,) or (rows, inputs); or a number of rows if there is no input
        y_init : array_like, optional
            The outputs from row 0 on. The first `max_delay_` start the run, and are returned as
            they are. One value per output means a steady start; the default is the training mean.
            Given all the rows, each recording starts from its own, and so does the run after a
            gap in `X`.
        lengths : sequence of int, optional
            The rows of each recording, if there are several.

        Returns
        -------
        ndarray, (rows,) or (rows, outputs)
            NaN where the model reads a missing value.

        Raises
        ------
        DivergenceError
            If the simulation overflows; its `sample` says where.
        """
        equations = self._fitted
        if lengths is None and len(self.output_names_) == 1:
            run = equations.free_run.run_plain(
                X,
                self._level if y_init is None else y_init,
                self.intercept_,
                self.coef_,
                len(self.input_names_),
                len(equations.table) - 1,
            )
            if run is not None:
                return run
        delay, inputs = equations.delay, self._inputs(X)
        start = self._level[None] if y_init is None else self._start(y_init, X)
        whole = len(start) == len(inputs)
        record = join(inputs, start if whole else None, self._names, lengths)
        if not whole:
            several = record.lengths is not None and len(record.lengths) > 1
            if len(start) not in (1, delay) and (several or len(start) < min(delay, record.rows)):
                raise ValueError(
                    f"y_init has {len(start):,} rows; give the first {delay:,} (max_delay_), all "
                    f"{record.rows:,}, or one value for a steady start"
                )
            record.begin_with(start, delay)
        return self._run(record, hold=not whole)

    def forecast(self, X: Any) -> Floats:
        """Run free from the end of the data last fitted.

        Parameters
        ----------
        X : array_like, or a number of rows if there is no input
            The inputs that follow that data.
        """
        delay = self.max_delay_
        record = join(self._inputs(X), None, self._names).after(self._past)
        return self._run(record, hold=True, first=delay)

    def predict_ahead(
        self, X: Any, y: ArrayLike, steps: int = 1, *, lengths: Sequence[int] | None = None
    ) -> Floats:
        """Predict each row from the inputs, and the outputs measured up to `steps` rows before.

        Returns
        -------
        ndarray, (rows,) or (rows, outputs)
            Aligned with `y`. NaN in the first ``max_delay_ + steps - 1`` rows of a recording, and
            where the model reads a missing value.
        """
        return self._prediction(self._measured(X, y, lengths), steps)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        lengths: Sequence[int] | None = None,
    ) -> float:
        """R-squared of ``predict(X, y_init=y)``, averaged over the outputs; gaps are left out."""
        record = self._measured(X, y, lengths, sample_weight)
        measured = record.outputs.copy()
        predicted = self._run(record, hold=False).reshape(record.rows, len(measured)).T
        pairs = zip(measured, predicted, strict=True)
        return float(np.mean([_report.r_squared(*pair, record.weights) for pair in pairs]))

    def plot(
        self,
        X: Any,
        y: ArrayLike,
        steps: int | None = None,
        *,
        lengths: Sequence[int] | None = None,
        ax: Any = None,
    ) -> Any:
        """Plot `y` and its free run, or its prediction `steps` ahead. Needs matplotlib.

        Parameters
        ----------
        ax : matplotlib Axes, or one per output, optional
            Where to draw; a new figure by default. They are returned.
        """
        record = self._measured(X, y, lengths)
        measured = record.outputs.T.copy()
        predicted = self._run(record, False) if steps is None else self._prediction(record, steps)
        label = "free run" if steps is None else f"{steps} step{'s' * (steps > 1)} ahead"
        return _report.plot_prediction(
            self.output_names_, measured, predicted.reshape(measured.shape), label, ax
        )

    def _run(self, record: Record, hold: bool, first: int = 0) -> Floats:
        """Simulate `record` in place, and return its rows from `first` on."""
        equations = self._fitted
        coef, given = self._matrix.take(equations.places), record.opening(equations.delay)
        skipped = equations.simulate(coef, record.signals, given, hold, first)
        record.outputs[skipped] = np.nan
        return self._shaped(record.outputs[:, first:])

    def _prediction(self, record: Record, steps: int) -> Floats:
        equations, steps = self._fitted, whole_number(steps, "steps", MAX_DELAY)
        return self._shaped(equations.ahead(self._matrix.take(equations.places), record, steps))

    def _shaped(self, outputs: Floats) -> Floats:
        return (outputs[0] if np.ndim(self.coef_) == 1 else outputs.T).copy()

    def _inputs(self, X: Any) -> Floats:
        count = len(self.input_names_)
        if X is None or isinstance(X, (int, float, np.number)):
            if count:
                raise TypeError(f"X must hold rows of the inputs {self.input_names_}, not {X!r}")
            return np.empty((whole_number(X, "X, the number of rows,", MAX_STEPS, 0), 0))
        return columns_like(read_columns(X, "X", count), self._labels[0], count, "X")

    def _start(self, y_init: Any, X: Any) -> Floats:
        count = len(self.output_names_)
        if isinstance(y_init, (int, float, np.number)):
            y_init = np.full((1, count), y_init)
        columns = read_columns(y_init, "y_init", count)
        if columns.index is not None and (index := index_of(X)) is not None:
            shared = min(len(index), len(columns.index))
            if not index[:shared].equals(columns.index[:shared]):
                raise ValueError(
                    "y_init holds the outputs from X's first row on, but their indexes differ; "
                    "align them first, or pass arrays to pair the rows by position"
                )
        return columns_like(columns, self._labels[1], count, "y_init")

    def _measured(self, X: Any, y: Any, lengths: Any, weights: Any = None) -> Record:
        inputs, outputs = read_pair(X, y, weights, self.n_features_in_, len(self.output_names_))
        return join(
            columns_like(inputs, self._labels[0], len(self.input_names_), "X"),
            columns_like(outputs, self._labels[1], len(self.output_names_), "y"),
            self._names,
            lengths,
            weights,
        )
