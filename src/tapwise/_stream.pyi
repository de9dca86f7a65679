from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from tapwise._results import Result, Trace
from tapwise._state import State

@disjoint_base
class Stream(State):
    _threads: int
    _past_divergence: bool
    def __init__(
        self,
        kernel: str,
        dtype: np.dtype[Any],
        taps: int | None,
        inputs: int | None,
        channels: int | None,
        parameters: dict[str, Any],
        table: ArrayLike | None = None,
    ) -> None: ...
    def process(self, x: ArrayLike, d: ArrayLike, adapt: ArrayLike = True) -> Result: ...
    def trace(
        self, x: ArrayLike, d: ArrayLike, every: int = 1, *, adapt: ArrayLike = True
    ) -> Trace: ...
    def update(self, x: ArrayLike, d: ArrayLike) -> Any: ...
    def predict(self, x: ArrayLike) -> NDArray[Any]: ...
