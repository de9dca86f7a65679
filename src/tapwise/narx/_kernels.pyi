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
class Simulator:
    def __init__(
        self, signals: _Floats, offsets: _Indices, first: _Indices, coef: _Floats
    ) -> None: ...
    def simulate(
        self,
        begin: int,
        end: int,
        given: _Flags,
        hold: bool,
        skipped: _Flags,
        groups: Simulator,
        first: _Indices,
        is_input: _Flags,
    ) -> int: ...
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
