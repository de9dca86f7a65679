"""From a formula and a table to targets and regressors."""

from __future__ import annotations

import re
import sys
import warnings
from collections import ChainMap
from typing import Any

import numpy as np

from tapwise import _frames
from tapwise._extras import need

PER_ROW = ("weights", "groups", "times")


def caller_scope(depth: int = 1) -> ChainMap[str, Any]:
    """The variables that a formula may name: those of the function `depth` calls further out."""
    frame = sys._getframe(depth + 1)
    return ChainMap(dict(frame.f_locals), frame.f_globals)


def as_frame(data: Any) -> Any:
    """A pandas or Polars frame as it is; a dict of columns, or a record array, as a pandas one."""
    if _frames.library_of(data) != "numpy":
        return data
    if hasattr(data, "collect"):
        raise TypeError("data is a lazy frame; collect() it first")
    pd = need("pandas", "regression")
    return pd.DataFrame(data)


def rows_of(data: Any, subset: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The rows that `subset` picks: of the data, and of options that have a value for each."""
    data = as_frame(data)
    if subset is None:
        return data, options
    if _frames.library_of(data) == "pandas":
        rows = sys.modules["pandas"].Series(np.arange(len(data)), data.index).loc[subset].to_numpy()
    else:
        rows = np.arange(len(data))[subset]

    def picked(values: Any) -> Any:
        if not hasattr(values, "shape"):
            return [values[row] for row in rows]
        return getattr(values, "iloc", values)[rows]

    whole = [k for k in PER_ROW if np.shape(options.get(k, 0))[:1] == (len(data),)]
    return picked(data), options | {name: picked(options[name]) for name in whole}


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
        data, spec, options = as_frame(data), self.spec, {}
        if spec is None:
            spec = self.formula
        if isinstance(spec, str):  # in patsy's order, which statsmodels' users know
            formulaic = need("formulaic", "regression")
            names = {"__formulaic_variables_available__": list(data.columns)}
            spec = formulaic.Formula(spec, _ordering="none", _context=names)
            options["cluster_by"] = "numerical_factors"
        if not hasattr(spec, "lhs"):
            raise ValueError(f"the formula {self.formula!r} has no target; write it as 'y ~ x'")
        matrices = _evaluate(spec, _table(data, spec.rhs, spec.lhs), scope, **options)
        self.spec = matrices.model_spec
        found = self.columns | {name: value for name, value in given.items() if value is not None}
        for name in found.keys() & PER_ROW:
            if isinstance(found[name], str) and found[name] in data:
                found[name] = data[found[name]]
        return (
            given | found | {"endog": _like(data, matrices.lhs), "exog": _like(data, matrices.rhs)}
        )

    def regressors(self, data: Any, scope: Any) -> Any:
        data, spec = as_frame(data), self.spec.rhs
        return _like(data, _evaluate(spec, _table(data, spec), scope))


def _table(data: Any, rhs: Any, lhs: Any = None) -> Any:
    """The columns that the formula mentions, indexed by row number, in types that suit its use."""
    import pandas as pd

    def factors(side: Any) -> set[str]:
        return {factor.expr for term in getattr(side, "formula", side) for factor in term.factors}

    regressors = factors(rhs)
    every = regressors | factors(lhs or ())
    # Later rows must be of the first rows' kinds: formulaic would fill the columns with nonsense.
    kinds = {name: kind.value for name, (kind, _) in getattr(rhs, "encoder_state", {}).items()}
    dtypes = {"categorical": object, "numerical": float}
    columns = {}
    for name in data.columns:
        mention = re.compile(rf"(?<!\w){re.escape(str(name))}(?!\w)")
        if uses := {factor for factor in every if mention.search(factor)}:
            bare = uses == {name} and name in regressors
            as_levels = kinds.get(name) == "categorical" or any(u.startswith("C(") for u in uses)
            columns[name] = _retyped(_as_pandas(data[name], name), bare, as_levels)
            if name in kinds:
                columns[name] = columns[name].astype(dtypes[kinds[name]])
    return pd.DataFrame(columns, pd.RangeIndex(len(data)))


def _as_pandas(column: Any, name: Any) -> Any:
    import pandas as pd

    if len(column.shape) > 1:
        raise ValueError(f"data has several columns named {name!r}")
    if _frames.library_of(column) == "pandas":
        return column.reset_index(drop=True)
    if column.dtype == sys.modules["polars"].Enum:
        return pd.Series(pd.Categorical(column.to_numpy(), column.dtype.categories.to_list()))
    return pd.Series(column.to_numpy())


def _retyped(column: Any, bare: bool, as_levels: bool) -> Any:
    """Numbers become doubles, whose products cannot wrap round; text and bools are categories."""
    import pandas as pd

    kind = pd.api.types.infer_dtype(column)
    if kind == "empty":
        return pd.Series(np.full(len(column), np.nan))
    if kind == "string":
        return column.astype(object)
    if kind == "boolean" and bare:
        return column.astype(object).astype(pd.CategoricalDtype([False, True]))
    if kind == "integer" and as_levels:
        return column.astype("Int64")
    if kind in ("integer", "floating", "decimal", "mixed-integer-float") and not as_levels:
        return pd.Series(column.to_numpy(float, na_value=np.nan))
    return column


def _evaluate(spec: Any, table: Any, scope: Any, **options: Any) -> Any:
    """The matrices of the complete rows, indexed by their numbers."""
    import formulaic
    from formulaic.errors import DataMismatchWarning

    # A missing or a new category would otherwise pass for the reference level.
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            found = formulaic.model_matrix(spec, table, context=scope, na_action="drop", **options)
        except DataMismatchWarning as warning:
            raise ValueError(
                "the rows have a category that the model lacks; name every one from the start, "
                "as in C(x, levels=[...])"
            ) from warning
    # One missing value spoils all of a transform such as center(x).
    if hasattr(found, "lhs") and found.lhs.empty and 0 < len(table.dropna()) < len(table):
        return _evaluate(spec, table.dropna(), scope, **options)
    return found


def _like(data: Any, matrix: Any) -> Any:
    """The matrix as the kind of frame that `data` is, with NaN for its incomplete rows."""
    import pandas as pd

    frame = pd.DataFrame(matrix).reindex(pd.RangeIndex(len(data)))
    if _frames.library_of(data) == "polars":
        return sys.modules["polars"].DataFrame(
            {name: frame[name].to_numpy(float) for name in frame}
        )
    return frame.set_axis(data.index)
