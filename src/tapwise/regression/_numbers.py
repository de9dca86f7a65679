"""The statistics of least-squares fits, as arrays with the target first and the fit last."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from tapwise._extras import need
from tapwise.regression._design import Fields

T = TypeVar("T")


class _Cached:
    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = self.compute(instance)
        setattr(instance, self.name, value)
        return value


def cached(compute: Callable[[Any], T]) -> T:
    """A cached property. Before Python 3.12, functools' makes all instances share one lock."""
    return _Cached(compute)  # type: ignore[return-value]


def lazy(compute: Callable[[Any], T]) -> T:
    """A cached property. What has too few rows to be defined is NaN, without a warning."""

    @wraps(compute)
    def quietly(instance: Any) -> T:
        with np.errstate(all="ignore"):
            return compute(instance)

    return cached(quietly)


class Numbers:
    """Derives every statistic from the kernels' reports, which a subclass supplies on demand."""

    centred: bool  # whether the reports' explained squares are about the mean
    robust = False
    discounted = False
    use_t = False

    def __init__(self) -> None:
        self.fields: Fields = {}

    def compute(self, name: str) -> Fields:
        """That report, and any others that come cheaply with it."""
        raise NotImplementedError

    def spans_constant(self) -> bool:
        raise NotImplementedError

    def squares_about_mean(self) -> np.ndarray:
        """Asked for only if the reports are not centred."""
        raise NotImplementedError

    def field(self, name: str) -> np.ndarray:
        if name not in self.fields:
            self.fields = self.compute(name) | self.fields
        return self.fields[name]

    @property
    def params(self) -> np.ndarray:
        return self.field("coefficients")

    @property
    def ssr(self) -> np.ndarray:
        return self.field("squares")[:, 0]

    @lazy
    def k_constant(self) -> int:
        return int(self.centred or self.spans_constant())

    @lazy
    def nobs(self) -> np.ndarray:
        counts = self.field("counts")
        return counts[:, 1] if self.discounted else counts[:, 0].astype(np.int64)

    @lazy
    def rank(self) -> np.ndarray:
        return self.field("counts")[:, 2].astype(np.int64)

    @lazy
    def df_model(self) -> np.ndarray:
        return np.maximum(self.rank - self.k_constant, 0)

    @lazy
    def df_resid(self) -> np.ndarray:
        return self.nobs - self.rank

    @lazy
    def centered_tss(self) -> np.ndarray:
        if self.centred:
            return self.ssr + self.field("squares")[:, 1]
        return self.squares_about_mean() + 0 * self.ssr

    @lazy
    def uncentered_tss(self) -> np.ndarray:
        return self.field("squares").sum(axis=1)

    @lazy
    def tss(self) -> np.ndarray:
        return self.centered_tss if self.k_constant else self.uncentered_tss

    @lazy
    def ess(self) -> np.ndarray:
        if self.centred == bool(self.k_constant):
            return self.field("squares")[:, 1]
        return self.tss - self.ssr

    @lazy
    def rsquared(self) -> np.ndarray:
        return self.ess / self.tss

    @lazy
    def rsquared_adj(self) -> np.ndarray:
        return 1 - self.mse_resid / self.mse_total

    @lazy
    def mse_model(self) -> np.ndarray:
        return per_degree(self.ess, self.df_model)

    @lazy
    def mse_resid(self) -> np.ndarray:
        return per_degree(self.ssr, self.df_resid)

    @lazy
    def mse_total(self) -> np.ndarray:
        return per_degree(self.tss, self.nobs - self.k_constant)

    @lazy
    def variance_factor(self) -> np.ndarray:
        """What the reported covariances are multiplied by."""
        return np.where(self.df_resid > 0, 1.0, np.nan) if self.robust else self.mse_resid

    @lazy
    def bse(self) -> np.ndarray:
        return self.field("deviations") * np.sqrt(self.variance_factor)[:, None]

    @lazy
    def covariances(self) -> np.ndarray:
        flat = self.field("covariances") * self.variance_factor[:, None]
        del self.fields["covariances"]  # the largest array of all is kept only once
        k = self.params.shape[1]
        return flat.reshape(len(flat), k, k, flat.shape[-1])

    @lazy
    def tvalues(self) -> np.ndarray:
        return self.params / self.bse

    @property
    def t_degrees(self) -> np.ndarray | None:
        return self.df_resid[:, None] if self.use_t else None

    @lazy
    def pvalues(self) -> np.ndarray:
        return two_sided(self.tvalues, self.t_degrees)

    def intervals(self, alpha: float) -> np.ndarray:
        margin = self.bse * half_width(alpha, self.t_degrees)
        return np.stack([self.params - margin, self.params + margin], axis=2)

    @lazy
    def fvalue(self) -> np.ndarray:
        return self.mse_model / self.mse_resid

    @lazy
    def f_pvalue(self) -> np.ndarray:
        special = need("scipy.special", "regression")
        return special.fdtrc(self.df_model, self.df_resid, self.fvalue)

    @lazy
    def llf(self) -> np.ndarray:
        return -0.5 * self.nobs * (np.log(2 * np.pi * self.ssr / self.nobs) + 1)

    def criterion(self, name: str, extra_parameters: float = 0) -> np.ndarray:
        with np.errstate(all="ignore"):
            count, nobs = self.rank + extra_parameters, self.nobs
            penalties = {
                "aic": lambda: 2,
                "bic": lambda: np.log(nobs),
                "hqic": lambda: 2 * np.log(np.log(nobs)),
                "aicc": lambda: 2 * per_degree(nobs, nobs - count - 1),
            }
            if name.lower() not in penalties:
                raise ValueError(f"the criterion must be one of {list(penalties)}, not {name!r}")
            return count * penalties[name.lower()]() - 2 * self.llf


def per_degree(squares: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return squares / np.where(degrees > 0, degrees, np.nan)


def check_alpha(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")


def two_sided(statistic: np.ndarray, degrees: Any) -> np.ndarray:
    """The p-value under Student's t or, for `degrees` of None, the normal distribution."""
    special = need("scipy.special", "regression")
    low = -abs(statistic)
    return 2 * (special.ndtr(low) if degrees is None else special.stdtr(degrees, low))


def half_width(alpha: float, degrees: Any = None) -> Any:
    """Of an interval of confidence `1 - alpha` under that distribution, in standard errors."""
    special = need("scipy.special", "regression")
    check_alpha(alpha)
    if degrees is None:
        return -special.ndtri(alpha / 2)
    distinct, where = np.unique(degrees, return_inverse=True)
    return -special.stdtrit(distinct, alpha / 2)[where].reshape(np.shape(degrees))


def quadratic_form(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """v' inv(A) v for each pair; NaN where A is not finite or is singular."""
    sizes = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    scaled = matrices / sizes[..., None] / sizes[..., None, :]
    usable = np.isfinite(scaled).all(axis=(-2, -1))
    values, bases = np.linalg.eigh(scaled[usable])
    parts = np.einsum("nij,ni->nj", bases, (vectors / sizes)[usable])
    result = np.full(usable.shape, np.nan)
    result[usable] = np.where(values[:, 0] > 1e-14, (parts**2 / values).sum(axis=1), np.nan)
    return result
