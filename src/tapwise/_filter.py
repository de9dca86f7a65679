"""The interface that every filter shares."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from tapwise import _tables
from tapwise._parameters import Setting, Size, frozen
from tapwise._results import DivergenceError, DivergenceWarning
from tapwise._samples import Layout, as_numbers, convert
from tapwise._saving import Saveable
from tapwise._stream import Stream
from tapwise._threads import export_lock, thread_count

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

DTYPES = ("float32", "float64", "complex64", "complex128")
MAX_WEIGHTS = 1 << 22
MAX_CHANNELS = 1 << 20


class SharedKeywords(TypedDict, total=False):
    """What every filter takes beside its own keywords; see `Filter`."""

    inputs: int | None
    channels: int | None
    dtype: DTypeLike
    weights: ArrayLike | None
    workers: int


class Filter(Saveable, Stream):
    """What all filters have in common.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line.
    inputs : int, optional
        Columns of `x`: regressors or, with `taps`, reference signals.
    channels : int, optional
        Independent filters, side by side along axis 1. Numeric keywords such as `step` may
        then have one value per channel.
    dtype : dtype
        float64, float32, complex128 or complex64.
    weights : array_like, optional
        Start values; zeros by default.
    workers : int
        Threads to spread the channels over; -1 for all cores.
    """

    # A subclass names its kernel, declares its keywords as Setting attributes, and hands them
    # all to __init__. Loading calls this __init__ alone, so a subclass's own does nothing else.
    _max_weights = MAX_WEIGHTS
    _kernel_switches: tuple[str, ...] = ()  # parameters that a method turns on, and no keyword
    _first_channel: int | None = None  # set in a filter that runs part of a larger bank

    taps = Size(MAX_WEIGHTS, optional=True)
    inputs = Size(MAX_WEIGHTS, optional=True)
    channels = Size(MAX_CHANNELS, optional=True)

    def __init__(
        self,
        taps: int | None = None,
        *,
        inputs: int | None = None,
        channels: int | None = None,
        dtype: DTypeLike = np.float64,
        weights: ArrayLike | None = None,
        workers: int = 1,
        **keywords: Any,
    ) -> None:
        if "_layout" in vars(self):
            raise RuntimeError("a filter is built only once; make a new one, or call reset()")
        declared = self._declared()
        given = {"taps": taps, "inputs": inputs, "channels": channels, **keywords}
        for name in given.keys() - declared.keys():
            known = ", ".join([*declared, "dtype", "weights", "workers"])
            raise TypeError(f"{type(self).__name__} has no keyword {name!r}; it takes {known}")
        channels = declared["channels"].check(channels, None)
        self._settings = {name: declared[name].check(given[name], channels) for name in declared}
        self._dtype = np.dtype(dtype).newbyteorder("=")
        self._complete_settings()
        dtypes = [name for name in DTYPES if _tables.is_compiled(self._kernel, name)]
        if self._dtype.name not in dtypes:
            raise TypeError(f"dtype must be one of {', '.join(dtypes)}, not {self._dtype.name}")

        encoded = {name: declared[name].encode(value) for name, value in self._settings.items()}
        encoded.update(dict.fromkeys(self._kernel_switches, 0.0))
        taps, inputs = self._kernel_sizes
        table = self._kernel_table()
        Stream.__init__(self, self._kernel, self._dtype, taps, inputs, channels, encoded, table)
        self._layout = Layout(inputs, channels, self._dtype)
        self.workers = workers
        self._start_weights = None if weights is None else self._checked_weights(weights)
        self.reset()

    @classmethod
    @functools.cache
    def _declared(cls) -> dict[str, Setting]:
        members = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
        return {name: value for name, value in members.items() if isinstance(value, Setting)}

    @property
    def _kernel(self) -> str:
        """The stem of its file in csrc/filters. Most classes give a plain string."""
        raise TypeError("Filter is only a base; use one of its subclasses, such as NLMS")

    @property
    def _kernel_sizes(self) -> tuple[int | None, int | None]:
        """The taps and inputs that the driver sees."""
        return self.taps, self.inputs

    def _kernel_table(self) -> NDArray[Any] | None:
        """Real constants for the kernel: one row, or one per channel."""
        return None

    def _complete_settings(self) -> None:
        """Check keywords against each other, and fill in defaults that depend on the size."""
        if self.taps is None and self.inputs is None:
            raise TypeError("give taps (for a signal), inputs (for rows of regressors), or both")
        if self._size > self._max_weights:
            raise ValueError(
                f"{type(self).__name__} takes at most {self._max_weights:,} weights "
                f"(taps times inputs), not {self._size:,}"
            )

    @property
    def _size(self) -> int:
        return int((self.taps or 1) * (self.inputs or 1))

    @property
    def _weights_shape(self) -> tuple[int, ...]:
        return tuple(size for size in (self.channels, self.inputs, self.taps) if size is not None)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the weights and the outputs."""
        return self._dtype

    @property
    def workers(self) -> int:
        """Threads to spread the channels over; -1 for all cores."""
        return self._workers

    @workers.setter
    def workers(self, workers: int) -> None:
        self._threads = thread_count(workers)
        self._workers = int(workers)

    @property
    def weights(self) -> NDArray[Any]:
        """A read-only copy of the weights, the newest sample's first. Assign to change them."""
        weights = self._read_weights()
        weights.flags.writeable = False
        return weights.reshape(self._weights_shape)

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        self._write_weights(self._checked_weights(weights))

    def _checked_weights(self, weights: ArrayLike) -> NDArray[Any]:
        array = as_numbers(weights, "weights", allow_complex=self._dtype.kind == "c")
        shape = self._weights_shape
        if array.shape != shape and not (self.channels and array.shape == shape[1:]):
            raise ValueError(f"weights must have shape {shape}, not {array.shape}")
        with np.errstate(over="ignore"):
            array = convert(array, self._dtype)
        if not np.isfinite(array).all():
            raise ValueError(f"weights must be finite in {self._dtype.name}")
        return frozen(np.broadcast_to(array, shape), self._dtype)

    def reset(self) -> None:
        """Forget all that was learned, and go back to the start weights."""
        self._start()
        if self._start_weights is not None:
            self._write_weights(self._start_weights)

    def _change(self, name: str, value: Any) -> None:
        before = self._settings
        self._settings = {**before, name: value}
        try:
            self._complete_settings()
            encoded = self._declared()[name].encode(self._settings[name])
            self._set_parameter(name, encoded)
        except BaseException:
            self._settings = before
            raise

    def _safe_step(self, x: NDArray[Any]) -> float | None:
        """A step that one channel's input `x` cannot make diverge, if the rule has one."""
        return None

    def _diverged(self, samples: dict[int, int], x: NDArray[Any], fatal: bool) -> None:
        """Report the sample at which each of some channels overflowed."""
        channel = min(samples, key=samples.__getitem__)
        if x.ndim > 1 + (self._kernel_sizes[1] is not None):
            x = x[:, channel]
        step = self._safe_step(x)
        where = f" in channel {channel + (self._first_channel or 0)}" if self.channels else ""
        if len(samples) > 1:
            where += f" (and in {len(samples) - 1} more)"
        advice = (
            f"a step of {step:.2g} or less is safe for this input"
            if step and step < np.max(self._settings.get("step", np.inf))
            else f"scale the signals down to suit {self._dtype.name}, or make it adapt more slowly"
        )
        message = f"{type(self).__name__} overflowed at sample {samples[channel]}{where}; {advice}"
        if fatal and self._first_channel is None:
            raise DivergenceError(message, samples[channel], step)
        warnings.warn(message, DivergenceWarning, stacklevel=2)

    def _state(self) -> dict[str, NDArray[np.float64]]:
        """The kernel's named fields, one row per channel."""
        state: dict[str, NDArray[np.float64]] = {}

        def field(channel: int, name: str, count: int) -> NDArray[np.float64]:
            if channel == 0:
                state[name] = np.zeros((self.channels or 1, count))
            return state[name][channel]

        with export_lock():
            self._exchange(field, loading=False)
        return state

    def _set_state(self, state: dict[str, NDArray[Any]]) -> None:
        unread = set(state)
        for name, array in state.items():
            if array.dtype.kind != "f" or not np.isfinite(array).all():
                raise ValueError(f"its {name!r} is not all finite numbers")
        rows = {name: np.require(array, np.float64, ["C", "A"]) for name, array in state.items()}

        def field(channel: int, name: str, count: int) -> NDArray[np.float64]:
            if rows[name].shape != (self.channels or 1, count):
                raise ValueError(f"the shape of its {name!r} does not suit its sizes")
            unread.discard(name)
            return rows[name][channel]

        self._exchange(field, loading=True)
        if unread:
            raise ValueError(f"it has unknown state, {', '.join(sorted(unread))}")

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        shared = {"dtype": self._dtype.name, "weights": self._start_weights}
        return {**self._settings, **shared, "workers": self._workers}, self._state()

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        # "All but some cores" may be more than this machine has to spare.
        Filter.__init__(self, **{**settings, "workers": max(settings["workers"], -1)})
        self._set_state(state)

    def _extra_attributes(self) -> dict[str, Any]:
        own = ("_settings", "_dtype", "_layout", "_workers", "_start_weights")
        return {name: value for name, value in vars(self).items() if name not in own}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)

    def __repr__(self) -> str:
        shown = {name: value for name, value in self._settings.items() if value is not None}
        if self._dtype != np.float64:
            shown["dtype"] = self._dtype.name
        if self._workers != 1:
            shown["workers"] = self._workers
        keywords = ", ".join(f"{name}={value!r}" for name, value in shown.items())
        return f"{type(self).__name__}({keywords})"
