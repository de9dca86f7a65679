"""Which rows each window holds, and the fitting of them all."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from tapwise.regression import _factors, _jobs, _times
from tapwise.regression._design import Design, Fields, join_parts
from tapwise.regression._groups import Groups

# Windows of up to this many blocks are quicker to read than to assemble from the tree.
DIRECT_BLOCKS = 4
SMALLEST_BLOCK = 64


class Windows:
    """One window for each row, ending at that row.

    `window` is a number of rows, a duration, or None for all the rows so far. Unless `expanding`,
    a window that has not reached its number of rows gets no fit. With groups, the kernels work on
    rows sorted by group; `arrange` does that to an input, and reports come back unsorted.
    """

    # Whether rows of equal time are kept from forecasting one another.
    simultaneous = True

    def __init__(
        self,
        rows: int,
        window: Any = None,
        expanding: bool = True,
        groups: Groups | None = None,
        times: np.ndarray | None = None,
    ) -> None:
        self.rows = rows
        self.places: np.ndarray | None = None  # where sorting by group puts each row
        self.floors: np.ndarray | None = None
        self.starts: np.ndarray | None = None
        self.clock: np.ndarray | None = None
        self.unfinished: np.ndarray | None = None
        self.length, self.shortest = rows, 0
        if groups is not None:
            self._sort_into(groups)
        if times is not None:
            self._set_clock(times)
        if _times.is_duration(window):
            assert times is not None
            ticks = min(math.ceil(_times.ticks_in(window, times, "window")), 2**64 - 1)
            self.starts = np.empty(rows, np.int64)
            _factors.time_starts(self.clock, self._floors(), ticks, self.starts)
        else:
            self._count_rows(window, expanding)
        if self.starts is not None and rows:
            self.length = int((np.arange(1, rows + 1) - self.starts).max())

    def _sort_into(self, groups: Groups) -> None:
        places, self.floors = np.empty(self.rows, np.int64), np.empty(self.rows, np.int64)
        counts = np.bincount(groups.codes).astype(np.int64)
        if _factors.sort_groups(groups.codes, counts, places, self.floors):
            self.places = places

    def _floors(self) -> np.ndarray:
        """The first row of each row's group."""
        return np.zeros(self.rows, np.int64) if self.floors is None else self.floors

    def _set_clock(self, times: np.ndarray) -> None:
        self.clock = clock = np.empty(self.rows, np.int64)
        clock[slice(None) if self.places is None else self.places] = times.view(np.int64)
        back = np.flatnonzero(clock[1:] < clock[:-1]) + 1
        if self.floors is not None:
            back = back[self.floors[back] < back]
        if len(back):
            row = back[0] if self.places is None else np.isin(self.places, back).argmax()
            raise ValueError(f"time runs backwards at row {row}; sort the rows by time")

    def _count_rows(self, window: int | None, expanding: bool) -> None:
        if window is not None:
            self.length = min(window, self.rows)
        if not expanding and (window is not None or self.floors is None):
            self.shortest = self.rows if window is None else window
        if self.floors is not None:
            self.starts = np.maximum(np.arange(1, self.rows + 1) - self.length, self.floors)
            if window is None and not expanding:
                self.unfinished = np.append(self.floors[1:] == self.floors[:-1], False)

    def arrange(self, values: Any, threads: int) -> Any:
        if values is None or self.places is None:
            return values
        return _jobs.move_rows(values, self.places, threads)

    def still_needed(self) -> np.ndarray | slice:
        """The rows that the window or the forecast of a later row could use."""
        if self.starts is None and self.clock is None:
            return slice(max(self.rows - self.length - 1, 0), None)
        floors = self._floors()
        last_rows = np.searchsorted(floors, floors, "right") - 1
        needed = np.arange(self.rows) >= self._bounds(lag=1)[0][last_rows]
        return np.flatnonzero(needed if self.places is None else needed[self.places])

    def _bounds(self, lag: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's own window or, for a lag of 1, that of the last row before its time."""
        ends = np.arange(1, self.rows + 1, dtype=np.int64)
        starts = np.maximum(ends - self.length, 0) if self.starts is None else self.starts
        if not lag:
            return starts, ends
        floors = self._floors()
        if self.clock is None or not self.simultaneous:
            ends -= 1
        else:
            moves_on = (self.clock[1:] != self.clock[:-1]) | (floors[1:] != floors[:-1])
            ends = _run_starts(moves_on, self.rows)
        return np.where(ends > floors, starts[ends - 1], floors), ends

    def _spans(self, lag: int, complete: np.ndarray | None, first: int) -> _factors.Spans:
        starts, ends, skipped = self.starts, None, self.unfinished
        if lag and skipped is not None:
            skipped = np.ones_like(skipped)
        if complete is not None or (lag and (starts is not None or self.clock is not None)):
            starts, ends = self._bounds(lag)
        if complete is not None:
            gaps = np.concatenate([[0], np.cumsum(~complete)])
            skipped = (gaps[ends] > gaps[starts]) | (False if skipped is None else skipped)
        ignored = None
        if first and self.places is not None:
            ignored = np.zeros(self.rows, bool)
            ignored[self.places[:first]] = True
        return _factors.Spans(starts, ends, self.length, lag, self.shortest, skipped, ignored)

    def fit(
        self,
        design: Design,
        names: tuple[str, ...],
        *,
        lag: int = 0,
        min_rows: int = 0,
        skip: bool = False,
        robust: bool = False,
        threads: int = 1,
        first: int = 0,
    ) -> Fields:
        """Reports on the windows of the rows from `first`.

        With `skip`, a window that has a missing row gets no fit.
        """
        complete, reports = design.complete_rows() if skip else None, []
        for targets in design.parts:
            table = design.table(targets)
            spans = self._spans(lag, None if complete is None else complete[:, targets[0]], first)
            report = _factors.Report(table, names, self.rows, min_rows, robust)
            self._fill(report, table, spans, robust, threads, first if self.places is None else 0)
            fields = {name: self._unsorted(report.fields[name], first, threads) for name in names}
            reports.append(design.restore(fields, targets, robust))
        return join_parts(reports, design.parts)

    def _fill(
        self,
        report: _factors.Report,
        table: _factors.Table,
        spans: _factors.Spans,
        robust: bool,
        threads: int,
        first: int,
    ) -> None:
        block = _block_size(table.regressors)
        rotations = 8 + (2 * self.length * table.targets if robust else 0)
        work = rotations * _jobs.factor_entries(table.regressors, table.targets)
        shortest = 8 * block
        if robust:  # a job starts its moments from a whole window, or else reads every window
            shortest = max(2 * self.length, 64 * block) if spans.keep_moments(table) else 8
        size = _power_of_two(_jobs.JOB_WORK // work, shortest, _jobs.MAX_JOB_ROWS)
        # Windows that only grow are built one on another, from the first of a job.
        chained = spans.only_grow(table) and not first and self.rows <= size
        tree = self._grow_tree(table, block, 0 if chained else self.length // block, threads)
        # Inverting a factor takes as long as a rotation for every three regressors.
        slow = min(size, self.rows) * work * (1 + table.regressors // 24) > _jobs.SLOW_JOB_WORK
        job = partial(table.fit_windows, spans, tree, report)
        _jobs.run_jobs(job, first, self.rows, size, threads, slow)

    def _unsorted(self, report: np.ndarray, first: int, threads: int) -> np.ndarray:
        if self.places is not None:
            return _jobs.take_fits(report, self.places[first:], threads)
        return report[..., first:].copy() if first else report

    def _grow_tree(
        self, table: _factors.Table, block: int, blocks: int, threads: int
    ) -> _factors.Tree:
        heights = blocks.bit_length() if blocks > DIRECT_BLOCKS else 0
        tree = _factors.Tree(table, block, heights)
        for height in range(heights):
            work = block * _jobs.factor_entries(table.regressors, table.targets)
            size = _power_of_two(_jobs.JOB_WORK // work, 8, _jobs.MAX_JOB_ROWS // block)
            span, job = block << height, partial(table.grow, tree, height)
            _jobs.run_jobs(
                job, 0, self.rows // span, size, threads, size * work > _jobs.SLOW_JOB_WORK
            )
        return tree


def _power_of_two(wanted: int, lowest: int, highest: int) -> int:
    return max(lowest, min(1 << wanted.bit_length() >> 1, highest))


def _block_size(regressors: int) -> int:
    """Windows in a tile and rows in a leaf of the tree: enough to outweigh merging a summary."""
    return _power_of_two(8 * regressors, SMALLEST_BLOCK, 512)


def _run_starts(changes: np.ndarray, rows: int) -> np.ndarray:
    """For each row, the first of its run; `changes[i]` says that row i + 1 starts a new one."""
    starts = np.zeros(rows, np.int64)
    places = np.flatnonzero(changes) + 1
    starts[places] = places
    return np.maximum.accumulate(starts, out=starts)
