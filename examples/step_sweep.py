"""Choose `step` and `forgetting` for a drifting system: a bank tries 48 values in one call."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

count, weights = 30_000, 8
rng = np.random.default_rng(0)
x = rng.standard_normal((count, weights))
system = np.cumsum(rng.normal(0, 1e-3, (count, weights)), axis=0)
d = (x * system).sum(axis=1) + 0.1 * rng.standard_normal(count)

steps, memories = np.geomspace(0.005, 1.2, 48), np.geomspace(8, 2000, 48)
banks = {
    "NLMS: step": (steps, tw.NLMS(inputs=weights, channels=48, step=steps, workers=-1)),
    "RLS: 1 / (1 - forgetting)": (
        memories,
        tw.RLS(inputs=weights, channels=48, forgetting=1 - 1 / memories, workers=-1),
    ),
}

figure, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
best = []
for axis, (name, (values, bank)) in zip(axes, banks.items(), strict=True):
    level = 10 * np.log10(np.mean(bank.process(x, d).error[5000:] ** 2, axis=0))
    best.append(values[level.argmin()])
    print(f"{name} is best at {best[-1]:.3g}")
    axis.semilogx(values, level, ".-")
    axis.set(xlabel=name)
axes[0].set(ylabel="Error, dB")
figure.savefig("step_sweep.png")
