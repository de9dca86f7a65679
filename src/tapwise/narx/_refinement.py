"""Fitting the coefficients to the error of the free run."""

from __future__ import annotations

import numpy as np

from tapwise._extras import need
from tapwise._results import DivergenceError
from tapwise.narx._equations import Equations
from tapwise.narx._record import Floats, Record

_FAILED = 1e100  # the error norm reported for a run that blows up
_FEEDBACK_SHARES = (0.999, 0.99, 0.95, 0.9, 0.8, 0.6, 0.3, 0.0)
_BLOCK = 2048  # rows per QR step, which then works within the cache


def refine(equations: Equations, record: Record, coef: Floats) -> tuple[Floats, Floats]:
    """Minimise the simulation error; return the coefficients and their standard errors.

    A start that blows up has no error to descend, so its feedback is weakened first. With none
    at all, every run is bounded.
    """
    problem = _Problem(equations, record)
    if problem.error_norm(coef) == _FAILED:
        weaker = (np.where(equations.feeds_back, share * coef, coef) for share in _FEEDBACK_SHARES)
        coef = min(weaker, key=problem.error_norm)
    coef = problem.solve(coef)
    return coef, problem.standard_errors(coef)


class _Problem:
    """The simulation error as a least-squares problem with one row per coefficient.

    An optimiser sees the errors e and their Jacobian J only through e'e, J'e and J'J.
    The triangular factor of [e, J] has the same three, whatever the number of samples.
    """

    def __init__(self, equations: Equations, record: Record) -> None:
        measured = record.outputs
        known = np.isfinite(measured)
        # Each output counts alike, whatever its unit.
        spread = np.std(measured, axis=1, keepdims=True, where=known)
        self._scale = known * np.sqrt(record.weights / record.weights.max())
        self._scale /= np.where(spread > 0, spread, 1)
        self._measured = np.where(known, measured, 0)
        self._equations, self._record = equations, record
        self._given = record.opening(equations.delay)
        self._simulated_at = self._factored_at = b"none"

    def solve(self, coef: Floats) -> Floats:
        least_squares = need("scipy.optimize", "scipy").least_squares
        if self.error_norm(coef) in (0, _FAILED) or not len(coef):
            return coef
        first = np.eye(1, len(coef) + 1)[0]
        return least_squares(
            lambda trial: first * self.error_norm(trial),
            coef,
            lambda trial: self._factor(trial)[:, 1:],
            method="lm",
            x_scale="jac",
        ).x

    def error_norm(self, coef: Floats) -> float:
        if coef.tobytes() != self._simulated_at:
            self._simulated_at = coef.tobytes()
            try:
                self._signals = self._record.signals.copy()
                skipped = self._equations.simulate(np.array(coef), self._signals, self._given)
            except DivergenceError:
                self._norm = _FAILED
            else:
                self._made = ~(skipped | self._given)
                run = np.where(self._made, self._signals[: len(self._made)], self._measured)
                with np.errstate(over="ignore"):
                    self._errors = (run - self._measured) * self._scale
                    self._norm = min(float(np.linalg.norm(self._errors)), _FAILED)
        return self._norm

    def standard_errors(self, coef: Floats) -> Floats:
        slopes = self._factor(coef)[:, 1:]
        freedom = np.count_nonzero(self._made * self._scale) - len(coef)
        sizes = np.linalg.norm(slopes, axis=0)
        if freedom <= 0 or not sizes.all():
            return np.full(len(coef), np.nan)
        inverse = np.linalg.pinv(slopes / sizes)
        return np.linalg.norm(inverse, axis=1) / sizes * self._norm / np.sqrt(freedom)

    def _factor(self, coef: Floats) -> Floats:
        self.error_norm(coef)
        if self._factored_at != self._simulated_at:
            self._factored_at = self._simulated_at
            jacobian = self._equations.jacobian(coef, self._signals, self._made)
            jacobian *= self._scale[..., None]
            slopes, errors = jacobian.reshape(self._errors.size, -1), self._errors.ravel()
            triangle = np.zeros((len(coef) + 1,) * 2)
            for start in range(0, len(errors), _BLOCK):
                rows = slice(start, start + _BLOCK)
                block = np.column_stack([errors[rows], slopes[rows]])
                triangle[:] = np.linalg.qr(np.vstack([triangle, block]), mode="r")
            if not np.isfinite(triangle).all():
                # A chaotic run is bounded, but its derivatives are not: stop here.
                triangle = np.zeros_like(triangle)
            self._triangle = -triangle if triangle[0, 0] < 0 else triangle
        return self._triangle
