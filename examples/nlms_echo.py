"""Remove a real loudspeaker's echo with NLMS at its defaults.

Usage: python nlms_echo.py DATA, where DATA/echo has the far-end single-talk pair of Microsoft's
AEC Challenge (Sridhar et al. 2021).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile

import tapwise as tw

far, rate = soundfile.read(Path(sys.argv[1], "echo", "far_only_far.wav"))
microphone, _ = soundfile.read(Path(sys.argv[1], "echo", "far_only_mic.wav"))
count = min(len(far), len(microphone))
far, microphone = far[:count], microphone[:count]

f = tw.NLMS(2048)
cleaned = f.process(far, microphone).error
removed = 10 * np.log10(np.var(microphone[count // 2 :]) / np.var(cleaned[count // 2 :]))
print(f"echo removed over the second half: {removed:.1f} dB")

figure, (signals, path) = plt.subplots(2, figsize=(8, 4.5), layout="constrained")
signals.plot(np.arange(count) / rate, np.c_[microphone, cleaned], linewidth=0.5)
signals.legend(["microphone", "cleaned"], loc="upper right")
signals.set(xlabel="Seconds")
path.plot(np.arange(f.taps) / rate * 1000, f.weights, linewidth=0.7)
path.set(xlabel="Delay, ms", ylabel="Learned echo path")
figure.savefig("nlms_echo.png")
