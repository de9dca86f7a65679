"""Printed tables of a recursive fit and of tests."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

    from tapwise.regression.recursive_ls import RecursiveLSResults

WIDTH = 78


class Summary:
    """Tables of results, which print as text and show as such in a notebook."""

    def __init__(self, title: str, blocks: list[list[str]]) -> None:
        rule = "=" * max(len(line) for block in blocks for line in block)
        lines = [title.center(len(rule)).rstrip(), rule]
        for block in blocks:
            lines += [*block, rule]
        self._text = "\n".join(lines)

    def as_text(self) -> str:
        return self._text

    def as_html(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def overview(results: RecursiveLSResults, first: int, model_name: str) -> list[str]:
    rows = results.model._sample.row_labels()[first:]
    return _two_columns(
        {
            "Dep. Variable": _one_line(results.model.endog_names),
            "Model": _one_line(model_name),
            "Sample": _one_line(rows[0]) if len(rows) else "",
            "to": _one_line(rows[-1]) if len(rows) else "",
            "Covariance Type": results.cov_type,
            "No. Observations": f"{results.nobs:.10g}",
        },
        {
            "Log Likelihood": _number(results.llf, 3),
            "R-squared": _number(results.rsquared, 3),
            "AIC": _number(results.aic, 3),
            "BIC": _number(results.bic, 3),
            "HQIC": _number(results.hqic, 3),
            "Scale": _number(results.scale, 3),
        },
    )


def estimates(
    labels: list[Any], numbers: list[np.ndarray], bounds: np.ndarray, alpha: float, letter: str
) -> list[str]:
    """`numbers` are the estimates, their errors, the statistics `letter`, and their p-values."""
    columns = {
        "coef": (numbers[0], 4),
        "std err": (numbers[1], 3),
        letter: (numbers[2], 3),
        f"P>|{letter}|": (numbers[3].round(3), 3),
        f"[{alpha / 2:g}": (bounds[:, 0], 3),
        f"{1 - alpha / 2:g}]": (bounds[:, 1], 3),
    }
    names = [_one_line(name) for name in labels]
    margin = max(WIDTH - 11 * len(columns), *map(len, names))
    lines = [" " * margin + "".join(f"{heading:>11}" for heading in columns)]
    lines.append("-" * len(lines[0]))
    for j, name in enumerate(names):
        cells = (_number(values[j], decimals) for values, decimals in columns.values())
        lines.append(name.ljust(margin) + "".join(f"{cell:>11}" for cell in cells))
    return lines


def diagnostics(results: RecursiveLSResults) -> list[str]:
    correlation = results.test_serial_correlation(lags=1).ravel()
    left = ["Ljung-Box (L1) (Q)", "Prob(Q)", "Heteroskedasticity (H)", "Prob(H) (two-sided)"]
    right = ["Jarque-Bera (JB)", "Prob(JB)", "Skew", "Kurtosis"]
    values = [*correlation, *results.test_heteroskedasticity()[0], *results.test_normality()[0]]
    cells = [_number(round(value, 2), 2) for value in values]
    return _two_columns(
        dict(zip(left, cells[:4], strict=True)), dict(zip(right, cells[4:], strict=True))
    )


def _two_columns(left: dict[str, str], right: dict[str, str]) -> list[str]:
    def cell(name: str, value: str) -> str:
        return f"{name}: {value.rjust(WIDTH // 2 - len(name) - 4)}"

    pairs = zip(left.items(), right.items(), strict=True)
    return [f"{cell(*first)}    {cell(*second)}" for first, second in pairs]


def _number(value: float, decimals: int) -> str:
    plain = value == 0 or 10.0**-decimals <= abs(value) < 1e4
    return f"{value:.{decimals}f}" if plain else f"{value:.3e}"


def _one_line(label: Any) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))
