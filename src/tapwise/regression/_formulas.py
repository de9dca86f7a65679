"""From a formula and a table to targets and regressors."""

from __future__ import annotations

import sys
import warnings
from collections import ChainMap
from typing import Any

import numpy as np

from tapwise._extras import need
from tapwise.regression import _frames

PER_ROW = ("weights", "groups", "times")


def caller_scope(depth: int = 1) -> ChainMap[str, Any]:
    """The variables that a formula may name: those of the function `depth` calls further out."""
    frame = sys._getframe(depth + 1)
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def rows_of(data: Any, subset: Any) -> Any:
    """The rows of a data frame, or of a dict of columns, that `subset` picks."""
    if _frames.library_of(data) == "numpy":
        data = need("pandas", "regression").DataFrame(data)
    if subset is None:
        return data
    if _frames.library_of(data) == "pandas":
        return data.loc[subset]
    return data.filter(subset) if np.asarray(subset).dtype == bool else data[subset]


class Terms:
    """A formula's terms with the levels and transforms of its first table, for later rows too.

    `columns` maps keywords such as "groups" to the columns that they named.
    """

    def __init__(self, formula: Any, options: dict[str, Any]) -> None:
        self.formula = formula
        self.spec: Any = None
        self.columns = {k: options[k] for k in PER_ROW if isinstance(options.get(k), str)}

    def arguments(self, data: Any, scope: Any, given: dict[str, Any]) -> dict[str, Any]:
        """`given`, with `endog`, `exog` and the columns that keywords name."""
        data, spec, options = rows_of(data, None), self.spec, {}
        if spec is None:
            spec = self.formula
        if isinstance(spec, str):  # in patsy's order, which statsmodels' users know
            formulaic = need("formulaic", "regression")
            names = {"__formulaic_variables_available__": list(data.columns)}
            spec = formulaic.Formula(spec, _ordering="none", _context=names)
            options["cluster_by"] = "numerical_factors"
        matrices = _evaluate(spec, data, scope, **options)
        if not hasattr(matrices, "lhs"):
            raise ValueError(f"the formula {self.formula!r} has no target; write it as 'y ~ x'")
        self.spec = matrices.model_spec
        found = self.columns | {name: value for name, value in given.items() if value is not None}
        for name in found.keys() & PER_ROW:
            if isinstance(found[name], str) and found[name] in data:
                found[name] = data[found[name]]
        return (
            given | found | {"endog": _like(data, matrices.lhs), "exog": _like(data, matrices.rhs)}
        )

    def regressors(self, data: Any, scope: Any) -> Any:
        data = rows_of(data, None)
        return _like(data, _evaluate(self.spec.rhs, data, scope))


def _evaluate(spec: Any, data: Any, scope: Any, **options: Any) -> Any:
    """The matrices of the complete rows, indexed by their numbers."""
    formulaic = need("formulaic", "regression")
    import pandas as pd
    from formulaic.errors import DataMismatchWarning

    if _frames.library_of(data) == "polars":
        table = pd.DataFrame({name: data[name].to_numpy() for name in data.columns})
    else:
        table = data.reset_index(drop=True)
    # A missing or a new category would otherwise pass for the reference level.
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            return formulaic.model_matrix(spec, table, context=scope, na_action="drop", **options)
        except DataMismatchWarning as warning:
            raise ValueError(
                "the rows have a category that the model lacks; name every one from the start, "
                "as in C(x, levels=[...])"
            ) from warning


def _like(data: Any, matrix: Any) -> Any:
    """The matrix as the kind of frame that `data` is, with NaN for its incomplete rows."""
    import pandas as pd

    frame = pd.DataFrame(matrix).reindex(pd.RangeIndex(len(data)))
    if _frames.library_of(data) == "polars":
        return sys.modules["polars"].DataFrame(
            {name: frame[name].to_numpy(float) for name in frame}
        )
    return frame.set_axis(data.index)
