"""Saving for classes that follow scikit-learn's conventions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise._saving import FORMAT_VERSION, Saveable, _public_class, _public_name, rebuild

if TYPE_CHECKING:
    from numpy.typing import NDArray


class SaveableEstimator(Saveable):
    """Saves the constructor's parameters, and the attributes that `_learned` names.

    Those may be what JSON holds, arrays of numbers or of text, other saveable objects, or lists of
    saveable objects.
    """

    _learned: tuple[str, ...] = ()
    _optional: tuple[str, ...] = ()  # those that a fitted estimator may lack
    _derived: tuple[str, ...] = ()  # what `_resume` rebuilds

    def _export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        state: dict[str, NDArray[Any]] = {}
        own = vars(self)
        learned = {name: _pack(own[name], name, state) for name in self._learned if name in own}
        return {"parameters": _plain(self.get_params()), "learned": learned}, state  # type: ignore[attr-defined]

    def _restore(self, settings: dict[str, Any], state: dict[str, NDArray[Any]]) -> None:
        self.__init__(**settings["parameters"])  # type: ignore[misc]
        for name, packed in settings["learned"].items():
            if name not in self._learned:
                raise ValueError(f"it has unknown state, {name}")
            setattr(self, name, _unpack(packed, name, state))
        if settings["learned"] or state:
            for name in self._learned:
                if name not in settings["learned"] and name not in self._optional:
                    raise ValueError(f"it is fitted, but has no {name}")
            self._resume()

    def _resume(self) -> None:
        """Check loaded attributes, and rebuild what follows from them."""

    def _expect(self, name: str, valid: bool) -> None:
        if not valid:
            raise ValueError(f"its {name} is damaged, or does not suit the rest")

    def _expect_numbers(self, **shapes: tuple[int, ...]) -> None:
        """Those attributes, where present, must be finite doubles of these shapes."""
        for name in shapes.keys() & vars(self).keys():
            value = vars(self)[name]
            array = np.asarray(value)
            # Users assign to the public ones, in whatever type.
            usable = array.dtype == float if name.startswith("_") else array.dtype.kind in "iuf"
            usable &= isinstance(value, np.ndarray) or not (name.startswith("_") and shapes[name])
            self._expect(name, usable and array.shape == shapes[name] and np.isfinite(array).all())

    def _expect_counts(self, *names: str) -> None:
        for name in names:
            self._expect(name, type(vars(self)[name]) is int and 0 <= vars(self)[name] < 2**63)

    def _extra_attributes(self) -> dict[str, Any]:
        # Parameters are among these, so a pickle keeps even those that JSON cannot hold.
        own = self._learned + self._derived
        return {name: value for name, value in vars(self).items() if name not in own}


def _plain(value: Any) -> Any:
    """As JSON can hold it. Callbacks and random generators, which it cannot, become None."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else None


def _pack(value: Any, name: str, state: dict[str, NDArray[Any]]) -> dict[str, Any]:
    if isinstance(value, Saveable):
        settings, arrays = value._export()
        state.update({f"{name}.{key}": array for key, array in arrays.items()})
        return {"class": _public_name(type(value)), "settings": settings}
    if isinstance(value, list) and value and isinstance(value[0], Saveable):
        return {"list": [_pack(item, f"{name}.{i}", state) for i, item in enumerate(value)]}
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "O":
            return {"texts": value.tolist()}
        state[name] = value.copy()
        return {}
    return {"value": _plain(value)}


def _unpack(packed: dict[str, Any], name: str, state: dict[str, NDArray[Any]]) -> Any:
    if "class" in packed:
        prefix = f"{name}."
        arrays = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
        return rebuild(_public_class(packed["class"]), FORMAT_VERSION, packed["settings"], arrays)
    if "list" in packed:
        return [_unpack(item, f"{name}.{i}", state) for i, item in enumerate(packed["list"])]
    if "texts" in packed:
        return np.array(packed["texts"], dtype=object)
    return packed["value"] if "value" in packed else state[name].copy()
