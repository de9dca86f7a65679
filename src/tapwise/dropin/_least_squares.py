"""The peers' RLS, which holds an inverse correlation matrix, on the factored kernel."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tapwise._doubles import Array, as_double
from tapwise._rls import factor_of_inverse, inverse_of_factor
from tapwise.dropin._bridge import Engine
from tapwise.dropin._translated import Mirror, scalars, set_scalars

# At a spread of ten million in the peers' matrix, about half their digits are gone: the guard
# acts only from there. The regularization is adaptfilt's start; the others set their own.
RLS_PARAMETERS = {"regularization": 2.0, "windup_guard": 1e-7}
MAX_RLS_WEIGHTS = 1 << 14  # the matrix then takes 2 GiB

_GUARD_LEVELS = 5  # rows of the guard's state that real and complex filters share


def inverse_correlation(engine: Engine) -> Array:
    unit, energy = _triangle(engine)
    return inverse_of_factor(unit, energy, np.arange(len(energy)))


def set_inverse_correlation(engine: Engine, P: ArrayLike, reverse: bool = False) -> None:
    """Replace it, and keep the weights. A delay line holds them in `reverse`."""
    matrix, weights = as_double(P), scalars(engine, "weights")
    if matrix.shape != (len(weights),) * 2:
        raise ValueError(f"it must have shape {(len(weights),) * 2}, not {matrix.shape}")
    unit, energy = factor_of_inverse(matrix, np.arange(len(weights))[:: -1 if reverse else 1])
    guard = np.zeros((_GUARD_LEVELS, len(weights)))
    guard[1] = energy
    _set_factor(engine, (unit, energy, guard, 0))


def _triangle(engine: Engine) -> tuple[Array, Array]:
    energy = engine.field("energy")
    return scalars(engine, "unit").reshape(len(energy), -1)[:, :-1], energy


def _factor(engine: Engine) -> tuple[Any, ...]:
    unit, energy = _triangle(engine)
    guard = engine.field("guard").reshape(-1, len(energy))[:_GUARD_LEVELS]
    return unit, energy, guard, engine.field("phase")


def _set_factor(engine: Engine, factor: tuple[Any, ...]) -> None:
    unit, energy, levels, phase = factor
    set_scalars(engine, "unit", np.column_stack([unit, unit @ scalars(engine, "weights")]))
    engine.set_field("energy", energy)
    guard = np.zeros_like(engine.field("guard"))
    guard[: levels.size] = levels.ravel()
    engine.set_field("guard", guard)
    engine.set_field("phase", phase)


def rls_mirrors() -> tuple[Mirror, Mirror]:
    """Return mirrors of the factor, for exact copies, and of the matrix that users see."""
    return Mirror(_factor, _set_factor), Mirror(
        inverse_correlation, set_inverse_correlation, derived=True
    )
