"""From NumPy, pandas and Polars inputs to arrays, with their names and index kept aside."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from tapwise._samples import as_numbers, convert

MAX_REGRESSORS = 1000
SMALLEST_VALUE = 1e-130  # whose square leaves room for a residual's


class Columns(NamedTuple):
    """One input. `values` has any numeric dtype, and may be the user's own memory."""

    values: np.ndarray
    names: list[Any] | None = None
    index: Any = None
    library: str = "numpy"


def library_of(value: Any) -> str:
    for name in ("pandas", "polars"):
        module = sys.modules.get(name)
        if module and isinstance(value, (module.Series, module.DataFrame)):
            return name
    return "numpy"


def index_of(value: Any) -> Any:
    return value.index if library_of(value) == "pandas" else None


def read(value: Any, name: str) -> Columns:
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return Columns(value)
    library = library_of(value)
    if library == "numpy":
        return Columns(as_numbers(value, name))
    if library == "pandas":
        names = list(value.columns) if value.ndim == 2 else [value.name]
        values, index = _from_pandas(value, name), value.index
    else:
        names = value.columns if len(value.shape) == 2 else [value.name or None]
        values, index = _from_polars(value, name), None
    return Columns(values, None if names == [None] else names, index, library)


def _from_pandas(value: Any, name: str) -> np.ndarray:
    dtypes = list(value.dtypes) if value.ndim == 2 else [value.dtype]
    if all(dtype.kind in "biuf" for dtype in dtypes):
        plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
        return value.to_numpy(float) if plain else value.to_numpy(float, na_value=np.nan)
    if value.ndim == 2:
        return np.column_stack(
            [_from_pandas(column, f"column {label!r} of {name}") for label, column in value.items()]
        )
    if value.dtype != object:
        raise TypeError(f"{name} must hold real numbers, not {value.dtype}")
    return as_numbers(value.to_numpy(), name)


def _from_polars(value: Any, name: str) -> np.ndarray:
    import polars as pl

    frame = isinstance(value, pl.DataFrame)
    dtypes = value.dtypes if frame else [value.dtype]
    if all(isinstance(dtype, pl.Float64) for dtype in dtypes):
        return value.to_numpy()
    for place, dtype in enumerate(dtypes):
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            culprit = f"column {value.columns[place]!r} of {name}" if frame else name
            raise TypeError(f"{culprit} must hold real numbers, not {dtype}")
    return value.cast(pl.Float64).to_numpy()


def as_matrix(columns: Columns, name: str) -> Columns:
    """With a vector as one column."""
    values = columns.values
    if values.ndim == 1:
        return Columns(values[:, None], *columns[1:])
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"{name} must have shape (rows,) or (rows, columns), not {values.shape}")
    return columns


def common_index(rows: int, inputs: dict[str, tuple[int, Any]]) -> Any:
    """The pandas index, if any, of inputs given as (length, index); they must all agree."""
    first, owner, shared = next(iter(inputs)), None, None
    for name, (length, index) in inputs.items():
        if length != rows:
            raise ValueError(f"{first} has {rows} rows and {name} has {length}; they must match")
        if index is None or index is shared:
            continue
        if shared is None:
            owner, shared = name, index
        elif not shared.equals(index):
            raise ValueError(
                f"the indexes of {owner} and {name} differ; align them first, "
                "or pass arrays to pair the rows by position"
            )
    return shared


def read_weights(weights: Any) -> Columns:
    columns = read(weights, "weights")
    values = convert(columns.values, np.float64)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"weights must have one number per row, not shape {values.shape}")
    if (values < 0).any():
        raise ValueError(f"weights must not be negative, but one is {np.nanmin(values)}")
    return Columns(values.reshape(-1), None, columns.index)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """The choice that `value` is, in any case of letters."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_width(regressors: int, name: str) -> None:
    if regressors > MAX_REGRESSORS:
        raise ValueError(
            f"{name} has {regressors:,} columns, and the limit is {MAX_REGRESSORS:,}; "
            "observations go in rows"
        )


def refuse_tiny(values: np.ndarray, name: str, by_column: bool = True) -> None:
    """Raise if a column, or else the whole, is not zero but too small to square."""

    def peaks(rows: np.ndarray) -> np.ndarray:
        return np.fmax.reduce(abs(convert(rows, np.float64)), axis=0, initial=0)

    values = values[:, None] if values.ndim == 1 else values
    # A few rows nearly always clear every column.
    doubtful = peaks(values[:: len(values) // 16 + 1]) < SMALLEST_VALUE
    if not (doubtful.any() if by_column else doubtful.all()):
        return
    sizes, step = np.zeros(len(doubtful)), 2**16 // len(doubtful) + 16
    for start in range(0, len(values), step):
        sizes = np.maximum(sizes, peaks(values[start : start + step]))
    for j, size in enumerate(sizes if by_column else [sizes.max()]):
        if 0 < size < SMALLEST_VALUE:
            culprit = f"column {j} of {name}" if by_column and len(sizes) > 1 else name
            raise ValueError(
                f"{culprit} is no larger than {size:.1e}, too small to square; scale it up to "
                f"{SMALLEST_VALUE:.0e} at least"
            )


def plain_name(name: Any) -> Any:
    """A column's name as a file can hold it: a date, for one, becomes text."""
    if isinstance(name, (tuple, list)):
        return tuple(map(plain_name, name))
    if isinstance(name, np.generic) and name.dtype.kind in "biuf":
        return name.item()
    return name if name is None or isinstance(name, (str, int, float)) else str(name)


def matching_order(given: list[Any] | None, known: list[Any] | None, name: str) -> list[int] | None:
    """Where each known column is among those given; None if nothing has to move."""
    if given is None or known is None or given == known:
        return None
    given, known = list(map(plain_name, given)), list(map(plain_name, known))
    if given == known:
        return None
    if len(given) != len(known) or set(given) != set(known) or len(set(known)) < len(known):
        raise ValueError(f"{name} has the columns {given}, but the fit has {known}")
    return [given.index(label) for label in known]


def in_order(columns: Columns, known: list[Any] | None, count: int, name: str) -> np.ndarray:
    """The matrix with its columns arranged as those of an earlier one."""
    order = matching_order(columns.names, known, name)
    if columns.values.shape[1] != count:
        raise ValueError(f"{name} has {columns.values.shape[1]} columns, but the fit has {count}")
    return columns.values if order is None else columns.values[:, order]


def labels_across(columns: Columns) -> list[Any] | None:
    """The labels of the last axis. A pandas Series that is one row has them as its index."""
    if columns.values.ndim > 1:
        return columns.names
    return None if columns.index is None else list(columns.index)


def per_regressor(columns: Columns, name: str, known: list[Any] | None) -> np.ndarray:
    """Numbers with the regressors on the last axis, matched by label unless those only count."""
    values, labels = convert(columns.values, np.float64), labels_across(columns)
    if labels and labels == list(range(len(labels))) and set(labels) != set(known or ()):
        return values
    order = matching_order(labels, known, name)
    return values if order is None else values[..., order]
