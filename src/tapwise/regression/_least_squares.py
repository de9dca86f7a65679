"""Least squares on a stream of rows."""

from __future__ import annotations

import copy
import os
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise._frames import Columns
from tapwise._parameters import frozen, whole_number
from tapwise._results import NotFittedError
from tapwise._samples import convert
from tapwise._saving import Saveable
from tapwise.regression import _factors, _jobs, _labels, _summaries, _times
from tapwise.regression._hypotheses import WithHypotheses
from tapwise.regression._results import PerFit, WithFTest
from tapwise.regression._stream import RidgeNumbers, Stream, StreamNumbers

if TYPE_CHECKING:
    from typing_extensions import Self


class LeastSquares(WithFTest, WithHypotheses, Saveable):
    """Exact least squares on rows that arrive one at a time or in blocks, in constant memory.

    The first rows fix the number of regressors and of targets. No constant is added: include a
    column of ones. With M targets, `params` is (K, M), as from `numpy.linalg.lstsq`.

    Parameters
    ----------
    ridge : float or array_like, (K,)
        A penalty on each coefficient's square, which forgetting does not fade. Give one per
        regressor to spare the constant; a pandas Series is matched by name.
    forgetting : float, optional
        What a row's weight is multiplied by with each later row, in (0, 1].
    halflife : float, optional
        Instead of `forgetting`: the number of rows over which a weight halves.
    workers : int
        Threads for large blocks; -1 for all cores. The results do not depend on it.

    Examples
    --------
    >>> fit = LeastSquares().update([[1, 0], [1, 1]], [1, 3])
    >>> fit.update([1, 2], 8).params
    array([0.5, 3.5])
    """

    def __init__(
        self,
        *,
        ridge: Any = 0.0,
        forgetting: float | None = None,
        halflife: float | None = None,
        workers: int = 1,
    ) -> None:
        self._halvings = _times.halvings_per_tick(forgetting, halflife)
        self._forgetting = None if forgetting is None else float(forgetting)
        self._halflife = None if halflife is None else float(halflife)
        self._threads = _jobs.threads_for(workers)
        self._workers = int(workers)
        self._lock = threading.Lock()
        self.reset()
        self.ridge = ridge

    def reset(self) -> None:
        """Forget all rows, and their columns."""
        self._stream: Stream | None = None
        self._solved: StreamNumbers | None = None

    @property
    def forgetting(self) -> float:
        """What a row's weight is multiplied by with each later row."""
        return self._forgetting or 2.0**-self._halvings

    @property
    def ridge(self) -> Any:
        """The penalty. It can be changed at any time, without the rows."""
        return self._ridge

    @ridge.setter
    def ridge(self, value: Any) -> None:
        if type(value) is float and value == 0:
            self._ridge: Any = value
            self._penalised, self._solved, self._ridge_names = False, None, None
            return
        known = None if self._stream is None else self._stream.x_names
        given = _frames.read(value, "ridge")
        ridge = _frames.per_regressor(given, "ridge", known)
        if ridge.ndim > 1 or not (np.isfinite(ridge) & (ridge >= 0)).all():
            raise ValueError(f"ridge must be a number from 0, or one per regressor, not {value!r}")
        if self._stream is not None:
            _check_ridge(ridge, self._stream.regressors)
        self._ridge = frozen(ridge, float) if ridge.ndim else float(ridge)
        self._penalised, self._solved = bool(ridge.any()), None
        labels = _frames.labels_across(given)
        self._ridge_names = labels and list(map(_frames.plain_name, known or labels))

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Start afresh from these rows; see `update`."""
        with self._lock:
            self._stream = self._with_rows(None, X, y, weights)
        return self

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Add rows, and return this object. If it raises, nothing has been added.

        Parameters
        ----------
        X : array_like, (N, K), or (K,) for one row
            Named columns are matched by name. A first call with two vectors of equal length
            means N rows of one regressor.
        y : array_like, (N,) or (N, M); for one row, a number or (M,)
            A target is not fitted to a row that misses it, a regressor or the weight.
        weights : array_like, (N,), or a number, optional
            Inverse variances of the rows.
        """
        with self._lock:
            self._stream = self._with_rows(self._stream, X, y, weights)
        return self

    def _with_rows(self, stream: Stream | None, X: Any, y: Any, weights: Any) -> Stream | None:
        if weights is None and type(X) is np.ndarray:
            start = stream
            if start is None and X.ndim == 2 and 0 < X.shape[1] <= _frames.MAX_REGRESSORS:
                start = Stream(X.shape[1], 1) if type(self._ridge) is float else None
            if start and (longer := start.with_plain_rows(X, y, self._halvings)):
                return longer
        if stream is None and isinstance(X, list) and not X and not np.size(y):
            return None  # it says nothing of the columns
        x, y = _as_blocks(_frames.read(X, "X"), _frames.read(y, "y"), stream)
        rows = len(x.values)
        inputs = {"X": (rows, x.index), "y": (len(y.values), y.index)}
        if weights is not None:
            given = _frames.read_weights(weights)
            weights = np.broadcast_to(given.values, rows) if np.ndim(weights) == 0 else given.values
            inputs["weights"] = (len(weights), given.index)
        _frames.common_index(rows, inputs)
        if stream is None:
            regressors, targets = x.values.shape[1], y.values.shape[1]
            _frames.check_width(regressors, "X")
            _check_ridge(self._ridge, regressors)
            if self._ridge_names and x.names:
                given = Columns(self._ridge, None, self._ridge_names)
                self._ridge = frozen(_frames.per_regressor(given, "ridge", x.names), float)
                self._ridge_names = list(map(_frames.plain_name, x.names))
            stream = Stream(regressors, targets, (None,), 0, x.names, y.names, x.library)
        y_names = stream.y_names if stream.targets > 1 else None
        x_values = _frames.in_order(x, stream.x_names, stream.regressors, "X")
        y_values = _frames.in_order(y, y_names, stream.targets, "y")
        few = weights is None and stream.with_plain_rows(x_values, y_values[:, 0], self._halvings)
        return few or stream.with_rows(x_values, y_values, weights, self._halvings, self._threads)

    def merge(self, other: LeastSquares) -> Self:
        """Add the rows of another fit, as if they had followed this one's; return this object.

        `other` does not change. The ridge penalty counts once.
        """
        if not isinstance(other, LeastSquares):
            raise TypeError(f"can only merge a LeastSquares, not {type(other).__name__}")
        if self.forgetting != other.forgetting or np.any(self.ridge != other.ridge):
            raise ValueError("fits can be merged only if their forgetting and ridge are the same")
        with self._lock:
            own, later = self._stream, other._stream
            if own is None or later is None:
                self._stream = own or later
                return self
            if own[:2] != later[:2]:
                raise ValueError(
                    f"this fit has {own.regressors} regressors and {own.targets} targets, "
                    f"but the other has {later.regressors} and {later.targets}"
                )
            if _frames.matching_order(later.x_names, own.x_names, "the other fit") or (
                own.targets > 1
                and _frames.matching_order(later.y_names, own.y_names, "the other fit")
            ):
                raise ValueError("the other fit has the same columns, but in another order")
            self._stream = own.followed_by(later, self._halvings)
        return self

    @property
    def _numbers(self) -> StreamNumbers:
        stream, solved = self._stream, self._solved
        if stream is None:
            raise NotFittedError("this LeastSquares has no rows yet; call update(X, y) first")
        if solved is None or solved.stream is not stream:
            if self._penalised:
                ridge = np.full(stream.regressors, self._ridge)
                solved = RidgeNumbers(stream, bool(self._halvings), ridge)
            else:
                solved = StreamNumbers(stream, bool(self._halvings))
            self._solved = solved
        return solved

    @property
    def _labels(self) -> _labels.Labels:
        stream = self._numbers.stream
        regressors = [] if stream.library == "numpy" else self.param_names
        targets = stream.y_names or _labels.target_names(stream.targets)
        return _labels.SingleLabels(stream.library, None, regressors, targets)

    @property
    def param_names(self) -> list[Any]:
        """The regressors' names."""
        stream, constant = self._numbers.stream, self._numbers.problems[0].columns.constant
        return list(stream.x_names or _labels.regressor_names(stream.regressors, constant))

    rank = PerFit("The rank of the regressors; under a ridge, the effective number of parameters.")
    df_model = PerFit("`rank`, without the constant.")
    scale = PerFit("The estimate of the noise's variance.", "mse_resid")

    @property
    def nobs(self) -> Any:
        """The rows used. Under forgetting, each counts for the share that it has left."""
        return 0 if self._stream is None else super().nobs

    def predict(self, X: Any) -> Any:
        """The fitted targets for a block of rows, or for one row.

        A row gets NaN if it misses a value, or if the rows so far do not determine its target.
        """
        numbers = self._numbers
        stream, given = numbers.stream, _frames.read(X, "X")
        single = given.values.ndim == 0 or (given.values.ndim == 1 and stream.regressors > 1)
        given = _as_row(given) if single else _frames.as_matrix(given, "X")
        x = convert(_frames.in_order(given, stream.x_names, stream.regressors, "X"), np.float64)
        if _factors.all_finite(numbers.params) and not np.isinf(x).any():
            predicted = numbers.params[..., 0] @ x.T
        else:
            predicted = numbers.solve(("forecasts",), x)["forecasts"][:, 0]
        if single:
            return predicted[0, 0] if stream.targets == 1 else predicted[:, 0]
        return _labels.Labels(given.library, given.index, [], self._labels.targets).per_fit(
            predicted
        )

    def __repr__(self) -> str:
        settings = {k: v for k, v in self._settings().items() if v is not None}
        if not self._penalised:
            del settings["ridge"]
        if self._workers == 1:
            del settings["workers"]
        return f"LeastSquares({', '.join(f'{k}={v!r}' for k, v in settings.items())})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to `path`, for `tapwise.load`. A failed write leaves the old file."""
        twin, stream = copy.copy(self), self._stream
        if stream is not None:
            x_names, y_names = (
                names and list(map(_frames.plain_name, names))
                for names in (stream.x_names, stream.y_names)
            )
            twin._stream = stream._replace(x_names=x_names, y_names=y_names)
        Saveable.save(twin, path)

    def _settings(self) -> dict[str, Any]:
        return {
            "ridge": self._ridge,
            "forgetting": self._forgetting,
            "halflife": self._halflife,
            "workers": self._workers,
        }

    def _export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        stream, settings = self._stream, self._settings()
        state: dict[str, np.ndarray] = {}
        if self._ridge_names:
            settings["ridge_names"] = self._ridge_names
        if stream is not None:
            columns = stream._asdict() | {"summaries": len(stream.summaries)}
            settings["stream"] = columns
            for number, targets in enumerate(stream.parts()):
                summary: Any = stream.summaries[number]
                parts = _summaries.unpack(summary, stream.regressors + 1, len(targets))
                state |= {f"{name}.{number}": part for name, part in parts.items()}
        return settings, state

    def _restore(self, settings: dict[str, Any], state: dict[str, np.ndarray]) -> None:
        settings = dict(settings)
        columns = settings.pop("stream", None)
        names = settings.pop("ridge_names", None)
        LeastSquares.__init__(self, **settings)
        self._ridge_names = _restored_names(names, np.size(self._ridge))
        if columns is None:
            return
        regressors = whole_number(columns["regressors"], "regressors", _frames.MAX_REGRESSORS)
        targets, count = columns["targets"], columns["summaries"]
        if count not in (1, targets) or count * len(state["residual_squares.0"]) != targets:
            raise ValueError(f"{count!r} summaries do not fit {targets!r} targets")
        _check_ridge(self._ridge, regressors)
        summaries = []
        for number in range(count):
            parts = {name: state[f"{name}.{number}"] for name in _summaries.PARTS}
            summaries.append(_summaries.pack(parts, regressors + 1, targets // count))
        self._stream = Stream(
            regressors,
            whole_number(targets, "targets", 2**31),
            tuple(summaries),
            whole_number(columns["rows"], "rows", 2**63, 0),
            _restored_names(columns["x_names"], regressors),
            _restored_names(columns["y_names"], targets),
            _frames.check_choice(columns["library"], "library", ("numpy", "pandas", "polars")),
        )


def _check_ridge(ridge: Any, regressors: int) -> None:
    if np.shape(ridge) not in ((), (regressors,)):
        raise ValueError(f"ridge has {len(ridge)} values, but there are {regressors} regressors")


def _restored_names(names: Any, count: int) -> list[Any] | None:
    """JSON has turned the tuples of a MultiIndex into lists."""
    if names is not None and len(names) != count:
        raise ValueError(f"there are {len(names)} names for {count} columns")
    return names and [tuple(name) if isinstance(name, list) else name for name in names]


def _as_row(columns: Columns) -> Columns:
    names = _frames.labels_across(columns)
    return Columns(columns.values.reshape(1, -1), names, None, "pandas" if names else "numpy")


def _as_blocks(x: Columns, y: Columns, stream: Stream | None) -> tuple[Columns, Columns]:
    """Both as matrices, whether they are one row or many."""
    if x.values.ndim > 1 or y.values.ndim > 1:
        single = False
        if x.values.shape[:1] == (1,) and y.values.ndim == 0:
            y = _as_row(y)
        elif x.values.ndim == 1 and stream is not None and stream.regressors > 1:
            x = _as_row(x)
    elif stream is None:
        single = x.values.shape != y.values.shape or not x.values.ndim
    else:
        single = (
            stream.regressors > 1 or stream.targets > 1 or not (x.values.ndim and y.values.ndim)
        )
    if single and stream is not None and not x.values.size and not y.values.size:
        return Columns(np.empty((0, stream.regressors))), Columns(np.empty((0, stream.targets)))
    if single:
        x, y = _as_row(x), _as_row(y)
    return _frames.as_matrix(x, "X"), _frames.as_matrix(y, "y")
