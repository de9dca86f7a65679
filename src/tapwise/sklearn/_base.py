"""What the estimators share."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from tapwise import _frames
from tapwise._estimator import SaveableEstimator
from tapwise._samples import as_numbers, convert

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    Floats = NDArray[np.float64]


class OnlineEstimator(SaveableEstimator, BaseEstimator):
    """`fit` is `partial_fit` from a fresh start, and a call that fails changes nothing."""

    _learned: tuple[str, ...] = ("n_features_in_", "feature_names_in_", "_begun_with")
    _optional: tuple[str, ...] = ("feature_names_in_",)
    _fixed: tuple[str, ...] = ()  # parameters that only a fresh start can change

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _resume(self) -> None:
        self._expect_counts("n_features_in_")
        begun, names = self._begun_with, vars(self).get("feature_names_in_", ())
        self._expect("_begun_with", isinstance(begun, list) and len(begun) == len(self._fixed))
        if "feature_names_in_" in vars(self):
            listed = isinstance(names, np.ndarray) and names.shape == (self.n_features_in_,)
            self._expect(
                "feature_names_in_", listed and all(type(n) is str for n in names.tolist())
            )

    @contextlib.contextmanager
    def _learning(self, afresh: bool) -> Iterator[bool]:
        """Yields whether this is the first call. Attributes must be rebound, not altered."""
        before = dict(vars(self))
        try:
            for name in self._learned if afresh else ():
                self.__dict__.pop(name, None)
            first, fixed = not self.__sklearn_is_fitted__(), [before[n] for n in self._fixed]
            if first:
                self._begun_with = fixed
            elif fixed != self._begun_with:
                raise ValueError(
                    f"only fit can change {', '.join(self._fixed)}; partial_fit cannot"
                )
            yield first
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    def _rows(self, X: Any, first: bool = False) -> Floats:
        if not first and not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if (rows := self._clean(X)) is not None:
            return rows
        return validate_data(self, _unmasked(X), reset=first, dtype=np.float64)

    def _rows_and_targets(self, X: Any, y: Any, first: bool, multi: bool) -> tuple[Floats, Floats]:
        rows, targets = self._clean(X), _plain(y, 1)
        if rows is not None and targets and len(rows) == len(targets.values):
            return rows, targets.values
        X, y = validate_data(
            self,
            _unmasked(X),
            _unmasked(y),
            reset=first,
            dtype=np.float64,
            y_numeric=True,
            multi_output=multi,
        )
        return X, np.asarray(y, np.float64)

    def _clean(self, X: Any) -> Floats | None:
        """X's values, if they would pass scikit-learn's checks, which cost more than an update."""
        own = vars(self)
        columns = _plain(X, 2) if "n_features_in_" in own else None
        if columns is None or columns.values.shape[1] != own["n_features_in_"]:
            return None
        names = own["feature_names_in_"].tolist() if "feature_names_in_" in own else None
        return columns.values if columns.names == names else None


def read_weights(weights: Any, rows: int, first: bool) -> Floats | None:
    if weights is None:
        return None
    array = convert(as_numbers(weights, "sample_weight"), np.float64)
    if array.shape not in ((), (rows,)) or not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"sample_weight must be {rows:,} finite numbers, none negative")
    if first and not array.any():
        raise ValueError("every sample_weight is zero; a fit needs a row that counts")
    return np.broadcast_to(array, rows)


def _plain(value: Any, ndim: int) -> _frames.Columns | None:
    """An array or a data frame as finite doubles; None for anything that needs a closer look."""
    if type(value) is not np.ndarray and _frames.library_of(value) == "numpy":
        return None
    try:
        columns = _frames.read(value, "X")
    except TypeError:
        return None
    values = columns.values
    if (
        values.dtype != np.float64
        or values.ndim != ndim
        or not values.size
        or not values.flags.aligned
    ):
        return None
    # The quickest pass that any NaN or infinity spoils.
    flat = values.T if values.flags.f_contiguous else values
    finite = (
        math.isfinite(np.vdot(flat, flat)) if flat.flags.c_contiguous else np.isfinite(flat).all()
    )
    return columns if finite else None


def _unmasked(value: Any) -> Any:
    """scikit-learn would drop a mask, and learn from what lies under it."""
    return value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value
