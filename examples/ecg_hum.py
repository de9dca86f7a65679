"""Remove drifting 50 Hz hum and its harmonics from a real ECG.

Usage: python ecg_hum.py DATA, where DATA/ecg/ecg.dat is record 208 of the MIT-BIH Arrhythmia
Database (Moody and Mark), as SciPy distributes it.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rate = 360
ecg = (np.load(Path(sys.argv[1], "ecg", "ecg.dat"))["ecg"] - 1024.0) / 200
seconds = np.arange(len(ecg)) / rate
mains = 50 + 0.2 * np.sin(2 * np.pi * seconds / 60)
phase = 2 * np.pi * np.cumsum(mains) / rate
hum = 0.5 * np.cos(phase) + 0.2 * np.cos(2 * phase + 1) + 0.1 * np.cos(3 * phase + 2)

cleaned = tw.remove_hum(ecg + hum, rate, 50)
removed = 10 * np.log10(np.var(hum) / np.var(cleaned - ecg))
print(f"the hum fell by {removed:.1f} dB")

live, followed = tw.HumCanceller(rate, 50), []
for second in (ecg + hum).reshape(-1, rate):
    live.process(second)
    followed.append(live.frequency)

figure, (beats, drift) = plt.subplots(2, figsize=(8, 4.5), layout="constrained")
beats.plot(seconds[:1080], (ecg + hum)[:1080], color="0.75", linewidth=0.6, label="with hum")
beats.plot(seconds[:1080], cleaned[:1080], label="cleaned")
beats.set(xlabel="Seconds", ylabel="mV")
drift.plot(seconds, mains, color="0.75", linewidth=3, label="mains")
drift.plot(np.arange(len(followed)) + 1, followed, linewidth=1, label="followed live")
drift.set(xlabel="Seconds", ylabel="Hz")
for axis in (beats, drift):
    axis.legend(loc="upper right", ncols=2)
figure.savefig("ecg_hum.png")
