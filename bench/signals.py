"""Inputs for the benchmarks."""

import numpy as np
from support import H, noise, through


def signals(count, dtype="float64", inputs=None):
    """White input and a noisy, filtered copy, both of `dtype`."""
    rng = np.random.default_rng(0)
    x = noise(rng, count if inputs is None else (count, inputs), dtype)
    d = through(H, x.reshape(count, -1)[:, 0]) + 0.01 * noise(rng, count, dtype)
    return x.astype(dtype), d.astype(dtype)


def length_for(work):
    """Samples that take a plain loop some milliseconds, at `work` multiply-adds each."""
    return int(np.clip(3e7 / work, 2000, 100_000))


def fresh(f, x, d):
    """A callable that runs filter `f` from its start."""

    def run():
        f.reset()
        return f.process(x, d)

    return run


def in_chunks(f, x, d, size):
    """As `fresh`, with `size` samples to a call."""
    chunks = [(x[i : i + size], d[i : i + size]) for i in range(0, len(d), size)]

    def run():
        f.reset()
        for inputs, targets in chunks:
            f.process(inputs, targets)

    return run


def one_by_one(method, *series):
    """A callable that calls `method` with each sample of two series."""
    samples = list(zip(*series, strict=True))

    def run():
        for first, second in samples:
            method(first, second)

    return run
