"""The statistics of every window of a rolling model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise.regression._design import Design, Fields
from tapwise.regression._numbers import Numbers, lazy, quadratic_form

if TYPE_CHECKING:
    from tapwise.regression.rolling import RollingWLS


class RollingNumbers(Numbers):
    def __init__(self, model: RollingWLS, robust: bool, use_t: bool) -> None:
        super().__init__()
        self.model, self.design, self.robust, self.use_t = model, model._design, robust, use_t
        self.centred, self.discounted = bool(self.design.levels), bool(self.design.halvings)

    def fit(self, design: Design, names: tuple[str, ...], **options: Any) -> Fields:
        model = self.model
        options |= {"min_rows": model.min_nobs, "skip": model.missing == "skip"}
        options.setdefault("first", model._history)
        return model._windows.fit(design, names, threads=model._threads, **options)

    def compute(self, name: str) -> Fields:
        if name in ("coefficients", "forecasts"):
            return self.fit(self.design, (name,), lag=int(name == "forecasts"))
        names = {name, "squares", "counts"} - self.fields.keys()
        # One pass for the usual pair, standard errors and R-squared, while the first are cheap.
        if self.design.x.shape[1] <= 8 and not self.robust:
            names |= {"deviations"} - self.fields.keys()
        robust = self.robust and name in ("deviations", "covariances")
        return self.fit(self.design, tuple(names), robust=robust)

    @lazy
    def k_constant(self) -> int:
        return self.model.k_constant

    def squares_about_mean(self) -> np.ndarray:
        means = self.design.means_of(self.design.given_y, self.design.weights)
        return self.fit(means, ("squares",))["squares"][:, 0]

    @lazy
    def llf(self) -> np.ndarray:
        unweighted, weights = super().llf, self.design.weights
        if weights is None:
            return unweighted
        logs = self.design.means_of(
            np.log(np.where(weights > 0, weights, 1))[:, None], np.sign(weights)
        )
        return (
            unweighted + 0.5 * self.nobs * self.fit(logs, ("coefficients",))["coefficients"][:, 0]
        )

    @lazy
    def fvalue(self) -> np.ndarray:
        if not self.robust:
            return self.mse_model / self.mse_resid
        contrast = self._slopes()
        if not len(contrast):
            return np.full(self.ssr.shape, np.nan)
        slopes = np.moveaxis(self.params, -1, 1) @ contrast.T
        spread = contrast @ np.moveaxis(self.covariances, -1, 1) @ contrast.T
        return quadratic_form(spread, slopes) / len(contrast)

    def _slopes(self) -> np.ndarray:
        """Rows that give zero for coefficients which fit nothing but a constant."""
        identity = np.eye(self.params.shape[1])
        if not self.k_constant:
            return identity
        making_ones = self.design.constant_combination()
        largest = abs(making_ones).argmax()
        rows = identity - np.outer(making_ones / making_ones[largest], identity[largest])
        return np.delete(rows, largest, axis=0)

    @lazy
    def fittedvalues(self) -> np.ndarray:
        return self.own_rows[:, 0]

    @lazy
    def resid(self) -> np.ndarray:
        return self.own_rows[:, 1]

    @lazy
    def own_rows(self) -> np.ndarray:
        return self.fit(self.design, ("forecasts",))["forecasts"]

    @property
    def forecasts(self) -> np.ndarray:
        return self.field("forecasts")[:, 0]

    @property
    def forecasts_error(self) -> np.ndarray:
        return self.field("forecasts")[:, 1]

    @property
    def resid_recursive(self) -> np.ndarray:
        return self.field("forecasts")[:, 2]
