"""Affine projection."""

from numpy.typing import ArrayLike

from tapwise._parameters import whole_number
from tapwise._projection import MAX_ORDER

from ._job import Filtered, Job, number


def ap(
    u: ArrayLike,
    d: ArrayLike,
    M: int,
    step: float,
    K: int,
    eps: float = 0.001,
    leak: float = 0,
    initCoeffs: ArrayLike | None = None,
    N: int | None = None,
    returnCoeffs: bool = False,
) -> Filtered:
    """Run affine projection of order `K`. `y` and `e` align with ``d[M+K-2:]``."""
    order = whole_number(K, "K", MAX_ORDER)
    step, leak, eps = number(step, "step"), number(leak, "leak", 1), number(eps, "eps")
    job = Job(u, d, M, initCoeffs, N, order)
    engine = job.engine(
        "affine_projection", {"step": 0.0, "leakage": leak, "eps": eps, "order": float(order)}
    )
    # At a step of zero it gathers the first regressors and leaves the weights alone.
    engine.process(job.u[job.taps - 1 : job.lead], job.d[job.taps - 1 : job.lead])
    engine.set_parameters({"step": step})
    return job.run(engine, returnCoeffs)
