"""Least squares on the first row, the first two, and so on."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise.regression import _model, _plots, _report
from tapwise.regression._constraints import Constraints
from tapwise.regression._design import Design, Fields
from tapwise.regression._hypotheses import WithHypotheses
from tapwise.regression._labels import Labels, SingleLabels
from tapwise.regression._numbers import cached, half_width
from tapwise.regression._predictions import WithPredictions, place_of_row
from tapwise.regression._recursive_numbers import CoefficientPaths, FinalNumbers
from tapwise.regression._residual_tests import WithResidualTests
from tapwise.regression._results import PerCoefficient, PerFit, WithLikelihood
from tapwise.regression._sample import Sample
from tapwise.regression._windows import Windows

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["RecursiveLS", "RecursiveLSResults"]


class RecursiveLS(_model.Model):
    """Recursive least squares: exactly the ordinary fit of the rows so far, at every row.

    Parameters
    ----------
    endog : array_like, (N,)
        The target. NumPy, pandas or Polars.
    exog : array_like, (N, K)
        The regressors. No constant is added: see `add_constant`.
    constraints : str, array_like or tuple, optional
        Linear constraints on the coefficients: equations in their names, such as "x1 + x2 = 1"
        (this needs formulaic); a matrix R, for R b = 0; or a pair (R, q), for R b = q.
    missing : {"drop", "raise"}
        "drop" leaves a row with a missing value out of the fits, but not out of the results.
    forgetting : float, optional
        What a row's weight is multiplied by with each later row, in (0, 1].
    halflife : float, str or timedelta, optional
        Instead of `forgetting`: the rows, or the time, over which a weight halves.
    times : array_like, optional
        Each row's time, for a half-life, break dates and plots. By default, the pandas index.
    workers : int
        Threads; -1 for all cores. The results do not depend on it.

    Examples
    --------
    >>> results = RecursiveLS([1, 3, 5, 8], [[1, 0], [1, 1], [1, 2], [1, 3]]).fit()
    >>> results.recursive_coefficients.filtered[1].round(2)
    array([nan, 2. , 2. , 2.3])
    """

    _constraints: Constraints | None = None

    def __init__(
        self,
        endog: Any,
        exog: Any,
        constraints: Any = None,
        *,
        missing: str = "drop",
        forgetting: float | None = None,
        halflife: Any = None,
        times: Any = None,
        workers: int = 1,
    ) -> None:
        sample = Sample.read(endog, exog, None, None, times)
        if sample.y.shape[1] > 1:
            raise ValueError(
                f"RecursiveLS takes one target, not {sample.y.shape[1]}; "
                "RollingOLS(endog, exog, expanding=True) takes several"
            )
        if missing != "drop":
            missing = _frames.check_choice(missing, "missing", ("drop", "none", "raise"))
        super().__init__(sample, missing, forgetting, halflife, workers)
        if constraints is not None:
            self._given = Design(sample.x, sample.y)
            self._constraints = Constraints(constraints, self.exog_names, self.const_idx)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, subset: Any = None, constraints: Any = None, **options: Any
    ) -> Self:
        """The model of a formula such as "y ~ x + C(sector)", which needs formulaic.

        `subset` picks rows of `data`, and `times` may name a column. Other keywords are the
        constructor's.
        """
        return cls._of_formula(formula, data, subset, options | {"constraints": constraints})

    def _lay_windows(self) -> Windows:
        windows = Windows(len(self._sample.x), times=self._times)
        windows.simultaneous = False  # a recursive residual is given every earlier row
        return windows

    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = super()._columns()
        return (x, y) if self._constraints is None else self._constraints.reduce(x, y)

    @cached
    def _given(self) -> Design:
        return self._design if self._constraints is None else Design(*super()._columns())

    def _forecasts(self, names: tuple[str, ...], lag: int) -> Fields:
        """Of each row, from the rows up to `lag` before it."""
        fields = self._windows.fit(self._design, names, lag=lag, threads=self._threads)
        return self._with_offset(fields, self._sample.x)

    def _forecasts_of(self, x: np.ndarray, known: int) -> Fields:
        """Of any rows of regressors, from the first `known` rows of the sample."""
        free = x if self._constraints is None else self._constraints.reduce(x, x[:, :1])[0]
        return self._with_offset(self._design.forecast(free, known, self._threads), x)

    def _with_offset(self, fields: Fields, x: np.ndarray) -> Fields:
        if self._constraints is not None:
            with np.errstate(invalid="ignore"):
                fields["forecasts"][0, 0] += x @ self._constraints.offset
        return fields

    @property
    def nobs(self) -> int:
        """The number of rows, missing ones included."""
        return len(self._sample.x)

    @property
    def k_exog(self) -> int:
        """The number of regressors."""
        return self._sample.x.shape[1]

    @property
    def param_names(self) -> list[Any]:
        """The same as `exog_names`."""
        return self.exog_names

    @property
    def k_constraints(self) -> int:
        """The number of constraints."""
        return 0 if self._constraints is None else self._constraints.count

    def fit(self) -> RecursiveLSResults:
        """The fit of all the rows, and the paths along them. Each is computed when first read."""
        return RecursiveLSResults(self)


class RecursiveLSResults(WithLikelihood, WithHypotheses, WithResidualTests, WithPredictions):
    """The results of `RecursiveLS.fit`. Estimates and statistics are those of all the rows."""

    cov_type = "nonrobust"

    def __init__(self, model: RecursiveLS) -> None:
        self.model = model

    @cached_property
    def _numbers(self) -> FinalNumbers:
        return FinalNumbers(self.model)

    @cached_property
    def _labels(self) -> Labels:
        return self.model._labels(SingleLabels)

    zvalues = PerCoefficient("The same as `tvalues`.", "tvalues")
    scale = PerFit("The estimate of the noise's variance.", "mse_resid")
    df_model = PerFit("The rank of the regressors, the constant included.")
    nobs_effective = PerFit("The same as `nobs`.", "nobs")
    loglikelihood_burn = 0

    @property
    def aicc(self) -> float:
        """Akaike's criterion, corrected for a small sample."""
        return self.info_criteria("aicc")

    @property
    def hqic(self) -> float:
        """Hannan and Quinn's information criterion."""
        return self.info_criteria("hqic")

    @cached_property
    def recursive_coefficients(self) -> CoefficientPaths:
        """The coefficients along the rows: `filtered`, `filtered_cov` and others."""
        return CoefficientPaths(self._numbers)

    @cached_property
    def fittedvalues(self) -> Any:
        """Each row as predicted from the rows before it; NaN if they do not determine that."""
        return self.model._labels(Labels).per_fit(self._one_step[:1].copy())

    @cached_property
    def resid(self) -> Any:
        """The target less `fittedvalues`: errors out of sample."""
        return self.model._labels(Labels).per_fit(self._one_step[1:2].copy())

    @property
    def forecasts(self) -> np.ndarray:
        """`fittedvalues` as an array (1, N)."""
        return self._one_step[:1].copy()

    @property
    def forecasts_error(self) -> np.ndarray:
        """`resid` as an array (1, N)."""
        return self._one_step[1:2].copy()

    @property
    def forecasts_error_cov(self) -> np.ndarray:
        """The variance of each of `resid`, as an array (1, 1, N)."""
        return self.get_prediction()._variance[None, None]

    @property
    def sse(self) -> float:
        """The sum of the squares of `resid`."""
        return np.sum(self._one_step[1][self._counted] ** 2)

    @property
    def mse(self) -> float:
        """The mean square of `resid`."""
        return np.mean(self._one_step[1][self._counted] ** 2)

    @property
    def mae(self) -> float:
        """The mean magnitude of `resid`."""
        return np.mean(abs(self._one_step[1][self._counted]))

    @cached_property
    def resid_recursive(self) -> np.ndarray:
        """`resid`, scaled to the variance of the noise.

        It is 0 for a row that raises the rank, such as the first K, and NaN for a missing one.
        """
        return self._one_step[2].copy()

    @property
    def llf_recursive_obs(self) -> np.ndarray:
        """The Gaussian log-density of each recursive residual."""
        with np.errstate(all="ignore"):
            return -0.5 * (np.log(2 * np.pi * self.scale) + self._one_step[2] ** 2 / self.scale)

    @property
    def llf_recursive(self) -> float:
        """The sum of `llf_recursive_obs`."""
        return self.llf_recursive_obs[np.isfinite(self._one_step[2])].sum()

    def append(
        self, endog: Any, exog: Any = None, refit: bool = False, *, times: Any = None
    ) -> RecursiveLSResults:
        """The results for the old rows and these new ones. This object does not change.

        A model made from a formula takes a data frame as its only positional argument. `refit` is
        accepted as in statsmodels, and changes nothing.
        """
        return self.model._appended(self.model._read_sequel(endog, exog, times=times)).fit()

    def summary(
        self,
        alpha: float = 0.05,
        start: Any = None,
        title: str | None = None,
        model_name: str | None = None,
        display_params: bool = True,
        display_diagnostics: bool = True,
    ) -> _report.Summary:
        """Tables of the fit, the coefficients and tests on the residuals, ready to print.

        As in statsmodels, `start` is the row shown as the sample's first, and changes no number.
        """
        rows = self.model.nobs
        first = 0 if start is None else place_of_row(start, self.model._sample.index, rows, "left")
        if first >= max(rows, 1):
            raise ValueError(f"start is {start!r}, which is past the last of the {rows} rows")
        blocks = [_report.overview(self, first, model_name or "RecursiveLS")]
        if display_params:
            numbers = self._numbers
            columns = numbers.params, numbers.bse, numbers.tvalues, numbers.pvalues
            table = [column[0, :, 0] for column in columns], numbers.intervals(alpha)[0, ..., 0]
            blocks.append(_report.estimates(self.param_names, *table, alpha, "z"))
        if display_diagnostics and len(self._residuals) >= 4:
            blocks.append(_report.diagnostics(self))
        return _report.Summary(title or "Recursive Least Squares Results", blocks)

    def plot_recursive_coefficient(
        self,
        variables: Any = 0,
        alpha: float | None = 0.05,
        legend_loc: str = "upper left",
        fig: Any = None,
        figsize: Any = None,
    ) -> Any:
        """A matplotlib figure of coefficients over time, with confidence bands.

        `variables` is a place or a name, or a list of them. An `alpha` of None leaves out the
        bands.
        """
        path, bounds = self.recursive_coefficients, None
        if alpha is not None:
            margin = half_width(alpha) * path.filtered_bse
            bounds = np.stack([path.filtered - margin, path.filtered + margin], axis=1)[None]
        paths = _plots.Paths(self.model, path.filtered[None], bounds, alpha)
        return _plots.coefficients(paths, variables, legend_loc, fig, figsize)
