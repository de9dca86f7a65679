import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_Floats = NDArray[np.float64]
_Indices = NDArray[np.int64]
_Flags = NDArray[np.bool_]

def fill_values(signals: _Floats, offsets: _Indices, begin: int, values: _Floats) -> None: ...
def add_dots(
    signals: _Floats, offsets: _Indices, begin: int, vector: _Floats, dots: _Floats
) -> None: ...

@disjoint_base
class FreeRun:
    def __init__(
        self,
        factors: _Indices,
        first: _Indices,
        group_factors: _Indices,
        group_first: _Indices,
        members: _Indices,
        is_input: _Flags,
        places: _Indices,
        delay: int,
        stretch: int,
    ) -> None: ...
    def run_plain(
        self, x: object, start: object, intercept: object, coef: object, inputs: int, terms: int
    ) -> _Floats | None: ...
    def run(
        self, signals: _Floats, coef: _Floats, given: _Flags, hold: bool, skipped: _Flags
    ) -> int: ...

@disjoint_base
class Simulator:
    def __init__(
        self, signals: _Floats, offsets: _Indices, first: _Indices, coef: _Floats
    ) -> None: ...
    def ahead(self, begin: int, end: int, wanted: _Flags, steps: int) -> int: ...
    def differentiate(
        self,
        begin: int,
        end: int,
        made: _Flags,
        fed_back: _Indices,
        slots: _Indices,
        slopes: _Floats,
        jacobian: _Floats,
    ) -> None: ...
