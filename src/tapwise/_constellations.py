"""Constellations: the usual ones by name, and what an equaliser needs to know of any."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._parameters import Setting, frozen
from tapwise._samples import as_numbers, convert

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_POINTS = 4096
_POINT_PADDING = 16  # as in csrc/equalizer/constellation.h


class Constellation(Setting):
    """Distinct points, or the name of a set of unit power."""

    def check(self, value: Any, channels: int | None) -> NDArray[Any]:
        if isinstance(value, str):
            value = _named_points(value)
        points = as_numbers(value, self.name, allow_complex=True)
        if points.ndim != 1 or not 2 <= len(points) <= MAX_POINTS:
            raise ValueError(
                f"{self.name} must list 2 to {MAX_POINTS:,} points, not shape {points.shape}"
            )
        points = convert(points, np.complex128)
        if not np.isfinite(points).all() or len(np.unique(points)) < len(points):
            raise ValueError(f"the points of {self.name} must be finite and distinct")
        # exp(1j * pi) is -1 only to rounding.
        is_real = abs(points.imag).max() <= 1e-12 * abs(points).max()
        return frozen(points.real, float) if is_real else frozen(points, complex)


def _named_points(name: str) -> NDArray[Any]:
    plain = re.sub("[-_ ]", "", name.lower())
    found = re.fullmatch(
        r"(\d{1,4})?(psk|pam|qam)(\d{1,4})?", {"bpsk": "2pam", "qpsk": "4qam"}.get(plain, plain)
    )
    count = int(found[1] or found[3]) if found and bool(found[1]) != bool(found[3]) else 0
    if not found or count < 2 or (found[2] == "qam" and math.isqrt(count) ** 2 != count):
        raise ValueError(
            f"no constellation is called {name!r}; give its points, or a name like "
            "'bpsk', 'qpsk', '8psk', '4pam' or '16qam' (square only)"
        )
    points: NDArray[Any]
    if found[2] == "psk":
        points = np.exp(2j * np.pi * np.arange(count) / count)
    else:
        side = math.isqrt(count) if found[2] == "qam" else count
        points = np.arange(1.0 - side, side, 2)
        if found[2] == "qam":
            points = np.add.outer(points, 1j * points).ravel()
    return points / np.sqrt(np.mean(abs(points) ** 2))


def kernel_table(points: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[np.float64]:
    """The `constellation` of csrc/equalizer/constellation.h."""
    squares = abs(points) ** 2
    power = squares.mean()
    modulus = np.mean(squares**2) / power
    gap = min(abs(points[i + 1 :] - points[i]).min() for i in range(len(points) - 1))
    axis = points[squares.argmax()] / np.sqrt(squares.max())
    flat = abs((points / axis).imag).max() < 1e-3 * gap

    # Outputs that fill the plane evenly miss their decisions by gap**2 / 6, and a line by half.
    open_eye, closed_eye = np.array([0.1, 0.14]) * gap**2 / (1 + flat)
    # At its solution the constant-modulus rule jitters by this much per unit of step.
    slope = (3 if flat else 2) * power - modulus
    jitter = np.mean(squares * (modulus - squares) ** 2) / (2 * max(slope, 1e-3 * power) * power)
    blind_step = 0.3 * open_eye / max(jitter, 0.3 * open_eye / 0.08)

    turns = _symmetry(points, gap)
    phases = max(128 // turns, 8) if dtype.kind == "c" else 1
    sides = [_grid_side(part, gap) for part in (points.real, points.imag)]
    is_grid = sides[0][0] * sides[1][0] == len(points)
    facts = [len(points), power, modulus, open_eye, closed_eye, blind_step]
    facts += [phases, 2 * np.pi / turns / phases, flat * axis.real, flat * axis.imag, is_grid]
    padded = np.pad(points, (0, _POINT_PADDING), mode="edge")
    return np.concatenate([facts, sides[0][1:], sides[1][1:], padded.real, padded.imag])


def _symmetry(points: NDArray[Any], gap: float) -> int:
    """How many turns of the plane leave the points as they are."""
    count = int(np.sum(abs(points) > gap / 4))
    for turns in range(count, 1, -1):
        turned = points * np.exp(2j * np.pi / turns) if count % turns == 0 else None
        if turned is not None and all(abs(points - point).min() < gap / 20 for point in turned):
            return turns
    return 1


def _grid_side(parts: NDArray[Any], gap: float) -> tuple[float, ...]:
    """Evenly spaced levels: their count (0 if there are none), ends, spacing and its inverse."""
    low, high, rounding = parts.min(), parts.max(), 1e-14 * max(abs(parts).max(), gap)
    count = 1 + int(np.sum(np.diff(np.sort(parts)) > rounding))
    spacing = (high - low) / (count - 1) if count > 1 else 1.0
    even = abs(np.round((parts - low) / spacing) * spacing + low - parts).max() <= rounding
    return count * even, low, high, spacing, 1 / spacing
