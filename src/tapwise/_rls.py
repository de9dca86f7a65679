"""Recursive least squares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._filter import Filter, SharedKeywords
from tapwise._parameters import Choice, Number, frozen
from tapwise._samples import as_numbers, convert

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack


class LeastSquaresFilter(Filter):
    """The keywords that `RLS` and `LatticeRLS` share."""

    forgetting = Number("(0, 1]", optional=True)
    regularization = Number("[0, inf)", optional=True, fixed=True)
    windup_guard = Choice(False, True)

    def __init__(
        self,
        taps: int | None = None,
        *,
        forgetting: ArrayLike | None = None,
        regularization: ArrayLike | None = None,
        windup_guard: bool = True,
        **shared: Unpack[SharedKeywords],
    ) -> None:
        super().__init__(
            taps,
            forgetting=forgetting,
            regularization=regularization,
            windup_guard=windup_guard,
            **shared,
        )

    def _complete_settings(self) -> None:
        super()._complete_settings()
        if self.forgetting is None:
            self._settings["forgetting"] = 1 - 1 / max(20 * self._size, 200)


class RLS(LeastSquaresFilter):
    """Recursive least squares: the exponentially weighted best fit, after every sample.

    Parameters
    ----------
    taps : int, optional
        Length of the delay line. At most 4,096 weights in all.
    forgetting : float, optional
        A sample's weight shrinks by this factor at each step; 1 forgets nothing. By default
        the memory, ``1 / (1 - forgetting)``, is 20 samples per weight and at least 200.
    regularization : float, optional
        A number gives the textbook start, ``P = I / regularization``. The default suits any
        signal level; with it, the start weights stay in use for two samples per weight, while
        the fit is still too wild to apply. Later outputs that would be mostly noise, as when
        broadband input follows a tone, are drawn towards those of the start weights.
    windup_guard : bool
        Stop forgetting in directions that the input no longer excites, so that silence, a
        tone or hiss causes no burst. It changes nothing on well-excited data.
    **shared
        `inputs`, `channels`, `dtype`, `weights` and `workers`; see `Filter`.

    Examples
    --------
    >>> import numpy as np, tapwise as tw
    >>> x = np.random.default_rng(0).standard_normal((20, 2))
    >>> f = tw.RLS(inputs=2)
    >>> y, e = f.process(x, x @ [3.0, -1.0])
    >>> f.weights.round(9)
    array([ 3., -1.])
    """

    _kernel = "rls"
    _max_weights = 4096

    @property
    def P(self) -> NDArray[Any]:
        """The inverse of the weighted sum of ``outer(conj(u), u)``, ordered as `weights.ravel()`.

        Computed on request, as a read-only copy; it can be assigned. Entries for directions of
        which nothing is known yet are infinite.
        """
        state, n = self._state(), self._size
        matrix = inverse_of_factor(
            self._unit_factor(state)[..., :n], state["energy"], self._kernel_order
        )
        return frozen(matrix if self.channels else matrix[0], self.dtype)

    @P.setter
    def P(self, value: ArrayLike) -> None:
        n, weights = self._size, self.weights
        array = as_numbers(value, "P", allow_complex=self.dtype.kind == "c")
        if array.shape not in ((n, n), (self.channels, n, n)):
            raise ValueError(f"P must have shape {(n, n)}, not {array.shape}")
        state = self._state()
        unit = self._unit_factor(state)
        unit[..., :n], state["energy"][:] = factor_of_inverse(
            convert(array, unit.dtype), self._kernel_order
        )
        state["guard"][:] = 0
        self._set_state(state)
        self.weights = weights

    @property
    def undetermined(self) -> NDArray[Any]:
        """Changes of `weights.ravel()` that fit the samples so far equally well, one per column.

        The matrix is square, with a column of zeros for each direction that is known.
        """
        state = self._state()
        unit = self._unit_factor(state)[..., : self._size]
        free = _free_directions(unit, np.linalg.inv(unit), state["energy"])
        free = free[..., self._kernel_order, :]
        return frozen(free if self.channels else free[0], self.dtype)

    @property
    def _kernel_order(self) -> NDArray[np.intp]:
        """Where the kernel keeps each weight: oldest sample first, inputs side by side."""
        return np.arange(self._size).reshape(self.taps or 1, -1)[::-1].T.ravel()

    def _unit_factor(self, state: dict[str, NDArray[np.float64]]) -> NDArray[Any]:
        wide = np.promote_types(self.dtype, np.float64)
        return state["unit"].view(wide).reshape(-1, self._size, self._size + 1)


def inverse_of_factor(
    unit: NDArray[Any], energy: NDArray[Any], order: NDArray[np.intp]
) -> NDArray[Any]:
    """P, from the kernel's factor; it keeps weight i at `order[i]`."""
    inverse = np.linalg.inv(unit)
    unknown = abs(_free_directions(unit, inverse, energy))[..., order, :]
    inverse, energy = inverse[..., order, :], energy[..., np.newaxis, :]
    known = np.divide(inverse, energy, out=np.zeros_like(inverse), where=energy > 0)
    matrix = known @ _adjoint(inverse)
    matrix[unknown @ _adjoint(unknown) > 0] = np.inf
    return matrix


def _free_directions(
    unit: NDArray[Any], inverse: NDArray[Any], energy: NDArray[Any]
) -> NDArray[Any]:
    """The inverse's columns for pivots of no energy, less the entries that are mere rounding."""
    energy = energy[..., np.newaxis, :]
    sizes = np.sqrt(energy @ abs(unit) ** 2)
    involved = abs(inverse) * _adjoint(sizes) >= 1e-11 * sizes
    return inverse * (involved & (energy == 0))


def factor_of_inverse(
    P: NDArray[Any], order: NDArray[np.intp]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The unit triangle and the energies that `inverse_of_factor` turns into P."""
    diagonal = P.diagonal(axis1=-2, axis2=-1).real
    if np.count_nonzero(P) == diagonal.size and 0 < diagonal.min() <= diagonal.max() < np.inf:
        return np.eye(len(order)), 1 / diagonal[..., order.argsort()]  # the usual start
    # With the order reversed, Cholesky gives P = V V^H for an upper triangle V.
    backwards = np.argsort(order)[::-1]
    matrix = P[..., backwards[:, np.newaxis], backwards]
    try:
        lower = np.linalg.cholesky(np.asarray_chkfinite(matrix + _adjoint(matrix)) / 2)
    except (ValueError, np.linalg.LinAlgError):
        raise ValueError("P must be finite and positive definite") from None
    upper = lower[..., ::-1, ::-1]
    roots = np.diagonal(upper, axis1=-2, axis2=-1).real
    unit = np.triu(np.linalg.inv(upper / roots[..., np.newaxis, :]), 1) + np.eye(len(order))
    return unit, roots**-2.0


def _adjoint(matrices: NDArray[Any]) -> NDArray[Any]:
    return matrices.swapaxes(-1, -2).conj()
