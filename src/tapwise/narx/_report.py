"""A fitted model as a table, and its prediction as a plot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tapwise._extras import need
from tapwise.narx._record import Flags, Floats


def coefficient_table(
    outputs: Sequence[str], terms: Sequence[str], support: Flags, coef: Floats, errors: Floats
) -> str:
    """One block per output."""
    width = max(len(text) for text in [*terms, *(f"Terms of {name}[k]" for name in outputs)])
    blocks = []
    for name, used, values, spreads in zip(outputs, support, coef, errors, strict=True):
        head = f"{f'Terms of {name}[k]':<{width}}  {'Coefficient':>13}  {'Std. error':>10}"
        rows = [
            f"{terms[i]:<{width}}  {values[i]:>#13.6g}  {spreads[i]:>#10.3g}"
            for i in np.flatnonzero(used).tolist()
        ]
        blocks.append("\n".join([head, "-" * len(head), *rows]))
    return "\n\n".join(blocks)


def r_squared(measured: Floats, predicted: Floats, weights: Floats) -> float:
    """Over the rows that have both values. A constant output scores 1 if it is met, else 0."""
    known = np.isfinite(measured) & np.isfinite(predicted) & (weights > 0)
    if not known.any():
        return np.nan
    measured, predicted, weights = measured[known], predicted[known], weights[known]
    with np.errstate(over="ignore"):
        left = weights @ (measured - predicted) ** 2
    total = weights @ (measured - np.average(measured, weights=weights)) ** 2
    return float(1 - left / total) if total else float(left == 0)


def plot_prediction(
    outputs: Sequence[str], measured: Floats, predicted: Floats, label: str, axes: Any
) -> Any:
    """One panel per output; both arrays are (rows, outputs)."""
    if axes is None:
        pyplot = need("matplotlib.pyplot", "plot")
        size = (9, 1 + 2.2 * len(outputs))
        _, axes = pyplot.subplots(len(outputs), sharex=True, figsize=size, layout="constrained")
    panels = np.ravel(axes)
    if len(panels) != len(outputs):
        raise ValueError(f"ax must hold one Axes per output, {len(outputs)}, not {len(panels)}")
    for panel, name, truth, guess in zip(panels, outputs, measured.T, predicted.T, strict=True):
        panel.plot(truth, color="0.65", linewidth=2, label="measured")
        panel.plot(guess, linewidth=1, label=label)
        panel.set_ylabel(name, parse_math=False)
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    panels[-1].set_xlabel("sample")
    return axes
