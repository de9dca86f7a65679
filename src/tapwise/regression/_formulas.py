"""From a formula and a table to targets and regressors."""

from __future__ import annotations

import sys
from collections import ChainMap
from typing import Any

import numpy as np

from tapwise.regression import _frames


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
