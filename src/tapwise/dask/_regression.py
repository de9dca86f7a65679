"""Least squares and rolling regression over the partitions of Dask collections."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.task_spec import Task, TaskRef
from dask.utils import ensure_dict

from tapwise.regression import LeastSquares, RollingRegressionResults, RollingWLS
from tapwise.regression._results import PerFit
from tapwise.regression._sample import Sample

MERGED_AT_ONCE = 8

STATISTICS = (
    *(
        name
        for name in dir(RollingRegressionResults)
        if isinstance(getattr(RollingRegressionResults, name), PerFit)
    ),
    "aic",
    "bic",
)

# These are about the mean only if the whole sample has a constant, which no partition can tell.
_CENTRED = {"ess", "rsquared", "rsquared_adj", "mse_model", "mse_total", "fvalue", "f_pvalue"}


def least_squares(X: Any, y: Any, weights: Any = None, **settings: Any) -> Any:
    """Fit each partition, and join the fits by a tree of exact merges.

    Parameters
    ----------
    X : Dask array or DataFrame, (N, K)
    y : Dask array, Series or DataFrame, (N,) or (N, M)
    weights : Dask array or Series, (N,), optional
    **settings
        The keywords of `tapwise.regression.LeastSquares`. Forgetting follows the rows' order.

    Returns
    -------
    dask.delayed.Delayed
        It computes to a `tapwise.regression.LeastSquares`.

    Examples
    --------
    >>> X = da.from_array(np.array([[1.0, 0], [1, 1], [1, 2]]), chunks=2)
    >>> least_squares(X, np.array([1, 3, 8])).compute().params.round(2)
    array([0.5, 3.5])
    """
    rows = _Partitions(X=X, y=y, weights=weights)
    _fit(settings, **rows.empty)  # refuses bad settings and columns now, not on a worker
    return Delayed(_add_fits(rows, settings), rows.graph)


def _add_fits(rows: _Partitions, settings: dict[str, Any]) -> Any:
    """Returns the key of the merged fit."""
    name = f"least-squares-{tokenize(rows.token, settings)}"
    fit = partial(_fit, settings)
    fits = [rows.add((name, 0, i), fit, *part[:3]) for i, part in enumerate(rows.parts)]
    level = 0
    while len(fits) > 1:
        level, starts = level + 1, range(0, len(fits), MERGED_AT_ONCE)
        fits = [rows.add((name, level, i), _merge, *fits[i : i + MERGED_AT_ONCE]) for i in starts]
    return fits[0]


def _fit(settings: dict[str, Any], X: Any, y: Any, weights: Any = None) -> LeastSquares:
    return LeastSquares(**settings).fit(X, y, weights)


def _merge(*fits: LeastSquares) -> LeastSquares:
    """Into a new fit, for a task may run again on the same inputs."""
    merged = LeastSquares(**fits[0]._settings())
    for fit in fits:
        merged.merge(fit)
    return merged


def rolling(
    endog: Any,
    exog: Any,
    window: Any,
    statistics: str | Sequence[str] = "params",
    *,
    weights: Any = None,
    groups: Any = None,
    times: Any = None,
    cov_type: str = "nonrobust",
    use_t: bool = False,
    **options: Any,
) -> Any:
    """Rolling regression whose windows reach back across partitions, however short those are.

    Parameters
    ----------
    endog, exog : Dask arrays, Series or DataFrames
    window : int, str or timedelta
        A number of rows, or a duration.
    statistics : str or list of str
        Names of results that have a row for each row, such as "params", "bse" or "forecasts".
    weights, groups, times : Dask array or Series, optional
        A duration goes by a DataFrame's index unless `times` is given.
    cov_type, use_t, **options
        As for `tapwise.regression.RollingWLS` and its `fit`.

    Returns
    -------
    Dask array, Series or DataFrame
        Partitioned as the inputs are. For a list of `statistics`, a dict of them by name.

    Examples
    --------
    >>> x = da.arange(1.0, 5.0, chunks=1)
    >>> rolling(np.array([1, 0, 3, 0]), x, window=2).compute().round(2).ravel()
    array([ nan, 0.2 , 0.69, 0.36])
    """
    names = [statistics] if isinstance(statistics, str) else list(statistics)
    if unknown := [name for name in names if name not in STATISTICS]:
        raise ValueError(f"statistics must be among {', '.join(STATISTICS)}, not {unknown[0]!r}")
    if window is None:
        raise ValueError(
            "give a window; under forgetting, one of 100 half-lives is as good as none"
        )
    rows = _Partitions(exog=exog, endog=endog, weights=weights, groups=groups, times=times)
    model = RollingWLS(window=window, **rows.empty, **options)
    report = partial(_report, model, cov_type, use_t, names)
    empty = report(None, model._sample, None)
    whole = _add_fits(rows, {}) if _CENTRED.intersection(names) else None
    token = tokenize(rows.token, window, options, cov_type, use_t, names)

    # Only the partitions' tails pass down the chain of histories, so the fits run side by side.
    history, reports, tail = None, [], partial(_tail, model)
    for i, (x, y, *others) in enumerate(rows.parts):
        sample = rows.add((f"sample-{token}", i), Sample.read, y, x, *others)
        reports.append(rows.add((f"rolling-{token}", i), report, history, sample, whole))
        own = rows.add((f"tail-{token}", i), tail, None, sample)
        history = rows.add((f"history-{token}", i), tail, history, own)
    results = {
        name: rows.collect(f"{name}-{token}", operator.itemgetter(name), reports, empty[name])
        for name in names
    }
    return results[statistics] if isinstance(statistics, str) else results


def _tail(model: RollingWLS, history: Sample | None, sample: Sample) -> Sample:
    return model._after(history, sample)._tail()


def _report(
    model: RollingWLS,
    cov_type: str,
    use_t: bool,
    names: list[str],
    history: Sample | None,
    sample: Sample,
    whole: LeastSquares | None,
) -> dict[str, Any]:
    model = model._after(history, sample)
    model._constant_ruled_out = whole is not None and not whole.k_constant
    results = RollingRegressionResults(model, cov_type, use_t)
    return {name: getattr(results, name) for name in names}


class _Partitions:
    """Inputs cut into the same runs of rows. Arrays are cut again to suit the first collection.

    `parts` has each partition's keys in `graph`, in the order given; `empty` has inputs of no rows.
    Tasks go straight into one graph, for chaining `delayed` takes quadratic time.
    """

    def __init__(self, **given: Any) -> None:
        inputs = {name: value for name, value in given.items() if value is not None}
        leader = next((name for name in inputs if dask.is_dask_collection(inputs[name])), None)
        if leader is None:
            raise TypeError(
                "no input is a Dask collection; tapwise.regression takes data in memory"
            )
        self.lengths = inputs[leader].chunks[0] if isinstance(inputs[leader], da.Array) else None
        self.divisions: Any = None
        self.empty: dict[str, Any] = {}
        self.graph: dict[Any, Any] = {}
        pieces = {}
        for name, value in inputs.items():
            if isinstance(value, (np.ndarray, da.Array)):
                value = self._cut(da.asanyarray(value), name, leader)
                self.empty[name] = np.empty((0, *value.shape[1:]), value.dtype)
            elif hasattr(value, "divisions"):
                self._check_divisions(value, name)
                self.empty[name] = value._meta
            else:
                raise TypeError(f"{name} must be a Dask collection, not {type(value).__name__}")
            # Optimised one by one, two selections of a frame could be partitioned differently.
            delayed = value.to_delayed(optimize_graph=False)
            delayed = list(delayed.flat) if isinstance(value, da.Array) else delayed
            self.graph.update(ensure_dict(delayed[0].__dask_graph__()))
            pieces[name] = [piece.key for piece in delayed]
        counts = {name: len(each) for name, each in pieces.items()}
        if len(set(counts.values())) > 1:
            raise ValueError(f"the inputs must be partitioned alike, but have partitions {counts}")
        absent = [None] * counts[leader]
        self.parts = list(zip(*(pieces.get(name, absent) for name in given), strict=True))
        self.token = tokenize(self.parts)

    def add(self, key: Any, function: Callable[..., Any], *inputs: Any) -> Any:
        """Adds a task whose inputs are keys or None, and returns its key."""
        self.graph[key] = Task(key, function, *(one and TaskRef(one) for one in inputs))
        return key

    def _cut(self, array: da.Array, name: str, leader: str) -> da.Array:
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{name} must have shape (rows,) or (rows, columns), not {array.shape}"
            )
        chunks: dict[int, Any] = {1: -1} if array.ndim == 2 else {}
        if self.lengths is not None and not np.isnan(sum(self.lengths) + array.shape[0]):
            if array.shape[0] != sum(self.lengths):
                rows = f"{leader} has {sum(self.lengths)} rows and {name} has {array.shape[0]}"
                raise ValueError(f"{rows}; they must match")
            chunks[0] = self.lengths
        return array.rechunk(chunks)

    def _check_divisions(self, frame: Any, name: str) -> None:
        if frame.known_divisions:
            if self.divisions not in (None, frame.divisions):
                raise ValueError(f"{name} has other divisions than the rest; repartition it")
            self.divisions = frame.divisions

    def collect(self, name: str, pick: Callable[[Any], Any], parts: list[Any], empty: Any) -> Any:
        """The collection of `pick(part)` for each partition."""
        is_array = isinstance(empty, np.ndarray)
        rest = (0,) * (empty.ndim - 1) if is_array else ()
        keys = [self.add((name, i, *rest), pick, part) for i, part in enumerate(parts)]
        if is_array:
            lengths = self.lengths or (np.nan,) * len(parts)
            chunks = (lengths, *((size,) for size in empty.shape[1:]))
            return da.Array(dict(self.graph), name, chunks, meta=empty)
        import dask.dataframe as dd

        divisions = self.divisions or (None,) * (len(parts) + 1)
        return dd.from_graph(dict(self.graph), empty, divisions, keys, name)
