"""Identify the Silverbox, a circuit that acts as a nonlinear spring, and simulate unseen data.

Usage: python narx_silverbox.py DATA, where DATA/silverbox has Wigren and Schoukens's recording.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

path = Path(sys.argv[1], "silverbox", "SNLS80mV.csv")
u, y = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
train, test = slice(40650, 105712), slice(105712, 127400)

figure, (top, bottom) = plt.subplots(2, figsize=(8, 5), layout="constrained")
for degree in (1, 3):
    model = tw.narx.NARX(n_terms=16, max_delay=7, poly_degree=degree).fit(u[train], y[train])
    error = 1000 * (model.predict(u[test], y_init=y[test]) - y[test])
    rms = np.sqrt(np.mean(error[50:] ** 2))
    bottom.plot(error[:400], label=f"degree {degree}: {rms:.2f} mV rms")
print(model)

model.plot(u[test][:400], y[test][:400], ax=top)
top.set(xlabel="", ylabel="Output (V)")
bottom.set(xlabel="Sample", ylabel="Free-run error (mV)")
bottom.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
figure.savefig("narx_silverbox.png")
