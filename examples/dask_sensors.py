"""Cancel a machine's vibration in 32 sensors, block by block with Dask.

With a `distributed.Client` open, the same lines run on its cluster.
"""

import dask
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

count, sensors = 200_000, 32
rng = da.random.default_rng(0)
machine = rng.standard_normal(count, chunks=50_000)
coupling = np.geomspace(0.1, 10, sensors)
floor = 0.01 * rng.standard_normal((count, sensors), chunks=(50_000, 16))
readings = machine[:, np.newaxis] * coupling + floor

lazy = tw.dask.process(tw.NLMS(16, channels=sensors, step=0.003), machine, readings)
power = (lazy.error**2).reshape(-1, 1000, sensors).mean(axis=1)
power, bank = dask.compute(power, lazy.filter)
print(f"the couplings were found to within {abs(bank.weights[:, 0] - coupling).max():.0e}")

figure, axis = plt.subplots(figsize=(8, 3), layout="constrained")
image = axis.imshow(10 * np.log10(power.T), aspect="auto", extent=(0, count, sensors, 0))
for edge in np.cumsum(readings.chunks[0])[:-1]:
    axis.axvline(edge, color="white", linewidth=0.5)
axis.axhline(16, color="white", linewidth=0.5)
axis.set(xlabel="Sample", ylabel="Sensor", title="The state carries on across Dask's blocks")
figure.colorbar(image, label="Error, dB")
figure.savefig("dask_sensors.png")
