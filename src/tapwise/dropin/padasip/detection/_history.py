"""Histories of weights, as the detectors take them."""

import math
from typing import Any

import numpy as np

from tapwise._doubles import Array, as_double, field_of


def unpack(w: Any, e: Any = None) -> tuple[Array, Array | None]:
    """Return the weights, shaped (time, [channel,] weight), and the errors if there are any."""
    history = field_of(w, "weights")
    if e is None and history is not w:
        e = field_of(w, "error")
    weights = as_double(history)
    if weights.ndim < 2:
        raise ValueError(f"w must hold a row of weights per sample, but has shape {weights.shape}")
    errors = None if e is None else as_double(e)
    leading = 2 if errors is not None and errors.ndim == 2 and weights.ndim > 2 else 1
    return weights.reshape(*weights.shape[:leading], math.prod(weights.shape[leading:])), errors


def increments(weights: Array, order: int = 1) -> Array:
    """Return the size of each step of the weights, in the row that the step leads to.

    As in padasip, the first rows, which no step leads to, hold the weights themselves.
    """
    steps = weights.real.copy()
    steps[order:] = np.abs(np.diff(weights, order, axis=0))
    return steps
