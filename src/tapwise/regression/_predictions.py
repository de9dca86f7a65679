"""A recursive fit's predictions, within the sample and past it, and their uncertainty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise._samples import convert
from tapwise.regression import _formulas
from tapwise.regression._design import Fields
from tapwise.regression._labels import Labels
from tapwise.regression._numbers import half_width
from tapwise.regression._results import Results

if TYPE_CHECKING:
    from tapwise.regression.recursive_ls import RecursiveLS


class PredictionResults:
    """Predictions and their Gaussian errors, from `get_prediction` or `get_forecast`.

    The errors include the noise of a new observation, unless `signal_only` was asked for.

    Examples
    --------
    >>> from tapwise.regression import RecursiveLS
    >>> results = RecursiveLS([1, 3, 5, 8], [[1, 0], [1, 1], [1, 2], [1, 3]]).fit()
    >>> results.get_forecast(exog=[[1, 4]]).conf_int().round(1)
    array([[ 8.8, 11.2]])
    """

    def __init__(self, mean: np.ndarray, variance: np.ndarray, labels: Labels) -> None:
        self._mean, self._variance, self._labels = mean, variance, labels

    def _series(self, values: np.ndarray, name: str) -> Any:
        series = self._labels.per_fit(values[None].copy())
        return series if self._labels.library == "numpy" else series.rename(name)

    def _table(self, library: str, columns: dict[str, np.ndarray]) -> Any:
        labels = Labels(library, self._labels.index, list(columns), self._labels.targets)
        return labels.per_coefficient(np.stack(list(columns.values()))[None])

    def _bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        margin = half_width(alpha) * np.sqrt(self._variance)
        return self._mean - margin, self._mean + margin

    @property
    def row_labels(self) -> Any:
        """The pandas index of the predictions, or None."""
        return self._labels.index

    @property
    def predicted_mean(self) -> Any:
        """The predictions; NaN for a row that the fit does not determine."""
        return self._series(self._mean, "predicted_mean")

    @property
    def var_pred_mean(self) -> Any:
        """The variance of each one's error."""
        return self._series(self._variance, "var_pred_mean")

    @property
    def se_mean(self) -> Any:
        """The root of `var_pred_mean`."""
        return self._series(np.sqrt(self._variance), "mean_se")

    @property
    def tvalues(self) -> Any:
        """The predictions over `se_mean`."""
        with np.errstate(all="ignore"):
            return self._series(self._mean / np.sqrt(self._variance), "tvalues")

    def conf_int(self, alpha: float = 0.05) -> Any:
        """Lower and upper bounds of each prediction, at confidence `1 - alpha`."""
        (lower, upper), (name,) = self._bounds(alpha), self._labels.targets
        return self._table(self._labels.library, {f"lower {name}": lower, f"upper {name}": upper})

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """The predictions, `se_mean` and `conf_int`: a Polars frame for Polars, else pandas."""
        lower, upper = self._bounds(alpha)
        columns = {"mean": self._mean, "mean_se": np.sqrt(self._variance)}
        library = "polars" if self._labels.library == "polars" else "pandas"
        return self._table(library, columns | {"mean_ci_lower": lower, "mean_ci_upper": upper})


class WithPredictions(Results):
    model: RecursiveLS

    def get_prediction(
        self,
        start: Any = None,
        end: Any = None,
        dynamic: Any = False,
        information_set: str = "predicted",
        signal_only: bool = False,
        *,
        exog: Any = None,
    ) -> PredictionResults:
        """Predictions of a stretch of rows, with their standard errors and intervals.

        Parameters
        ----------
        start, end : int or label, optional
            The first and the last row. By default, those of the sample.
        dynamic : bool, int or label
            From this row on, the coefficients stay as they were before it. True is `start`, and a
            number counts from `start`.
        information_set : {"predicted", "filtered", "smoothed"}
            Whether a row's coefficients come from the rows before it, the rows up to it, or all.
        signal_only : bool
            Whether the errors leave out the noise of a new observation.
        exog : array_like, optional
            The regressors of each row past the sample's end; see `get_forecast`.
        """
        later = None if exog is None else self._regressors(exog, _formulas.caller_scope())
        return self._stretch(start, end, dynamic, information_set, signal_only, later)

    def predict(
        self,
        start: Any = None,
        end: Any = None,
        dynamic: Any = False,
        information_set: str = "predicted",
        signal_only: bool = False,
        *,
        exog: Any = None,
    ) -> Any:
        """The `predicted_mean` of `get_prediction`; by default, `fittedvalues`."""
        later = None if exog is None else self._regressors(exog, _formulas.caller_scope())
        return self._stretch(start, end, dynamic, information_set, False, later).predicted_mean

    def get_forecast(
        self, steps: int | None = None, signal_only: bool = False, *, exog: Any
    ) -> PredictionResults:
        """Predictions for new rows of regressors, from the final coefficients, with their errors.

        A model made from a formula also takes a data frame of the formula's variables.
        """
        return self._beyond(steps, signal_only, self._regressors(exog, _formulas.caller_scope()))

    def forecast(self, steps: int | None = None, signal_only: bool = False, *, exog: Any) -> Any:
        """The `predicted_mean` of `get_forecast`."""
        later = self._regressors(exog, _formulas.caller_scope())
        return self._beyond(steps, False, later).predicted_mean

    def _regressors(self, exog: Any, scope: Any) -> _frames.Columns:
        model = self.model
        framed = isinstance(exog, dict) or hasattr(exog, "columns")
        if model._terms and framed and not all(name in exog for name in model.exog_names):
            exog = model._terms.regressors(exog, scope)
        given = _frames.read(exog, "exog")
        if given.values.ndim == 1 and model.k_exog > 1:
            given = _frames.Columns(given.values[None], _frames.labels_across(given))
        given = _frames.as_matrix(given, "exog")
        x = _frames.in_order(given, model._sample.x_names, model.k_exog, "exog")
        return given._replace(values=convert(x, float))

    def _beyond(self, steps: Any, signal_only: bool, later: _frames.Columns) -> PredictionResults:
        if steps is not None and steps != len(later.values):
            raise ValueError(f"steps is {steps}, but exog has {len(later.values)} rows")
        labels = Labels(later.library, later.index, [], [self.model.endog_names])
        parts = [self.model._forecasts_of(later.values, self.model.nobs)]
        return self._gathered(parts, slice(None), signal_only, labels)

    def _stretch(
        self,
        start: Any,
        end: Any,
        dynamic: Any,
        information_set: str,
        signal_only: bool,
        later: _frames.Columns | None,
    ) -> PredictionResults:
        model, labels = self.model, self.model._labels(Labels)
        rows, x, index = model.nobs, model.exog, labels.index
        if later is not None:
            x = np.concatenate([x, later.values])
            if index is not None:
                index = index.append(model._sample.index_after(later.index, len(later.values)))
        first = 0 if start is None else place_of_row(start, index, rows, "left")
        last = max(first, rows - 1) if end is None else place_of_row(end, index, rows, "right")
        if later is not None and last < rows:
            raise ValueError("exog is for rows past the sample; give `end`, or call forecast")
        if max(first, last) >= len(x) > 0:
            raise ValueError(f"a prediction past row {len(x) - 1} needs its row of exog")

        choices = ("predicted", "filtered", "smoothed")
        given = _frames.check_choice(information_set, "information_set", choices)
        known = rows
        if dynamic is not False and dynamic is not None:
            if given != "predicted":
                raise ValueError('a dynamic prediction needs information_set="predicted"')
            if isinstance(dynamic, (int, np.integer)):
                dynamic = max(first + (0 if dynamic is True else dynamic), 0)
            known = min(place_of_row(dynamic, index, rows, "left"), rows)
        if given == "smoothed":
            parts = [model._forecasts_of(x, rows)]
        else:
            within = model._forecasts(("forecasts", "leverages"), lag=int(given == "predicted"))
            parts = [{name: field[..., :known] for name, field in within.items()}]
            if known <= last:
                parts.append(model._forecasts_of(x[known:], known))
        chosen = slice(first, last + 1)
        labels.index = None if index is None else index[chosen]
        return self._gathered(parts, chosen, signal_only, labels)

    def _gathered(
        self, parts: list[Fields], chosen: slice, signal_only: bool, labels: Labels
    ) -> PredictionResults:
        mean, leverage = (
            np.concatenate([part[name][0, 0] for part in parts])[chosen]
            for name in ("forecasts", "leverages")
        )
        variance = self._numbers.mse_resid[0, 0] * (leverage + (not signal_only))
        return PredictionResults(mean, variance, labels)


def place_of_row(row: Any, index: Any, rows: int, side: str) -> int:
    """A label such as "2024" may cover several rows; `side` says which end is meant."""
    if isinstance(row, (int, np.integer)):
        return max(int(row) + rows, 0) if row < 0 else int(row)
    if index is None:
        raise TypeError(f"the rows have no labels, so {row!r} must be a row's number")
    return index.get_slice_bound(row, side) - (side == "right")
