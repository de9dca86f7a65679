"""Cuts work into jobs that are short enough for Ctrl-C, and spreads them over threads.

The cuts depend on the problem alone, so any number of threads gives the same bits.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tapwise._threads import run_parts, thread_count
from tapwise.regression import _factors

T = TypeVar("T")

# Entries of a factor that one job updates: a millisecond or two.
JOB_WORK = 1 << 22
MAX_JOB_ROWS = 1 << 15
SLOW_JOB_WORK = 16 * JOB_WORK


def threads_for(workers: Any) -> int:
    """Counting the cores takes as long as a small fit."""
    return 1 if type(workers) is int and workers == 1 else thread_count(workers)


def factor_entries(regressors: int, targets: int) -> int:
    return regressors * (regressors + 2 * targets) // 2 + 8


def run_jobs(
    job: Callable[[int, int], T], first: int, end: int, size: int, threads: int, slow: bool = False
) -> list[T]:
    """`job(start, stop)` for each run of `size` from `first` up to `end`.

    A `slow` job is too long for Ctrl-C to wait for, and cannot be cut shorter. It must write only
    to arrays that an interrupt discards, for it may finish after one.
    """
    if slow:
        return _in_background(lambda each: run_jobs(each, first, end, size, threads), job)
    if end - first <= size:
        return [job(first, end)]
    starts = range(first, end, size)
    if threads == 1:
        return [job(start, min(start + size, end)) for start in starts]
    waiting = iter(starts)
    results, lock = {}, threading.Lock()

    def next_start() -> int | None:
        with lock:
            return next(waiting, None)

    def work(part: int, parts: int) -> None:
        nonlocal waiting
        try:
            for start in iter(next_start, None):
                results[start] = job(start, min(start + size, end))
        finally:
            waiting = iter(starts[:0])  # after an error or Ctrl-C, the other threads stop too

    run_parts(work, min(threads, len(starts)))
    return [results[start] for start in starts]


def _in_background(run: Callable[[Any], list[T]], job: Callable[[int, int], T]) -> list[T]:
    """`run(job)` on another thread, which starts no further job once this one stops waiting."""
    from concurrent.futures import Future

    outcome: Future[list[T]] = Future()
    wanted = True

    def work() -> None:
        try:
            outcome.set_result(run(lambda *rows: job(*rows) if wanted else None))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name="tapwise", daemon=True)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.05)  # without a timeout, Windows would not see Ctrl-C
    finally:
        wanted = False
    return outcome.result()


def move_rows(values: np.ndarray, places: np.ndarray, threads: int) -> np.ndarray:
    """A copy in the same order of memory, with row i at `places[i]`."""
    copy = np.empty_like(values)
    by_column = values.ndim == 2 and copy.flags.f_contiguous
    pairs = list(zip(values.T, copy.T, strict=True)) if by_column else [(values, copy)]

    def job(first: int, end: int) -> None:
        for source, target in pairs:
            target[places[first:end]] = source[first:end]

    run_jobs(job, 0, len(values), MAX_JOB_ROWS // 2, threads)
    return copy


def take_fits(report: np.ndarray, places: np.ndarray, threads: int) -> np.ndarray:
    """`report[..., places]`."""
    taken = np.empty((*report.shape[:-1], len(places)))
    entries = list(np.ndindex(report.shape[:-1]))

    def job(first: int, end: int) -> None:
        for entry in entries[first:end]:
            report[entry].take(places, out=taken[entry], mode="clip")

    run_jobs(job, 0, len(entries), MAX_JOB_ROWS // (len(places) + 1) + 1, threads)
    return taken


def summarize(
    table_of: Callable[[int, int], tuple[_factors.Table, int, int]],
    rows: int,
    shape: tuple[int, int, int],
    halvings: float,
    threads: int,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """The summary of `rows` rows, which follow those of `earlier`.

    `table_of(first, end)` gives a table that holds those rows, and where in it they are.
    """
    # A job must outweigh its merges, which take as long as adding 8 rows per regressor.
    shortest = min(128 * shape[0], 8192 if shape[0] <= 500 else 4096)
    entries = factor_entries(*shape[:2])
    size = max(min(JOB_WORK // entries, MAX_JOB_ROWS), shortest)
    slow = min(size, rows) * entries > SLOW_JOB_WORK

    def job(first: int, end: int) -> tuple[np.ndarray, int]:
        table, start, stop = table_of(first, end)
        return table.summarize(start, stop, None if first else earlier), end - first

    summary = None
    for first in range(0, max(rows, 1), 16 * threads * size):
        end = min(first + 16 * threads * size, rows)
        for part, count in run_jobs(job, first, end, size, threads, slow):
            share = 2.0 ** (-halvings * count)
            summary = part if summary is None else _factors.merge(shape, summary, share, part)
    assert summary is not None
    return summary
