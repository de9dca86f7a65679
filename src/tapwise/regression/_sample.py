"""The rows that a model is fitted to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tapwise._samples import convert
from tapwise.regression import _frames, _times


@dataclass
class Sample:
    """A private copy of the user's data: statistics are computed later, and must not see edits."""

    y: np.ndarray  # (rows, targets)
    x: np.ndarray  # (rows, regressors)
    weights: np.ndarray | None
    groups: np.ndarray | None
    times: np.ndarray | None
    library: str
    index: Any
    y_names: list[Any] | None
    x_names: list[Any] | None

    @classmethod
    def read(
        cls, endog: Any, exog: Any, weights: Any = None, groups: Any = None, times: Any = None
    ) -> Sample:
        """`groups` and `times` may name a level of a pandas index."""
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
            groups = _read_groups(given)
            inputs["groups"] = (len(groups), _frames.index_of(given))
        if times is not None:
            given = _level(index, times, "times")
            times = _times.read_times(given)
            inputs["times"] = (len(times), _frames.index_of(given))
        _frames.common_index(len(y.values), inputs)
        library = "pandas" if index is not None else "numpy"
        if index is None and "polars" in (x.library, y.library):
            library = "polars"
        return cls(_own(y), _own(x), weights, groups, times, library, index, y.names, x.names)

    def followed_by(self, later: Sample) -> Sample:
        joined: dict[str, Any] = {}
        for name in ("weights", "groups", "times"):
            old, new = getattr(self, name), getattr(later, name)
            if (old is None) != (new is None):
                has = "has no" if old is None else "has"
                raise ValueError(f"the model {has} {name}, and new rows must be like the old")
            if old is not None:
                alike = name != "groups" or old.dtype.kind == new.dtype.kind
                joined[name] = np.concatenate([old, new], dtype=None if alike else object)
        y_names = self.y_names if self.y.shape[1] > 1 else None
        y = _frames.Columns(later.y, later.y_names)
        x = _frames.Columns(later.x, later.x_names)
        joined["y"] = _stack(self.y, _frames.in_order(y, y_names, self.y.shape[1], "endog"))
        joined["x"] = _stack(self.x, _frames.in_order(x, self.x_names, self.x.shape[1], "exog"))
        if self.index is not None:
            joined["index"] = self.index.append(self._index_after(later))
        return replace(self, **joined)

    def _index_after(self, later: Sample) -> Any:
        import pandas as pd

        if later.index is not None:
            return later.index
        if not isinstance(self.index, pd.RangeIndex):
            raise ValueError("the model's rows have a pandas index, so new rows need one too")
        start, step = self.index.start + len(self.index) * self.index.step, self.index.step
        return pd.RangeIndex(start, start + len(later.x) * step, step)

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


def _own(columns: _frames.Columns) -> np.ndarray:
    values = convert(columns.values, np.float64)
    if columns.values.dtype == np.float64:
        values = values.copy("K")
    values.setflags(write=False)
    return values


def _stack(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    values = np.concatenate([old, new])
    values.setflags(write=False)
    return values


def _level(index: Any, value: Any, name: str) -> Any:
    if not isinstance(value, str):
        return value
    if index is None or value not in index.names:
        raise ValueError(f"{name}={value!r} names no level of an index; pass one value per row")
    return index.get_level_values(value)


def _read_groups(groups: Any) -> np.ndarray:
    labels = np.array(groups)
    if labels.shape[1:] not in ((), (1,)) or not labels.ndim:
        raise ValueError(f"groups must have one label per row, not shape {labels.shape}")
    if hasattr(groups, "isna"):
        absent = np.asarray(groups.isna()).any()
    else:
        absent = np.ma.is_masked(groups) or (labels != labels).any()
        absent = absent or (labels.dtype.kind == "O" and None in labels)
    if absent:
        raise ValueError("groups has a missing label; drop those rows or give them a label")
    return labels.reshape(-1)
