"""Extreme seeking entropy (Vrba and Mares, 2020)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double
from tapwise._extras import need

from ._history import increments, unpack

_LEAST_PROBABILITY = 1e-20


def _peak_count(size: int, method: str) -> int:
    if method.endswith("%"):
        count = float(method[:-1]) / 100 * size
    elif method == "sqrt":
        count = math.sqrt(size)
    elif method == "log10":
        count = math.log10(size)
    elif method == "log10log10":
        count = size ** (2 / 3) / math.log10(math.log10(size)) if size > 10 else 1
    else:
        raise ValueError(
            f"Unknown method {method!r}; choose 'sqrt', 'log10', 'log10log10' or a share as '10%'"
        )
    return min(max(int(count), 1), size)


def pot(data: ArrayLike, method: str) -> Array:
    """Return the peaks over threshold of `data`, largest first; `method` sets how many."""
    descending = -np.sort(-as_double(data))
    return descending[: _peak_count(len(descending), method)]


def ESE(w: Any, window: int = 1000, pot_method: str = "10%") -> Array:
    """Score each step of the weights by how improbable recent peaks make it. Needs SciPy.

    Parameters
    ----------
    w : array_like or tuple
        The weights before each sample, or the result of ``run`` or ``trace``.
    window : int
        Past steps, to whose peaks a generalised Pareto distribution is fitted.
    pot_method : str
        How many of them are peaks: a share such as "10%", or the window's "sqrt", "log10" or
        "log10log10".

    Returns
    -------
    ndarray
        Per sample, minus log10 of the probability. The first `window` scores are 0.
    """
    genpareto = need("scipy.stats", "scipy").genpareto
    steps = increments(unpack(w)[0])
    count = _peak_count(window, pot_method)
    scores = np.zeros(steps.shape[:-1])
    for k in range(window, len(steps)):
        past = steps[k - window : k]
        for index in np.argwhere((past >= steps[k]).sum(axis=0) < count):
            peaks = pot(past[(slice(None), *index)], pot_method)
            fit = genpareto.fit(peaks, floc=peaks[-1])
            chance = 1 - genpareto.cdf(steps[(k, *index)], *fit) + _LEAST_PROBABILITY
            scores[(k, *index[:-1])] -= np.log10(chance)
    return scores
