"""Online PCA as a transformer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tapwise import _pca
from tapwise.sklearn._base import OnlineEstimator

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Self

    from tapwise.sklearn._base import Floats


def _result(name: str, doc: str) -> Any:
    """Read on request, so that `partial_fit` need not solve for the components."""
    return property(lambda self: getattr(self._fitted, name), doc=doc)


class OnlinePCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, OnlineEstimator):
    """Principal components, learned a row at a time; see `tapwise.OnlinePCA`.

    Parameters
    ----------
    n_components : int, optional
        As many as there are features, by default.
    forgetting : float
        Below 1, older rows count less by this factor per row.
    spare : int
        Further directions that are tracked, for accuracy.

    Examples
    --------
    >>> OnlinePCA(1).fit_transform([[0, 0], [3, 4], [6, 8]]).round(9).ravel() + 0
    array([-5.,  0.,  5.])
    """

    _learned = (*OnlineEstimator._learned, "_tracker")
    _fixed = ("n_components", "spare")

    components_ = _result("components", "Orthonormal rows, the strongest first.")
    explained_variance_ = _result("variances", "The variance along each component.")
    explained_variance_ratio_ = _result("variance_ratios", "Their shares of the total variance.")
    mean_ = _result("mean", "The running mean.")
    n_samples_seen_ = _result("count", "How many rows have been learned from.")
    n_components_ = _n_features_out = _result("n_components", "The number of components.")

    def __init__(
        self, n_components: int | None = None, *, forgetting: float = 1.0, spare: int = 10
    ) -> None:
        self.n_components = n_components
        self.forgetting = forgetting
        self.spare = spare

    @property
    def _fitted(self) -> _pca.OnlinePCA:
        check_is_fitted(self)
        return self._tracker

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh from these rows."""
        return self._learn(X, afresh=True)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Add these rows, which may be fewer than the components."""
        return self._learn(X, afresh=False)

    def transform(self, X: ArrayLike) -> Floats:
        """The rows' coordinates along the components."""
        rows = self._rows(X)
        return self._tracker.transform(rows)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The rows that have these coordinates."""
        return self._fitted.inverse_transform(X)

    def _learn(self, X: Any, afresh: bool) -> Self:
        with self._learning(afresh) as first:
            X = self._rows(X, first)
            if first:
                count = X.shape[1] if self.n_components is None else self.n_components
                self._tracker = _pca.OnlinePCA(count, spare=self.spare)
            self._tracker.forgetting = self.forgetting
            self._tracker.update(X)
        return self

    def _resume(self) -> None:
        super()._resume()
        found = self._tracker
        self._expect(
            "_tracker", type(found) is _pca.OnlinePCA and found._features == self.n_features_in_
        )
