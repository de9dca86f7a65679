"""Least squares over a window that moves along the rows."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise._parameters import whole_number
from tapwise.regression import _model, _plots, _times
from tapwise.regression._labels import Labels
from tapwise.regression._results import PerFit, WithFTest, WithLikelihood
from tapwise.regression._rolling_numbers import RollingNumbers
from tapwise.regression._sample import Sample
from tapwise.regression._windows import Windows

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["RollingOLS", "RollingRegressionResults", "RollingWLS"]

MAX_WINDOW = 2**62


class RollingWLS(_model.Model):
    """Weighted least squares over a rolling window.

    Each window's fit depends on that window's rows alone.

    Parameters
    ----------
    endog : array_like, (N,) or (N, M)
        The target, or a column for each. NumPy, pandas or Polars.
    exog : array_like, (N, K)
        The regressors. No constant is added: see `add_constant`.
    window : int, str or timedelta, optional
        A number of rows, or a duration such as "60D": the rows up to the current one that are
        less than that much older. By default, the whole sample.
    weights : array_like, (N,), optional
        Inverse variances of the rows. A row of weight zero is not counted in `nobs`.
    min_nobs : int, optional
        A window with fewer usable rows gets NaN. By default, K.
    missing : {"drop", "skip", "raise"}
        "drop" leaves a row with a missing value out of the fits, but not out of the windows or
        the results. "skip" gives NaN for each window that holds one.
    expanding : bool
        Whether to fit the first windows, which have fewer than `window` rows. They always are
        for a duration, and for forgetting without a window.
    forgetting : float, optional
        What a row's weight is multiplied by with each later row, in (0, 1].
    halflife : float, str or timedelta, optional
        Instead of `forgetting`: the rows, or the time, over which a weight halves.
    times : array_like or str, optional
        Each row's time, in order within each group; or the name of an index level. By default,
        durations go by the pandas index.
    groups : array_like or str, optional
        Each row's group, or the name of an index level. A window holds one group's rows only.
        Groups may be interleaved; the results keep the rows' order.
    workers : int
        Threads; -1 for all cores. The results do not depend on it.

    Examples
    --------
    >>> RollingWLS([1, 0, 3, 0], [1, 2, 3, 4], window=2).fit().params.round(2).ravel()
    array([ nan, 0.2 , 0.69, 0.36])
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        window: Any = None,
        *,
        weights: Any = None,
        min_nobs: int | None = None,
        missing: str = "drop",
        expanding: bool = False,
        forgetting: float | None = None,
        halflife: Any = None,
        times: Any = None,
        groups: Any = None,
        workers: int = 1,
    ) -> None:
        sample = Sample.read(endog, exog, weights, groups, times)
        regressors, longest = sample.x.shape[1], MAX_WINDOW
        if window is not None and not _times.is_duration(window):
            window = longest = whole_number(window, "window", MAX_WINDOW)
            if window < regressors:
                raise ValueError(f"a window of {window} rows cannot fit {regressors} regressors")
        self.window = window
        self.min_nobs = regressors
        if min_nobs is not None:
            self.min_nobs = whole_number(min_nobs, "min_nobs", longest, regressors)
        fades = forgetting is not None or halflife is not None
        self.expanding = bool(expanding) or (window is None and fades)
        missing = _frames.check_choice(missing, "missing", ("drop", "skip", "raise"))
        super().__init__(sample, missing, forgetting, halflife, workers)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        window: Any = None,
        weights: Any = None,
        subset: Any = None,
        **options: Any,
    ) -> Self:
        """The model of a formula such as "y ~ x + C(sector)", which needs formulaic.

        `weights`, `groups` and `times` may name columns of `data`; `subset` picks its rows.
        Other keywords are the constructor's.
        """
        if weights is not None:
            options["weights"] = weights
        return cls._of_formula(formula, data, subset, options | {"window": window})

    def _lay_windows(self) -> Windows:
        sample = self._sample
        return Windows(len(sample.x), self.window, self.expanding, sample.groups, self._times)

    def fit(
        self,
        method: str = "inv",
        cov_type: str = "nonrobust",
        cov_kwds: Any = None,
        reset: int | None = None,
        use_t: bool = False,
        params_only: bool = False,
    ) -> RollingRegressionResults:
        """Compute the coefficients. Other statistics are computed when they are asked for.

        Parameters
        ----------
        cov_type : {"nonrobust", "HC0", "HCCM"}
            The last two are White's covariance.
        use_t : bool
            Whether p-values and intervals use Student's t, not the normal distribution.
        method, cov_kwds, reset, params_only
            Accepted as in statsmodels. They change nothing.
        """
        _frames.check_choice(method, "method", ("inv", "lstsq", "pinv"))
        if reset is not None:
            whole_number(reset, "reset", MAX_WINDOW)
        results = RollingRegressionResults(self, cov_type, use_t)
        results._numbers.field("coefficients")
        return results


class RollingOLS(RollingWLS):
    """Ordinary least squares over a rolling window: `RollingWLS` without weights.

    Examples
    --------
    >>> results = RollingOLS([2, 4, 6, 9], [1, 2, 3, 4], window=2).fit()
    >>> results.forecasts.round(2)
    array([nan, nan,  6.,  8.])
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        window: Any = None,
        *,
        min_nobs: int | None = None,
        missing: str = "drop",
        expanding: bool = False,
        forgetting: float | None = None,
        halflife: Any = None,
        times: Any = None,
        groups: Any = None,
        workers: int = 1,
    ) -> None:
        super().__init__(
            endog,
            exog,
            window,
            min_nobs=min_nobs,
            missing=missing,
            expanding=expanding,
            forgetting=forgetting,
            halflife=halflife,
            times=times,
            groups=groups,
            workers=workers,
        )


class RollingRegressionResults(WithFTest, WithLikelihood):
    """The results of `RollingOLS.fit` and `RollingWLS.fit`: a row for each row of the data.

    With several targets, arrays gain a last axis, pandas frames an outer level of columns, and
    Polars frames a struct column for each.
    """

    def __init__(self, model: RollingWLS, cov_type: str, use_t: bool) -> None:
        cov_type = _frames.check_choice(cov_type, "cov_type", ("nonrobust", "HC0", "HCCM"))
        self.model, self.cov_type = model, cov_type
        self._fits = RollingNumbers(model, cov_type != "nonrobust", bool(use_t))

    @property
    def _numbers(self) -> RollingNumbers:
        return self._fits

    @cached_property
    def _labels(self) -> Labels:
        return self.model._labels(Labels)

    rank = PerFit("The rank of each window's regressors.")
    fittedvalues = PerFit("Each row as fitted by the window that ends with it.")
    resid = PerFit("The target less `fittedvalues`.")
    forecasts = PerFit("Each row as predicted out of sample, by the last window before it.")
    forecasts_error = PerFit("The target less `forecasts`.")
    resid_recursive = PerFit("`forecasts_error`, scaled to the variance of the noise.")

    @property
    def df_model(self) -> int:
        """The number of regressors, without the constant."""
        return self.model.exog.shape[1] - self.k_constant

    def append(
        self,
        endog: Any,
        exog: Any = None,
        *,
        weights: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> RollingRegressionResults:
        """The results for the old rows and these new ones. This object does not change.

        A model made from a formula takes a data frame as its only positional argument.
        """
        sequel = self.model._read_sequel(endog, exog, weights=weights, groups=groups, times=times)
        model = self.model._appended(sequel)
        results = RollingRegressionResults(model, self.cov_type, self.use_t)
        if model.window is not None or model.expanding:
            numbers, known = results._numbers, len(self.model._sample.x)
            new = numbers.fit(model._design, ("coefficients",), first=known)["coefficients"]
            numbers.fields["coefficients"] = np.concatenate([self._numbers.params, new], axis=2)
        return results

    def extend(
        self,
        endog: Any,
        exog: Any = None,
        *,
        weights: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> RollingRegressionResults:
        """As `append`, but the results are for the new rows alone, and can be extended again.

        They keep only the old rows that their windows need, so a live feed runs in flat memory.
        """
        sequel = self.model._read_sequel(endog, exog, weights=weights, groups=groups, times=times)
        model = self.model._after(self.model._tail(), sequel)
        model._constant_ruled_out |= self.model._design.spans_constant() is False
        return RollingRegressionResults(model, self.cov_type, self.use_t)

    def plot_recursive_coefficient(
        self,
        variables: Any = None,
        alpha: float | None = 0.05,
        legend_loc: str = "upper left",
        fig: Any = None,
        figsize: Any = None,
    ) -> Any:
        """A matplotlib figure of coefficients over time, with confidence bands.

        `variables` is a place or a name, or a list of them; by default, all. An `alpha` of None
        leaves out the bands. Each group and each target gets a line.
        """
        bounds = None if alpha is None else self._numbers.intervals(alpha)
        paths = _plots.Paths(self.model, self._numbers.params, bounds, alpha)
        return _plots.coefficients(paths, variables, legend_loc, fig, figsize)
