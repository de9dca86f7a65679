"""A recursive fit's residuals, and the tests of its stability and assumptions that they allow."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise import _frames
from tapwise._parameters import whole_number
from tapwise.regression import _cusum, _diagnostics, _factors, _plots
from tapwise.regression._design import GLANCE, SAFE_SIZE
from tapwise.regression._labels import places_of
from tapwise.regression._numbers import cached
from tapwise.regression._results import Results
from tapwise.regression._windows import SMALLEST_BLOCK

if TYPE_CHECKING:
    from tapwise.regression.recursive_ls import RecursiveLS


class WithResidualTests(Results):
    model: RecursiveLS

    @cached
    def _one_step(self) -> np.ndarray:
        """Each row's prediction from the rows before it, its error and its recursive residual."""
        model = self.model
        if model._constraints is None and not model._halvings:
            x, y = model._sample.x, model._sample.y
            steps = _factors.plain_recursion(x, y, SMALLEST_BLOCK, GLANCE, SAFE_SIZE)
            if steps is not None:
                return steps
        return model._forecasts(("forecasts",), lag=1)["forecasts"][0]

    @property
    def nobs_diffuse(self) -> int:
        """The number of rows that raised the rank, and so have no recursive residual."""
        return self.model.nobs - len(self.cusum)

    @cached_property
    def _counted(self) -> np.ndarray:
        """Whether each row has a recursive residual."""
        return np.isfinite(self._one_step[1])

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self._one_step[2][self._counted]

    @property
    def standardized_forecasts_error(self) -> np.ndarray:
        """`resid_recursive` over the noise's deviation, as an array (1, N)."""
        with np.errstate(all="ignore"):
            return self._one_step[2:] / np.sqrt(self.mse_resid)

    def _accumulated(self, terms: np.ndarray) -> np.ndarray:
        """Running sums of a term per residual, for each row from `nobs_diffuse`."""
        spread = np.zeros(self.model.nobs)
        spread[self._counted] = terms
        return spread.cumsum()[self.nobs_diffuse :]

    @cached_property
    def cusum(self) -> np.ndarray:
        """The running sum of the recursive residuals over their standard deviation.

        Entry j belongs to row `nobs_diffuse + j`.
        """
        return _factors.cusum(self._one_step)

    @cached_property
    def cusum_squares(self) -> np.ndarray:
        """The running sum of the squared recursive residuals over their total; rows as `cusum`."""
        sums = self._accumulated(self._residuals**2)
        return sums / (sums[-1] or np.nan) if len(sums) else sums

    @cached_property
    def _progress(self) -> np.ndarray:
        """For each entry of `cusum`, the share of the residuals that it has summed."""
        if self.model._halvings:
            raise ValueError("the CUSUM tests hold only without forgetting")
        count = len(self._residuals)
        if count < 4:
            raise ValueError(f"the CUSUM tests need 4 recursive residuals, and there are {count}")
        return self._accumulated(np.ones(count)) / count

    def cusum_bounds(self, alpha: float = 0.05) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper lines that `cusum` crosses with chance `alpha` if nothing changes."""
        width = (1 + 2 * self._progress) * math.sqrt(len(self._residuals))
        upper = _cusum.cusum_coefficient(alpha) * width
        return -upper, upper

    def cusum_squares_bounds(self, alpha: float = 0.05) -> tuple[np.ndarray, np.ndarray]:
        """The same lines for `cusum_squares`."""
        line, margin = self._progress, _cusum.squares_margin(alpha, len(self._residuals))
        return line - margin, line + margin

    @property
    def _is_exact(self) -> bool:
        """The residuals of an exact fit are rounding errors, whose pattern means nothing."""
        return not self.ssr > 1e-28 * self.centered_tss + 1e-31 * self.uncentered_tss

    def _break_test(self, statistic: float, pvalue: float, residual: int) -> _cusum.BreakTest:
        if self._is_exact or math.isnan(statistic):
            return _cusum.BreakTest(math.nan, math.nan, None)
        row = np.flatnonzero(self._counted)[residual]
        return _cusum.BreakTest(statistic, pvalue, self.model._sample.row_labels()[row])

    def cusum_test(self) -> _cusum.BreakTest:
        """Test for a change in the coefficients: (statistic, pvalue, break_date)."""
        width = (1 + 2 * self._progress) * math.sqrt(len(self._residuals))
        statistic = float((abs(self.cusum) / width).max())
        place = _cusum.likeliest_shift(self._residuals)
        return self._break_test(statistic, _cusum.cusum_pvalue(statistic), place)

    def cusum_squares_test(self) -> _cusum.BreakTest:
        """Test for a change in the variance: (statistic, pvalue, break_date)."""
        statistic = float(abs(self.cusum_squares - self._progress).max())
        pvalue = _cusum.squares_pvalue(statistic, len(self._residuals))
        return self._break_test(statistic, pvalue, _cusum.likeliest_rescaling(self._residuals))

    def test_normality(self, method: str | None = None) -> np.ndarray:
        """Jarque and Bera's test of the recursive residuals: [[statistic, p, skew, kurtosis]]."""
        _frames.check_choice(method or "jarquebera", "method", ("jarquebera",))
        with np.errstate(all="ignore"):
            return _diagnostics.jarque_bera(self._residuals)[None]

    def test_heteroskedasticity(
        self, method: str | None = None, alternative: str = "two-sided"
    ) -> np.ndarray:
        """The variance of their last third over that of their first: [[ratio, p]].

        `alternative` may be "increasing", or "decreasing", which inverts the ratio.
        """
        _frames.check_choice(method or "breakvar", "method", ("breakvar",))
        sides = ("two-sided", "increasing", "decreasing")
        side = _frames.check_choice(alternative, "alternative", sides)
        residuals = self._residuals[:: -1 if side == "decreasing" else 1]
        with np.errstate(all="ignore"):
            return _diagnostics.variance_ratio(residuals, side == "two-sided")[None]

    def test_serial_correlation(
        self, method: str | None = None, *, lags: int | None = None
    ) -> np.ndarray:
        """The test "ljungbox" or "boxpierce", for 1 to `lags` lags: [[statistics, p-values]]."""
        method = _frames.check_choice(method or "ljungbox", "method", ("ljungbox", "boxpierce"))
        count = len(self._residuals)
        lags = min(10, count // 5) if lags is None else whole_number(lags, "lags", count - 1)
        with np.errstate(all="ignore"):
            return _diagnostics.portmanteau(self._residuals, lags, method == "ljungbox")[None]

    def plot_cusum(
        self,
        alpha: float = 0.05,
        legend_loc: str = "upper left",
        fig: Any = None,
        figsize: Any = None,
    ) -> Any:
        """A matplotlib figure of `cusum` between its significance lines."""
        path = "CUSUM", self.cusum, self.cusum_bounds(alpha)
        return _plots.cusum(self.model, *path, alpha, legend_loc, fig, figsize)

    def plot_cusum_squares(
        self,
        alpha: float = 0.05,
        legend_loc: str = "upper left",
        fig: Any = None,
        figsize: Any = None,
    ) -> Any:
        """A matplotlib figure of `cusum_squares` between its significance lines."""
        path = "CUSUM of squares", self.cusum_squares, self.cusum_squares_bounds(alpha)
        return _plots.cusum(self.model, *path, alpha, legend_loc, fig, figsize)

    def plot_diagnostics(
        self, variable: Any = 0, lags: int = 10, fig: Any = None, figsize: Any = None
    ) -> Any:
        """A matplotlib figure of the standardised recursive residuals, in four panels.

        They show the residuals over time, their density, their quantiles against the normal ones,
        and their correlogram up to `lags`, with its 95% band for white noise. `variable` can only
        be the one target.
        """
        places_of(variable, [self.model.endog_names])
        residuals = self.standardized_forecasts_error[0, self._counted]
        if len(residuals) < 2 or self._is_exact:
            raise ValueError(
                "there are no residuals to plot: the fit is exact, or has too few rows"
            )
        lags = min(whole_number(lags, "lags", 2**62), len(residuals) - 1)
        return _plots.diagnostics(self.model, self._counted, residuals, lags, fig, figsize)
