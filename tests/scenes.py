"""Calls with a known echo, made from recorded speech and a measured room."""

import functools
from dataclasses import dataclass

import numpy as np
import soundfile
import speex
from scipy import signal
from support import decibels

import tapwise as tw

RATE = 16000
VOICES = ("aew", "axb")
SECONDS = 22
MOVED_AT = 17
# Seconds. The near end talks from 10 to 14, and the microphone moves at 17.
STAGES = {"start": (1, 3), "settled": (7, 10), "double talk": (10, 14), "moved": (19, 22)}


@dataclass(frozen=True)
class Scene:
    far: np.ndarray
    echo: np.ndarray
    near: np.ndarray  # speech and noise

    @property
    def mic(self):
        return self.echo + self.near

    def removed(self, residual):
        """The dB of echo removed in each stage."""
        per_second = len(self.echo) // SECONDS
        spans = {name: slice(a * per_second, b * per_second) for name, (a, b) in STAGES.items()}
        return {name: decibels(self.echo[s], residual[s]) for name, s in spans.items()}


@functools.cache
def utterances(data, voice):
    return [soundfile.read(path)[0] for path in sorted((data / "speech").glob(f"*{voice}*"))]


def speech(data, voice, count, rng):
    """Utterances in random order, at unit power."""
    parts = []
    while sum(map(len, parts)) < count:
        for i in rng.permutation(3):
            parts += [utterances(data, voice)[i], np.zeros(rng.integers(3000))]
    talk = np.concatenate(parts)[:count]
    return talk / talk.std()


def room(data, delay=0, skip=0, fade=np.inf, taps=4096):
    """The measured response at unit gain. `skip` makes another place of it; `fade` a drier room."""
    response = signal.resample_poly(soundfile.read(data / "rir" / "rir_clap.wav")[0], 160, 441)
    response = response[skip : skip + taps - delay]
    response = response * np.exp(-np.arange(len(response)) / fade)
    return np.r_[np.zeros(delay), response / np.linalg.norm(response)]


def heard(sound, response):
    return signal.fftconvolve(sound, response)[: len(sound)]


def drifted(sound, ppm):
    """As played by a clock that runs fast by so many parts per million."""
    fine = signal.resample_poly(sound, 16, 1)
    return np.interp(np.arange(len(sound)) * 16 * (1 + ppm * 1e-6), np.arange(len(fine)), fine)


def scene(data, seed, ppm=0):
    """The seed picks the voices, delay, room, levels and noise."""
    rng = np.random.default_rng([seed, 1])
    count = SECONDS * RATE
    far = speech(data, VOICES[seed % 2], count, rng)
    played = drifted(far, ppm) if ppm else far
    delay = rng.choice([0, 40, 300, 560, 1000]) + (100 if ppm else 0)
    fade = rng.choice([np.inf, np.inf, 1000, 400])
    echo = heard(played, room(data, delay, fade=fade))
    moved = heard(played, room(data, delay + rng.integers(30), rng.integers(50, 400), fade))
    echo[MOVED_AT * RATE :] = moved[MOVED_AT * RATE :]
    echo /= echo.std()

    near = signal.lfilter([1], [1, -rng.choice([0, 0.9])], rng.standard_normal(count))
    near *= 10 ** (-rng.choice([25, 30, 40, 50]) / 20) / near.std()
    start, end = (RATE * second for second in STAGES["double talk"])
    near[start:end] += rng.choice([0.5, 1, 2]) * speech(
        data, VOICES[1 - seed % 2], end - start, rng
    )
    gain = rng.choice([0.01, 0.02, 0.04])
    return Scene(rng.choice([0.03, 0.05, 0.08]) * far, gain * echo, gain * near)


def scores(data, seed, ppm=0):
    """The dB that EchoCanceller and SpeexDSP remove in each stage of a scene."""
    s = scene(data, seed, ppm)
    ours = tw.EchoCanceller(dtype="float32").process(s.far, s.mic).error - s.near
    theirs = speex.cancel(s.far, s.mic) - speex.notch(s.near)
    return [list(s.removed(residual).values()) for residual in (ours, theirs)]


def recording(data, name):
    """A real call's far end and microphone, cut to the same whole number of blocks."""
    pair = [soundfile.read(data / "echo" / f"{name}_{end}.wav")[0] for end in ("far", "mic")]
    count = min(map(len, pair)) // 256 * 256
    return pair[0][:count], pair[1][:count]
