"""From arrays of results to the kind of object that the user passed in.

Results arrive with the target first and the fit last: (targets, fits) for a statistic, and
(targets, regressors, fits) for one per coefficient. A target axis of 1 is shared by all targets.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np


class Labels:
    """Labels the results of one fit per row."""

    def __init__(self, library: str, index: Any, regressors: list[Any], targets: list[Any]) -> None:
        self.library, self.index = library, index
        self.regressors, self.targets = regressors, targets

    def _each_target(self, values: np.ndarray) -> np.ndarray:
        count = len(self.targets)
        return values if len(values) == count else np.repeat(values, count, axis=0)

    def _frame(self, columns: np.ndarray, levels: list[list[Any]], index: Any) -> Any:
        """`columns` has an axis for each level of names, then one for the rows."""
        if self.library == "polars":
            return _polars_frame(columns, levels)
        import pandas as pd

        names = _index(levels[0]) if len(levels) == 1 else pd.MultiIndex.from_product(levels)
        flat = columns.reshape(len(names), columns.shape[-1])
        return pd.DataFrame(flat.T, index=index, columns=names, copy=False)

    def _by_row(self, values: np.ndarray, levels: list[list[Any]]) -> Any:
        values = self._each_target(values)
        if len(values) == 1:
            values = values[0]
        else:
            levels = [self.targets, *levels]
        if self.library == "numpy":
            return values.T
        if levels:
            return self._frame(values, levels, self.index)
        if self.library == "polars":
            import polars as pl

            return pl.Series(values, nan_to_null=True)
        import pandas as pd

        return pd.Series(values, index=self.index, copy=False)

    def per_fit(self, values: np.ndarray) -> Any:
        return self._by_row(values, [])

    def per_coefficient(self, values: np.ndarray) -> Any:
        return self._by_row(values, [self.regressors])

    def intervals(self, bounds: np.ndarray) -> Any:
        """From (targets, regressors, 2, fits)."""
        return self._by_row(bounds, [self.regressors, ["lower", "upper"]])

    def covariances(self, values: np.ndarray) -> Any:
        """From (targets, regressors, regressors, fits)."""
        if self.library != "pandas":
            return values[0].T if len(values) == 1 else values.T
        import pandas as pd

        targets, k, _, fits = values.shape
        rows = self.index.repeat(k)
        levels = [rows.get_level_values(level) for level in range(rows.nlevels)]
        index = pd.MultiIndex.from_arrays([*levels, pd.Index(self.regressors * fits)])
        stacked = values.swapaxes(2, 3).reshape(targets, k, fits * k)
        return Labels("pandas", index, self.regressors, self.targets).per_coefficient(stacked)


class SingleLabels(Labels):
    """Labels the results of a single fit. What it returns never shares memory with the fit."""

    def _pandas(self, values: np.ndarray, columns: list[Any] | None) -> Any:
        import pandas as pd

        if values.ndim == 1:
            return pd.Series(values, index=_index(self.regressors), copy=False)
        return pd.DataFrame(values, index=self.regressors, columns=columns)

    def per_fit(self, values: np.ndarray) -> Any:
        if len(self.targets) == 1:
            return values[0, 0]
        if self.library == "polars":
            return self._by_row(values.copy(), [])
        each = self._each_target(values)[:, 0].copy()
        if self.library == "numpy":
            return each
        import pandas as pd

        return pd.Series(each, index=self.targets)

    def per_coefficient(self, values: np.ndarray) -> Any:
        if self.library == "polars":
            return self._by_row(values.copy(), [self.regressors])
        plain = (values[0, :, 0] if len(values) == 1 else values[:, :, 0].T).copy()
        return plain if self.library == "numpy" else self._pandas(plain, self.targets)

    def _row_per_regressor(self, values: np.ndarray, columns: list[Any]) -> Any:
        """From (targets, regressors, columns, 1)."""
        by_row = Labels(self.library, self.regressors, columns, self.targets)
        return by_row.per_coefficient(values[..., 0].swapaxes(1, 2).copy())

    def intervals(self, bounds: np.ndarray) -> Any:
        names = ["lower", "upper"] if self.library == "polars" else [0, 1]
        return self._row_per_regressor(bounds, list(names))

    def covariances(self, values: np.ndarray) -> Any:
        return self._row_per_regressor(values, self.regressors)


def _index(names: list[Any]) -> Any:
    """pandas takes longer to index some text than a small fit takes."""
    return _text_index(*names).view() if all(type(name) is str for name in names) else names


@functools.lru_cache(16)
def _text_index(*names: str) -> Any:
    import pandas as pd

    return pd.Index(names)


def _polars_frame(columns: np.ndarray, levels: list[list[Any]]) -> Any:
    """Polars has no levels of column names; a struct column stands for each outer one."""
    import polars as pl

    return pl.DataFrame(
        [
            _polars_frame(part, levels[1:]).to_struct(str(name))
            if levels[1:]
            else pl.Series(str(name), part, nan_to_null=True)
            for name, part in zip(levels[0], columns, strict=True)
        ]
    )


def regressor_names(count: int, constant: int | None) -> list[Any]:
    """The names that statsmodels gives to the columns of an array."""
    names = [f"x{i + 1}" for i in range(count - (constant is not None))]
    if constant is not None:
        names.insert(constant, "const")
    return names


def target_names(count: int) -> list[Any]:
    return ["y"] if count == 1 else [f"y{i + 1}" for i in range(count)]


def places_of(variables: Any, names: list[Any]) -> list[int]:
    """From a place or a name, or a list of them; None is all."""
    if variables is None:
        return list(range(len(names)))
    places = []
    for variable in [variables] if np.ndim(variables) == 0 else variables:
        if isinstance(variable, (int, np.integer)) and -len(names) <= variable < len(names):
            places.append(int(variable))
        elif variable in names:
            places.append(names.index(variable))
        else:
            raise ValueError(f"{variable!r} is neither a place nor a name among {names}")
    return places
