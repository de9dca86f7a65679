"""The RLS and KRLS-T filters as regressors."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from tapwise._frames import refuse_tiny
from tapwise._kernel_filters import KRLST
from tapwise._parameters import real_number
from tapwise._rls import RLS
from tapwise.sklearn._base import OnlineEstimator, read_weights

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Self

    from tapwise.sklearn._base import Floats

_BLOCK_VALUES = 1 << 18  # bounds the copy of X that holds the intercept's column
_WIDTH_ROWS = 500
_LARGEST_TARGET = 1e130  # KRLST passes over errors that it cannot square


class FilterRegressor(MultiOutputMixin, RegressorMixin, OnlineEstimator):
    """One channel of a filter for each target."""

    _learned = (*OnlineEstimator._learned, "_filter", "_flat")
    _filter: Any
    forgetting: float

    def _expect_filter(self, kind: type, inputs: int) -> None:
        found: Any = self._filter
        suits = type(self._filter) is kind and (found.taps, found.inputs) == (None, inputs)
        self._expect("_filter", suits and found.channels and found.dtype == np.float64)
        self._expect("_flat", self._flat is False or (self._flat is True and found.channels == 1))

    def _examples(self, X: Any, y: Any, first: bool) -> tuple[Floats, Floats]:
        X, y = self._rows_and_targets(X, y, first, multi=True)
        if first:
            self._flat = y.ndim == 1
        y = y.reshape(len(y), -1)
        if not first and y.shape[1] != self._filter.channels:
            raise ValueError(f"y has {y.shape[1]} targets, but the fit has {self._filter.channels}")
        return X, y

    def _follow_forgetting(self) -> None:
        if self._filter.forgetting != self.forgetting:
            self._filter.forgetting = real_number(self.forgetting, "forgetting", "(0, 1]")

    def _shaped(self, columns: Floats) -> Floats:
        return columns[:, 0] if self._flat else columns


class RLSRegressor(FilterRegressor):
    """Linear regression by recursive least squares: the exact fit after every row.

    With the defaults it equals `LinearRegression`, however the rows are cut into calls.

    Parameters
    ----------
    forgetting : float
        Below 1, a row's weight shrinks by this factor with each later row.
    regularization : float
        A penalty on the squares of `coef_`, as `Ridge`'s alpha. It fades like the first row.
    fit_intercept : bool
    windup_guard : bool
        Stop forgetting in directions that the rows no longer excite; see `tapwise.RLS`.

    Attributes
    ----------
    coef_ : ndarray, (features,) or (targets, features)
        While the rows leave a choice, the shortest of the best fits.
    intercept_ : float, or ndarray of shape (targets,)

    Examples
    --------
    >>> model = RLSRegressor().fit([[0], [1]], [1, 3])
    >>> model.partial_fit([[2]], [8]).coef_
    array([3.5])
    """

    _learned = (*FilterRegressor._learned, "coef_", "intercept_", "_origin")
    _optional = (*FilterRegressor._optional, "coef_", "intercept_")
    _fixed = ("regularization", "fit_intercept", "windup_guard")

    def __init__(
        self,
        *,
        forgetting: float = 1.0,
        regularization: float = 0.0,
        fit_intercept: bool = True,
        windup_guard: bool = True,
    ) -> None:
        self.forgetting = forgetting
        self.regularization = regularization
        self.fit_intercept = fit_intercept
        self.windup_guard = windup_guard

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh from these rows."""
        return self._learn(X, y, sample_weight, afresh=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add these rows to those seen so far."""
        return self._learn(X, y, sample_weight, afresh=False)

    def predict(self, X: ArrayLike) -> Floats:
        """The fitted targets."""
        return self._rows(X) @ self.coef_.T + self.intercept_

    def _learn(self, X: Any, y: Any, weights: Any, afresh: bool) -> Self:
        with self._learning(afresh) as first:
            X, y = self._examples(X, y, first)
            weights = read_weights(weights, len(y), first)
            roots = None if weights is None else np.sqrt(weights)[:, None]
            length = _BLOCK_VALUES // X.shape[1] + 64
            if first:
                refuse_tiny(X, "X", by_column=afresh)
                self._start(X[0 if roots is None else roots.argmax()], y.shape[1])
            elif len(y) > length:
                self._filter = copy.copy(self._filter)
            self._follow_forgetting()
            for start in range(0, len(y), length):
                part = slice(start, start + length)
                self._add(X[part], y[part], None if roots is None else roots[part])
            for name in ("coef_", "intercept_"):
                self.__dict__.pop(name, None)
            if afresh:
                self._solve()
        return self

    # After partial_fit these are found on request, since a choice of fits costs features^3.
    @functools.cached_property
    def coef_(self) -> Floats:
        return self._solve()[0]

    @functools.cached_property
    def intercept_(self) -> Any:
        return self._solve()[1]

    def _solve(self) -> tuple[Floats, Any]:
        check_is_fitted(self)
        fitted = self._filter.weights
        if not fitted[:, 1:].all():  # RLS gives a zero to each weight that is not determined
            free = self._filter.undetermined[0]
            free = free[:, free.any(axis=0)]
            fitted = fitted - (free @ np.linalg.lstsq(free[1:], fitted.T[1:], rcond=None)[0]).T
        fitted = fitted[0] if self._flat else fitted
        coef, own = fitted[..., 1:].copy(), self.__dict__
        intercept = fitted[..., 0] - coef @ self._origin[1:]
        return own.setdefault("coef_", coef), own.setdefault("intercept_", intercept)

    def _start(self, row: Floats, targets: int) -> None:
        penalty = real_number(self.regularization, "regularization", "[0, inf)")
        # Rows become [0, x] - origin. Measured from a typical row, an offset costs no digits.
        self._origin = np.r_[-1.0, row] if self.fit_intercept else np.zeros(len(row) + 1)
        self._filter = RLS(
            inputs=len(row) + 1,
            channels=targets,
            forgetting=1.0,
            regularization=0.0,
            windup_guard=self.windup_guard,
        )
        if penalty:
            prior = np.eye(len(row) + 1)[1:] * np.sqrt(penalty)
            self._filter.process(prior, np.zeros((len(row), targets)))

    def _add(self, x: Floats, y: Floats, roots: Floats | None) -> None:
        rows = np.empty((len(x), len(self._origin)))
        rows[:, 0] = -self._origin[0]
        np.subtract(x, self._origin[1:], out=rows[:, 1:])
        if roots is not None:
            rows, y = rows * roots, y * roots
        self._filter.process(rows, y)

    def _resume(self) -> None:
        super()._resume()
        features = self.n_features_in_
        self._expect_filter(RLS, features + 1)
        targets = () if self._flat else (self._filter.channels,)
        self._expect_numbers(
            _origin=(features + 1,), coef_=(*targets, features), intercept_=targets
        )


class KRLSTRegressor(FilterRegressor):
    """Gaussian-process regression in one pass and on a budget; see `tapwise.KRLST`.

    Parameters
    ----------
    width : float, optional
        Of the Gaussian kernel. By default the median distance between rows of the first call.
    budget : int
        The most centres to keep.
    noise : float
        The variance of the noise in `y`, as a share of the signal's.
    forgetting : float
        Below 1, what was learned fades by this factor per row.
    fit_intercept : bool
        Far from the data, predict the mean of the first call's targets, not zero.

    Attributes
    ----------
    width_ : float
    intercept_ : ndarray, (targets,)

    Examples
    --------
    >>> x = np.linspace(-3, 3, 200)[:, None]
    >>> model = KRLSTRegressor(width=1.0).fit(x, np.sin(x[:, 0]))
    >>> model.predict([[1.0]]).round(2)
    array([0.84])
    """

    _learned = (*FilterRegressor._learned, "width_", "intercept_")
    _fixed = ("width", "budget", "noise", "fit_intercept")

    def __init__(
        self,
        *,
        width: float | None = None,
        budget: int = 100,
        noise: float = 1e-2,
        forgetting: float = 1.0,
        fit_intercept: bool = True,
    ) -> None:
        self.width = width
        self.budget = budget
        self.noise = noise
        self.forgetting = forgetting
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh from these rows."""
        return self._learn(X, y, afresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Go on learning from these rows."""
        return self._learn(X, y, afresh=False)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The fitted targets; with `return_std`, also their deviations about the true function."""
        X = self._rows(X)
        mean = self._shaped(self._filter.predict(X) + self.intercept_)
        return (mean, self._shaped(np.sqrt(self._filter.variance(X)))) if return_std else mean

    def _learn(self, X: Any, y: Any, afresh: bool) -> Self:
        with self._learning(afresh) as first:
            X, y = self._examples(X, y, first)
            if abs(y).max() > _LARGEST_TARGET:
                raise ValueError(
                    f"y is past {_LARGEST_TARGET:.0e}, too large to square; scale it down"
                )
            if first:
                refuse_tiny(X, "X", by_column=False)
                refuse_tiny(y, "y")
                self.width_ = _median_distance(X) if self.width is None else self.width
                self.intercept_ = y.mean(axis=0) * bool(self.fit_intercept)
                self._filter = KRLST(
                    inputs=X.shape[1],
                    channels=y.shape[1],
                    width=self.width_,
                    budget=self.budget,
                    noise=self.noise,
                )
            self._follow_forgetting()
            self._filter.process(X, y - self.intercept_)
        return self

    def _resume(self) -> None:
        super()._resume()
        self._expect_filter(KRLST, self.n_features_in_)
        self._expect_numbers(intercept_=(self._filter.channels,))
        self._expect("width_", bool(np.all(self.width_ == self._filter.width)))


def _median_distance(rows: Floats) -> float:
    from scipy.spatial.distance import pdist

    distances = pdist(rows[:: len(rows) // _WIDTH_ROWS + 1])
    if not distances.any():
        raise ValueError(
            "the default width is a distance between the first call's rows, which one sample or "
            "equal rows do not have; give more rows, or `width`"
        )
    return float(np.median(distances[distances > 0]))
