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
NOISES = ("tone", "hum", "buzz", "rumble")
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


def steady_noise(kind, count, rng):
    """One of NOISES, at unit power."""
    time = np.arange(count) / RATE
    if kind == "rumble":
        low_pass = signal.butter(4, rng.uniform(40, 120), fs=RATE, output="sos")
        sound = signal.sosfilt(low_pass, rng.standard_normal(count))
    elif kind == "tone":
        sound = np.sin(2 * np.pi * 100 * 30 ** rng.random() * time)
    else:
        phase = 2 * np.pi * np.cumsum(rng.choice([50, 60]) + 0.03 * np.sin(time / 3)) / RATE
        harmonics = range(1, {"hum": 4, "buzz": 21}[kind])
        sound = sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) / k for k in harmonics)
    return sound / sound.std()


def melody(seed, count):
    """Plucked notes of four harmonics, over two octaves."""
    rng = np.random.default_rng([seed, 2])
    length = rng.integers(3000, 9000)
    notes = np.repeat(220 * 2 ** (rng.integers(24, size=count // length + 1) / 12), length)[:count]
    phase, age = 2 * np.pi * np.cumsum(notes) / RATE, np.arange(count) % length
    return sum(np.sin(k * phase) / k for k in range(1, 5)) * np.exp(-age / 5000) / 10


def melody_scores(data, seed, talk=0):
    """The dB that EchoCanceller and SpeexDSP remove of a melody's echo, from second 8 to 16.

    From second 12 the near end talks, at `talk` times the echo's level.
    """
    rng, count = np.random.default_rng([seed, 3]), 16 * RATE
    far = melody(seed, count)
    echo = heard(far, room(data, 200))
    near = 2e-4 * rng.standard_normal(count)
    near[12 * RATE :] += talk * echo.std() * speech(data, VOICES[seed % 2], 4 * RATE, rng)
    late = slice(8 * RATE, None)
    return [decibels(echo[late], left[late]) for left in residuals(Scene(far, echo, near))]


def residuals(s):
    """The echo that EchoCanceller and SpeexDSP leave."""
    ours = tw.EchoCanceller(dtype="float32").process(s.far, s.mic).error - s.near
    theirs = speex.cancel(s.far, s.mic) - speex.notch(s.near)
    return ours, theirs


def scores(data, seed, ppm=0, noise=None):
    """The dB that each removes in each stage of a scene. The `noise` is as loud as the echo."""
    s = scene(data, seed, ppm)
    if noise:
        sound = steady_noise(noise, len(s.far), np.random.default_rng([seed, 4]))
        s = Scene(s.far, s.echo, s.near + s.echo.std() * sound)
    return [list(s.removed(residual).values()) for residual in residuals(s)]


def recording(data, name):
    """A real call's far end and microphone, cut to the same whole number of blocks."""
    pair = [soundfile.read(data / "echo" / f"{name}_{end}.wav")[0] for end in ("far", "mic")]
    count = min(map(len, pair)) // 256 * 256
    return pair[0][:count], pair[1][:count]
