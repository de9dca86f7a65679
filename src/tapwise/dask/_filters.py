"""Filters over Dask arrays: blocks of channels side by side, each one's state handed along time."""

from __future__ import annotations

import copy
from itertools import pairwise
from operator import getitem
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tapwise._equalizer import Equalizer
from tapwise._filter import Filter
from tapwise._samples import as_numbers
from tapwise._saving import FORMAT_VERSION, rebuild
from tapwise._tones import HumCanceller

if TYPE_CHECKING:
    from dask.array import Array
    from dask.delayed import Delayed


class LazyResult(NamedTuple):
    """A filter's output and error as Dask arrays, and the filter as it is after them."""

    output: Array
    error: Array
    filter: Delayed


def process(f: Filter | HumCanceller, x: Any, d: Any = None, adapt: Any = True) -> LazyResult:
    """``f.process(x, d, adapt)`` for arrays too large for one machine. `f` itself is not changed.

    Blocks of channels run in parallel. Along time, each block starts from the state that the one
    before it left.

    Parameters
    ----------
    f : Filter or HumCanceller
        Where to start from. A `HumCanceller` takes no `d`.
    x, d : dask.array.Array or array_like
        Shaped as for `f.process`. The first that is a Dask collection sets the blocks of time, and
        the first that has an axis of channels sets those of the channels.
    adapt : bool or array of bool
        Whether to learn, for all samples or for each.

    Returns
    -------
    LazyResult
        Compute the parts that you need in one call of `dask.compute`, so that they share the work.

    Examples
    --------
    >>> import dask.array as da, numpy as np, tapwise as tw
    >>> x = da.random.default_rng(0).normal(size=(4000, 6), chunks=(1000, 2))
    >>> lazy = tw.dask.process(tw.NLMS(1, channels=6), x, x * np.arange(6))
    >>> lazy.filter.compute().weights.ravel().round(6)
    array([0., 1., 2., 3., 4., 5.])
    """
    import dask.array as da
    from dask.base import tokenize
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    kernel = _kernel_of(f)
    if (d is None) != isinstance(f, HumCanceller):
        raise TypeError(f"{type(f).__name__} takes {'a' if d is None else 'no'} desired signal, d")
    arrays, banked, chunks = _aligned(kernel, x, d, adapt)
    name = f"tapwise-{tokenize(type(f), f._export(), *arrays)}"
    step, after, final = f"process-{name}", f"state-{name}", f"filter-{name}"
    edges = np.cumsum([0, *chunks[1]]).tolist() if kernel.channels else [0, 1]

    starts = _split(f, edges) if len(edges) > 2 else [copy.copy(f)]
    tasks: dict[Any, Any] = {}
    for j, start in enumerate(starts):
        tasks[after, -1, j] = start
        for i in range(len(chunks[0])):
            blocks = [
                (a.name, i, *[j] * own, *[0] * (a.ndim - 1 - own))
                for a, own in zip(arrays, banked, strict=True)
            ]
            first = edges[j] if len(starts) > 1 else None
            tasks[step, i, j] = (_process_block, (after, i - 1, j), first, *blocks)
            tasks[after, i, j] = (getitem, (step, i, j), 2)
    graph = HighLevelGraph.from_collections(step, tasks, dependencies=arrays)  # type: ignore[arg-type]

    def with_layer(layer: str, new_tasks: dict[Any, Any]) -> Any:
        return HighLevelGraph(
            {**graph.layers, layer: new_tasks}, {**graph.dependencies, layer: {step}}
        )

    def result(layer: str, which: int) -> Array:
        picks = {
            (layer, *index): (getitem, (step, *(*index, 0)[:2]), which)
            for index in np.ndindex(*map(len, chunks))
        }
        return da.Array(with_layer(layer, picks), layer, chunks, dtype=kernel.dtype)

    ends = [(after, len(chunks[0]) - 1, j) for j in range(len(starts))]
    joined = Delayed(final, with_layer(final, {final: (_join, copy.copy(f), ends)}))
    return LazyResult(result(f"output-{name}", 0), result(f"error-{name}", 1), joined)


def _kernel_of(f: Any) -> Filter:
    if isinstance(f, HumCanceller):
        return f._kernel
    if not isinstance(f, Filter) or isinstance(f, Equalizer):
        raise TypeError(
            f"f must be a filter with one output per sample, such as NLMS, not {type(f).__name__}"
        )
    return f


def _aligned(
    f: Filter, x: Any, d: Any, adapt: Any
) -> tuple[list[Array], list[bool], tuple[tuple[int, ...], ...]]:
    """The arguments in matching blocks, whether each has channels, and the outputs' blocks."""
    import dask
    import dask.array as da

    def shape_alone(array: Any) -> Any:
        return np.broadcast_to(np.zeros((), array.dtype), array.shape)

    arrays = [_as_array(x, "x", f)]
    arrays[0] = arrays[0].reshape(f._layout.inputs_from(shape_alone(arrays[0])).shape)
    count = len(arrays[0])
    banked = [arrays[0].ndim > 1 + (f.inputs is not None)]
    if d is not None:
        targets = _as_array(d, "d", f)
        arrays.append(targets.reshape(f._layout.targets_from(shape_alone(targets), count).shape))
        banked.append(arrays[1].ndim > 1)
    mask = _as_array(adapt, "adapt", f)
    if mask.shape not in ((), (count,), (count, 1)):
        raise ValueError(f"adapt must be a bool or have shape ({count},), not {mask.shape}")
    arrays.append(mask.reshape(count) if mask.ndim else mask)
    banked.append(False)

    lazy = [
        (a, own)
        for a, own in zip(arrays, banked, strict=True)
        if dask.is_dask_collection(a) and a.ndim
    ]
    times = lazy[0][0].chunks[0] if lazy else (count,)
    channels = next((a.chunks[1] for a, own in lazy if own), (f.channels,))
    channels = tuple(size for size in channels if size != 0)
    if not mask.ndim:
        arrays[-1] = da.broadcast_to(mask, (count,), chunks=(times,))
    blocks = []
    for array, own in zip(arrays, banked, strict=True):
        wanted = (times, *[channels] * own, *[-1] * (array.ndim - 1 - own))
        is_lazy = dask.is_dask_collection(array)
        blocks.append(array.rechunk(wanted) if is_lazy else da.from_array(array, wanted))
    return blocks, banked, (times, channels) if f.channels else (times,)


def _as_array(value: Any, name: str, f: Filter) -> Any:
    import dask

    if not dask.is_dask_collection(value):
        return as_numbers(value, name, allow_complex=f.dtype.kind == "c")
    if hasattr(value, "to_dask_array"):
        return value.to_dask_array(lengths=True)
    if np.isnan(value.shape).any():
        raise ValueError(f"the lengths of {name}'s blocks are unknown; call compute_chunk_sizes()")
    return value


def _split(f: Any, edges: list[int]) -> list[Any]:
    """One filter for the channels between each two edges."""
    settings, state = f._export()
    kind: type[Filter] = type(_kernel_of(f))
    declared = kind._declared()
    own = [name for name in declared if declared[name].is_per_channel(settings[name])]
    own += ["weights"] * (settings["weights"] is not None)
    return [
        rebuild(
            type(f),
            FORMAT_VERSION,
            {
                **settings,
                **{name: settings[name][low:high] for name in own},
                "channels": high - low,
            },
            {name: rows[low:high] for name, rows in state.items()},
        )
        for low, high in pairwise(edges)
    ]


def _join(whole: Any, parts: list[Any]) -> Any:
    states = [part._export()[1] for part in parts]
    state = {name: np.concatenate([rows[name] for rows in states]) for name in states[0]}
    joined = rebuild(type(whole), FORMAT_VERSION, whole._export()[0], state)
    vars(joined).update(whole._extra_attributes())
    return joined


def _process_block(before: Any, first_channel: int | None, *arguments: Any) -> tuple[Any, ...]:
    # A copy, since Dask may run a task again.
    f = copy.copy(before)
    _kernel_of(f)._first_channel = first_channel
    *signals, adapt = arguments
    return *f.process(*signals, adapt=True if adapt.dtype == bool and adapt.all() else adapt), f
