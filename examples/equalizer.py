"""Equalise 16-QAM through multipath at 30 dB: with 200 training symbols, and blind."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

trained = tw.Equalizer(21, constellation="16qam", feedback=3)
blind = tw.Equalizer(21, constellation="16qam", rule="cma")

rng = np.random.default_rng(0)
sent = rng.integers(16, size=8000)
symbols = trained.constellation[sent]
channel = np.array([1, 0.4 + 0.3j, -0.2j, 0.1]) * np.exp(0.6j)
received = np.convolve(symbols, channel)[: len(sent)]
received += rng.normal(0, received.std() * 10 ** (-30 / 20) / np.sqrt(2), (len(sent), 2)) @ [1, 1j]

results = {"trained": trained.process(received, symbols[:200]), "blind": blind.process(received)}
decided = trained.decide(results["trained"].output)[trained.delay :]
mistakes = np.sum(decided[200:] != sent[200 : len(decided)])
print(f"symbol errors after training: {mistakes}; the blind eye is open: {blind.locked}")

figure, axes = plt.subplot_mosaic(
    [["received", "trained", "blind"], ["error"] * 3], figsize=(8, 4.8), layout="constrained"
)
for name, points in {"received": received, **{k: r.output for k, r in results.items()}}.items():
    axes[name].plot(points[-2000:].real, points[-2000:].imag, ".", markersize=1.5)
    axes[name].set(title=name, aspect="equal")
for name, (_, error) in results.items():
    power = np.mean(abs(error.reshape(-1, 50)) ** 2, axis=1)
    axes["error"].plot(np.arange(0, len(error), 50), 10 * np.log10(power), label=name)
axes["error"].set(xlabel="Symbol", ylabel="Error, dB")
axes["error"].legend()
figure.savefig("equalizer.png")
