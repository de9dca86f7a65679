"""Recursive least squares."""

from numpy.typing import ArrayLike

from tapwise.dropin._least_squares import RLS_PARAMETERS, set_inverse_correlation

from ._job import Filtered, Job, number


def rls(
    u: ArrayLike,
    d: ArrayLike,
    M: int,
    ffactor: float,
    initP: ArrayLike | None = None,
    initCoeffs: ArrayLike | None = None,
    N: int | None = None,
    returnCoeffs: bool = False,
) -> Filtered:
    """Run RLS with the forgetting factor `ffactor`, from `initP` (by default ``0.5 * I``).

    `y` and `e` align with ``d[M-1:]``. The last weights come as a column.
    """
    if number(ffactor, "ffactor", 1) == 0:
        raise ValueError("ffactor must be above 0")
    job = Job(u, d, M, initCoeffs, N)
    engine = job.engine("rls", {**RLS_PARAMETERS, "forgetting": float(ffactor)})
    try:
        if initP is not None:
            set_inverse_correlation(engine, initP, reverse=True)
    except ValueError as error:
        raise ValueError(f"initP does not suit this filter: {error}") from None
    y, e, w = job.run(engine, returnCoeffs)
    return y, e, w if returnCoeffs else w[:, None]
