"""Brown, Durbin and Evans's (1975) tests for a change in a regression."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tapwise._extras import need
from tapwise.regression._numbers import check_alpha

# Beyond this many terms, the limiting form of Durbin's sum is within 1e-4 of it.
MAX_EXACT_TERMS = 10_000


class BreakTest(NamedTuple):
    """The outcome of a test for a change in the regression."""

    statistic: float
    pvalue: float
    break_date: Any
    """The time, index label or number of the first row after the likeliest change."""


def _normal_tail(x: float) -> float:
    return 0.5 * math.erfc(x / math.sqrt(2))


def cusum_pvalue(a: float) -> float:
    """The chance that Brownian motion on [0, 1] reaches either of the lines +-a (1 + 2 t)."""
    if a < 0.2:
        return 1.0
    # By reflection in both lines in turn; the first terms are the one-sided chance, doubled.
    chance = 2 * _normal_tail(3 * a)
    for j in range(1, 20):
        between = _normal_tail((2 * j - 3) * a) - _normal_tail((2 * j + 3) * a)
        chance -= 2 * (-1) ** j * math.exp(-4 * (j * a) ** 2) * between
    return min(chance, 1.0)


def squares_pvalue(c: float, residuals: int) -> float:
    """The chance that the CUSUM of squares strays by c from its line, on either side.

    Pairs of squares make it a sample of uniform order statistics (Durbin 1969), so an odd count
    lies halfway between its neighbours. The two sides are added, as in the published tables.
    """
    sizes = {residuals // 2 - 1, (residuals + 1) // 2 - 1}
    return min(2 * sum(_one_sided(c, n) for n in sizes) / len(sizes), 1.0)


def _one_sided(c: float, n: int) -> float:
    """The chance that the j-th of n sorted uniforms is below j / (n + 1) - c, for some j."""
    special = need("scipy.special", "regression")
    if n > MAX_EXACT_TERMS:
        return math.exp(-2 * (n + 2) * (c + 2 / (3 * n)) ** 2)
    # Summed over the last j at which that happens.
    j = np.arange(1, n + 1)
    j = j[j / (n + 1) > c]
    line = j / (n + 1) - c
    ways = -special.betaln(j + 1, n - j + 1) - math.log(n + 1)
    terms = np.exp(ways + j * np.log(line) + (n - j - 1) * np.log1p(-line))
    return float((1 / (n + 1) + c) * terms.sum())


def _critical(pvalue: Callable[[float], float], alpha: float, highest: float) -> float:
    brentq = need("scipy.optimize", "regression").brentq
    check_alpha(alpha)
    return 0.0 if pvalue(0) <= alpha else brentq(lambda x: pvalue(x) - alpha, 0, highest)


def cusum_coefficient(alpha: float) -> float:
    """To the three decimals of the published ones: 0.850 at 10%, 0.948 at 5%, 1.143 at 1%."""
    return round(_critical(cusum_pvalue, alpha, 20), 3)


def squares_margin(alpha: float, residuals: int) -> float:
    return _critical(lambda c: squares_pvalue(c, residuals), alpha, 1)


def likeliest_shift(residuals: np.ndarray) -> int:
    """Where a step in the mean of the residuals, from zero, is likeliest to begin.

    The path leaves its band well after the change, and is farthest out later still.
    """
    remaining = np.cumsum(residuals[::-1])[::-1]
    return int((remaining**2 / np.arange(len(residuals), 0, -1)).argmax())


def likeliest_rescaling(residuals: np.ndarray) -> int:
    """Where a step in their variance is likeliest to begin, with two or more on either side."""
    squares, before = residuals**2, np.arange(2, len(residuals) - 1)
    early, late = squares.cumsum()[before - 1], squares[::-1].cumsum()[::-1][before]
    after, floor = len(residuals) - before, 1e-12 * squares.mean() + 1e-300
    misfit = before * np.log(early / before + floor) + after * np.log(late / after + floor)
    return int(before[misfit.argmin()])
