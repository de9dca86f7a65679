"""Z-scores."""

from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double


def standardize(
    x: ArrayLike, offset: ArrayLike | None = None, scale: ArrayLike | None = None
) -> Array:
    """Return ``(x - offset) / scale``; the defaults are the mean and deviation of all of `x`."""
    series = as_double(x)
    centred = series - (series.mean() if offset is None else as_double(offset))
    return centred / (series.std() if scale is None else as_double(scale))
