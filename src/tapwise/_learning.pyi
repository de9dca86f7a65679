from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from tapwise._stream import Stream

_Floats = NDArray[np.float64]

def predict_variance(tracker: Stream, x: NDArray[Any], include_noise: bool) -> NDArray[Any]: ...
def track_subspace(rows: _Floats, forgetting: float, state: _Floats, rank: int) -> int: ...
def shuffle(order: NDArray[np.int64], seed: int) -> None: ...
def add_moments(
    x: _Floats, y: _Floats, shares: _Floats | None, before: float, moments: _Floats
) -> None: ...

@disjoint_base
class Descent:
    @property
    def shares(self) -> Any: ...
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
        automatic: bool,
        updates: float,
        shares: _Floats | None,
    ) -> None: ...
    @property
    def batch(self) -> int: ...
    @property
    def updates(self) -> int: ...
    def hold_step(self, earlier: float) -> None: ...
    def descend(self, x: _Floats, y: _Floats, order: NDArray[np.int64]) -> float: ...
