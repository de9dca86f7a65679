"""The final fit of a recursive model, and the coefficients on the way to it."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise.regression._design import Fields
from tapwise.regression._numbers import Numbers, lazy, per_degree

if TYPE_CHECKING:
    from tapwise.regression.recursive_ls import RecursiveLS


class FinalNumbers(Numbers):
    """The fit of all the rows."""

    def __init__(self, model: RecursiveLS) -> None:
        super().__init__()
        self.model, self.design, self.constraints = model, model._design, model._constraints
        self.centred = bool(self.design.levels) and self.constraints is None
        self.discounted = bool(self.design.halvings)

    def compute(self, name: str) -> Fields:
        names: tuple[str, ...] = ("coefficients", "counts")
        if name not in names:
            names = ("deviations", "covariances", "pivots", "squares")
        return self.expand(self.design.fit_all(names, self.model._threads))

    def expand(self, fields: Fields) -> Fields:
        return fields if self.constraints is None else self.constraints.expand(fields)

    def spans_constant(self) -> bool:
        return bool(self.model.k_constant)

    @lazy
    def target_squares(self) -> np.ndarray:
        means = self.design.means_of(self.model._sample.y, None)
        return means.fit_all(("squares",))["squares"]

    def squares_about_mean(self) -> np.ndarray:
        return self.target_squares[:, 0]

    @lazy
    def uncentered_tss(self) -> np.ndarray:
        return (self.target_squares if self.constraints else self.field("squares")).sum(axis=1)

    @lazy
    def ess(self) -> np.ndarray:
        return self.tss - self.ssr if self.constraints else super().ess

    # The next three count the constant as a degree of freedom of the model, as statsmodels does.

    @lazy
    def df_model(self) -> np.ndarray:
        return self.rank

    @lazy
    def mse_total(self) -> np.ndarray:
        return per_degree(self.tss, self.nobs)

    @lazy
    def rsquared_adj(self) -> np.ndarray:
        return 1 - self.mse_resid / per_degree(self.tss, self.nobs - self.k_constant)

    @lazy
    def llf(self) -> np.ndarray:
        """The likelihood under a diffuse prior on the coefficients."""
        pivots = self.field("pivots")
        total = np.log(pivots[pivots > 0]).sum() + self.nobs * math.log(2 * math.pi)
        if self.constraints is not None:
            total += self.constraints.count * math.log(2 * math.pi)
            total += 2 * self.constraints.log_determinant
        return -0.5 * (total + self.df_resid * (np.log(self.mse_resid) + 1))


class CoefficientPaths:
    """The coefficients along the rows, by attribute or by key. Each is computed when first read.

    Attributes
    ----------
    filtered : ndarray, (K, N)
        From the rows up to each; NaN until they determine it.
    filtered_cov : ndarray, (K, K, N)
        Their covariances, at the noise variance of the whole sample.
    smoothed, smoothed_cov : ndarray
        The final estimates, repeated.
    """

    offset = 0

    def __init__(self, numbers: FinalNumbers) -> None:
        self._final = numbers

    def _path(self, name: str) -> Fields:
        model = self._final.model
        fields = model._windows.fit(model._design, (name,), threads=model._threads)
        return self._final.expand(fields)

    @cached_property
    def filtered(self) -> np.ndarray:
        return self._path("coefficients")["coefficients"][0]

    @cached_property
    def filtered_cov(self) -> np.ndarray:
        model, flat = self._final.model, self._path("covariances")["covariances"]
        flat *= self._final.mse_resid[0, 0]
        return flat.reshape(model.k_exog, model.k_exog, model.nobs)

    @cached_property
    def filtered_bse(self) -> np.ndarray:
        """(K, N): the roots of the diagonal of `filtered_cov`, without the rest of it."""
        fields = self._path("deviations" if self._final.constraints is None else "covariances")
        return fields["deviations"][0] * np.sqrt(self._final.mse_resid[0, 0])

    def _repeated(self, final: np.ndarray) -> np.ndarray:
        return np.broadcast_to(final[0], (*final.shape[1:-1], self._final.model.nobs))

    @property
    def smoothed(self) -> np.ndarray:
        return self._repeated(self._final.params)

    @property
    def smoothed_cov(self) -> np.ndarray:
        return self._repeated(self._final.covariances)

    def keys(self) -> list[str]:
        return ["filtered", "filtered_cov", "smoothed", "smoothed_cov", "offset"]

    def __getitem__(self, key: str) -> Any:
        if key not in self.keys():
            raise KeyError(key)
        return getattr(self, key)
