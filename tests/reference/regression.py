"""Least squares by orthogonalisation in extended precision, one sample at a time."""

from typing import NamedTuple

import numpy as np


class Fit(NamedTuple):
    params: np.ndarray
    bse: np.ndarray
    ssr: float


def least_squares(x, y, weights=None):
    """The fit of the complete rows. If the first column is ones, the others are centred."""
    weights = np.ones(len(y)) if weights is None else weights
    used = np.isfinite(x).all(axis=1) & np.isfinite(y) & (weights > 0)
    columns = np.column_stack([x, y])[used].astype(np.longdouble)
    (rows, k), origin = x[used].shape, np.zeros(x.shape[1] + 1, np.longdouble)
    if rows < k:
        return Fit(np.full(k, np.nan), np.full(k, np.nan), np.nan)
    if (columns[:, 0] == 1).all():
        origin[1:] = np.average(columns[:, 1:], axis=0, weights=weights[used])
    columns = (columns - origin) * np.sqrt(weights[used].astype(np.longdouble))[:, None]

    # Gram and Schmidt's steps, applied to the identity too, leave the inverse of the factor there.
    steps = np.eye(k + 1, dtype=np.longdouble)
    steps[0] -= origin
    for i in range(k):
        share = columns[:, i] @ columns[:, i + 1 :] / (columns[:, i] @ columns[:, i])
        columns[:, i + 1 :] -= np.outer(columns[:, i], share)
        steps[:, i + 1 :] -= np.outer(steps[:, i], share)
    squares = (columns**2).sum(axis=0)
    variance = squares[k] / (rows - k) if rows > k else np.nan
    bse = np.sqrt(variance * (steps[:k, :k] ** 2 / squares[:k]).sum(axis=1))
    return Fit(-steps[:k, k].astype(float), bse.astype(float), float(squares[k]))


def each_window(x, y, windows, weights=None):
    """A fresh fit of each selection of rows, stacked."""
    fits = [least_squares(x[w], y[w], None if weights is None else weights[w]) for w in windows]
    return Fit(*map(np.array, zip(*fits, strict=True)))


def trailing(ends, length):
    return [slice(max(end + 1 - length, 0), end + 1) for end in ends]


def sample(rows, regressors, seed=0, targets=None):
    """A constant and Gaussian regressors, and noisy targets."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, regressors))
    x[:, 0] = 1
    shape = () if targets is None else (targets,)
    return x, x @ rng.uniform(1, 2, (regressors, *shape)) + rng.standard_normal((rows, *shape))
