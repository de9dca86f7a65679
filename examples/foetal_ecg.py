"""Take a mother's heartbeat out of an abdominal lead, to show her baby's.

Usage: python foetal_ecg.py DATA, where DATA/ecg/FOETAL_ECG.dat is the DaISy recording
(De Lathauwer, KU Leuven).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

recording = np.loadtxt(Path(sys.argv[1], "ecg", "FOETAL_ECG.dat"))
seconds, abdomen, chest = recording[:, 0], recording[:, 1], recording[:, 6:9]

# The chest leads hear the mother alone, so what they cannot explain is the baby.
baby = tw.RLS(4, inputs=3, forgetting=0.9995).process(chest, abdomen).error

figure, axes = plt.subplots(3, sharex=True, figsize=(8, 4.5), layout="constrained")
titles = ["Chest: the mother", "Abdomen: both hearts", "Error: the baby"]
for ax, lead, title in zip(axes, [chest[:, 0], abdomen, baby], titles, strict=True):
    ax.plot(seconds, lead, linewidth=0.7)
    ax.set_title(title, loc="left")
axes[2].set(xlabel="Seconds", ylim=axes[1].get_ylim())
figure.savefig("foetal_ecg.png")
