"""The rows that a model is fitted to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tapwise import _frames
from tapwise._samples import convert
from tapwise.regression import _factors, _times
from tapwise.regression._groups import Groups, read_groups

_PER_ROW = ("y", "x", "weights", "groups", "times", "index")


@dataclass
class Sample:
    """A private copy of the user's data: statistics are computed later, and must not see edits."""

    y: np.ndarray  # (rows, targets)
    x: np.ndarray  # (rows, regressors)
    weights: np.ndarray | None = None
    groups: Groups | None = None
    times: np.ndarray | None = None
    library: str = "numpy"
    index: Any = None
    y_names: list[Any] | None = None
    x_names: list[Any] | None = None

    @classmethod
    def read(
        cls, endog: Any, exog: Any, weights: Any = None, groups: Any = None, times: Any = None
    ) -> Sample:
        """`groups` and `times` may name a level of a pandas index."""
        if weights is groups is times is None and (
            plain := _factors.plain_copies(endog, exog, _frames.MAX_REGRESSORS)
        ):
            return cls(*plain)  # the checks below cost as much as a small fit
        y = _frames.as_matrix(_frames.read(endog, "endog"), "endog")
        x = _frames.as_matrix(_frames.read(exog, "exog"), "exog")
        _frames.check_width(x.values.shape[1], "exog")
        inputs = {"endog": (len(y.values), y.index), "exog": (len(x.values), x.index)}
        index = y.index if x.index is None else x.index
        if weights is not None:
            columns = _frames.read_weights(weights)
            weights, inputs["weights"] = columns.values.copy(), (len(columns.values), columns.index)
        if groups is not None:
            given = _level(index, groups, "groups")
            groups = read_groups(given)
            inputs["groups"] = (len(groups.codes), _frames.index_of(given))
        if times is not None:
            given = _level(index, times, "times")
            times = _times.read_times(given)
            inputs["times"] = (len(times), _frames.index_of(given))
        _frames.common_index(len(y.values), inputs)
        library = "pandas" if index is not None else "numpy"
        if index is None and "polars" in (x.library, y.library):
            library = "polars"
        own_y, own_x = _own(y.values), _own(x.values)
        return cls(own_y, own_x, weights, groups, times, library, index, y.names, x.names)

    def sequel(self, later: Sample) -> Sample:
        """`later` with this sample's columns and kind of labels, or an error if it cannot be."""
        for name in ("weights", "groups", "times"):
            if (getattr(self, name) is None) != (getattr(later, name) is None):
                has = "has no" if getattr(self, name) is None else "has"
                raise ValueError(f"the model {has} {name}, and new rows must be like the old")
        y_names = self.y_names if self.y.shape[1] > 1 else None
        y = _frames.Columns(later.y, later.y_names)
        x = _frames.Columns(later.x, later.x_names)
        return replace(
            self,
            y=_frames.in_order(y, y_names, self.y.shape[1], "endog"),
            x=_frames.in_order(x, self.x_names, self.x.shape[1], "exog"),
            weights=later.weights,
            groups=later.groups,
            times=later.times,
            index=None if self.index is None else self.index_after(later.index, len(later.x)),
        )

    def joined(self, sequel: Sample) -> Sample:
        def join(name: str, old: Any) -> Any:
            new = getattr(sequel, name)
            if name == "index":
                return old.append(new)
            return old.joined(new) if name == "groups" else np.concatenate([old, new])

        return self._changed(join)

    def take(self, rows: slice | np.ndarray) -> Sample:
        return self._changed(lambda name, old: old.take(rows) if name == "groups" else old[rows])

    def _changed(self, change: Callable[[str, Any], Any]) -> Sample:
        parts = {name: getattr(self, name) for name in _PER_ROW}
        return replace(self, **{k: change(k, old) for k, old in parts.items() if old is not None})

    def index_after(self, given: Any, rows: int) -> Any:
        """The index of later rows: their own, or the rest of a range of numbers or of dates."""
        import pandas as pd

        index = self.index
        if given is not None:
            return given
        if isinstance(index, pd.RangeIndex):
            start = index.start + len(index) * index.step
            return pd.RangeIndex(start, start + rows * index.step, index.step)
        if isinstance(index, pd.DatetimeIndex) and index.freq and len(index):
            return pd.date_range(index[-1], periods=rows + 1, freq=index.freq, name=index.name)[1:]
        if isinstance(index, pd.PeriodIndex) and len(index):
            periods = pd.period_range(index[0], periods=len(index) + rows, name=index.name)
            if periods[: len(index)].equals(index):
                return periods[len(index) :]
        raise ValueError(
            "the model's rows have an irregular pandas index, so new rows need one too"
        )

    def refuse_missing(self) -> None:
        for name, values in (("endog", self.y), ("exog", self.x), ("weights", self.weights)):
            if values is not None and not np.isfinite(values).all():
                row = np.argwhere(~np.isfinite(values))[0, 0]
                raise ValueError(f'{name} has a missing value in row {row}, and missing="raise"')

    def row_labels(self) -> Any:
        """What each row is called: its time, its pandas label or its number."""
        if self.times is not None:
            return self.times
        return np.arange(len(self.x)) if self.index is None else self.index


def _own(values: np.ndarray) -> np.ndarray:
    return (values if type(values) is np.ndarray else convert(values, float)).astype(np.float64)


def _level(index: Any, value: Any, name: str) -> Any:
    if not isinstance(value, str):
        return value
    if index is None or value not in index.names:
        raise ValueError(f"{name}={value!r} names no level of an index; pass one value per row")
    return index.get_level_values(value)
