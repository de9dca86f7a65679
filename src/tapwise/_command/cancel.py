"""`tapwise cancel`: from two files to a third."""

from __future__ import annotations

import contextlib
import os

import numpy as np
from tqdm import tqdm

from tapwise._command.alignment import AlignedCanceller
from tapwise._command.audio import Sink, Source
from tapwise._command.levels import Levels, Plot
from tapwise._saving import replacing

MAX_RATE = 768_000
MAX_PATH_SAMPLES = 1 << 25  # loudspeakers x microphones x taps; about 2 GB of state
PROGRESS = "{l_bar}{bar}| {n:.0f}/{total_fmt} s [{remaining} left]"


def cancel(
    far_path: str, mic_path: str, output: str, image: str | None, tail: float, delay: float
) -> str:
    """Write the cleaned file, and return the report."""
    for target in filter(None, (output, image)):
        check_target(target, far_path, mic_path)
    plot = None if image is None else Plot(image)
    with contextlib.ExitStack() as files:
        far, mic = Source(far_path, files), Source(mic_path, files)
        check_sources(far, mic, tail)
        canceller = AlignedCanceller(far, mic.channels, tail, delay)
        picture = None if image is None else files.enter_context(replacing(image))
        sink, levels = Sink(output, mic, files), Levels(mic.rate)
        total = mic.frames and -(-mic.frames // mic.rate)
        bar_format = PROGRESS if total else "{n:.0f} s"
        with tqdm(total=total, bar_format=bar_format, disable=None, leave=False) as progress:
            while len(heard := mic.read(canceller.segment)):
                heard[~np.isfinite(heard)] = 0
                clean = canceller.clean(heard)
                sink.write(clean)
                levels.add(heard, clean)
                progress.update(len(heard) / mic.rate)
        if plot and picture:
            plot.save(picture, levels)
    return report(levels.removed, [lag / mic.rate for lag in canceller.delays], sink.clipped)


def check_target(target: str, *inputs: str) -> None:
    if not os.path.exists(target):
        return
    if any(os.path.samefile(target, path) for path in inputs):
        raise ValueError(f"{target!r} is one of the inputs; choose another name to write to")
    if not os.path.isfile(target):
        raise ValueError(f"{target!r} is not a regular file; choose another name to write to")


def check_sources(far: Source, mic: Source, tail: float) -> None:
    if far.rate != mic.rate:
        raise ValueError(
            f"{far.path!r} is at {far.rate} Hz but {mic.path!r} at {mic.rate} Hz; "
            "resample one to the other's rate"
        )
    if mic.rate > MAX_RATE:
        raise ValueError(f"{mic.path!r} is at {mic.rate} Hz; the limit is {MAX_RATE} Hz")
    if far.channels * mic.channels * tail * mic.rate > MAX_PATH_SAMPLES:
        raise ValueError(
            f"{far.channels} loudspeakers x {mic.channels} microphones x {tail:g} s is more than "
            f"{MAX_PATH_SAMPLES:,} taps; split the microphones or shorten --tail"
        )


def report(removed: float, delays: list[float], clipped: int) -> str:
    parts = [f"removed {round(removed, 1) + 0:.1f} dB"]
    if delays:
        first, last = 1000 * delays[0], 1000 * delays[-1]
        parts += [f"delay {first:.1f} ms" + f", {last:.1f} ms at the end" * (abs(last - first) > 1)]
        if first < -1:
            parts += ["the microphone leads: check that FAR and MIC are in that order"]
    else:
        parts += ["found no clear echo"]
    if clipped:
        parts += [f"clipped {clipped:,} samples"]
    return "; ".join(parts)
