"""Least squares by gradient descent."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from tapwise._frames import refuse_tiny
from tapwise._learning import Descent, add_moments, shuffle
from tapwise._parameters import real_number, whole_number
from tapwise._results import DivergenceError
from tapwise.sklearn._base import OnlineEstimator, read_weights

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self

    from tapwise.sklearn._base import Floats

_MOST = 1 << 62
_SLICE_VALUES = 1 << 24  # between chances for Ctrl-C
_EXACT = 1e-28  # a loss this far below the targets' mean square is rounding
_BLOWN_UP = 1e12  # and this far above it, divergence
_BRISK = 0.9  # an epoch that lowers the loss to this share is not held back by noise


class SGDLeastSquares(RegressorMixin, OnlineEstimator):
    """Linear regression by gradient descent on mini-batches. Update t, on one batch, is::

        velocity = momentum * velocity + step / (1 + decay * t) * mean(sample_weight * error * x)
        coef += velocity

    Parameters
    ----------
    step : float, optional
        A number gives the rule above. The default needs no tuning and cannot diverge: it descends
        on standardised columns, with a step that suits them and falls as ``1 / sqrt(t)``, and
        `fit` averages the coefficients over the epochs that brought no gain.
    batch_size : int or None
        Rows per update. None takes all of a call's rows, which is batch gradient descent.
    momentum : float
        From 0 to below 1.
    decay : float, optional
        By default none for a given `step`, and what suits the batches otherwise.
    epochs : int
        The most passes over the rows in `fit`.
    tol : float or None
        `fit` stops once `patience` epochs in a row have not lowered the loss by this share of it.
        None runs all the epochs.
    patience : int
        With `momentum`, the epochs that its swings last are added.
    shuffle : bool
        Whether `fit` takes the rows in a new order in each epoch.
    fit_intercept : bool
    random_state : int or numpy.random.RandomState, optional
        Seeds the shuffling.

    Attributes
    ----------
    coef_ : ndarray, (features,)
    intercept_ : float
    loss_curve_ : ndarray, (n_iter_,)
        For each epoch of the last call, the mean weighted squared error that the updates met.
    n_iter_ : int
        The epochs of the last call.
    n_updates_ : int

    Examples
    --------
    >>> model = SGDLeastSquares(batch_size=None).fit([[0], [10], [20]], [1, 3, 8])
    >>> model.coef_.round(4), round(model.intercept_, 4)
    (array([0.35]), 0.5)
    """

    _learned = (
        *OnlineEstimator._learned,
        *("coef_", "intercept_", "loss_curve_", "n_iter_", "n_updates_"),
        *("_weights", "_velocity", "_moments", "_count", "_mass", "_frame"),
    )
    _fixed = ("fit_intercept",)

    def __init__(
        self,
        *,
        step: float | None = None,
        batch_size: int | None = 1,
        momentum: float = 0.0,
        decay: float | None = None,
        epochs: int = 1000,
        tol: float | None = 1e-4,
        patience: int = 5,
        shuffle: bool = True,
        fit_intercept: bool = True,
        random_state: Any = None,
    ) -> None:
        self.step = step
        self.batch_size = batch_size
        self.momentum = momentum
        self.decay = decay
        self.epochs = epochs
        self.tol = tol
        self.patience = patience
        self.shuffle = shuffle
        self.fit_intercept = fit_intercept
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Descend from zero until the loss settles."""
        with self._learning(afresh=True):
            x, targets, shares = self._examples(X, y, sample_weight, first=True)
            refuse_tiny(x, "X")
            refuse_tiny(targets, "y")
            descent, targets = self._prepare(x, targets, shares, first=True, whole=True)
            losses, settled = self._descend(descent, x, targets)
            self._finish(descent, losses)
        if self.tol is not None and not settled:
            message = f"the loss had not settled after {len(losses):,} epochs; allow more"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one pass over these rows, in their order."""
        with self._learning(afresh=False) as first:
            x, targets, shares = self._examples(X, y, sample_weight, first)
            if not len(x):
                return self
            if first:
                refuse_tiny(x, "X", by_column=False)
            descent, targets = self._prepare(x, targets, shares, first, whole=False)
            order = np.arange(len(x), dtype=np.int64)
            self._finish(descent, [self._epoch(descent, x, targets, order)])
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The fitted targets."""
        return self._rows(X) @ self.coef_ + self.intercept_

    def _examples(self, X: Any, y: Any, weights: Any, first: bool) -> tuple[Floats, Floats, Any]:
        """The rows that count, with their weights or None."""
        x, y = self._rows_and_targets(X, y, first, multi=False)
        shares = read_weights(weights, len(y), first)
        if shares is not None:
            counts = shares > 0
            x, y, shares = (
                (x, y, shares.copy()) if counts.all() else (x[counts], y[counts], shares[counts])
            )
        return np.require(x, float, ["C", "A"]), np.require(y, float, ["C", "A"]), shares

    def _prepare(
        self, x: Floats, y: Floats, shares: Any, first: bool, whole: bool
    ) -> tuple[Descent, Floats]:
        size, automatic = x.shape[1] + 1, self.step is None
        if first:
            self._weights, self._velocity = np.zeros((2, size))
            self._moments, self._count, self.n_updates_ = np.zeros((2, size)), 0, 0
            self._mass = 0.0  # the sum of the weights of `_count` rows
            # The kernel descends on ([x, 0] - centre) * scale; the last entry is the intercept's.
            self._frame = np.zeros((2, size))
            self._frame[0, -1], self._frame[1] = -1, [1] * (size - 1) + [bool(self.fit_intercept)]
        elif automatic != bool(self._count):
            raise ValueError("step cannot change between None and a number in partial_fit")
        self._weights, self._velocity = self._weights.copy(), self._velocity.copy()
        momentum = real_number(self.momentum, "momentum", "[0, 1)")
        batch = len(x) if self.batch_size is None else self.batch_size
        batch = min(whole_number(batch, "batch_size", _MOST), len(x))
        if automatic:
            y = self._standardise(x, y, shares)
            if shares is not None or self._mass != self._count:
                shares = np.full(len(x), self._count / self._mass) * (
                    1 if shares is None else shares
                )
            step, decay = self._suited_step(x, shares, batch, momentum, whole)
        else:
            step, decay = real_number(self.step, "step", "(0, inf)"), 0.0
        descent = Descent(
            self._weights,
            self._velocity,
            self._frame[0],
            self._frame[1],
            batch=batch,
            step=step,
            decay=decay if self.decay is None else real_number(self.decay, "decay", "[0, inf)"),
            momentum=momentum,
            automatic=automatic,
            updates=self.n_updates_,
            shares=shares,
        )
        return descent, y

    def _standardise(self, x: Floats, y: Floats, shares: Any) -> Floats:
        """Follow the means and deviations of [x, y], and return y about its mean."""
        old_level, (old_centre, old_scale) = self._moments[0, -1], self._frame
        self._moments, self._frame = self._moments.copy(), self._frame.copy()
        centre, scale = self._frame
        add_moments(x, y, shares, self._mass, self._moments)
        self._mass += len(x) if shares is None else float(shares.sum())
        self._count += len(x)
        mean, scatter = self._moments
        if not math.isfinite(scatter.sum()):
            raise ValueError("the squares of X or y overflow; scale them down")
        power = scatter[:-1] / self._mass
        if scale[-1]:
            centre[:-1], y = mean[:-1], y - mean[-1]
        else:
            power += mean[:-1] ** 2
        scale[:-1] = (power > 0) / np.sqrt(power + (power == 0))
        if self.n_updates_:
            # The fit stays as it was. But a column whose spread has leapt was fitted to what is
            # now mere noise, and its coefficient shrinks to suit.
            steady = 4 * scale > old_scale
            moved = (self._weights * old_scale * steady) @ (centre - old_centre)
            self._weights *= np.divide(old_scale, scale, out=np.ones_like(scale), where=steady)
            self._weights[-1] += (moved + old_level - mean[-1]) * scale[-1]
        return y

    def _suited_step(
        self, x: Floats, shares: Any, batch: int, momentum: float, whole: bool
    ) -> tuple[float, float]:
        """The step and its decay, from the loss's curvature and the noise of a batch's gradient."""
        size = x.shape[1] + 1
        noise = 2 * size / batch * (1 - batch / len(x) if whole else 1)
        curvature = 1.0
        if batch > 1:
            some = slice(None, None, len(x) // max(1000, batch) + 1)
            rows = (x[some] - self._frame[0, :-1]) * self._frame[1, :-1]
            if shares is not None:
                rows *= np.sqrt(shares[some, None])
            curvature = max(_largest_eigenvalue(rows), 1)
        if shares is not None:
            noise *= max(shares @ shares / len(x), 1)
        noise /= 1 - momentum  # which amplifies it
        return 1 / (curvature + noise), noise / (curvature + noise) / size

    def _descend(self, descent: Descent, x: Floats, y: Floats) -> tuple[list[float], bool]:
        """Run the epochs of `fit`. Returns their losses, and whether those have settled."""
        epochs = whole_number(self.epochs, "epochs", _MOST)
        tol = None if self.tol is None else real_number(self.tol, "tol", "[0, 1)")
        # Momentum makes the loss swing, for some times its memory.
        swing = 4 * self.momentum / (1 - self.momentum) * descent.batch / len(x)
        patience = whole_number(self.patience, "patience", _MOST) + int(swing)
        random, order = check_random_state(self.random_state), np.arange(len(x), dtype=np.int64)
        unfitted = float(y @ (y * descent.shares)) / len(y)
        losses: list[float] = []
        best, stale, total = math.inf, 0, np.zeros_like(self._weights)
        while len(losses) < epochs and stale < patience:
            if self.shuffle and descent.batch < len(x):
                shuffle(order, int(random.randint(_MOST, dtype=np.int64)))
            earlier = descent.updates
            losses.append(loss := self._epoch(descent, x, y, order))
            if self.step is None and self.decay is None and earlier and loss < _BRISK * best:
                descent.hold_step(earlier)
            if loss > _BLOWN_UP * unfitted:
                self._diverged(x, descent)
            if tol is None or _EXACT * unfitted < loss < (1 - tol) * best or loss > 10 * unfitted:
                stale, total[:] = 0, 0
            else:
                stale, total = stale + 1, total + self._weights
            best = min(best, loss)
        if stale and self.step is None and descent.batch < len(x):
            self._weights[:] = total / stale  # they only jitter about the best fit by now
        return losses, stale == patience

    def _epoch(self, descent: Descent, x: Floats, y: Floats, order: NDArray[np.int64]) -> float:
        length = (_SLICE_VALUES // (x.shape[1] * descent.batch) + 1) * descent.batch
        total = sum(descent.descend(x, y, order[i : i + length]) for i in range(0, len(x), length))
        if not math.isfinite(total + self._weights.sum()):
            self._diverged(x, descent)
        return total / len(x)

    def _diverged(self, x: Floats, descent: Descent) -> None:
        safe = (1 - self.momentum) / np.max((np.einsum("ij,ij->i", x, x) + 1) * descent.shares)
        raise DivergenceError(
            f"gradient descent blew up within {descent.updates:,} updates; a step of {safe:.2g} or "
            "less is safe for these rows, and step=None is for any",
            descent.updates,
            safe,
        )

    def _finish(self, descent: Descent, losses: list[float]) -> None:
        centre, scale = self._frame
        weights = self._weights * scale
        self.coef_ = weights[:-1]
        self.intercept_ = float(self._moments[0, -1] * scale[-1] - weights @ centre)
        self.loss_curve_, self.n_iter_ = np.array(losses), len(losses)
        self.n_updates_ = descent.updates

    def _resume(self) -> None:
        super()._resume()
        self._expect_counts("n_iter_", "n_updates_", "_count")
        size = self.n_features_in_ + 1
        self._expect_numbers(coef_=(size - 1,), intercept_=(), loss_curve_=(self.n_iter_,))
        self._expect_numbers(_weights=(size,), _velocity=(size,), _mass=())
        self._expect_numbers(_moments=(2, size), _frame=(2, size))
        self._expect("_mass", self._mass > 0 if self._count else self._mass == 0)


def _largest_eigenvalue(rows: Floats) -> float:
    """Of the rows' mean outer product, roughly, by power iteration."""
    vector, length = np.cos(np.arange(rows.shape[1])), 0.0
    for _ in range(12):
        vector = (rows @ vector) @ rows / len(rows)
        if not (length := math.sqrt(vector @ vector)):
            break
        vector /= length
    return length
