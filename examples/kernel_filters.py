"""Learn a nonlinear function from a stream, with KRLST's uncertainty where samples are lacking."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rng = np.random.default_rng(0)
x = rng.uniform(-4, 4, 3000)
x = x[(x < 0.8) | (x > 2.6)]
d = np.sinc(x) + 0.05 * rng.normal(size=len(x))
tracker = tw.KRLST(1, width=0.6, budget=25, noise=0.02)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for f in (tw.NLMS(1, step=0.05), tw.QKLMS(1, width=0.6, step=0.2), tracker):
    tw.plot.learning_curve(f.process(x, d), window=60, ax=left, label=type(f).__name__)

grid = np.linspace(-5, 5, 400)
mean, spread = tracker.predict(grid), 2 * np.sqrt(tracker.variance(grid))
right.plot(x[:300], d[:300], ".", color="0.7", markersize=3)
right.plot(grid, np.sinc(grid), "k--", linewidth=1, label="truth")
right.plot(grid, mean, color="C2", label="KRLST, ± 2 deviations")
right.fill_between(grid, mean - spread, mean + spread, color="C2", alpha=0.25)
right.set(xlabel="x", ylabel="d", ylim=(-0.8, 1.6))
right.legend(loc="upper left")
figure.savefig("kernel_filters.png")
