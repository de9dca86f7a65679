"""Predict a chaotic laser's intensity one step ahead, from its last ten values.

Usage: python santa_fe.py DATA, where DATA/kafbox has Santa Fe series A.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

series = np.loadtxt(Path(sys.argv[1], "kafbox", "santafe.dat"))
predicted, error = tw.NLMS(10, step=0.1, eps=1e-6).process(series[:-1], series[1:])
error_db = 10 * np.log10(np.mean(error[1000:] ** 2))
print(f"mean squared error after 1,000 samples: {error_db:.2f} dB")

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
shown = np.arange(5000, 5200)
ax.plot(shown, series[1:][shown], label="laser")
ax.plot(shown, predicted[shown], "--", label="predicted")
ax.set(xlabel="Sample", ylabel="Intensity")
ax.legend()
figure.savefig("santa_fe.png")
