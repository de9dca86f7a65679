"""Measured signals, laid out for the kernels."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapwise import _frames
from tapwise._frames import Columns
from tapwise._samples import convert
from tapwise.narx import _kernels
from tapwise.narx._terms import Table, longest_delay, to_text

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_OUTPUTS = 1000
_STRETCH_WORK = 30_000_000  # multiplications between chances for Ctrl-C


class Record:
    """One or more recordings, end to end.

    `signals` has one row per signal: the outputs, the inputs, and last a row of ones. A value
    that is not finite is missing.
    """

    def __init__(
        self,
        signals: Floats,
        names: list[str],
        n_outputs: int,
        lengths: NDArray[np.int64] | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.signals, self.names, self.n_outputs = signals, names, n_outputs
        self.rows = signals.shape[1]
        self.lengths, self._weights = lengths, weights
        self.outputs = signals[:n_outputs]
        self.labels: list[Any] = [None, None]  # of the inputs' and the outputs' columns, as given

    @functools.cached_property
    def weights(self) -> Floats:
        return np.ones(self.rows) if self._weights is None else self._weights

    @functools.cached_property
    def age(self) -> NDArray[np.int64]:
        """Each row's position in its own recording."""
        age = np.arange(self.rows)
        if self.lengths is not None:
            age -= np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)
        return age

    def opening(self, count: int) -> Flags:
        """Mark the first `count` rows of each recording."""
        if self.lengths is not None:
            return self.age < count
        flags = np.zeros(self.rows, dtype=bool)
        flags[:count] = True
        return flags

    def begin_with(self, start: Floats, count: int) -> None:
        """Set the first `count` outputs of each recording from `start` (rows or 1, outputs)."""
        if self.lengths is None:
            self.outputs[:, :count] = start[: min(count, self.rows)].T
        else:
            rows = np.flatnonzero(self.opening(count))
            self.outputs[:, rows] = start[np.minimum(self.age[rows], len(start) - 1)].T

    def after(self, past: Floats) -> Record:
        """Put `past` (signals, rows) in front, as the start of the first recording."""
        count = past.shape[1]
        signals = np.ones((len(self.signals), count + self.rows))
        signals[:-1, :count], signals[:, count:] = past, self.signals
        lengths = self.lengths
        if lengths is not None:
            lengths = np.r_[lengths[0] + count, lengths[1:]]
        weights = None if self._weights is None else np.r_[np.zeros(count), self._weights]
        return Record(signals, self.names, self.n_outputs, lengths, weights)

    def tail(self, count: int) -> Floats:
        """The last `count` rows of the last recording; NaN for what is missing or before it."""
        held = min(count, self.rows if self.lengths is None else self.lengths[-1])
        tail = np.full((len(self.names), count), np.nan)
        tail[:, count - held :] = self.signals[:-1, self.rows - held :]
        tail[np.isinf(tail)] = np.nan
        return tail

    def fitting_weights(self, table: Table, outputs: Sequence[int]) -> Floats:
        """Weigh the rows from the longest delay on: zero where a term or an output is unknown."""
        delay = longest_delay(table)
        weights = np.where(self.opening(delay), 0.0, self.weights)[delay:]
        missing = ~np.isfinite(self.signals)
        if len(weights) and missing.any():
            weights[missing[list(outputs), delay:].any(axis=0)] = 0
            for signal in np.flatnonzero(missing.any(axis=1)):
                for lag in np.unique(table[table[..., 0] == signal, 1]):
                    weights[missing[signal, delay - lag : self.rows - lag]] = 0
        return weights

    def count_usable(self, weights: Floats, table: Table) -> int:
        """Count the rows with a weight, of which a fit needs one."""
        if not weights.any():
            longest = self.rows if self.lengths is None else self.lengths.max()
            raise ValueError(
                f"no row can be fitted: the terms reach back {longest_delay(table):,} rows, the "
                f"longest recording has {longest:,}, and a row counts only if it has a weight and "
                "nothing that it reads is missing"
            )
        return int(np.count_nonzero(weights))

    def peaks(self) -> Floats:
        """Each signal's largest magnitude."""
        return np.abs(self.signals).max(axis=1, where=np.isfinite(self.signals), initial=0)

    def refuse_tiny(self, table: Table) -> None:
        """Raise if an output or a term is not zero, but too small to square."""
        peaks = self.peaks()
        decades = np.log10(peaks, out=np.full_like(peaks, np.inf), where=peaks > 0)
        sizes = np.concatenate([decades[: self.n_outputs], decades[table[..., 0]].sum(axis=1)])
        if sizes.min() < np.log10(_frames.SMALLEST_VALUE):
            name = [*self.names[: self.n_outputs], *to_text(table, self.names)][sizes.argmin()]
            raise ValueError(
                f"{name} is about 1e{sizes.min():.0f} at most, too small to square; scale the "
                f"signals up, so that every term and output reaches {_frames.SMALLEST_VALUE:.0e}"
            )

    def normalised(self) -> Record:
        """Zeros for what is missing, and each signal scaled, exactly, to a peak near 1."""
        known = np.where(np.isfinite(self.signals), self.signals, 0)
        scaled = np.ldexp(known, 1 - np.frexp(self.peaks())[1][:, None])
        return Record(scaled, self.names, self.n_outputs)

    def squared(self) -> Record:
        return Record(self.signals**2, self.names, self.n_outputs)

    def offsets(self, table: Table) -> NDArray[np.int64]:
        """Where each factor of row 0 would lie in `signals`."""
        return table[..., 0] % len(self.signals) * self.rows - table[..., 1]

    def values(self, table: Table, begin: int, end: int | None = None) -> Floats:
        """The terms' values (terms, rows), from a row at or past their longest delay."""
        values = np.empty((len(table), (self.rows if end is None else end) - begin))
        _kernels.fill_values(self.signals, self.offsets(table), begin, values)
        return values

    def dots(self, offsets: NDArray[np.int64], vector: Floats, begin: int) -> Floats:
        """Each term's inner product with `vector`, which covers the rows from `begin` on."""
        dots = np.zeros(len(offsets))
        for start, stop in stretches(0, len(vector), len(offsets) // 8, least=512):
            _kernels.add_dots(self.signals, offsets, begin + start, vector[start:stop], dots)
        return dots


def stretch_length(work: int) -> int:
    """How many rows of `work` multiplications each make a call that ends soon."""
    return _STRETCH_WORK // (work + 1) + 1


def stretches(begin: int, end: int, work: int, least: int = 1) -> list[tuple[int, int]]:
    length = max(stretch_length(work), least)
    return [(start, min(start + length, end)) for start in range(begin, end, length)]


def read_columns(data: Any, name: str, count: int = 1) -> Columns:
    """(rows, columns), with their labels.

    A vector is one signal or, where `count` signals are expected, one row of them.
    """
    plain = type(data) is np.ndarray and data.dtype == np.float64 and data.flags.aligned
    if plain and (data.ndim == 2 or data.ndim == count == 1):
        return Columns(data if data.ndim == 2 else data[:, None])
    values, names, index, _ = _frames.read(data, name)
    values = convert(values, np.float64)
    if values.ndim > 2:
        raise ValueError(
            f"{name} must have shape (rows,) or (rows, columns), not {values.shape}; put separate "
            "recordings end to end, and give their `lengths`"
        )
    if count > 1 and values.shape == (count,):
        values, names, index = values[None], None if index is None else list(index), None
    elif values.ndim < 2:
        values = values.reshape(-1, 1 if values.size else count or 1)
    return Columns(values, names, index)


def columns_like(columns: Columns, labels: list[Any] | None, count: int, name: str) -> Floats:
    """The columns in the order of the fit's. A lone one may have any label."""
    return _frames.in_order(columns, labels if count > 1 else None, count, name)


def _as_names(labels: list[Any] | None) -> list[str]:
    """Labels name the signals only if they are all text."""
    named = labels and all(isinstance(label, str) and label for label in labels)
    return [str(label) for label in labels or ()] if named else []


def read_pair(
    X: Any, y: Any, weights: Any, n_inputs: int = 1, n_outputs: int = 1
) -> tuple[Columns, Columns]:
    if y is None:
        raise TypeError("y is None; for a model with no input, pass X=None and the series as y")
    outputs = read_columns(y, "y", n_outputs)
    rows = len(outputs.values)
    inputs = Columns(np.empty((rows, 0))) if X is None else read_columns(X, "X", n_inputs)
    if np.ndim(y) == 0 and inputs.values.shape[1] == 1 and n_inputs == 1:
        inputs = read_columns(X, "X", len(inputs.values))
    given = {"y": (rows, outputs.index), "X": (len(inputs.values), inputs.index)}
    if (index := _frames.index_of(weights)) is not None:
        given["sample_weight"] = (len(index), index)
    _frames.common_index(rows, given)
    return inputs, outputs


def read_record(
    X: Any, y: Any, lengths: ArrayLike | None = None, weights: ArrayLike | None = None
) -> Record:
    """Read training data, and name its signals."""
    inputs, outputs = read_pair(X, y, weights)
    count = outputs.values.shape[1]
    if not 1 <= count <= MAX_OUTPUTS:
        raise ValueError(f"y has {count:,} columns, not 1 to {MAX_OUTPUTS:,}; time goes on axis 0")
    input_names, output_names = _as_names(inputs.names), _as_names(outputs.names)
    taken = output_names + input_names
    if len(set(taken)) < len(taken):
        twice = Counter(taken).most_common(1)[0][0]
        raise ValueError(
            f"two signals are named {twice!r}; rename one, or, if X holds the output, drop that "
            "column: the model delays y by itself"
        )

    def free(name: str) -> str:
        return free(f"{name}_") if name in taken else name

    names = output_names or [free("y" if count == 1 else f"y{i}") for i in range(count)]
    names = names + (input_names or [free(f"u{i}") for i in range(inputs.values.shape[1])])
    record = join(inputs.values, outputs.values, names, lengths, weights)
    record.labels = [
        own and list(map(_frames.plain_name, own)) for own in (inputs.names, outputs.names)
    ]
    return record


def join(
    inputs: Floats,
    outputs: Floats | None,
    names: list[str],
    lengths: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Record:
    """`outputs` of None are all missing."""
    rows, count = len(inputs), len(names) - inputs.shape[1]
    signals = np.empty((len(names) + 1, rows))
    signals[:count] = np.nan if outputs is None else outputs.T
    signals[count:-1], signals[-1] = inputs.T, 1
    return Record(signals, names, count, _lengths(lengths, rows), _weights(weights, rows))


def _lengths(lengths: ArrayLike | None, rows: int) -> NDArray[np.int64] | None:
    if lengths is None:
        return None
    array = np.asarray(lengths)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise TypeError("lengths must be a list of integers, one per recording")
    if array.min(initial=0) < 0 or array.sum(dtype=float) != rows:
        raise ValueError(f"lengths must not be negative, and must add up to the {rows:,} rows")
    return array[array > 0].astype(np.int64) if rows else None


def _weights(weights: ArrayLike | None, rows: int) -> Floats | None:
    if weights is None:
        return None
    array = read_columns(weights, "sample_weight").values
    if array.shape != (rows, 1) or not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"sample_weight must be {rows:,} finite numbers, none negative")
    return array[:, 0]
