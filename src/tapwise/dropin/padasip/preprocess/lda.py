"""Fisher's linear discriminant analysis."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double

from ._projection import project, real_eig


def LDA_base(x: ArrayLike, labels: Iterable[object]) -> tuple[Array, Array]:
    """Return the unsorted eigenpairs of the between-class over the within-class scatter."""
    rows = as_double(x)
    _, classes, counts = np.unique(np.ravel(list(labels)), return_inverse=True, return_counts=True)
    if len(classes) != len(rows):
        raise ValueError(f"x has {len(rows)} rows, but there are {len(classes)} labels")
    means = np.zeros((len(counts), rows.shape[1]), rows.dtype)
    np.add.at(means, classes, rows)
    means /= counts[:, None]
    inside, apart = rows - means[classes], means - rows.mean(axis=0)
    within = inside.conj().T @ inside
    between = (apart.conj().T * counts) @ apart
    # Scaled first, so that a feature in small units is not taken for a redundant one.
    norms = np.linalg.norm(inside, axis=0)
    norms[norms == 0] = 1
    scale = np.outer(norms, norms)
    return real_eig(np.linalg.pinv(within / scale, 1e-14, hermitian=True) / scale @ between)


def LDA(x: ArrayLike, labels: Iterable[object], n: int = False) -> Array:
    """Project the rows of `x` on `n` discriminants (by default all but the last)."""
    rows = as_double(x)
    return project(rows, *LDA_base(rows, labels), n)


def LDA_discriminants(x: ArrayLike, labels: Iterable[object]) -> Array:
    """Return how well each discriminant separates the classes, best first."""
    return -np.sort(-LDA_base(x, labels)[0])
