"""Tests of linear hypotheses R b = q about the coefficients of a single fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tapwise._extras import need
from tapwise.regression import _report
from tapwise.regression._constraints import product, read_equations
from tapwise.regression._numbers import half_width, quadratic_form, two_sided
from tapwise.regression._results import Results


@dataclass(frozen=True)
class TTest:
    """Each row of R b = q, tested alone. `effect` is R b, and `sd` its standard error."""

    effect: np.ndarray
    sd: np.ndarray
    statistic: np.ndarray
    pvalue: np.ndarray
    df_denom: Any  # None for the normal distribution

    @property
    def tvalue(self) -> np.ndarray:
        return self.statistic

    def conf_int(self, alpha: float = 0.05) -> np.ndarray:
        """Lower and upper bounds of each `effect`, at confidence `1 - alpha`."""
        margin = self.sd * half_width(alpha, self.df_denom)
        return np.column_stack([self.effect - margin, self.effect + margin])

    def summary(self, xname: Any = None, alpha: float = 0.05) -> _report.Summary:
        """A table with a line for each hypothesis, named by `xname` or else c0, c1, ..."""
        names = [f"c{i}" for i in range(len(self.sd))] if xname is None else list(xname)
        if len(names) != len(self.sd):
            raise ValueError(f"xname has {len(names)} names for {len(self.sd)} hypotheses")
        numbers = [self.effect, self.sd, self.statistic, self.pvalue]
        letter = "z" if self.df_denom is None else "t"
        table = _report.estimates(names, numbers, self.conf_int(alpha), alpha, letter)
        return _report.Summary("Tests of linear hypotheses", [table])

    def __str__(self) -> str:
        return self.summary().as_text()


@dataclass(frozen=True)
class WaldTest:
    """All rows of R b = q, tested together."""

    statistic: float
    pvalue: float
    df_num: int
    df_denom: float | None  # None for the chi-squared distribution

    @property
    def fvalue(self) -> float:
        return self.statistic if self.df_denom is not None else self.statistic / self.df_num


class WithHypotheses(Results):
    def _contrasts(self, r_matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """R b, q, and the covariance of R b."""
        numbers = self._numbers
        if len(numbers.params) > 1:
            raise ValueError(f"a test is of one target, and this fit has {len(numbers.params)}")
        matrix, values = read_equations(r_matrix, self.param_names)
        if not matrix.any(axis=1).all():
            raise ValueError("a hypothesis involves no regressor; for numbered ones, pass a matrix")
        spread = product(matrix, product(matrix, numbers.covariances[0, ..., 0]).T)
        return product(matrix, numbers.params[0, :, 0]), values, spread

    def t_test(self, r_matrix: Any, *, use_t: bool | None = None) -> TTest:
        """Test each of some linear hypotheses: equations such as "x1 = x2", R, or (R, q)."""
        effect, values, spread = self._contrasts(r_matrix)
        student = self.use_t if use_t is None else use_t
        degrees = self._numbers.df_resid[0, 0] if student else None
        with np.errstate(all="ignore"):
            deviation = np.sqrt(np.diagonal(spread))
            statistic = (effect - values) / deviation
        return TTest(effect, deviation, statistic, two_sided(statistic, degrees), degrees)

    def wald_test(
        self, r_matrix: Any, *, use_f: bool | None = None, scalar: Any = True
    ) -> WaldTest:
        """Test them jointly, by chi-squared or by F; NaN if one of them follows from the others.

        `scalar` is accepted as in statsmodels, and changes nothing.
        """
        special = need("scipy.special", "regression")
        effect, values, spread = self._contrasts(r_matrix)
        count, degrees = len(effect), self._numbers.df_resid[0, 0].item()
        with np.errstate(all="ignore"):
            wald = quadratic_form(spread[None], (effect - values)[None]).item()
        if not (self.use_t if use_f is None else use_f):
            return WaldTest(wald, float(special.chdtrc(count, wald)), count, None)
        ratio = wald / count
        return WaldTest(ratio, float(special.fdtrc(count, degrees, ratio)), count, degrees)

    def f_test(self, r_matrix: Any) -> WaldTest:
        """`wald_test` by the F distribution."""
        return self.wald_test(r_matrix, use_f=True)
