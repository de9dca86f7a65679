"""Keeps a peer's attributes and a kernel's state in step.

The weights are a live array that each call reads and writes. Parameters are plain attributes;
writing one tells the bridge. The rest of the state lives in the kernel, and a `Mirror` shows it.
"""

from __future__ import annotations

import copyreg
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from tapwise._doubles import Array, as_double
from tapwise.dropin._bridge import Bridge, Engine


class Mirror:
    """An attribute that lives in the kernel.

    A value that is assigned, or an array that is handed out, waits in the instance's dict, where
    it hides this descriptor. The next call stores it in the kernel if it has changed.
    """

    def __init__(
        self,
        fetch: Callable[[Engine], Any],
        store: Callable[[Engine, Any], None] = lambda engine, value: None,
        derived: bool = False,
    ) -> None:
        self.fetch, self.store = fetch, store
        self.derived = derived  # from other mirrors, which hold the state more exactly

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Translated | None, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if instance._engine is None:
            raise AttributeError(self.name)
        value = self.fetch(instance._engine)
        if isinstance(value, np.ndarray):
            instance.__dict__.setdefault("_handed_out", {})[self.name] = value.copy()
            setattr(instance, self.name, value)
        return value


def scalars(engine: Engine, field: str) -> Array:
    """Return a field that holds numbers of the engine's dtype."""
    return engine.field(field).view(engine.dtype)


def set_scalars(engine: Engine, field: str, values: Any) -> None:
    engine.set_field(field, np.ascontiguousarray(values, engine.dtype).view(np.float64))


def vector_mirror(field: str) -> Mirror:
    return Mirror(lambda e: scalars(e, field), lambda e, values: set_scalars(e, field, values))


def rows_mirror(field: str, transposed: bool = False) -> Mirror:
    """Mirror a field that holds regressors, as rows or as columns."""

    def fetch(engine: Engine) -> Array:
        rows = scalars(engine, field).reshape(-1, *engine._weights_shape)
        return rows.T if transposed else rows

    return Mirror(fetch, lambda e, v: set_scalars(e, field, np.transpose(v) if transposed else v))


def memory_mirror(index: int, of_dtype: bool = False) -> Mirror:
    """Mirror a real in a rule's memory or, if `of_dtype`, the number that ends it."""

    def place(engine: Engine, memory: Array) -> Array:
        return memory[index:].view(engine.dtype) if of_dtype else memory[index:]

    def store(engine: Engine, value: Any) -> None:
        memory = engine.field("memory")
        memory[~np.isfinite(memory)] = 0
        place(engine, memory)[0] = value
        engine.set_field("memory", memory)

    return Mirror(lambda engine: place(engine, engine.field("memory"))[0], store)


class Translated(Bridge):
    """A peer's filter on one of the kernels."""

    _kernel: ClassVar[str]
    _direct: ClassVar[dict[str, str]] = {}  # attribute: the kernel parameter that it is
    _fixed: ClassVar[dict[str, float]] = {}  # parameters that no attribute sets
    _derived: ClassVar[tuple[str, ...]] = ()  # further attributes that `_parameters` reads
    _sizes: ClassVar[tuple[str, ...]] = ()  # parameters that only a new engine can change
    _slots: ClassVar[tuple[str, ...]] = ("w",)  # attributes that the bridge holds
    _mirrors: ClassVar[dict[str, Mirror]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Mirror)}
        cls._mirrors = {**cls._mirrors, **own}

    def _kernel_name(self) -> str:
        return self._kernel

    def _parameters(self) -> dict[str, Any]:
        return {**self._fixed, **{key: getattr(self, name) for name, key in self._direct.items()}}

    def _bring_in_step(self, is_complex: bool = False) -> Engine:
        """Return the engine, with the attributes' values in it; a complex one if need be."""
        weights = as_double(self.w)
        if weights.ndim != 1 or not len(weights):
            raise ValueError(f"w must be a vector of weights, but has shape {weights.shape}")
        engine = self._engine
        is_complex |= engine is not None and engine.dtype.kind == "c"
        weights = self._make_weights_live(weights, is_complex or weights.dtype.kind == "c")
        parameters = {name: float(value) for name, value in self._parameters().items()}
        build = (
            self._kernel_name(),
            weights.dtype,
            len(weights),
            *map(parameters.get, self._sizes),
        )
        if engine is None or build != self._build or engine.needs_restart(weights):
            engine = self._rebuild(build, parameters)
        else:
            engine.set_parameters(parameters)
        engine.read_from(weights)
        attributes = self.__dict__
        handed_out = attributes.pop("_handed_out", {})
        for name in [name for name in self._mirrors if name in attributes]:
            store, value = self._mirrors[name].store, attributes[name]
            if not (name in handed_out and np.array_equal(handed_out[name], value)):
                try:
                    store(engine, value)
                except ValueError as error:
                    raise ValueError(f"{name} does not suit this filter: {error}") from None
            del attributes[name]
        self._in_step = True
        return engine

    def _rebuild(self, build: tuple[Any, ...], parameters: dict[str, float]) -> Engine:
        engine = Engine(build[0], build[1], parameters, inputs=build[2])
        if self._engine is not None:
            self.__dict__.update(self._without_engine())
        watched = [*self._direct, *self._derived, *self._mirrors, "learning_rule", "predict"]
        self._attach(engine, self._direct, frozenset(watched))
        self._build = build
        return engine

    def _without_engine(self) -> dict[str, Any]:
        """Return the attributes from which a new engine would go on as this one does."""
        if self._engine is None:
            return dict(self.__dict__)
        state = {name: m.fetch(self._engine) for name, m in self._mirrors.items() if not m.derived}
        handed_out = self.__dict__.get("_handed_out", {})
        derived = {name: value for name, value in handed_out.items() if name not in state}
        return {**state, **self.__dict__, "_handed_out": derived}

    def __reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in self._slots} | self._without_engine()
        state.pop("_build", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)
