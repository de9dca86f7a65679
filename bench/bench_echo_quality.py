"""The tables of docs/echo.md; run with `-s` to see them."""

import numpy as np
import pytest
import scenes
import speex
from support import decibels

import tapwise as tw

HELD_OUT = range(5000, 5040)


@pytest.mark.parametrize("ppm", [0, 100])
def test_simulated_calls(data, ppm):
    ours, theirs = np.array([scenes.scores(data, seed, ppm) for seed in HELD_OUT]).swapaxes(0, 1)
    print(f"\nClocks {ppm} ppm apart | EchoCanceller | SpeexDSP | Smallest lead")
    for stage, a, b, least in zip(scenes.STAGES, ours.T, theirs.T, [3, 3, 1, 3], strict=True):
        print(f"{stage} | {a.mean():.1f} | {b.mean():.1f} | {min(a - b):.1f}")
        assert min(a - b) > least


@pytest.mark.parametrize("noise", scenes.NOISES)
def test_steady_noise(data, noise):
    scores = [scenes.scores(data, seed, noise=noise) for seed in HELD_OUT[:20]]
    ours, theirs = np.swapaxes(scores, 0, 1)
    print(f"\n{noise} | EchoCanceller | SpeexDSP | Smallest lead")
    for stage, a, b in zip(scenes.STAGES, ours.T, theirs.T, strict=True):
        print(f"{stage} | {a.mean():.1f} | {b.mean():.1f} | {min(a - b):.1f}")
        assert a.mean() > b.mean() + 3


@pytest.mark.parametrize("talk", [0, 1])
def test_melodies(data, talk):
    a, b = np.transpose([scenes.melody_scores(data, seed, talk) for seed in HELD_OUT[:20]])
    print(f"\nMelodies, talk {talk} | {a.mean():.1f} | {b.mean():.1f} | {min(a - b):.1f}")
    assert a.mean() > b.mean()


@pytest.mark.parametrize(
    ("name", "start", "end"), [("far_only", 5.4, 11), ("double_talk", 0, 4), ("double_talk", 4, 11)]
)
def test_recordings(data, name, start, end):
    far, mic = scenes.recording(data, name)
    span = slice(int(start * scenes.RATE), end * scenes.RATE)
    ours = decibels(mic[span], tw.EchoCanceller(dtype="float32").process(far, mic).error[span])
    theirs = decibels(speex.notch(mic)[span], speex.cancel(far, mic)[span])
    print(f"\n{name}, {start} to {end} s | {ours:.2f} | {theirs:.2f}")
    assert ours >= theirs
