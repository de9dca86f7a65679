"""Principal components of a stream of rows."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise._learning import track_subspace
from tapwise._parameters import frozen, real_number, whole_number
from tapwise._samples import as_numbers, convert
from tapwise._saving import Saveable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

MAX_COMPONENTS = 2000
MAX_STATE = 1 << 28  # features times directions
_SLICE_WORK = 1 << 24  # features times directions times rows, between chances for Ctrl-C
_CACHED_VALUES = 1 << 14
_TOTALS = 4  # rows, their faded weight, the weight of their pairs, and their scatter


class OnlinePCA(Saveable):
    """Principal component analysis, a row at a time, about a running mean.

    Each row costs O(features * (n_components + spare)). How the rows are cut into calls changes
    the result by rounding only.

    Parameters
    ----------
    n_components : int
        How many components to report, up to 2,000.
    forgetting : float
        Below 1, older rows count less by this factor per row, so that the mean and the components
        follow change. The memory is about ``1 / (1 - forgetting)`` rows.
    spare : int
        Further directions that are tracked but not reported. They make the components more
        accurate; if ``n_components + spare`` reaches half the features, they are exact.

    Examples
    --------
    >>> import tapwise as tw
    >>> pca = tw.OnlinePCA(1)
    >>> pca.update([[0, 0], [3, 4], [6, 8]])
    >>> pca.components, pca.variances
    (array([[0.6, 0.8]]), array([25.]))
    """

    def __init__(self, n_components: int, *, forgetting: float = 1.0, spare: int = 10) -> None:
        self._n_components = whole_number(n_components, "n_components", MAX_COMPONENTS)
        self._spare = whole_number(spare, "spare", MAX_COMPONENTS, 0)
        self.forgetting = forgetting
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Forget all rows, and their number of features."""
        self._features = 0
        self._names: list[Any] | None = None
        self._state = np.zeros(_TOTALS)
        self._solved: tuple[Any, ...] = (None,)

    @property
    def n_components(self) -> int:
        """How many components are reported."""
        return self._n_components

    @property
    def spare(self) -> int:
        """How many further directions are tracked."""
        return self._spare

    @property
    def forgetting(self) -> float:
        """The factor by which older rows fade. It can be assigned."""
        return self._forgetting

    @forgetting.setter
    def forgetting(self, value: float) -> None:
        self._forgetting = real_number(value, "forgetting", "(0, 1]")

    @property
    def count(self) -> int:
        """How many rows have been learned from."""
        return int(self._state[0])

    @property
    def mean(self) -> NDArray[np.float64]:
        """The running mean, of shape (features,)."""
        return frozen(self._learned()["mean"], float)

    @property
    def components(self) -> NDArray[np.float64]:
        """Orthonormal rows (n_components, features), strongest first; each peaks positive."""
        return self._solve()[0]

    @property
    def variances(self) -> NDArray[np.float64]:
        """The variance along each component."""
        _, weight, pairs, _ = self._state[:_TOTALS]
        return self._solve()[1] * (weight / pairs if pairs else 0)

    @property
    def variance_ratios(self) -> NDArray[np.float64]:
        """Each component's share of the total variance."""
        return self._solve()[1] / (self._state[3] or 1)

    def update(self, x: ArrayLike) -> None:
        """Learn from one row (features,) or many (rows, features).

        A row with a missing value (NaN, infinite or masked) is skipped. A call that fails or is
        interrupted changes nothing. A data frame's columns are matched by name.
        """
        rows, names = self._read(x)
        if rows.shape == (0,):
            return
        self._check_shape(rows, "x", self._features)
        rows = rows[None] if rows.ndim == 1 else rows
        features = rows.shape[1]
        rank = self._rank(features)
        if not self._lock.acquire(blocking=False):
            raise RuntimeError("this OnlinePCA is in use by another thread; give each its own")
        try:
            state = self._state.copy() if self._features else self._start(features)
            if not self._features:
                _frames.refuse_tiny(rows, "x", by_column=False)
            length = _SLICE_WORK // (features * rank + 1000) + 1
            for start in range(0, len(rows), length):
                part = np.ascontiguousarray(convert(rows[start : start + length], np.float64))
                done = track_subspace(part, self._forgetting, state, rank)
                if done < len(part):
                    raise ValueError(f"row {start + done} of x is past 1e140; scale the data down")
            if not self._features:
                self._names = names
            self._state, self._features = state, features
        finally:
            self._lock.release()

    def transform(self, x: ArrayLike) -> NDArray[np.float64]:
        """The coordinates of one row or many along the components; NaN if a value is missing."""
        given, axes = self._read(x)[0], self.components.T.copy()
        self._check_shape(given, "x", self._features)
        rows, mean = given.reshape(-1, self._features), self._learned()["mean"]
        scores, length = np.empty((len(rows), self._n_components)), _CACHED_VALUES // len(mean) + 64
        # Subtracting the mean first costs a pass, and saves digits only if it is large.
        far = abs(mean).max() > 100 * self.variances[-1] ** 0.5
        with np.errstate(invalid="ignore"):
            for start in range(0, len(rows), length):
                part = convert(rows[start : start + length], np.float64)
                np.matmul(part - mean if far else part, axes, out=scores[start : start + length])
        if not far:
            scores -= mean @ axes
        scores[np.isinf(scores)] = np.nan
        return scores if given.ndim == 2 else scores[0]

    def inverse_transform(self, scores: ArrayLike) -> NDArray[np.float64]:
        """The rows that have these coordinates along the components."""
        rows = convert(as_numbers(scores, "scores"), np.float64)
        self._check_shape(rows, "scores", self._n_components)
        return rows @ self.components + self.mean

    def _read(self, x: Any) -> tuple[NDArray[Any], list[Any] | None]:
        """The values, in the order of the first rows' columns, and their labels."""
        if isinstance(x, np.ndarray | list | tuple):
            return as_numbers(x, "x"), None
        columns = _frames.read(x, "x")
        names = _frames.labels_across(columns)
        order = _frames.matching_order(names, self._names, "x")
        if not self._features:
            names = names and list(map(_frames.plain_name, names))
        return columns.values if order is None else columns.values[..., order], names

    @staticmethod
    def _check_shape(rows: NDArray[Any], name: str, columns: int) -> None:
        if rows.ndim not in (1, 2) or (columns and rows.shape[-1] != columns):
            size = columns or "features"
            raise ValueError(f"{name} must have shape ({size},) or (N, {size}), not {rows.shape}")

    def _rank(self, features: int) -> int:
        """Up to twice the directions asked for, it is quicker to hold them all."""
        wanted = self._n_components + self._spare
        return wanted if features > 2 * wanted else features

    def _start(self, features: int) -> NDArray[np.float64]:
        rank = self._rank(features)
        if features < self._n_components:
            raise ValueError(f"n_components is {self._n_components}, but x has {features} features")
        if features * rank > MAX_STATE:
            raise ValueError(
                f"{features:,} features times {rank} directions is past the limit of "
                f"{MAX_STATE:,}; if x is one signal, pass it as a column"
            )
        state = np.zeros(_TOTALS + features + rank * (features + rank))
        np.fill_diagonal(self._parts(state, features)["basis"], 1)
        return state

    def _parts(self, state: NDArray[np.float64], features: int) -> dict[str, NDArray[np.float64]]:
        """Views of the state. The scatter matrix is (triangle basis)' (triangle basis)."""
        rank = self._rank(features)
        basis = _TOTALS + features
        triangle = basis + rank * features
        return {
            "totals": state[:_TOTALS],
            "mean": state[_TOTALS:basis],
            "basis": state[basis:triangle].reshape(rank, features),
            "triangle": state[triangle:].reshape(rank, rank),
        }

    def _learned(self) -> dict[str, NDArray[np.float64]]:
        if not self.count:
            raise ValueError("no complete row has been learned yet; call update() first")
        return self._parts(self._state, self._features)

    def _solve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The components and their scatter, found once for each state."""
        state = self._state
        if self._solved[0] is not state:
            parts, count = self._learned(), self._n_components
            _, spread, turn = np.linalg.svd(parts["triangle"])
            components = turn[:count] @ parts["basis"]
            components *= np.sign(components[range(count), abs(components).argmax(axis=1)])[:, None]
            self._solved = state, frozen(components, float), spread[:count] ** 2
        return self._solved[1], self._solved[2]

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("n_components", "forgetting", "spare")}

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        state = self._parts(self._state, self._features) if self._features else {}
        return {**self._settings(), "names": self._names}, state

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        keywords = dict(settings)
        names = keywords.pop("names")
        OnlinePCA.__init__(self, **keywords)
        self._names = names
        if state:
            self._features = len(state["mean"])
            self._state = self._start(self._features)
            for name, part in self._parts(self._state, self._features).items():
                if state[name].shape != part.shape or not np.isfinite(state[name]).all():
                    raise ValueError(f"its {name!r} is not finite, or does not suit its sizes")
                part[...] = state[name]

    def __repr__(self) -> str:
        keywords = ", ".join(f"{name}={value!r}" for name, value in self._settings().items())
        return f"{type(self).__name__}({keywords})"
