"""Adding a column of ones to arrays and data frames."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tapwise._frames import as_matrix, check_choice, library_of, read
from tapwise._samples import convert


def _is_constant(column: Any) -> bool:
    """Whether it holds one number, not zero, in all of two or more rows that are not missing."""
    try:
        values = read(column, "data").values
    except TypeError:
        return False
    for rows in (values[:32], values):  # a few are nearly always enough to say no
        known = rows[np.isfinite(rows)]
        if (known != known[:1]).any():
            return False
    return len(known) > 1 and bool(known[0])


def add_constant(data: Any, prepend: bool = True, has_constant: str = "skip") -> Any:
    """`data` with a column of ones, named "const", unless it has a constant column already.

    Parameters
    ----------
    data : array_like, or a pandas or Polars Series or DataFrame
    prepend : bool
        Whether the column comes first or last.
    has_constant : {"skip", "add", "raise"}
        What to do if there is a constant column already.

    Examples
    --------
    >>> add_constant([3, 5])
    array([[1., 3.],
           [1., 5.]])
    """
    has_constant = check_choice(has_constant, "has_constant", ("skip", "add", "raise"))
    library = library_of(data)
    frame: Any
    if library == "numpy":
        frame = convert(as_matrix(read(data, "data"), "data").values, np.float64)
        present = any(map(_is_constant, frame.T))
    else:
        frame = data.to_frame() if len(data.shape) == 1 else data
        columns = frame if library == "polars" else (column for _, column in frame.items())
        present = any(map(_is_constant, columns))
    if present and has_constant == "raise":
        raise ValueError("data has a constant column already")
    if present and has_constant == "skip":
        return frame
    place = 0 if prepend else frame.shape[1]
    if library == "numpy":
        return np.insert(frame, place, 1.0, axis=1)
    if library == "polars":
        ones = sys.modules["polars"].Series("const", np.ones(len(frame)))
        return frame.clone().insert_column(place, ones)
    frame = frame.copy()
    frame.insert(place, "const", 1.0, allow_duplicates=True)
    return frame
