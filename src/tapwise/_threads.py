"""One pool of threads for kernels that release the GIL."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

MAX_THREADS = 256

_pool: ThreadPoolExecutor | None = None
_exporting = threading.RLock()


def _forget_threads() -> None:
    global _pool, _exporting
    _pool, _exporting = None, threading.RLock()


# A forked child inherits the pool but none of its threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def export_lock() -> threading.RLock:
    """Makes threads that copy or pickle one filter, as Dask's do, take turns."""
    return _exporting


def thread_count(workers: int) -> int:
    """Threads for a `workers` argument: -1 is every core, -2 all but one, and so on."""
    try:
        workers = operator.index(workers)
    except TypeError:
        raise TypeError(f"workers must be an integer, not {workers!r}") from None
    cores = os.cpu_count() or 1
    if workers == 0 or workers < -cores:
        raise ValueError(f"workers must be positive, or -1 for all {cores} cores, not {workers}")
    return min(workers if workers > 0 else cores + 1 + workers, MAX_THREADS)


def run_parts(function: Callable[[int, int], T], parts: int) -> list[T]:
    """`function(part, parts)` for each part, at once. No part outlives the call, even on Ctrl-C."""
    from concurrent.futures import ThreadPoolExecutor, wait

    global _pool
    if _pool is None:
        _pool = ThreadPoolExecutor(MAX_THREADS, "tapwise")
    futures = []
    try:
        for part in range(1, parts):
            futures.append(_pool.submit(function, part, parts))
        return [function(0, parts), *(future.result() for future in futures)]
    finally:
        interrupt = None
        while not all(future.done() for future in futures):
            try:
                wait(futures)
            except KeyboardInterrupt as error:
                interrupt = error
        if interrupt:
            raise interrupt
