"""Cancel noise: a tone is buried in noise that reaches the microphone through a room."""

import time

import numpy as np

import tapwise as tw

rate, taps = 16_000, 256
rng = np.random.default_rng(0)
noise = rng.standard_normal(60 * rate)
room = rng.standard_normal(taps) * np.exp(-np.arange(taps) / 50)
tone = 0.1 * np.sin(2 * np.pi * 440 * np.arange(len(noise)) / rate)
microphone = tone + np.convolve(noise, room)[: len(noise)]

start = time.perf_counter()
cleaned = tw.NLMS(taps, step=0.05).process(noise, microphone).error
seconds = time.perf_counter() - start

settled = slice(10 * rate, None)
removed = 10 * np.log10(np.var((microphone - tone)[settled]) / np.var((cleaned - tone)[settled]))
tw.show_config()
print(f"NLMS with {taps} taps removed {removed:.1f} dB of noise")
print(f"{len(noise) / seconds / 1e6:.1f} million samples a second, {60 / seconds:,.0f}x real time")
