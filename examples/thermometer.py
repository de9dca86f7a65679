"""Calibrate a platinum resistance thermometer: in one batch, and then reading by reading.

Above 0 degrees C, its resistance is R0 (1 + A t + B t^2). The readings are simulated.
"""

import matplotlib.pyplot as plt
import numpy as np

from tapwise.regression import LeastSquares

R0, A, B = 100.0, 3.9083e-3, -5.775e-7
rng = np.random.default_rng(0)
celsius = rng.uniform(0, 400, 80)
ohms = R0 * (1 + A * celsius + B * celsius**2) + rng.normal(0, 0.01, len(celsius))
powers = np.vander(celsius, 3, increasing=True)

batch = LeastSquares().fit(powers, ohms)
r0, a, b = batch.params / [1, batch.params[0], batch.params[0]]
print(f"R0 = {r0:.4f} ohm, A = {a:.5e}, B = {b:.4e}")

# The same fit as the readings come in; `bse` tells when there are enough of them.
stream, estimates, margins = LeastSquares(), [], []
for row, reading in zip(powers, ohms, strict=True):
    stream.update(row, reading)
    estimates.append(stream.params[0])
    margins.append(2 * stream.bse[0])
print(f"row by row: R0 = {estimates[-1]:.4f} +- {margins[-1]:.4f} ohm")

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
counts, estimates, margins = np.arange(6, 81), np.array(estimates[5:]), np.array(margins[5:])
ax.plot(counts, estimates, label="row by row")
ax.fill_between(
    counts, estimates - margins, estimates + margins, alpha=0.2, label="two standard errors"
)
ax.axhline(r0, color="black", linestyle="--", label="batch")
ax.set(xlabel="Readings", ylabel="R0 (ohm)")
ax.ticklabel_format(useOffset=False)
ax.legend()
figure.savefig("thermometer.png")
