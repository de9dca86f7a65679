"""A summary's parts by name: what is saved, as against the kernels' layout in lanes.h."""

from __future__ import annotations

import numpy as np

PARTS = ("factor", "residual_squares", "origin", "tallies")
TALLIES = 3


def _places(regressors: int, targets: int) -> dict[str, np.ndarray]:
    """Where each entry of each part lies in the summary; -1 for the zeros below the diagonal."""
    width = regressors + targets
    upper = np.triu_indices(regressors, m=width)
    factor = np.full((regressors, width), -1)
    factor[upper] = np.arange(len(upper[0]))
    rest = len(upper[0]) + np.arange(targets + width + TALLIES)
    return dict(zip(PARTS, [factor, *np.split(rest, [targets, targets + width])], strict=True))


def unpack(summary: np.ndarray, regressors: int, targets: int) -> dict[str, np.ndarray]:
    """The parts of a summary.

    "factor" is U with the pivots' energies on its diagonal, for the columns less their "origin".
    "tallies" holds the total weight, the discounted count of rows, and the count.
    """
    padded = np.append(summary, 0)
    return {name: padded[places] for name, places in _places(regressors, targets).items()}


def pack(parts: dict[str, np.ndarray], regressors: int, targets: int) -> np.ndarray:
    """The summary of parts, which may come from a damaged file."""
    pieces = []
    for name, places in _places(regressors, targets).items():
        part = parts[name]
        if part.shape != places.shape or part.dtype.kind != "f" or not np.isfinite(part).all():
            raise ValueError(f"{name} is not {places.shape} finite numbers")
        pieces.append(part[places >= 0])
    sums = [np.diagonal(parts["factor"]), parts["residual_squares"], parts["tallies"]]
    if (np.concatenate(sums) < 0).any():
        raise ValueError("a sum of squares or a count is negative")
    return np.concatenate(pieces, dtype=np.float64)


def select(summary: np.ndarray, regressors: int, targets: int, chosen: list[int]) -> np.ndarray:
    """The summary of the same rows for the chosen targets."""
    parts = unpack(summary, regressors, targets)
    columns = [*range(regressors), *(regressors + target for target in chosen)]
    parts["factor"], parts["origin"] = parts["factor"][:, columns], parts["origin"][columns]
    parts["residual_squares"] = parts["residual_squares"][chosen]
    return pack(parts, regressors, len(chosen))
