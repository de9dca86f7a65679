"""Linear and decision-feedback equalisers."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np

from tapwise._constellations import Constellation, kernel_table
from tapwise._filter import Filter
from tapwise._parameters import Choice, Number, Size
from tapwise._samples import Layout, as_numbers, convert
from tapwise._stream import Stream

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from tapwise._results import Result, Trace

T = TypeVar("T")

MAX_TAPS = 1 << 14
MAX_RLS_WEIGHTS = 1024


class Equalizer(Filter):
    """Undoes a channel's intersymbol interference; one output per symbol.

    It learns from the training symbols that it is given, and from its own decisions where it has
    none. The input may have any level. Output ``k + delay`` stands for symbol ``k``.

    Parameters
    ----------
    taps : int
        Length of the forward filter, in samples.
    constellation : array_like or str
        The points that are sent, or a set of unit power: "bpsk", "qpsk", "8psk", "4pam",
        "16qam" and so on.
    feedback : int
        Past decisions to feed back; 0 for a linear equaliser.
    samples_per_symbol : int
        Above 1 for a fractionally spaced equaliser.
    rule : {"lms", "rls", "cma"}
        Normalised LMS, recursive least squares, or blind: the constant-modulus rule while the eye
        is closed, and LMS while it is open.
    reference_tap : int, optional
        The tap, counted from 0, at which a symbol's main pulse is when its output is made. By
        default near the middle.
    input_delay : int
        Samples from the start of a symbol to its main pulse in `x`. Within a third of `taps` is
        near enough.
    step : float, optional
        For "lms" and "cma", up to 1. By default 0.07, and "lms" leaves the first 12 symbols per
        weight to least squares, so that a short training is enough.
    blind_step : float, optional
        For "cma", while the eye is closed. By default it falls from 0.08 to what the
        constellation allows.
    recover_phase : bool
        False keeps "cma" on the constant-modulus rule throughout and leaves the phase alone, as
        suits a carrier loop downstream.
    forgetting : float, optional
        For "rls". By default the memory is 20 symbols per weight, and at least 200.
    dtype : dtype, optional
        complex128 by default. A real dtype takes a real constellation and real input.
    weights : array_like, optional
        Start values, in place of a spike at the reference tap.
    inputs, channels, workers : int, optional
        Antennas that hear the same symbols, independent equalisers, and threads; see `Filter`.

    Attributes
    ----------
    weights : ndarray
        The forward taps, newest first. With `feedback`, one axis holds each antenna's taps and
        then the weights of the past decisions, the latest first.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> eq = tw.Equalizer(15, constellation="16qam")
    >>> sent = np.random.default_rng(0).integers(16, size=3000)
    >>> symbols = eq.constellation[sent]
    >>> y, e = eq.process(np.convolve(symbols, [1, 0.4j, -0.2]), symbols[:300])
    >>> bool((eq.decide(y)[eq.delay + 300 :] == sent[300 : len(y) - eq.delay]).all())
    True
    """

    _kernel = "equalizer"
    taps = Size(MAX_TAPS)
    inputs = Size(1024, optional=True)
    constellation = Constellation()
    feedback = Size(MAX_TAPS, 0)
    samples_per_symbol = Size(1024)
    rule = Choice("lms", "rls", "cma")
    reference_tap = Size(MAX_TAPS, 0, optional=True)
    input_delay = Size(1 << 20, 0)
    step = Number("(0, 1]", optional=True)
    blind_step = Number("(0, 0.25]", optional=True)
    recover_phase = Choice(False, True)
    forgetting = Number("(0, 1]", optional=True)

    def __init__(
        self,
        taps: int,
        *,
        constellation: ArrayLike | str,
        feedback: int = 0,
        samples_per_symbol: int = 1,
        rule: Literal["lms", "rls", "cma"] = "lms",
        reference_tap: int | None = None,
        input_delay: int = 0,
        step: ArrayLike | None = None,
        blind_step: ArrayLike | None = None,
        recover_phase: bool = True,
        forgetting: ArrayLike | None = None,
        dtype: DTypeLike = np.complex128,
        weights: ArrayLike | None = None,
        inputs: int | None = None,
        channels: int | None = None,
        workers: int = 1,
    ) -> None:
        super().__init__(
            taps,
            constellation=constellation,
            feedback=feedback,
            samples_per_symbol=samples_per_symbol,
            rule=rule,
            reference_tap=reference_tap,
            input_delay=input_delay,
            step=step,
            blind_step=blind_step,
            recover_phase=recover_phase,
            forgetting=forgetting,
            dtype=dtype,
            weights=weights,
            inputs=inputs,
            channels=channels,
            workers=workers,
        )

    @property
    def _max_weights(self) -> int:  # type: ignore[override]
        return MAX_RLS_WEIGHTS if self.rule == "rls" else Filter._max_weights

    @property
    def _size(self) -> int:
        return int(super()._size + self.feedback)

    @property
    def _weights_shape(self) -> tuple[int, ...]:
        if not self.feedback:
            return super()._weights_shape
        return (self.channels, self._size) if self.channels else (self._size,)

    @property
    def _kernel_sizes(self) -> tuple[int, int | None]:
        """The driver's sample is a symbol, and its inputs are that symbol's samples."""
        spacing = self.samples_per_symbol
        width = spacing * (self.inputs or 1) if spacing > 1 else self.inputs
        return 1 + -(-(self.taps - 1) // spacing), width

    def _kernel_table(self) -> NDArray[Any]:
        self._table = kernel_table(self.constellation, self._dtype)
        return self._table

    def _complete_settings(self) -> None:
        super()._complete_settings()
        points, settings = self.constellation, self._settings
        if points.dtype.kind == "c" and self._dtype.kind != "c":
            raise TypeError(f"a complex constellation needs a complex dtype, not {self._dtype}")
        if self.rule == "cma" and abs(points.mean()) > 0.01 * abs(points).max():
            raise ValueError("rule 'cma' needs a constellation whose mean is zero")
        for name, rules in {"step": "lms cma", "blind_step": "cma", "forgetting": "rls"}.items():
            if settings[name] is not None and self.rule not in rules:
                raise ValueError(f"{name} has no use under rule {self.rule!r}")
        if self.rule == "rls" and self.forgetting is None:
            settings["forgetting"] = 1 - 1 / max(20 * self._size, 200)
        if self.reference_tap is None:
            middle = self.taps // 2
            on_the_pulse = middle - (middle + self.input_delay) % self.samples_per_symbol
            settings["reference_tap"] = on_the_pulse if on_the_pulse >= 0 else middle
        if self.reference_tap >= self.taps:
            raise ValueError(
                f"reference_tap counts from 0, so it must be below taps ({self.taps}), "
                f"not {self.reference_tap}"
            )

    @property
    def delay(self) -> int:
        """Output ``k + delay`` stands for symbol ``k``."""
        return int((self.reference_tap + self.input_delay) // self.samples_per_symbol)

    @property
    def locked(self) -> Any:
        """Whether the eye was open over the last 256 symbols; an array, with `channels`."""
        locked = super()._state()["locked"][:, 0] == 1
        return locked if self.channels else bool(locked[0])

    def process(self, x: ArrayLike, d: ArrayLike | None = None, adapt: ArrayLike = True) -> Result:
        """Equalise the samples `x`, going on from the last call.

        Parameters
        ----------
        x : array_like
            Any number of samples; those of an unfinished symbol wait for the next call.
        d : array_like, optional
            Training: the symbols sent, from the first that starts in this `x`, with NaN for any
            that is not known. It may end before `x` does, or run on into later calls.
        adapt : bool or array_like of bool
            Whether to learn, for all outputs or for each.

        Returns
        -------
        Result
            `output`, one per symbol, and `error`: the training symbol or decision, less the output.
        """
        return self._advance(x, d, lambda rows, known: Stream.process(self, rows, known, adapt))

    def trace(
        self, x: ArrayLike, d: ArrayLike | None = None, every: int = 1, *, adapt: ArrayLike = True
    ) -> Trace:
        """As `process`, and record the weights that every `every`-th symbol finds."""
        return self._advance(
            x, d, lambda rows, known: Stream.trace(self, rows, known, every, adapt=adapt)
        )

    def update(self, x: ArrayLike, d: ArrayLike | None = None) -> Any:
        """Take one symbol's samples, and that symbol if it is known; return one error."""
        samples: Any = [x] if self.samples_per_symbol == 1 else x
        if np.shape(samples)[:1] != (self.samples_per_symbol,):
            raise ValueError(
                f"x must hold one symbol, which is {self.samples_per_symbol} samples; "
                "for any other number, call process()"
            )
        return self.process(samples, None if d is None else np.expand_dims(d, 0)).error[0]

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        """The outputs for `x` under today's weights, with decisions fed back. Changes nothing."""
        return Stream.predict(self, self._symbol_rows(x)[0])

    def decide(self, output: ArrayLike) -> NDArray[np.intp]:
        """Each output's nearest point, as an index into `constellation`; -1 for NaN."""
        values = as_numbers(output, "output", allow_complex=self._dtype.kind == "c")
        slicer = Stream("slicer", self._dtype, None, None, None, {}, self._table)
        numbers = slicer.predict(convert(values, self._dtype).reshape(-1)).real
        return np.fmax(numbers, -1).astype(np.intp).reshape(values.shape)

    def reset(self) -> None:
        """Forget all that was learned, and any samples or training that wait."""
        super().reset()
        self._sample_layout = Layout(self.inputs, self.channels, self._dtype)
        self._unknown = np.broadcast_to(np.array(np.nan, self._dtype), 1 << 48)
        self._in_use = threading.Lock()
        self._unfinished: NDArray[Any] = np.empty(0, self._dtype)
        # By output, from the next on.
        self._training: NDArray[Any] = np.empty(
            (0, self.channels) if self.channels else 0, self._dtype
        )

    def _advance(self, x: Any, d: Any, run: Callable[[NDArray[Any], NDArray[Any]], T]) -> T:
        if not self._in_use.acquire(blocking=False):
            raise RuntimeError("this filter is in use by another thread; give each its own")
        try:
            rows, unfinished = self._symbol_rows(x)
            if d is None and not len(self._training):
                result = run(rows, self._unknown[: len(rows)])
                self._unfinished = unfinished
                return result
            training = self._training if d is None else self._training_with(d)
            result = run(rows, _first_or_unknown(training, len(rows)))
            self._unfinished = unfinished
            self._training = training[len(rows) :] if d is None else training[len(rows) :].copy()
            return result
        finally:
            self._in_use.release()

    def _symbol_rows(self, x: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """One row per whole symbol, and the samples left over."""
        spacing = self._settings["samples_per_symbol"]
        if spacing == 1 and type(x) is np.ndarray and x.ndim:  # the driver checks these itself
            return x, self._unfinished
        samples = self._sample_layout.inputs_from(x)
        if spacing == 1:
            return samples, self._unfinished
        if len(self._unfinished):
            parts = [self._unfinished, convert(samples, self._dtype)]
            if parts[0].ndim != parts[1].ndim:  # one is shared by the channels
                parts = [_per_channel(part, self._sample_layout.input_shapes[-1]) for part in parts]
            samples = np.concatenate(parts)
        count = len(samples) // spacing
        rows = samples[: count * spacing].reshape(count, spacing, *samples.shape[1:])
        if samples.ndim > 1 + (self.inputs is not None):
            rows = rows.swapaxes(1, 2).reshape(count, self.channels, self._kernel_sizes[1] or 1)
        else:
            rows = rows.reshape(count, self._kernel_sizes[1] or 1)
        return rows, convert(samples[count * spacing :], self._dtype).copy()

    def _training_with(self, d: ArrayLike) -> NDArray[Any]:
        given = np.atleast_1d(as_numbers(d, "d", allow_complex=self._dtype.kind == "c"))
        given = convert(self._sample_layout.targets_from(given, len(given)), self._dtype)
        start, row = self.delay + (len(self._unfinished) > 0), self._training.shape[1:]
        training = _first_or_unknown(self._training, max(start + len(given), len(self._training)))
        training = np.array(training, order="C")
        place = training[start : start + len(given)]
        np.copyto(place, _per_channel(given, row), where=_per_channel(np.isfinite(given), row))
        return training

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        settings, state = super()._export()
        return settings, {**state, "unfinished": self._unfinished, "training": self._training}

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        state = dict(state)
        unfinished, training = state.pop("unfinished"), state.pop("training")
        super()._restore(settings, state)
        if len(unfinished) >= self.samples_per_symbol:
            raise ValueError("its 'unfinished' holds a whole symbol")
        if training.shape[1:] != self._training.shape[1:]:
            raise ValueError("the shape of its 'training' does not suit its sizes")
        self._unfinished = np.array(self._sample_layout.inputs_from(unfinished), self._dtype)
        self._training = np.array(training, self._dtype)

    def _extra_attributes(self) -> dict[str, Any]:
        own = ("_table", "_sample_layout", "_in_use", "_unknown", "_unfinished", "_training")
        return {k: v for k, v in super()._extra_attributes().items() if k not in own}


def _per_channel(series: NDArray[Any], row: tuple[int, ...]) -> NDArray[Any]:
    """With the axis of channels, if `row` has it and the series is shared."""
    if series.ndim > len(row):
        return series
    return np.broadcast_to(series[:, np.newaxis], (len(series), *row))


def _first_or_unknown(training: NDArray[Any], count: int) -> NDArray[Any]:
    if count <= len(training):
        return training[:count]
    padded = np.full((count, *training.shape[1:]), np.nan, training.dtype)
    padded[: len(training)] = training
    return padded
