"""What the rolling and the recursive models share: a sample, its windows and its design."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise.regression import _formulas, _jobs, _labels, _times
from tapwise.regression._design import Design
from tapwise.regression._numbers import cached
from tapwise.regression._sample import Sample
from tapwise.regression._windows import Windows

if TYPE_CHECKING:
    from typing_extensions import Self


class Model:
    formula: str | None = None
    window: Any = None
    _terms: Any = None
    _history = 0  # rows at the start of the sample that only fill the windows of later ones
    _constant_ruled_out = False  # by rows that are not in the sample

    def __init__(
        self, sample: Sample, missing: str, forgetting: Any, halflife: Any, workers: int
    ) -> None:
        self.missing, self.forgetting, self.halflife = missing, forgetting, halflife
        self._threads = _jobs.threads_for(workers)
        self._take(sample)

    @classmethod
    def _of_formula(cls, formula: str, data: Any, subset: Any, options: dict[str, Any]) -> Self:
        terms, scope = _formulas.Terms(formula, options), _formulas.caller_scope(2)
        data, options = _formulas.rows_of(data, subset, options)
        model = cls(**terms.arguments(data, scope, options))
        model.formula, model._terms = formula, terms
        return model

    def _take(self, sample: Sample) -> None:
        self._sample = sample
        self._shown = sample.take(slice(self._history, None)) if self._history else sample
        if self.missing == "raise":
            self._shown.refuse_missing()
        self._times, self._halvings = sample.times, 0.0
        if not (self.forgetting is self.halflife is self.window is sample.times is None):
            self._set_clock()

    def _set_clock(self) -> None:
        """Refuses bad times and rates at once; the rest of the layout can wait until it is used."""
        if self._times is None and any(map(_times.is_duration, (self.window, self.halflife))):
            self._times = _times.times_of_index(self._sample.index)
        if self._times is not None:
            self._windows = self._lay_windows()
        self._halvings = _times.halvings_per_tick(self.forgetting, self.halflife, self._times)

    @cached
    def _windows(self) -> Windows:
        return self._lay_windows()

    @cached
    def _design(self) -> Design:
        windows, weights, (x, y) = self._windows, self._sample.weights, self._columns()
        clock = windows.clock if self._halvings and _times.is_duration(self.halflife) else None
        if windows.places is not None:
            x, y, weights = (windows.arrange(each, self._threads) for each in (x, y, weights))
        return Design(x, y, weights, self._halvings, clock)

    def _lay_windows(self) -> Windows:
        raise NotImplementedError

    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The regressors and targets to fit."""
        return self._sample.x, self._sample.y

    def _read_sequel(self, endog: Any, exog: Any, **per_row: Any) -> Sample:
        if exog is None:
            if self._terms is None:
                raise TypeError("new rows need exog, unless the model came from a formula")
            arguments = self._terms.arguments(endog, _formulas.caller_scope(2), per_row)
            return self._shown.sequel(Sample.read(**arguments))
        return self._shown.sequel(Sample.read(endog, exog, **per_row))

    def _on(self, sample: Sample, history: int) -> Self:
        """The same model of other rows."""
        other = copy.copy(self)
        for name in ("_windows", "_design", "_given"):
            vars(other).pop(name, None)
        other._history = history
        other._take(sample)
        return other

    def _appended(self, sequel: Sample) -> Self:
        return self._on(self._sample.joined(sequel), self._history)

    def _after(self, history: Sample | None, sample: Sample) -> Self:
        if history is None:
            return self._on(sample, 0)
        return self._on(history.joined(sample), len(history.x))

    def _tail(self) -> Sample:
        """The rows that later windows could hold."""
        return self._sample.take(self._windows.still_needed())

    def _labels(self, kind: type[_labels.Labels]) -> _labels.Labels:
        sample = self._shown
        targets = sample.y_names or _labels.target_names(sample.y.shape[1])
        regressors = [] if sample.library == "numpy" else self.exog_names
        return kind(sample.library, sample.index, regressors, targets)

    @cached
    def _given(self) -> Design:
        """The design of the regressors as the user gave them."""
        return self._design

    @property
    def endog(self) -> np.ndarray:
        """The target, or a column for each."""
        y = _read_only(self._shown.y)
        return y[:, 0] if y.shape[1] == 1 else y

    @property
    def exog(self) -> np.ndarray:
        """The regressors."""
        return _read_only(self._shown.x)

    @property
    def const_idx(self) -> int | None:
        """The place of the constant column, if there is one."""
        return self._given.constant

    @property
    def k_constant(self) -> int:
        """1 if the regressors hold a constant, or combine to one; else 0."""
        return int(not self._constant_ruled_out and bool(self._given.spans_constant()))

    @property
    def exog_names(self) -> list[Any]:
        """The regressors' names."""
        sample = self._sample
        return list(sample.x_names or _labels.regressor_names(sample.x.shape[1], self.const_idx))

    @property
    def endog_names(self) -> Any:
        """The target's name, or a list of them."""
        names = self._sample.y_names or _labels.target_names(self._sample.y.shape[1])
        return names[0] if len(names) == 1 else list(names)


def _read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view
