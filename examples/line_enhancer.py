"""Pull a wandering tone out of louder, coloured noise, with no reference."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rate = 8000
seconds = np.arange(10 * rate) / rate
tone = np.sin(2 * np.pi * np.cumsum(1000 + 30 * np.sin(seconds)) / rate)
# This noise stays correlated for 3 samples, so the delay has to be longer.
noise = np.convolve(np.random.default_rng(0).standard_normal(len(tone)), [0.5] * 4, "same")
noisy = tone + noise

enhanced, rest = tw.enhance_lines(noisy, 128, delay=4)
gain = 10 * np.log10(np.var(noise[rate:]) / np.var((enhanced - tone)[rate:]))
print(f"the signal-to-noise ratio rose by {gain:.1f} dB")

figure, axes = plt.subplots(2, figsize=(8, 3.5), sharex=True, sharey=True, layout="constrained")
for axis, (name, signal) in zip(axes, {"noisy": noisy, "enhanced": enhanced}.items(), strict=True):
    axis.plot(seconds[-160:], tone[-160:], color="0.75", label="tone")
    axis.plot(seconds[-160:], signal[-160:], label=name)
    axis.legend(loc="upper right", ncols=2)
axes[1].set(xlabel="Seconds")
figure.savefig("line_enhancer.png")
