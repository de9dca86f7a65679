"""What filters return and raise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Result(NamedTuple):
    """A filter's output, from the weights before each update, and its error, `d - output`."""

    output: NDArray[Any]
    error: NDArray[Any]


class Trace(NamedTuple):
    """A `Result`, and the weights on the way."""

    output: NDArray[Any]
    error: NDArray[Any]
    weights: NDArray[Any]


class DivergenceError(ArithmeticError):
    """The filter overflowed. Its state is as before the call.

    Attributes
    ----------
    sample : int
        Where in the call it happened.
    safe_step : float or None
        A step at which this input cannot make it diverge, if the rule has one.
    """

    def __init__(self, message: str, sample: int = 0, safe_step: float | None = None) -> None:
        super().__init__(message)
        self.sample = sample
        self.safe_step = safe_step


class DivergenceWarning(RuntimeWarning):
    """Some of a bank's channels overflowed, or a drop-in filter did."""


class NotFittedError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and inspectors pass over the results."""
