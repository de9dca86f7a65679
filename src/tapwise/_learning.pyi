import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

def track_subspace(rows: _Floats, forgetting: float, state: _Floats, rank: int) -> int: ...
def shuffle(order: NDArray[np.int64], seed: int) -> None: ...
def add_moments(x: _Floats, sums: _Floats, squares: _Floats) -> None: ...

class Descent:
    def __init__(
        self,
        weights: _Floats,
        velocity: _Floats,
        centre: _Floats,
        scale: _Floats,
        *,
        batch: int,
        step: float,
        decay: float,
        momentum: float,
        root_decay: bool,
        capped: bool,
        updates: float,
    ) -> None: ...
    @property
    def updates(self) -> int: ...
    def descend(self, x: _Floats, y: _Floats, order: NDArray[np.int64]) -> float: ...
