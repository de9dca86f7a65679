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
LOCKED = 0.25  # an output with less than this share of the microphone's energy proves the delay
BETTER = 0.98  # of the output's energy, for a new delay to replace the old
SEARCHED_CHANNELS = 2  # the loudest of each file


def energy(samples: NDArray[Any]) -> float:
    return float(np.vdot(samples, samples))


def loudest(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.shape[1] <= SEARCHED_CHANNELS:
        return samples
    return samples[:, np.argsort(-samples.var(axis=0))[:SEARCHED_CHANNELS]]


def spliced(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """`old` and then `new`, changing over where that leaves the least energy."""
    change = np.r_[0, np.cumsum((old**2 - new**2).sum(axis=1))].argmin()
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
        peak = self._strongest_tap(self.canceller)
        if self.proven and peak is not None and not self._well_placed(peak):  # clocks drift
            self.canceller = self._moved_to(self.offset + peak)
            self.offset += peak - self.lead

        output = self._cancel(self.canceller, self.offset, mic)
        self.proven = energy(output) < LOCKED * energy(mic)
        if not (self.proven and self.delays):
            output = self._search(mic, output)
        peak = self._strongest_tap(self.canceller)
        if self.proven and peak is not None:
            self.delays[1:] = [self.offset + peak]
        self.position += len(mic)
        return output

    def _search(self, mic: NDArray[Any], output: NDArray[Any]) -> NDArray[Any]:
        """Look for the echo afresh. A new delay is kept only if it gives a better output."""
        far = self.far.span(self.position - self.offset, self.segment)
        lag = find_delay(loudest(far), loudest(mic), None)
        if lag is None:
            return output
        delay = self.offset + lag
        if not self._well_placed(lag):
            rival = self._moved_to(delay)
            attempt = spliced(output, self._cancel(rival, delay - self.lead, mic))
            if energy(attempt) < BETTER * energy(output):
                self.canceller, self.offset, output = rival, delay - self.lead, attempt
            elif not 0 <= lag < self.taps:
                return output
        if energy(output) < BETTER * energy(mic):
            self.delays[1:] = [delay]
        return output

    def _well_placed(self, peak: int) -> bool:
        return self.lead // 2 <= peak <= 2 * self.lead

    @staticmethod
    def _strongest_tap(canceller: EchoCanceller) -> int | None:
        profile = abs(canceller.weights).max(axis=(0, 1))
        return int(profile.argmax()) if profile.any() else None

    def _moved_to(self, delay: int) -> EchoCanceller:
        """A canceller for an echo that peaks at `delay`, and has the shape found so far."""
        canceller = copy.copy(self.canceller)
        peak = self._strongest_tap(canceller)
        if peak is None or not self.delays:
            canceller.reset()
            return canceller
        padded = np.pad(canceller.weights, [(0, 0), (0, 0), (self.lead, self.taps)])
        canceller.weights = padded[..., peak : peak + self.taps]
        past = self.far.span(self.position - (delay - self.lead) - self.taps, self.taps)
        canceller.process(past, np.zeros((self.taps, canceller.channels or 1)), adapt=False)
        return canceller

    def _cancel(self, canceller: EchoCanceller, offset: int, mic: NDArray[Any]) -> NDArray[Any]:
        echo = canceller.process(self.far.span(self.position - offset, len(mic)), mic).output
        echo[np.isnan(echo)] = 0
        return mic - echo  # in double precision, so that 32-bit samples pass unchanged
