from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

MAX_STATE_BYTES: int

@disjoint_base
class State:
    def __init__(
        self,
        kernel: str,
        dtype: np.dtype[Any],
        taps: int | None,
        inputs: int | None,
        channels: int | None,
        parameters: dict[str, Any],
        table: ArrayLike | None,
    ) -> None: ...
    def _set_parameter(self, name: str, values: Any) -> None: ...
    def _start(self) -> None: ...
    def _read_weights(self) -> NDArray[Any]: ...
    def _write_weights(self, values: ArrayLike) -> None: ...
    def _exchange(
        self, fields: Callable[[int, str, int], NDArray[np.float64]], loading: bool
    ) -> None: ...
