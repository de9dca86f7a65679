"""How the user's columns are ordered and scaled for the kernels, and the way back."""

from __future__ import annotations

import copy
from typing import TypeAlias

import numpy as np

from tapwise.regression import _factors, _jobs

# The kernels' reports by name, each (targets or 1, entries, fits); csrc/regression/api.h has them.
Fields: TypeAlias = dict[str, np.ndarray]

# Columns beyond this size, or its inverse, are rescaled so that their squares keep their digits.
SAFE_SIZE = 1e60
# The rows that are looked at before a whole column is.
GLANCE = 32
# A column of ones is within the regressors' span if they leave less than this share of it.
IN_SPAN = 1e-20


class Arrangement:
    """The kernels see column `order[i]` of x as their i-th, divided by its scale."""

    def __init__(
        self,
        count: int,
        levels: list[int],
        x_scale: np.ndarray | None = None,
        y_scale: np.ndarray | None = None,
    ) -> None:
        self.levels, self.x_scale, self.y_scale = len(levels), x_scale, y_scale
        self.constant = levels[0] if len(levels) == 1 else None
        self.moved = bool(levels) and levels[-1] >= len(levels)
        self.order = list(range(count))
        if self.moved:
            self.order = levels + [j for j in range(count) if j not in levels]

    def restore(self, fields: Fields, targets: list[int], robust: bool = False) -> Fields:
        """Reports in terms of the user's columns."""
        if not self.moved and self.x_scale is None and self.y_scale is None:
            return fields
        back, count = np.argsort(self.order), len(self.order)
        x_scale = np.ones(count) if self.x_scale is None else self.x_scale
        y_scale = np.ones((1, 1, 1)) if self.y_scale is None else self.y_scale[targets, None, None]
        with np.errstate(all="ignore"):
            spread = (y_scale if robust else np.ones((1, 1, 1))) / x_scale[:, None]
            both = (spread[:, :, None] * spread[:, None]).reshape(-1, count * count, 1)
            squares = np.where(abs(np.log10(y_scale)) < 140, y_scale**2, np.nan)
            rules = {
                "coefficients": (back, y_scale / x_scale[:, None]),
                "deviations": (back, abs(spread)),
                "covariances": ((back[:, None] * count + back).ravel(), both),
                "pivots": (back, x_scale[:, None] ** 2),
                "squares": (None, squares),
                "forecasts": (None, y_scale),
            }
            for name in fields.keys() & rules.keys():
                places, factor = rules[name]
                if self.moved and places is not None:
                    fields[name] = fields[name].take(places, axis=1)
                if (factor != 1).any():
                    fields[name] *= factor
        return fields


class Design(Arrangement):
    """A sample as the kernels take it. Targets that miss the same rows share a factor."""

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        halvings: float = 0,
        clock: np.ndarray | None = None,
    ) -> None:
        levels, x_scale = _inspect(x, with_levels=True)
        super().__init__(x.shape[1], levels, x_scale, _inspect(y, with_levels=False)[1])
        self.weights, self.halvings, self.clock = weights, halvings, clock
        self.given_y = y
        self.x = x if self.x_scale is None else x / self.x_scale
        self.y = y if self.y_scale is None else y / self.y_scale
        self.parts = target_parts(y)
        self._summary: np.ndarray | None = None  # of all the rows

    def table(self, targets: list[int]) -> _factors.Table:
        return _factors.Table(
            self.x,
            self.order,
            self.y,
            targets,
            self.levels,
            self.weights,
            self.halvings,
            self.clock,
        )

    def complete_rows(self) -> np.ndarray:
        """(rows, targets): whether nothing is missing."""
        complete = np.isfinite(self.x).all(axis=1)
        if self.weights is not None:
            complete &= np.isfinite(self.weights)
        return np.isfinite(self.y) & complete[:, None]

    def means_of(self, values: np.ndarray, weights: np.ndarray | None) -> Design:
        """The regression of `values` on a constant, over the same rows."""
        ones = np.broadcast_to(1.0, (len(self.x), 1))
        present = np.where(self.complete_rows(), values, np.nan)
        return Design(ones, present, weights, self.halvings, self.clock)

    def _summary_of_all(self, table: _factors.Table, threads: int) -> np.ndarray:
        if self._summary is None:
            rows, shape = table.rows, (table.regressors, table.targets, self.levels)
            if self.clock is None and rows * table.regressors**2 > _jobs.JOB_WORK // 16:
                self._summary = _jobs.summarize(
                    lambda *run: (table, *run), rows, shape, self.halvings, threads
                )
            else:
                self._summary = table.summarize(0, rows)
        return self._summary

    def fit_all(self, names: tuple[str, ...], threads: int = 1) -> Fields:
        """One fit of all the rows, for targets that miss the same ones."""
        (targets,) = self.parts
        table = self.table(targets)
        summary = self._summary_of_all(table, threads)
        return self.restore(table.solve(summary, _factors.Report(table, names, 1)), targets)

    def forecast(self, x: np.ndarray, known: int, threads: int) -> Fields:
        """The forecasts and leverages of other rows, from a fit of the first `known`."""
        source = self
        if known < len(self.x):
            source = copy.copy(self)
            source.x, source._summary = self.x[:known], None
        summary = source._summary_of_all(source.table([0]), threads)
        x = x if self.x_scale is None else x / self.x_scale
        table = _factors.Table(x, self.order, np.zeros((len(x), 1)), [0], self.levels)
        report = _factors.Report(table, ("forecasts", "leverages"), len(x))
        return self.restore(table.solve(summary, report), [0])

    def spans_constant(self) -> bool | None:
        """Whether some combination of the regressors is constant; None if the rows are too few."""
        if self.levels:
            return True
        # A few rows are nearly always enough to say no.
        for rows in (GLANCE + 2 * self.x.shape[1], len(self.x)):
            x, y = self.x[:rows], self.y[:rows]
            ones = np.where(np.isfinite(y).any(axis=1, keepdims=True), 1.0, np.nan)
            fit = Design(x, ones, self.weights).fit_all(("squares", "counts"))
            residual, explained, _ = fit["squares"][0, :, 0]
            if residual > IN_SPAN * explained:
                return False
        count, _, rank = fit["counts"][0, :, 0]
        return True if count > rank else None

    def constant_combination(self) -> np.ndarray:
        """The coefficients that give a column of ones, where `spans_constant`."""
        if self.levels:
            return np.isin(np.arange(len(self.order)), self.order[: self.levels]).astype(float)
        fit = Design(self.x, np.ones((len(self.x), 1)), self.weights).fit_all(("coefficients",))
        return fit["coefficients"][0, :, 0] / (1 if self.x_scale is None else self.x_scale)


def target_parts(y: np.ndarray) -> list[list[int]]:
    """The targets, grouped by which rows they miss."""
    if y.shape[1] == 1:
        return [[0]]
    present = np.isfinite(y)
    if present.all():
        return [list(range(y.shape[1]))]
    parts: dict[bytes, list[int]] = {}
    for target, pattern in enumerate(np.packbits(present, axis=0).T):
        parts.setdefault(pattern.tobytes(), []).append(target)
    return list(parts.values())


def join_parts(reports: list[Fields], parts: list[list[int]]) -> Fields:
    if len(parts) == 1:
        return reports[0]
    count, joined = sum(map(len, parts)), {}
    for name, first in reports[0].items():
        joined[name] = np.empty((count, *first.shape[1:]))
        for report, targets in zip(reports, parts, strict=True):
            joined[name][targets] = report[name]
    return joined


def _inspect(x: np.ndarray, with_levels: bool) -> tuple[list[int], np.ndarray | None]:
    """The columns that add up to a constant, and what to divide each column by (None for 1)."""
    lows, highs = _factors.ranges(x, GLANCE)
    levels: list[int] = []
    scales = {}
    for j, low in enumerate(lows):
        high = highs[j]
        if with_levels and not levels and not low < high:
            (low,), (high,) = _factors.ranges(x[:, j : j + 1], len(x))
            if low == high != 0:
                levels = [j]
                if low != 1:
                    scales[j] = low
                continue
        if not 1 / SAFE_SIZE < max(-low, high) < SAFE_SIZE:
            scales[j] = _power_of_two_near(x[:, j])
    if with_levels and not levels:
        levels = _full_dummies(
            x, [j for j, low in enumerate(lows) if not (low < 0 or highs[j] > 1)]
        )
    if not scales or all(scale == 1 for scale in scales.values()):
        return levels, None
    return levels, np.array([scales.get(j, 1.0) for j in range(x.shape[1])])


def _power_of_two_near(column: np.ndarray) -> float:
    """1, unless the column's usual size is unsafe. An outlier has no say in it."""
    sizes = abs(column[(column != 0) & np.isfinite(column)])
    usual = np.sort(sizes[:: len(sizes) // 1000 + 1])
    if not len(usual) or 1 / SAFE_SIZE < usual[len(usual) // 2] < SAFE_SIZE:
        return 1.0
    return float(np.ldexp(0.5, np.frexp(usual[len(usual) // 2])[1]))


def _full_dummies(x: np.ndarray, candidates: list[int]) -> list[int]:
    """Successive 0/1 columns of which exactly one is set in each row."""

    def is_dummy(column: np.ndarray) -> bool:
        return not ((column != 0) & (column != 1) & np.isfinite(column)).any()

    def known(columns: int | list[int]) -> np.ndarray:
        return np.where(np.isinf(x[:, columns]), np.nan, x[:, columns])

    dummies = [j for j in candidates if is_dummy(x[:GLANCE, j]) and is_dummy(x[:, j])]
    total, first = np.zeros(len(x) if dummies else 0), 0
    for last, j in enumerate(dummies):
        total += known(j)
        while (total > 1).any() and first <= last:
            total -= known(dummies[first])
            first += 1
        if last > first and not (total < 1).any():
            chosen = dummies[first : last + 1]
            # `total` is NaN wherever a column tried earlier was missing.
            if not (abs(known(chosen).sum(axis=1) - 1) > 0).any():
                return chosen
    return []
