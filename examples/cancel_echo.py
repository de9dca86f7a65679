"""Cancel the echo in a simulated call, through double talk and a moved microphone.

Usage: python cancel_echo.py DATA, where DATA/speech has CMU ARCTIC utterances by the speakers aew
and axb, and DATA/rir/rir_clap.wav is a room's response at 44.1 kHz.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
from scipy.signal import fftconvolve, resample_poly

import tapwise as tw

data, rate = Path(sys.argv[1]), 16_000
seconds = np.arange(22 * rate) / rate


def speech(speaker):
    utterances = [soundfile.read(path)[0] for path in sorted(data.glob(f"speech/*{speaker}*"))]
    return np.resize(np.concatenate(utterances), len(seconds))


def level(signal):
    return 10 * np.log10(np.mean(signal.reshape(-1, rate // 8) ** 2, axis=1) + 1e-12)


room = resample_poly(soundfile.read(data / "rir" / "rir_clap.wav")[0], 160, 441)
far = speech("aew")
before, after = (
    fftconvolve(far, path / np.linalg.norm(path))[: len(far)]
    for path in (room[:4096], room[200:4296])
)
echo = np.where(seconds < 15, before, after)
near = speech("axb") * (abs(seconds - 10) < 2)
near += 5e-4 * np.random.default_rng(0).standard_normal(len(far))

cleaned = tw.EchoCanceller(4096).process(far, echo + near).error

talking = abs(seconds - 10) < 2
removed = 10 * np.log10(np.var(echo[talking]) / np.var((cleaned - near)[talking]))
print(f"echo removed during double talk: {removed:.1f} dB")

figure, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
rival = tw.NLMS(4096).process(far, echo + near).error
curves = {"echo": echo, "left by NLMS": rival - near, "left by EchoCanceller": cleaned - near}
for (label, signal), colour in zip(curves.items(), ["0.4", "C1", "C0"], strict=True):
    axes.plot(seconds[:: rate // 8], level(signal), colour, label=label, linewidth=1)
axes.axvspan(8, 12, color="0.92")
axes.axvline(15, color="0.6", linestyle=":")
axes.text(10, -96, "double talk", ha="center")
axes.text(15.2, -96, "microphone moved")
axes.set(xlabel="Seconds", ylabel="dB full scale", xlim=(0, 22), ylim=(-100, 0))
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig("cancel_echo.png")
