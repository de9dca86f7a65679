"""Keeps the echo within the canceller's taps, however its delay starts, jumps or drifts."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._delay import find_delay
from tapwise._fft import next_size
from tapwise._frequency import EchoCanceller

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tapwise._command.audio import Source

SEGMENT_SECONDS = 10
BLOCK_SECONDS = 0.016
LEAD_SECONDS = 0.02  # of taps before the echo's peak: room for its onset, and a segment's drift
REHEARSAL_SECONDS = 2
ONSET = 0.3  # of the echo's peak
LOCKED = 0.25  # an output with less than this share of the microphone's energy proves the delay
BETTER = 0.98  # of the output's energy, for a new delay to replace the old
SEARCHED_CHANNELS = 2  # the loudest of each file


def energy(samples: NDArray[Any]) -> float:
    """That of the steps, in which an offset, hum or rumble cannot drown the echo."""
    steps = np.diff(samples, axis=0)
    return float(np.vdot(steps, steps))


def loudest(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.shape[1] <= SEARCHED_CHANNELS:
        return samples
    return samples[:, np.argsort(-samples.var(axis=0))[:SEARCHED_CHANNELS]]


def profile(canceller: EchoCanceller) -> NDArray[Any]:
    """Each tap's largest size over all paths."""
    return abs(canceller.weights).max(axis=(0, 1))


def spliced(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """`old` and then `new`, changing over where that leaves the least energy."""
    before, after = (np.diff(a, axis=0, prepend=a[:1]) for a in (old, new))
    change = np.r_[0, np.cumsum((before**2 - after**2).sum(axis=1))].argmin()
    return np.concatenate([old[:change], new[change:]])


class AlignedCanceller:
    """Cleans one segment after another, reading the far end `offset` frames behind."""

    def __init__(self, far: Source, microphones: int, tail: float, delay: float) -> None:
        block = next_size(round(BLOCK_SECONDS * far.rate))
        self.taps = block * max(round(tail * far.rate / block), 1)
        self.canceller = EchoCanceller(
            self.taps, block=block, inputs=far.channels, channels=microphones, dtype="float32"
        )
        self.far, self.segment = far, SEGMENT_SECONDS * far.rate
        self.lead = min(round(LEAD_SECONDS * far.rate), self.taps // 4)
        self.position, self.offset = 0, round(delay * far.rate)
        self.delays: list[int] = []  # the first and the latest that were seen
        self.proven = False

    def clean(self, mic: NDArray[Any]) -> NDArray[Any]:
        self.far.release(self.position - self.offset - self.segment - 2 * self.taps)
        if self.proven and self.canceller.weights.any():
            self._follow_drift()
        output = self._cancel(self.canceller, self.offset, mic)
        self.proven = energy(output) < LOCKED * energy(mic)
        if not self.delays:
            output = self._search(mic, output)
            if self.delays:
                output = self._redo_opening(mic, output)
        elif not self.proven:
            output = self._search(mic, output)
        else:
            self._note_delay(self.delays[-1])
        self.position += len(mic)
        return output

    def _note_delay(self, guess: int) -> None:
        """Always by the weights' peak, if any: the correlation may pick another reflection."""
        heights = profile(self.canceller)
        self.delays[1:] = [self.offset + int(heights.argmax()) if heights.any() else guess]

    def _follow_drift(self) -> None:
        heights = profile(self.canceller)
        onset = int(np.argmax(heights > ONSET * heights.max()))
        if not self.lead // 2 <= onset <= 2 * self.lead:
            self.offset += onset - self.lead
            self.canceller = self._moved(self.canceller, onset, self.offset)

    def _search(self, mic: NDArray[Any], output: NDArray[Any]) -> NDArray[Any]:
        """Look for the echo afresh. A new delay is kept only if it gives a better output."""
        far = self.far.span(self.position - self.offset, self.segment)
        lag = find_delay(loudest(far), loudest(mic), None)
        if lag is None:
            return output
        delay = self.offset + lag
        if not self.lead // 2 <= lag <= max(2 * self.lead, self.taps // 4):
            # A buffer that slips leaves the echo's shape as it was.
            peak = int(profile(self.canceller).argmax()) if self.delays else None
            rival = self._moved(self.canceller, peak, delay - self.lead)
            attempt = spliced(output, self._cancel(rival, delay - self.lead, mic))
            if energy(attempt) < BETTER * energy(output):
                self.canceller, self.offset, output = rival, delay - self.lead, attempt
            elif not 0 <= lag < self.taps:
                return output
        if energy(output) < BETTER * energy(mic):
            self._note_delay(delay)
        return output

    def _redo_opening(self, mic: NDArray[Any], output: NDArray[Any]) -> NDArray[Any]:
        """A file can be read twice, so the echo that was heard while learning need not stay."""
        began = int(np.argmax((output != mic).any(axis=1)))
        opening = mic[: began + REHEARSAL_SECONDS * self.far.rate]
        rehearsed = self._moved(self.canceller, None, self.offset)
        self._cancel(rehearsed, self.offset, opening)
        again = self._cancel(self._moved(rehearsed, self.lead, self.offset), self.offset, opening)
        return np.concatenate([spliced(again, output[: len(again)]), output[len(again) :]])

    def _moved(self, model: EchoCanceller, tap: int | None, offset: int) -> EchoCanceller:
        """A canceller for `offset`, with the model's `tap` moved to the lead; fresh for None."""
        canceller = copy.copy(model)
        if tap is None:
            canceller.reset()
            return canceller
        padded = np.pad(model.weights, [(0, 0), (0, 0), (self.lead, self.taps)])
        canceller.weights = padded[..., tap : tap + self.taps]
        past = self.far.span(self.position - offset - self.taps, self.taps)
        canceller.process(past, np.zeros((self.taps, model.channels or 1)), adapt=False)
        return canceller

    def _cancel(self, canceller: EchoCanceller, offset: int, mic: NDArray[Any]) -> NDArray[Any]:
        echo = canceller.process(self.far.span(self.position - offset, len(mic)), mic).output
        echo[np.isnan(echo)] = 0
        return mic - echo  # in double precision, so that 32-bit samples pass unchanged
