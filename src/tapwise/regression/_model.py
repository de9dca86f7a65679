"""What the rolling and the recursive models share: a sample, its windows and its design."""

from __future__ import annotations

import copy
import sys
from collections import ChainMap
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._threads import thread_count
from tapwise.regression import _frames, _labels, _times
from tapwise.regression._design import Design
from tapwise.regression._sample import Sample
from tapwise.regression._windows import Windows

if TYPE_CHECKING:
    from typing_extensions import Self


class Model:
    formula: str | None = None
    _terms: Any = None

    def __init__(
        self, sample: Sample, missing: str, forgetting: Any, halflife: Any, workers: int
    ) -> None:
        self.missing, self.forgetting, self.halflife = missing, forgetting, halflife
        self._threads = 1 if type(workers) is int and workers == 1 else thread_count(workers)
        self._take(sample)

    def _take(self, sample: Sample) -> None:
        if self.missing == "raise":
            sample.refuse_missing()
        self._sample, times = sample, sample.times
        if times is None and self._needs_times():
            times = _times.times_of_index(sample.index)
        self._windows = windows = self._lay_windows(times)
        halvings = _times.halvings_per_tick(self.forgetting, self.halflife, times)
        clock = windows.clock if _times.is_duration(self.halflife) else None
        x, y = self._columns()
        self._design = Design(
            windows.arrange(x), windows.arrange(y), windows.arrange(sample.weights), halvings, clock
        )

    def _needs_times(self) -> bool:
        return _times.is_duration(self.halflife)

    def _lay_windows(self, times: np.ndarray | None) -> Windows:
        raise NotImplementedError

    def _columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The regressors and targets to fit."""
        return self._sample.x, self._sample.y

    def _followed_by(self, endog: Any, exog: Any, **per_row: Any) -> Self:
        if exog is None:
            if self._terms is None:
                raise TypeError("append needs exog, unless the model came from a formula")
            data = endog
            endog, exog, _ = evaluate_formula(self._terms, data, caller_scope(2))
            per_row = {name: column_of(data, value) for name, value in per_row.items()}
        later = Sample.read(endog, exog, **per_row)
        longer = copy.copy(self)
        longer._take(self._sample.followed_by(later))
        return longer

    def _labels(self, kind: type[_labels.Labels]) -> _labels.Labels:
        sample = self._sample
        targets = sample.y_names or _labels.target_names(sample.y.shape[1])
        return kind(sample.library, sample.index, self.exog_names, targets)

    @property
    def _given(self) -> Design:
        """The design of the regressors as the user gave them."""
        return self._design

    @property
    def endog(self) -> np.ndarray:
        """The target, or a column for each."""
        y = self._sample.y
        return y[:, 0] if y.shape[1] == 1 else y

    @property
    def exog(self) -> np.ndarray:
        """The regressors."""
        return self._sample.x

    @property
    def const_idx(self) -> int | None:
        """The place of the constant column, if there is one."""
        return self._given.constant

    @property
    def k_constant(self) -> int:
        """1 if the regressors hold a constant, or combine to one; else 0."""
        return int(self._given.spans_constant())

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


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """The choice that `value` is, in any case of letters."""
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def caller_scope(depth: int = 1) -> ChainMap[str, Any]:
    """The variables that a formula may name: those of the function `depth` calls further out."""
    frame = sys._getframe(depth + 1)
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def column_of(data: Any, value: Any) -> Any:
    """The column of `data` that `value` names, if it does; else `value`."""
    return data[value] if isinstance(value, str) and value in data else value


def rows_of(data: Any, subset: Any) -> Any:
    """The rows of a data frame, or of a dict of columns, that `subset` picks."""
    if _frames.library_of(data) == "numpy":
        import pandas as pd

        data = pd.DataFrame(data)
    if subset is None:
        return data
    if _frames.library_of(data) == "pandas":
        return data.loc[subset]
    return data.filter(subset) if np.asarray(subset).dtype == bool else data[subset]


def evaluate_formula(formula: Any, data: Any, scope: Any) -> tuple[Any, Any, Any]:
    """The targets and regressors, with every row of `data`; and the terms, for later rows."""
    import formulaic
    import pandas as pd

    data = rows_of(data, None)
    polars = _frames.library_of(data) == "polars"
    if polars:
        table = pd.DataFrame({name: data[name].to_numpy() for name in data.columns})
    else:
        table = data.reset_index(drop=True)
    # Dropping incomplete rows and putting them back as NaN also covers a missing category, which
    # would otherwise pass for the reference level.
    options = {"na_action": "drop"}
    if isinstance(formula, str):  # patsy's order of columns, which statsmodels' users know
        formula = formulaic.Formula(formula, _ordering="none")
        options["cluster_by"] = "numerical_factors"
    matrices = formulaic.model_matrix(formula, table, context=scope, **options)
    if not hasattr(matrices, "lhs"):
        raise ValueError(f"the formula {formula!r} has no target; write it as 'y ~ x'")
    sides = [pd.DataFrame(side).reindex(table.index) for side in (matrices.lhs, matrices.rhs)]
    if polars:
        frame = sys.modules["polars"].DataFrame
        sides = [frame({name: side[name].to_numpy(float) for name in side}) for side in sides]
    else:
        sides = [side.set_axis(data.index) for side in sides]
    return sides[0], sides[1], matrices.model_spec
