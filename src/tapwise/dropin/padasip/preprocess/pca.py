"""Principal component analysis."""

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double

from ._projection import project, real_eig


def _principal_axes(x: Array) -> tuple[Array, Array]:
    return real_eig(np.atleast_2d(np.cov(x.conj().T)))


def PCA_components(x: ArrayLike) -> Array:
    """Return the variances along the principal axes of the rows of `x`, largest first."""
    return -np.sort(-_principal_axes(as_double(x))[0])


def PCA(x: ArrayLike, n: int = False) -> Array:
    """Project the rows of `x`, uncentred, on `n` principal axes (by default all but the last)."""
    rows = as_double(x)
    return project(rows, *_principal_axes(rows), n)
