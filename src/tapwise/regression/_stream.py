"""All the rows of a stream, held in constant memory, and their fit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tapwise._frames import SMALLEST_VALUE
from tapwise._samples import convert
from tapwise.regression import _factors, _jobs, _summaries
from tapwise.regression._design import Arrangement, Fields, join_parts
from tapwise.regression._numbers import Numbers, lazy

_NO_ROWS = np.empty((0, 0))


class Stream(NamedTuple):
    """Summaries of [1, X, Y], which are never altered. The ones let every column be centred.

    The targets share one summary until a row misses some of them only; then each has its own.
    """

    regressors: int
    targets: int
    summaries: tuple[np.ndarray | None, ...] = (None,)
    rows: int = 0  # missing ones too, for they age the others
    x_names: list[Any] | None = None
    y_names: list[Any] | None = None
    library: str = "numpy"

    def parts(self) -> list[list[int]]:
        every = list(range(self.targets))
        return [every] if len(self.summaries) == 1 else [[target] for target in every]

    def separated(self) -> Stream:
        summary, sizes = self.summaries[0], (self.regressors + 1, self.targets)
        if len(self.summaries) == self.targets:
            return self
        each = (
            None if summary is None else _summaries.select(summary, *sizes, [target])
            for target in range(self.targets)
        )
        return self._replace(summaries=tuple(each))

    def with_rows(
        self, x: np.ndarray, y: np.ndarray, weights: Any, halvings: float, threads: int
    ) -> Stream:
        """`x` and `y` may have any numeric dtype; they are converted a piece at a time."""
        stream = self.separated() if self.targets > 1 and _partly_missing(y) else self
        columns = range(-1, self.regressors)
        summaries = []
        for summary, targets in zip(stream.summaries, stream.parts(), strict=True):

            def table_of(first: int, end: int, targets: list[int] = targets) -> Any:
                rows = slice(first, end)
                piece = convert(x[rows], np.float64), columns, convert(y[rows], np.float64), targets
                chosen = None if weights is None else weights[rows]
                return _factors.Table(*piece, 1, chosen, halvings), 0, end - first

            shape = (len(columns), len(targets), 1)
            summaries.append(_jobs.summarize(table_of, len(x), shape, halvings, threads, summary))
        return stream._holding(summaries, len(x))

    def with_plain_rows(self, x: Any, y: Any, halvings: float) -> Stream | None:
        """A short cut for a few clean rows of one target; None for anything else."""
        regressors, targets, summaries, rows, x_names, y_names, library = self
        if targets > 1:
            return None
        summary = _factors.add_plain_rows(summaries[0], regressors, x, y, halvings)
        if summary is None or not _factors.all_finite(summary):
            return None
        rows += len(x) if x.ndim == 2 else 1
        return Stream(regressors, 1, (summary,), rows, x_names, y_names, library)

    def followed_by(self, later: Stream, halvings: float) -> Stream:
        """`later` has its columns in the same order."""
        earlier = self
        if len(self.summaries) != len(later.summaries):
            earlier, later = self.separated(), later.separated()
        share = 2.0 ** (-halvings * later.rows)
        summaries = [
            _factors.merge((self.regressors + 1, len(targets), 1), old, share, new)  # type: ignore[arg-type]
            for old, new, targets in zip(
                earlier.summaries, later.summaries, earlier.parts(), strict=True
            )
        ]
        return earlier._holding(summaries, later.rows)

    def _holding(self, summaries: list[np.ndarray], added: int) -> Stream:
        for summary in summaries:
            if not _factors.all_finite(summary):
                raise ValueError("the rows' squares overflow; keep values below 1e150 in size")
        return self._replace(summaries=tuple(summaries), rows=self.rows + added)


def _partly_missing(y: np.ndarray) -> bool:
    for first in range(0, len(y), _jobs.MAX_JOB_ROWS):
        present = np.isfinite(convert(y[first : first + _jobs.MAX_JOB_ROWS], np.float64))
        if not present.all() and (present != present[:, :1]).any():
            return True
    return False


class Problem:
    """One summary of a stream, without the stream's column of ones, ready to be solved."""

    def __init__(
        self, summary: Any, regressors: int, targets: list[int], ridge: np.ndarray | None
    ) -> None:
        self.whole, self.targets = summary, targets
        self.summary, place, value = _factors.drop_ones(regressors, len(targets), summary, ridge)
        scale = None
        if value != 1:
            scale = np.ones(regressors)
            scale[place] = value
        self.columns = Arrangement(regressors, [place] if place >= 0 else [], scale)

    def solve(self, names: tuple[str, ...], x: np.ndarray | None = None) -> Fields:
        """Reports on the fit; or, given rows `x`, forecasts of them."""
        columns, rows, y = self.columns, _NO_ROWS, _NO_ROWS
        if x is not None:
            rows = x if columns.x_scale is None else x / columns.x_scale
            y = np.broadcast_to(0.0, (len(x), len(self.targets)))
        table = _factors.Table(rows, columns.order, y, range(len(self.targets)), columns.levels)
        report = _factors.Report(table, names, 1 if x is None else len(x))
        return columns.restore(table.solve(self.summary, report), self.targets)

    def with_ones(self) -> Fields:
        """The fit on the regressors and a column of ones."""
        regressors, targets = range(len(self.columns.order) + 1), range(len(self.targets))
        table = _factors.Table(_NO_ROWS, regressors, _NO_ROWS, targets, 1)
        return table.solve(self.whole, _factors.Report(table, ("squares", "counts"), 1))


class StreamNumbers(Numbers):
    use_t = True

    def __init__(self, stream: Stream, discounted: bool, ridge: np.ndarray | None = None) -> None:
        super().__init__()
        self.stream, self.discounted, self.parts = stream, discounted, stream.parts()
        self.problems = [
            Problem(summary, stream.regressors, targets, ridge)
            for summary, targets in zip(stream.summaries, self.parts, strict=True)
        ]
        self.centred = all(problem.columns.levels for problem in self.problems)

    def solve(self, names: tuple[str, ...], x: np.ndarray | None = None) -> Fields:
        return join_parts([problem.solve(names, x) for problem in self.problems], self.parts)

    def compute(self, name: str) -> Fields:
        fields = self.solve((name,))
        if name == "coefficients" and not _factors.all_finite(fields[name]):
            self._refuse_underflow("X")
        if name == "squares" and not fields[name][:, 0].all():
            self._refuse_underflow("y")
        if name == "squares" and not self.centred:
            fields[name][:, 1] += fields[name][:, 2]
            fields[name][:, 2] = 0
        return fields

    def _refuse_underflow(self, side: str) -> None:
        """Such a column would pass for zeros, and the others be fitted without it."""
        for problem in self.problems if not self.discounted else ():
            count = self.stream.regressors + 1
            parts = _summaries.unpack(problem.whole, count, len(problem.targets))
            squares = np.append(np.diagonal(parts["factor"]), parts["residual_squares"])
            means = abs(parts["origin"])
            lost = (means > 0) & (means < SMALLEST_VALUE) & (squares < SMALLEST_VALUE**2)
            if (lost[:count] if side == "X" else lost[count:]).any():
                raise ValueError(
                    f"a column of {side} is below {SMALLEST_VALUE} in size; rescale it"
                )

    @lazy
    def with_ones(self) -> Fields:
        return join_parts([problem.with_ones() for problem in self.problems], self.parts)

    def spans_constant(self) -> bool:
        same_rank = self.with_ones["counts"][:, 2] == self.rank
        return bool((same_rank & (self.field("counts")[:, 0] > self.rank)).all())

    def squares_about_mean(self) -> np.ndarray:
        return self.with_ones["squares"][:, :2].sum(axis=1)


class RidgeNumbers(StreamNumbers):
    """With P = inv(X'X + L) for the penalties L, the fit's covariance is P X'X P = P - P L P."""

    def __init__(self, stream: Stream, discounted: bool, ridge: np.ndarray) -> None:
        super().__init__(stream, discounted, ridge)
        self.ridge, self.plain = ridge, StreamNumbers(stream, discounted)

    def spans_constant(self) -> bool:
        return self.plain.spans_constant()

    @lazy
    def inverse(self) -> np.ndarray:
        k = self.stream.regressors
        return self.solve(("covariances",))["covariances"].reshape(-1, k, k)

    def compute(self, name: str) -> Fields:
        if name in ("covariances", "deviations"):
            known, inverse = np.nan_to_num(self.inverse), self.inverse
            sandwich = inverse - (known * self.ridge) @ known
            variances = np.maximum(np.diagonal(sandwich, axis1=1, axis2=2), 0)
            flat = sandwich.reshape(len(sandwich), -1, 1)
            return {"covariances": flat, "deviations": np.sqrt(variances)[..., None]}
        fields = super().compute(name)
        if name == "squares":
            penalty = np.nansum(self.ridge[:, None] * self.params**2, axis=1)
            residual = np.maximum(fields[name][:, 0] - penalty, self.plain.ssr)
            fields[name] = self.plain.field(name).copy()
            fields[name][:, 1] += self.plain.ssr - residual
            fields[name][:, 0] = residual
        return fields

    @lazy
    def rank(self) -> np.ndarray:
        """The effective number of parameters: the trace of the hat matrix."""
        shrinkage = np.nansum(np.diagonal(self.inverse, axis1=1, axis2=2) * self.ridge, axis=1)
        return self.field("counts")[:, 2] - shrinkage[:, None]
