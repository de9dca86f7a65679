"""Forward selection of terms by canonical correlation.

A candidate's score is the sum of its squared correlations with the whitened outputs,
once the terms already chosen are projected out of it (Zhang and Lang, 2022). For one
output that is the error reduction ratio of orthogonal least squares.

Only the chosen terms are held as columns. Of the others, the score needs just two inner
products a step, which a kernel takes straight from the signals.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tapwise._parameters import whole_number
from tapwise.narx._record import Floats, Record, read_record
from tapwise.narx._terms import Table, from_text, longest_delay, to_text

Progress = bool | Callable[[int, str, float], object]

MAX_TERMS = 2000

# The price of one more term, from the numbers of rows, candidates and outputs.
_PENALTIES: dict[str, Callable[[int, int, int], float]] = {
    "aic": lambda rows, pool, outputs: 2.0 * outputs,
    "bic": lambda rows, pool, outputs: outputs * math.log(rows),
    "ebic": lambda rows, pool, outputs: outputs * math.log(rows) + 2 * math.log(pool),
}
_PATIENCE = 5  # terms tried past the criterion's best, since some only pay together
_DEPENDENT = 1e-22  # share of a column's energy below which the rest is rounding
_STALE = 1e-8  # a downdated energy this far down has lost half of its digits
_TIE = 1e-10  # scores this close are equal, and the simpler term wins


def select_terms(
    candidates: Sequence[str],
    X: ArrayLike | None,
    y: ArrayLike,
    n_terms: int | None = None,
    *,
    lengths: Sequence[int] | None = None,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = True,
    criterion: str = "ebic",
    max_terms: int = 100,
    progress: Progress = False,
) -> list[str]:
    """Choose the terms that explain `y`, by forward selection.

    With several outputs, one set of terms is chosen for all of them, by the sum of
    squared canonical correlations.

    Parameters
    ----------
    candidates : sequence of str
        The terms to choose from, such as ``"y[k-1]*u0[k]^2"``.
    X, y, lengths, sample_weight
        As for `NARX.fit`.
    n_terms, fit_intercept, criterion, max_terms, progress
        As for `NARX`.

    Returns
    -------
    list of str
        The terms, in the order in which they were chosen.
    """
    record = read_record(X, y, lengths, sample_weight)
    table = from_text(candidates, record.names, record.n_outputs)
    chosen = select(
        record,
        table,
        range(record.n_outputs),
        n_terms,
        fit_intercept=fit_intercept,
        criterion=criterion,
        max_terms=max_terms,
        progress=progress,
    )
    return to_text(table[chosen], record.names)


def term_values(
    terms: Sequence[str], X: ArrayLike | None, y: ArrayLike, *, lengths: Sequence[int] | None = None
) -> Floats:
    """Evaluate terms on data, as regressors for a method of your own.

    Returns
    -------
    ndarray of shape (rows, terms)
        NaN where a term reads a missing value, or reaches back before its recording.

    Examples
    --------
    >>> term_values(["y[k-1]*u0[k]"], [1, 2, 3], [4, 5, 6]).ravel()
    array([nan,  8., 15.])
    """
    record = read_record(X, y, lengths)
    table = from_text(terms, record.names, record.n_outputs)
    delay = longest_delay(table)
    values = record.after(np.full((len(record.names), delay), np.nan)).values(table, delay)
    values[~np.isfinite(values) | (record.age < table[..., 1].max(axis=1)[:, None])] = np.nan
    return values.T


def select(
    record: Record,
    table: Table,
    outputs: Sequence[int],
    n_terms: int | None,
    *,
    fit_intercept: bool,
    criterion: str,
    max_terms: int,
    progress: Progress,
) -> list[int]:
    """Return the rows of `table` that forward selection picks for these outputs."""
    if criterion not in _PENALTIES:
        raise ValueError(f"criterion is one of {list(_PENALTIES)}, not {criterion!r}")
    weights = record.fitting_weights(table, outputs)
    rows = record.count_usable(weights, table)
    if n_terms is None:
        # Near one term per row any fit is perfect, and a criterion means nothing.
        most = min(whole_number(max_terms, "max_terms", MAX_TERMS, 0), rows // 2)
    else:
        most = min(whole_number(n_terms, "n_terms", MAX_TERMS, 0), rows)
    most = min(most, len(table))
    if most == 0:
        return []

    search = _Search(record.normalised(), table, outputs, weights, most, fit_intercept)
    report = _print_step if progress is True else progress
    n_targets = len(search.residuals)
    penalty = _PENALTIES[criterion](rows, len(table), n_targets)

    def cost(unexplained: float, count: int) -> float:
        fit = math.log(max(unexplained, search.rounding))
        return rows * n_targets * fit + penalty * count

    chosen: list[int] = []
    unexplained = [search.unexplained()]
    best = 0
    while len(chosen) < most and (term := search.add_best()) is not None:
        chosen.append(term)
        unexplained.append(search.unexplained())
        if report:
            name = to_text(table[[term]], record.names)[0]
            report(len(chosen), name, 1 - unexplained[-1])
        if cost(unexplained[-1], len(chosen)) < cost(unexplained[best], best):
            best = len(chosen)
        if n_terms is None and len(chosen) >= best + _PATIENCE:
            break
    if n_terms is not None:
        return chosen
    kept = _prune(*search.factor(best), unexplained[best], cost)
    return [chosen[position] for position in kept]


class _Search:
    """An orthonormal basis of the chosen terms, and what it leaves of the others."""

    def __init__(
        self,
        record: Record,
        table: Table,
        outputs: Sequence[int],
        weights: Floats,
        most: int,
        fit_intercept: bool,
    ) -> None:
        self._record, self._table = record, table
        self._begin, self._offsets = longest_delay(table), record.offsets(table)
        self._scale = np.sqrt(weights / weights.max())
        self._first = self._size = int(fit_intercept)
        self._basis = np.empty((most + self._first, len(weights)))
        self._basis[: self._first] = self._scale / np.linalg.norm(self._scale)
        self._downdated = 0
        self._triangle = np.zeros((most, most))

        self._energy = record.squared().dots(self._offsets, self._scale**2, self._begin)
        self._remaining = self._energy.copy()
        self._measured = self._energy.copy()
        self._open = self._energy > 0

        targets = record.signals[list(outputs), self._begin :] * self._scale
        sizes = np.linalg.norm(targets, axis=1, keepdims=True)
        targets = self._orthogonal(targets / np.where(sizes > 0, sizes, 1))
        _, spread, directions = np.linalg.svd(targets, full_matrices=False)
        varies = spread**2 > _DEPENDENT
        self.residuals = directions[varies]
        self._explained = np.zeros((most, len(self.residuals)))
        # What an exact fit leaves unexplained, given the outputs' own rounding.
        self.rounding = 1e-26 / spread[varies].min(initial=1.0) ** 2

    def unexplained(self) -> float:
        """Return the share of the whitened outputs' energy that is left."""
        return float(np.vdot(self.residuals, self.residuals)) / max(len(self.residuals), 1)

    def add_best(self) -> int | None:
        """Choose the next term; None when no candidate is independent of the chosen."""
        self._downdate()
        if not self._open.any() or not len(self.residuals):
            return None
        overlap = sum(self._dots(residual) ** 2 for residual in self.residuals)
        scores = np.full(len(self._table), -1.0)
        np.divide(overlap, self._remaining, out=scores, where=self._open)
        term = int(np.argmax(scores >= scores.max() * (1 - _TIE)))
        self._open[term] = False

        column = self._columns(np.array([term]))[0]
        direction = self._orthogonal(column)
        self._basis[self._size] = direction / np.linalg.norm(direction)
        position = self._size - self._first
        self._size += 1
        chosen = self._basis[self._first : self._size]
        self._triangle[: position + 1, position] = chosen @ column
        self._explained[position] = self.residuals @ chosen[-1]
        self.residuals = self._orthogonal(self.residuals)
        return term

    def factor(self, count: int) -> tuple[Floats, Floats]:
        """Return R and Q'y of the first terms, in the units of `unexplained`."""
        explained = self._explained[:count] / math.sqrt(max(len(self.residuals), 1))
        return self._triangle[:count, :count], explained

    def _downdate(self) -> None:
        """Take the newest directions out of each candidate's remaining energy."""
        for direction in self._basis[self._downdated : self._size]:
            self._remaining -= self._dots(direction) ** 2
        self._downdated = self._size
        # As in pivoted QR, measure afresh where the subtraction has cancelled.
        doubt = _STALE * np.sqrt(self._energy * self._measured)
        stale = np.flatnonzero(self._open & (self._remaining < doubt))
        for start in range(0, len(stale), 8):
            terms = stale[start : start + 8]
            rest = self._orthogonal(self._columns(terms))
            self._measured[terms] = np.einsum("ij,ij->i", rest, rest)
        self._remaining[stale] = self._measured[stale]
        self._open &= self._remaining > _DEPENDENT * self._energy

    def _dots(self, vector: Floats) -> Floats:
        return self._record.dots(self._offsets, vector * self._scale, self._begin)

    def _columns(self, terms: NDArray[np.intp]) -> Floats:
        return self._record.values(self._table[terms], self._begin) * self._scale

    def _orthogonal(self, vectors: Floats) -> Floats:
        basis = self._basis[: self._size]
        for _ in range(2):  # one pass of Gram-Schmidt leaves its own rounding behind
            vectors = vectors - (vectors @ basis.T) @ basis
        return vectors


def _prune(
    triangle: Floats,
    explained: Floats,
    unexplained: float,
    cost: Callable[[float, int], float],
) -> list[int]:
    """Drop early picks that later ones have made redundant; return those kept."""
    kept = list(range(len(triangle)))
    while kept:
        inverse = np.linalg.inv(triangle)
        losses = ((inverse @ explained) ** 2).sum(axis=1) / (inverse**2).sum(axis=1)
        weakest = int(np.argmin(losses))
        without = unexplained + losses[weakest]
        if cost(without, len(kept) - 1) > cost(unexplained, len(kept)):
            break
        del kept[weakest]
        rotation, triangle = np.linalg.qr(np.delete(triangle, weakest, axis=1))
        explained, unexplained = rotation.T @ explained, without
    return kept


def _print_step(count: int, term: str, explained: float) -> None:
    print(f"{count:4d}  unexplained {1 - explained:9.3e}  {term}", file=sys.stderr)
