"""Which terms a model has: those given, or those that selection finds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tapwise.narx._record import Flags, Record
from tapwise.narx._selection import select
from tapwise.narx._terms import Table, candidate_table, from_text, listed, with_constant

if TYPE_CHECKING:
    from tapwise.narx._model import NARX


def find_structure(model: NARX, record: Record) -> tuple[Table, Flags]:
    """The terms, the constant first, and which of them each output uses."""
    table, support = _selected(model, record) if model.terms is None else _given(model, record)
    used = support.any(axis=0)
    constant = np.full((len(support), 1), bool(model.fit_intercept))
    table = table[used]
    degree = (table[..., 0] >= 0).sum(axis=1).max(initial=1)
    return with_constant(table[:, -degree:]), np.hstack([constant, support[:, used]])


def _given(model: NARX, record: Record) -> tuple[Table, Flags]:
    if model.candidates is not None or model.n_terms is not None:
        raise ValueError("`terms` fixes the model; to choose n_terms of them, pass `candidates`")
    outputs = record.names[: record.n_outputs]
    given: Any = (
        model.terms if isinstance(model.terms, Mapping) else dict.fromkeys(outputs, model.terms)
    )
    if set(given) != set(outputs):
        raise ValueError(f"terms has the keys {list(given)}, but the outputs are {list(outputs)}")
    texts = [listed(given[name]) for name in outputs]
    every = from_text([term for own in texts for term in own], record.names, record.n_outputs)
    owners = np.repeat(np.arange(len(outputs)), [len(own) for own in texts])
    support = np.zeros((len(outputs), len(every)), dtype=bool)
    first: dict[bytes, int] = {}  # however a term is spelled, it has one place
    for place, (owner, term) in enumerate(zip(owners, every, strict=True)):
        support[owner, first.setdefault(term.tobytes(), place)] = True
    return every, support


def _selected(model: NARX, record: Record) -> tuple[Table, Flags]:
    names, count = record.names, record.n_outputs
    if model.candidates is None:
        table = candidate_table(names, count, model.max_delay, model.delays, model.poly_degree)
    else:
        table = from_text(model.candidates, names, count)
    groups = [list(range(count))] if model.shared_terms else [[i] for i in range(count)]
    sizes = np.atleast_1d(np.array(model.n_terms, dtype=object))
    if len(sizes) not in (1, len(groups)):
        raise ValueError(f"n_terms has {len(sizes)} numbers, for {len(groups)} sets of terms")
    support = np.zeros((count, len(table)), dtype=bool)
    for outputs, size in zip(groups, np.broadcast_to(sizes, len(groups)), strict=True):
        chosen = select(
            record,
            table,
            outputs,
            size,
            fit_intercept=bool(model.fit_intercept),
            criterion=model.criterion,
            max_terms=model.max_terms,
            progress=model.progress,
        )
        for output in outputs:
            support[output, chosen] = True
    return table, support
