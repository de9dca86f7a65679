"""From z-scores to the original units."""

from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double


def standardize_back(xs: ArrayLike, offset: ArrayLike, scale: ArrayLike) -> Array:
    """Return ``xs * scale + offset``."""
    return as_double(xs) * as_double(scale) + as_double(offset)
