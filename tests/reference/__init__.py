"""The algorithms in plain NumPy, a sample at a time, as the textbooks give them.

Each takes regressors `u` (N, n) and targets `d` (N,), and returns the a-priori outputs and the
final weights.
"""

import numpy as np


def regressors(x, taps=None):
    """One row per sample, in the order of `weights.ravel()`: input by input, newest first."""
    x = np.asarray(x).reshape(len(x), -1)
    taps = taps or 1
    padded = np.concatenate([np.zeros((taps - 1, x.shape[1]), x.dtype), x])
    windows = np.lib.stride_tricks.sliding_window_view(padded, taps, axis=0)
    return windows[..., ::-1].reshape(len(x), -1)
