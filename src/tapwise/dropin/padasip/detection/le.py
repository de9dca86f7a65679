"""Learning entropy."""

from typing import Any

import numpy as np

from tapwise._doubles import Array

from ._history import increments, unpack

_DEVIATION_FLOOR = 1e-10


def learning_entropy(w: Any, m: int = 10, order: int = 1, alpha: Any = False) -> Array:
    """Compare each step of the weights with the `m` steps before it.

    Parameters
    ----------
    w : array_like or tuple
        The weights before each sample, or the result of ``run`` or ``trace``.
    m : int
        Samples in the window. The first `m` scores are 0.
    order : int
        How many times the weights are differenced.
    alpha : array_like, optional
        Sensitivities, for the multiscale form.

    Returns
    -------
    ndarray
        Without `alpha`, a z-score per sample and weight. With it, per sample, the share of
        weights and sensitivities for which the step exceeds `alpha` times the window's mean.
    """
    if m < 1:
        raise ValueError(f"m must be at least 1, not {m}")
    steps = increments(unpack(w)[0], order)
    latest = steps[m:]
    window = [steps[lag : lag + len(latest)] for lag in range(min(m, len(steps) + 1))]
    mean = sum(window) / m
    if not np.any(alpha):
        deviation = np.sqrt(sum((past - mean) ** 2 for past in window) / m)
        scores = np.zeros(steps.shape)
        scores[m:] = (latest - mean) / (deviation + _DEVIATION_FLOOR)
        return scores
    scores = np.zeros(steps.shape[:-1])
    for sensitivity in np.ravel(alpha):
        scores[m:] += (latest > sensitivity * mean).sum(axis=-1)
    return scores / (steps.shape[-1] * np.size(alpha))
