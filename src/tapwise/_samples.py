"""From data as users hold it to arrays that the kernels can read."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def as_numbers(value: Any, name: str, *, allow_complex: bool = False) -> NDArray[Any]:
    """An array of some numeric dtype, without a copy where it is one already.

    Masks are kept, for `convert`; None and pandas' NA become NaN.
    """
    try:
        array = value if _is_masked(value) else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    if array.dtype.kind == "O":
        array = _from_objects(array, name)
    if array.dtype.kind == "c" and not allow_complex:
        raise TypeError(
            f"{name} is complex, but real data is expected; use a complex dtype or {name}.real"
        )
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype.name}")
    return array


def _is_masked(value: Any) -> bool:
    # Asking numpy.ma would import it, which is slow.
    return isinstance(value, np.ndarray) and hasattr(value, "mask")


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    def number(item: Any) -> Any:
        if item is None or type(item).__name__ in ("NAType", "MaskedConstant"):
            return np.nan
        if not isinstance(item, (numbers.Number, np.bool_)):
            raise TypeError(f"{name} must hold numbers, not {type(item).__name__}")
        return item if isinstance(item, (complex, np.complexfloating)) else float(item)  # type: ignore[arg-type]

    return np.array([number(item) for item in array.flat]).reshape(array.shape)


def convert(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """A plain, aligned array of that dtype, with NaN for masked entries."""
    if _is_masked(array):
        array = np.ma.filled(array.astype(dtype), np.nan)
    array = np.asarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def adapt_mask(adapt: Any, count: int) -> NDArray[np.bool_]:
    """One contiguous bool per sample."""
    mask = np.ma.filled(adapt, False) if _is_masked(adapt) else np.asarray(adapt)
    if mask.dtype.kind != "b" and not (mask.dtype.kind in "iuf" and np.isin(mask, (0, 1)).all()):
        raise TypeError(f"adapt must be a bool or one bool per sample, not {mask.dtype.name}")
    if mask.shape not in ((), (count,), (count, 1)):
        raise ValueError(
            f"adapt must be a bool or one bool per sample, shape ({count},), not {mask.shape}"
        )
    return np.ascontiguousarray(np.broadcast_to(mask.reshape(-1), count) != 0)


class Layout:
    """The shapes that one filter accepts."""

    def __init__(self, inputs: int | None, channels: int | None, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        row: tuple[int, ...] = () if inputs is None else (inputs,)
        # With channels, either array may also be shared by all of them.
        self.input_shapes = [row] if channels is None else [row, (channels, *row)]
        self.target_shapes: list[tuple[int, ...]] = [(channels,), ()] if channels else [()]

    def inputs_from(self, x: Any) -> NDArray[Any]:
        return self._series(x, "x", self.input_shapes)

    def targets_from(self, d: Any, count: int) -> NDArray[Any]:
        array = self._series(d, "d", self.target_shapes)
        if len(array) != count:
            raise ValueError(
                f"x has {count} samples and d has {len(array)}; cut them to the same length"
            )
        return array

    def input_sample_from(self, x: Any) -> NDArray[Any]:
        return self._sample(x, "x", self.input_shapes)

    def target_sample_from(self, d: Any) -> NDArray[Any]:
        return self._sample(d, "d", self.target_shapes)

    def _series(self, value: Any, name: str, shapes: list[tuple[int, ...]]) -> NDArray[Any]:
        array = as_numbers(value, name, allow_complex=self.dtype.kind == "c")
        if array.shape == (0,):
            return array.reshape(0, *shapes[0])
        shape = _match(array.shape[1:], shapes) if array.ndim else None
        if shape is not None:
            return array if shape == array.shape[1:] else array.reshape(len(array), *shape)
        wanted = " or ".join(str(("N", *shape)).replace("'", "") for shape in shapes)
        if array.ndim == 0:
            mend = "for one sample, call update()"
        elif _match(array.T.shape[1:], shapes) is not None:
            mend = f"time is axis 0, so pass {name}.T"
        else:
            mend = "the filter's inputs and channels set the columns"
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}; {mend}")

    def _sample(self, value: Any, name: str, shapes: list[tuple[int, ...]]) -> NDArray[Any]:
        array = as_numbers(value, name, allow_complex=self.dtype.kind == "c")
        shape = _match(array.shape, shapes)
        if shape is None:
            wanted = " or ".join(map(str, shapes))
            raise ValueError(
                f"one sample of {name} must have shape {wanted}, not {array.shape}; "
                "for several, call process()"
            )
        return convert(array, self.dtype).reshape(shape)


def _match(shape: tuple[int, ...], shapes: list[tuple[int, ...]]) -> tuple[int, ...] | None:
    """The first of `shapes` that is `shape`, if need be but for axes of length 1."""
    if shape in shapes:
        return shape
    sizes = [size for size in shape if size != 1]
    fitting = (s for s in shapes if len(shape) <= len(s) + 1 and [n for n in s if n != 1] == sizes)
    return next(fitting, None)
