from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_Floats = NDArray[np.float64]
_Integers = NDArray[np.int64]

FIELDS: tuple[str, ...]

@disjoint_base
class Memory: ...

@disjoint_base
class Report:
    @property
    def fields(self) -> dict[str, _Floats]: ...
    def __init__(
        self,
        table: Table,
        names: Iterable[str],
        fits: int,
        min_rows: float = 0,
        robust: bool = False,
    ) -> None: ...

@disjoint_base
class Spans:
    def __init__(
        self,
        starts: _Integers | None,
        ends: _Integers | None,
        length: int,
        lag: int,
        shortest: int,
        skipped: NDArray[np.bool_] | None,
        ignored: NDArray[np.bool_] | None,
    ) -> None: ...
    def keep_moments(self, table: Table) -> bool: ...
    def only_grow(self, table: Table) -> bool: ...

@disjoint_base
class Tree:
    def __init__(self, table: Table, block: int, heights: int) -> None: ...

@disjoint_base
class Table:
    @property
    def rows(self) -> int: ...
    @property
    def regressors(self) -> int: ...
    @property
    def targets(self) -> int: ...
    def __init__(
        self,
        x: _Floats,
        regressors: Sequence[int],
        y: _Floats,
        targets: Sequence[int],
        levels: int,
        weights: _Floats | None = None,
        halvings: float = 0,
        clock: _Integers | None = None,
    ) -> None: ...
    def summarize(self, first: int, end: int, earlier: _Floats | None = None) -> _Floats: ...
    def solve(self, summary: _Floats, report: Report) -> dict[str, _Floats]: ...
    def grow(self, tree: Tree, height: int, first: int, end: int) -> None: ...
    def fit_windows(
        self, spans: Spans, tree: Tree, report: Report, first: int, end: int
    ) -> None: ...

def add_plain_rows(
    earlier: _Floats | None, regressors: int, x: Any, y: Any, halvings: float
) -> _Floats | None: ...
def plain_copies(y: Any, x: Any, most_columns: int) -> tuple[_Floats, _Floats] | None: ...
def plain_recursion(
    x: _Floats, y: _Floats, block: int, glance: int, safe_size: float
) -> _Floats | None: ...
def sort_groups(codes: Any, counts: Any, places: Any, floors: Any) -> bool: ...
def merge(
    sizes: tuple[int, int, int], earlier: _Floats, share: float, later: _Floats
) -> _Floats: ...
def drop_ones(
    regressors: int, targets: int, summary: _Floats, ridge: _Floats | None
) -> tuple[_Floats, int, float]: ...
def time_starts(clock: Any, floors: Any, ticks: int, starts: Any) -> None: ...
def cusum(steps: _Floats) -> _Floats: ...
def ranges(x: _Floats, rows: int) -> tuple[list[float], list[float]]: ...
def all_finite(values: _Floats) -> bool: ...
