"""Follow the main direction of a 50-dimensional stream while that direction turns."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rng = np.random.default_rng(0)
rows, chunk = 20_000, 100
angle = np.interp(np.arange(rows), [5000, 15_000], [0, np.pi / 2])
x = 0.3 * rng.normal(size=(rows, 50))
x[:, :2] += rng.normal(size=(rows, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])

figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
ax.plot(np.degrees(angle), "k--", label="truth")
for forgetting in (1.0, 0.998):
    pca, found = tw.OnlinePCA(1, forgetting=forgetting), []
    for part in np.split(x, rows // chunk):
        pca.update(part)
        found.append(np.arctan2(pca.components[0, 1], pca.components[0, 0]))
    ax.plot(np.arange(chunk, rows + 1, chunk), np.degrees(found), label=f"forgetting {forgetting}")
ax.set(xlabel="Rows seen", ylabel="Angle of the first component (degrees)")
ax.legend()
figure.savefig("online_pca.png")
