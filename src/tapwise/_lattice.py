"""Recursive least squares as a lattice."""

from __future__ import annotations

from tapwise._rls import LeastSquaresFilter


class LatticeRLS(LeastSquaresFilter):
    """`RLS` on one delay line, at a cost per sample that grows only linearly with the taps.

    After start-up its errors equal those of `RLS`. Reading `weights`, and each pause in learning,
    converts the lattice to transversal weights, which costs about as much as one sample of `RLS`.
    Through a pause the weights stay as they are, but the filter still follows the input's
    statistics.

    Parameters
    ----------
    taps : int
        Length of the delay line, at most 16,384.
    forgetting, windup_guard
        As in `RLS`.
    regularization : float, optional
        As in `RLS`, but tap i's share of `P` starts as ``forgetting**i / regularization``:
        a lattice can hold only such priors as a past signal would leave. With ``forgetting=1``
        the two agree.
    **shared
        `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> f = tw.LatticeRLS(256)
    >>> y, e = f.process(x, np.convolve(x, [0.5, -0.25])[:2000])
    >>> f.weights[:2].round(3)
    array([ 0.5 , -0.25])
    """

    _kernel = "lattice"
    _max_weights = 16_384

    def _complete_settings(self) -> None:
        if self.inputs is not None or self.taps is None:
            raise TypeError("LatticeRLS takes one delay line: give taps, or use RLS for inputs")
        super()._complete_settings()
