"""What PCA and LDA share."""

import numpy as np

from tapwise._doubles import Array


def real_eig(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenpairs of a matrix whose spectrum is real but for rounding.

    The general solver is used even for symmetric matrices, since it sets padasip's signs.
    """
    values, vectors = np.linalg.eig(matrix)
    if np.iscomplexobj(matrix) or not np.iscomplexobj(vectors):
        return values.real, vectors
    # A conjugate pair spans the same plane as its real and imaginary parts.
    vectors = np.where(values.imag < 0, vectors.imag, vectors.real)
    return values.real, vectors / np.linalg.norm(vectors, axis=0)


def project(x: Array, values: Array, vectors: Array, n: int) -> Array:
    """Project `x` on the `n` leading eigenvectors; on all but one if `n` is false."""
    columns = x.shape[1]
    kept = n or columns - 1
    if not 0 <= kept <= columns:
        raise ValueError(f"n is {n}, but x has {columns} features")
    return x @ vectors[:, np.argsort(-values)[:kept]]
