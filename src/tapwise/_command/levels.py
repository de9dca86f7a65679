"""The levels before and after cancelling: their totals, and a plot."""

from __future__ import annotations

import os
from typing import IO, TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

MOST_POINTS = 2000
FLOOR_DB = -120


class Levels:
    """Energies per interval. Intervals double as the recording goes on, so memory stays flat."""

    def __init__(self, rate: int) -> None:
        self.rate, self.interval, self.frames = rate, max(rate // 25, 1), 0
        self.energies = np.zeros((2, MOST_POINTS))

    def add(self, mic: NDArray[Any], clean: NDArray[Any]) -> None:
        while self.frames + len(mic) > MOST_POINTS * self.interval:
            pairs = self.energies.reshape(2, -1, 2).sum(axis=2)
            self.energies = np.hstack([pairs, np.zeros_like(pairs)])
            self.interval *= 2
        first, begun = divmod(self.frames, self.interval)
        starts = np.arange(-begun, len(mic), self.interval).clip(0) * mic.shape[1]
        for row, samples in zip(self.energies, (mic, clean), strict=True):
            sums = np.add.reduceat(np.square(samples).ravel(), starts)
            row[first : first + len(sums)] += sums / mic.shape[1]
        self.frames += len(mic)

    @property
    def removed(self) -> float:
        """In dB."""
        before, after = self.energies.sum(axis=1) + np.finfo(float).tiny
        return float(10 * (np.log10(before) - np.log10(after)))


class Plot:
    """Made before the work starts, so that a bad name or a missing package wastes none."""

    def __init__(self, path: str) -> None:
        from matplotlib.figure import Figure

        self.figure = Figure(figsize=(10, 4), layout="constrained")
        self.format = os.path.splitext(path)[1][1:].lower()
        if self.format not in self.figure.canvas.get_supported_filetypes():
            raise ValueError(f"{path!r} needs an image format's extension, such as .png or .svg")

    def save(self, file: IO[bytes], levels: Levels) -> None:
        edges = np.r_[np.arange(0, levels.frames, levels.interval), levels.frames]
        power = levels.energies[:, : len(edges) - 1] / np.diff(edges)
        decibels = 10 * np.log10(np.maximum(power, 10 ** (FLOOR_DB / 10)))
        axes = self.figure.subplots()
        for row, label in zip(decibels, ("microphone", "cleaned"), strict=True):
            axes.stairs(row, edges / levels.rate, baseline=None, label=label)
        axes.set(xlabel="seconds", ylabel="dB full scale", title=f"{levels.removed:.1f} dB removed")
        axes.margins(x=0)
        self.figure.legend(loc="outside upper right", ncols=2, frameon=False)
        self.figure.savefig(file, format=self.format)
