"""Error and learning based novelty detection."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array

from ._history import increments, unpack


def ELBND(w: Any, e: ArrayLike | None = None, function: str = "max") -> Array:
    """Score each sample by its error times the change that it made to the weights.

    Parameters
    ----------
    w : array_like or tuple
        The weights before each sample, or the result of ``run`` or ``trace``.
    e : array_like, optional
        The errors; needed unless `w` is such a result.
    function : {"max", "sum"}
        How the weights' scores are combined.

    Returns
    -------
    ndarray
        One score per sample. The last is 0, since the history ends before its update.
    """
    if function not in ("max", "sum"):
        raise ValueError(f"Unknown output function {function!r}; choose 'max' or 'sum'")
    weights, errors = unpack(w, e)
    if errors is None:
        raise TypeError("ELBND needs the errors e, or the whole result of run or trace")
    if len(errors) != len(weights):
        raise ValueError(
            f"{len(errors)} errors for {len(weights)} rows of weights; trace with every=1"
        )
    scores = np.zeros(weights.shape[:-1])
    change = getattr(increments(weights)[1:], function)(axis=-1)
    scores[:-1] = change * np.abs(errors.reshape(scores.shape)[:-1])
    return scores
