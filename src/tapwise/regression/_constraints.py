"""Linear constraints R b = q, met by solving them for some of the coefficients."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tapwise import _frames
from tapwise._extras import need
from tapwise._samples import as_numbers, convert
from tapwise.regression._design import Fields

NEGLIGIBLE = 1e-13


class Constraints:
    """The coefficients are `offset + basis @ free`.

    The constant's coefficient stays free if it can, so that the other columns are still centred.
    """

    def __init__(self, given: Any, names: list[Any], constant: int | None) -> None:
        matrix, values = read_equations(given, names)
        self.count, regressors = matrix.shape
        rows, solved = np.column_stack([matrix, values]), []
        sizes = abs(rows)
        self.log_determinant = 0.0
        for i, row in enumerate(rows):
            row[abs(row) <= NEGLIGIBLE * sizes[i]] = 0
            choice = abs(row[:-1])
            if not choice.any():
                fault = "contradicts" if row[-1] else "follows from"
                raise ValueError(f"constraint {i + 1} {fault} those before it")
            if constant is not None and np.count_nonzero(choice) > 1:
                choice[constant] = 0
            pivot = int(choice.argmax())
            solved.append(pivot)
            self.log_determinant += np.log(choice[pivot])
            row /= row[pivot]
            change = np.outer(rows[:, pivot] * (np.arange(self.count) != i), row)
            rows -= change
            sizes += abs(change)
        free = [j for j in range(regressors) if j not in solved]
        if not free:
            raise ValueError("the constraints leave no coefficient to estimate")
        self.basis, self.offset = np.eye(regressors)[:, free], np.zeros(regressors)
        self.basis[solved], self.offset[solved] = -rows[:, free], rows[:, -1]

    def reduce(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(invalid="ignore"):
            missing = 0 * x.sum(axis=1, keepdims=True)
            return x @ self.basis + missing, y - x @ self.offset[:, None]

    def expand(self, fields: Fields) -> Fields:
        """Reports on the free coefficients, turned into reports on all."""
        if "coefficients" in fields:
            fields["coefficients"] = (
                product(self.basis, fields["coefficients"]) + self.offset[:, None]
            )
        if "covariances" in fields:
            (k, free), fits = self.basis.shape, fields["covariances"].shape[-1]
            half = product(self.basis, fields["covariances"].reshape(free, free, fits))
            whole = product(self.basis, half.swapaxes(0, 1))
            fields["covariances"] = whole.reshape(1, k * k, fits)
            fields["deviations"] = np.sqrt(np.maximum(whole[range(k), range(k)], 0))[None]
        return fields


def product(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """matrix @ values, where a NaN spreads only through entries that are not zero."""
    unknown = np.isnan(values)
    return np.where((matrix != 0) @ unknown, np.nan, matrix @ np.where(unknown, 0, values))


def _parse(given: Any, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Names are swapped for plain ones first, since they may hold spaces, signs or brackets."""
    constraints = need("formulaic.utils.constraints", "regression")
    known = [name for name in names if name and not re.fullmatch(r"[\d.]+", name)]
    choices = "|".join(map(re.escape, sorted(known, key=len, reverse=True))) or "(?!)"

    def plain(match: re.Match[str]) -> str:
        if names.count(match[1]) > 1:
            raise ValueError(f"several regressors are named {match[1]!r}; pass a matrix instead")
        return f" _{names.index(match[1])}_ "

    def swapped(text: str) -> str:
        text = re.sub(rf"(?<![\w.])`?({choices})`?(?!\w)", plain, text)
        # formulaic would take 1e-3 for a name.
        return re.sub(
            r"[\d.]+[eE][-+]?\d+", lambda m: np.format_float_positional(float(m[0]), trim="0"), text
        )

    if isinstance(given, dict):
        spec: Any = {swapped(text): value for text, value in given.items()}
    else:
        spec = swapped(given if isinstance(given, str) else ",".join(given))
    try:
        parsed = constraints.LinearConstraints.from_spec(
            spec, [f"_{j}_" for j in range(len(names))]
        )
    except KeyError as error:
        raise ValueError(f"{error} is not among the regressors, {names}") from None
    return parsed.constraint_matrix, parsed.constraint_values


def read_equations(given: Any, names: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """R and q of R b = q, from equations in the regressors' names, from R, or from (R, q)."""
    listed = isinstance(given, (list, tuple)) and all(isinstance(part, str) for part in given)
    if isinstance(given, (str, dict)) or listed:
        given = _parse(given, [str(name) for name in names])
    paired = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 0
    left, right = given if paired else (given, 0)
    matrix = np.atleast_2d(
        _frames.per_regressor(_frames.read(left, "constraints"), "constraints", names)
    )
    values = convert(as_numbers(right, "constraints"), np.float64).reshape(-1)
    if matrix.shape[1:] != (len(names),) or len(values) not in (1, len(matrix)):
        raise ValueError(
            f"constraints (R, q) need {len(names)} columns in R and a value in q for each row, "
            f"not shapes {matrix.shape} and {values.shape}"
        )
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("constraints must be finite")
    return matrix, np.broadcast_to(values, len(matrix))
