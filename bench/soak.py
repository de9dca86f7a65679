"""A billion float32 samples of speech, silence and tones must leave each filter as good as new.

Usage: python bench/soak.py DATA [SAMPLES]
"""

import resource
import sys
from pathlib import Path

import numpy as np
import soundfile

import tapwise as tw

FILTERS = {
    "NLMS, 16 taps": tw.NLMS(16, dtype="float32"),
    "RLS, 16 taps": tw.RLS(16, dtype="float32"),
    "LatticeRLS, 16 taps": tw.LatticeRLS(16, dtype="float32"),
    "EchoCanceller, 4096 taps": tw.EchoCanceller(4096, dtype="float32"),
}
COMPARED = 20  # passes at each end; NLMS's level is reviewed at other samples in each


def soak(data, samples):
    """Yields each filter's name, early and late error in dB of the signal, and growth in MB."""
    rng = np.random.default_rng(0)
    speech = np.concatenate([soundfile.read(p)[0] for p in sorted(data.glob("speech/*.wav"))])
    tones = 0.2 * np.sin(np.outer([0.05, 0.3, 1.9], np.arange(100_000))).ravel()
    x = np.concatenate([np.zeros(200_000), tones, speech, speech]).astype("float32")
    truth = np.convolve(x, rng.standard_normal(16) / 4)[: len(x)]
    d = (truth + 1e-4 * rng.standard_normal(len(x))).astype("float32")
    scored = slice(-len(speech), None)

    for name, f in FILTERS.items():
        errors, memory = [], []
        for _ in range(max(-(-samples // len(x)), 2 * COMPARED)):
            miss = (f.process(x, d).output - truth)[scored]
            errors.append(10 * np.log10(np.mean(miss**2) / np.mean(truth[scored] ** 2)))
            memory.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        yield name, np.mean(errors[:COMPARED]), np.mean(errors[-COMPARED:]), memory[-1] - memory[2]


if __name__ == "__main__":
    failed = False
    for name, first, last, growth in soak(Path(sys.argv[1]), int(float([*sys.argv, 1e9][2]))):
        print(f"{name}: error {first:.1f} dB at first, {last:.1f} at last; memory {growth:+.0f} MB")
        failed |= not (last < first + 1 and growth < 5)
    sys.exit(failed)
