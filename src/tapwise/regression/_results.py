"""The results that every kind of regression has, under statsmodels' names."""

from __future__ import annotations

import copy
from typing import Any

from tapwise.regression._labels import Labels, SingleLabels, places_of
from tapwise.regression._numbers import Numbers


class PerFit:
    """A statistic of `Numbers`, computed and labelled when it is first read."""

    def __init__(self, doc: str, source: str | None = None) -> None:
        self.__doc__, self.source = doc, source

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def label(self, labels: Labels, values: Any) -> Any:
        return labels.per_fit(values)

    def __get__(self, results: Results | None, owner: type | None = None) -> Any:
        if results is None:
            return self
        labels = results._labels
        value = self.label(labels, getattr(results._numbers, self.source or self.name))
        if not isinstance(labels, SingleLabels):
            vars(results)[self.name] = value
        return value


class PerCoefficient(PerFit):
    def label(self, labels: Labels, values: Any) -> Any:
        return labels.per_coefficient(values)


class Results:
    """Base of the results. Each is computed when it is asked for."""

    model: Any

    @property
    def _numbers(self) -> Numbers:
        raise NotImplementedError

    @property
    def _labels(self) -> Labels:
        raise NotImplementedError

    @property
    def param_names(self) -> list[Any]:
        """The regressors' names."""
        return self.model.exog_names

    params = PerCoefficient("The coefficients; NaN for any that the rows do not determine.")
    bse = PerCoefficient("The standard errors of the coefficients.")
    tvalues = PerCoefficient("The coefficients over their standard errors.")
    pvalues = PerCoefficient("Two-sided p-values of `tvalues`; Student's t if `use_t`.")

    nobs = PerFit("The rows used. Under forgetting, each counts for the share that it has left.")
    df_resid = PerFit("`nobs` less the rank of the regressors.")
    ssr = PerFit("The weighted sum of squared residuals.")
    ess = PerFit("The explained sum of squares: about the mean, if the model has a constant.")
    centered_tss = PerFit("The target's sum of squares about its mean.")
    uncentered_tss = PerFit("The target's sum of squares.")
    rsquared = PerFit("The share of the target explained; uncentred if there is no constant.")
    rsquared_adj = PerFit("`rsquared`, adjusted for the degrees of freedom.")
    mse_model = PerFit("`ess` per degree of freedom.")
    mse_resid = PerFit("`ssr` per degree of freedom: the estimate of the noise's variance.")
    mse_total = PerFit("The total sum of squares per degree of freedom.")

    @property
    def k_constant(self) -> int:
        """1 if the regressors hold a constant, or combine to one; else 0."""
        return self._numbers.k_constant

    @property
    def use_t(self) -> bool:
        """Whether p-values and intervals use Student's t, not the normal distribution."""
        return self._numbers.use_t

    def cov_params(self) -> Any:
        """The covariance matrix of the coefficients."""
        return self._labels.covariances(self._numbers.covariances)

    def conf_int(self, alpha: float = 0.05, cols: Any = None) -> Any:
        """Lower and upper bounds of the coefficients, at confidence `1 - alpha`.

        `cols` picks some of them, by place or by name.
        """
        labels, bounds = self._labels, self._numbers.intervals(alpha)
        if cols is not None:
            labels, names = copy.copy(labels), self.param_names
            places = places_of(cols, names)
            labels.regressors, bounds = [names[j] for j in places], bounds[:, places]
        return labels.intervals(bounds)


class WithFTest(Results):
    fvalue = PerFit("The F statistic for all coefficients but the constant being zero.")
    f_pvalue = PerFit("The p-value of `fvalue`.")


class WithLikelihood(Results):
    llf = PerFit("The Gaussian log-likelihood.")

    @property
    def aic(self) -> Any:
        """Akaike's information criterion."""
        return self.info_criteria("aic")

    @property
    def bic(self) -> Any:
        """Schwarz's information criterion."""
        return self.info_criteria("bic")

    def info_criteria(self, crit: str, dk_params: float = 0) -> Any:
        """The criterion "aic", "aicc", "bic" or "hqic", counting `dk_params` more parameters."""
        return self._labels.per_fit(self._numbers.criterion(crit, dk_params))
