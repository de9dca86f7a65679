"""Least mean squares."""

from numpy.typing import ArrayLike

from ._job import Filtered, Job


def lms(
    u: ArrayLike,
    d: ArrayLike,
    M: int,
    step: float,
    leak: float = 0,
    initCoeffs: ArrayLike | None = None,
    N: int | None = None,
    returnCoeffs: bool = False,
) -> Filtered:
    """Run LMS. `e` is from before each update and `y` from after; both align with ``d[M-1:]``."""
    return Job(u, d, M, initCoeffs, N).run_lms(step, leak, None, returnCoeffs)
