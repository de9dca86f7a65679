"""Polynomial terms, as text and as tables.

Users see a term as text, such as ``y[k-1]*u0[k]^2``. Inside, terms are an integer
table of shape (terms, degree, 2): a (signal, delay) pair per factor. Signals are
numbered outputs first; terms of lower degree are padded in front with `CONSTANT`.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tapwise._parameters import whole_number

Table = NDArray[np.int64]
Factor = tuple[str, int]
Delays = Mapping[str, int | Iterable[int]]

CONSTANT = (-1, 0)
MAX_CANDIDATES = 1_000_000
MAX_DEGREE = 20
MAX_DELAY = 1_000_000

_FACTOR = re.compile(r"\s*(.+?)\[k(?:\s*-\s*(\d+))?\](?:\^(\d+))?\s*(?:\*|$)", re.S)


def lagged_terms(
    inputs: Sequence[str],
    outputs: Sequence[str] = ("y",),
    max_delay: int = 1,
    delays: Delays | None = None,
) -> list[str]:
    """List the delayed signals that a model may use.

    Parameters
    ----------
    inputs, outputs : sequence of str
        The signals' names. Inputs start at delay 0, outputs at delay 1.
    max_delay : int
        The longest delay.
    delays : mapping, optional
        For some signals, by name: a longest delay of their own, or a list of delays.

    Examples
    --------
    >>> lagged_terms(["u"], max_delay=2, delays={"u": [0, 5]})
    ['y[k-1]', 'y[k-2]', 'u[k]', 'u[k-5]']
    """
    names = [*listed(outputs), *listed(inputs)]
    lags = _lags(names, len(listed(outputs)), max_delay, delays)
    return to_text(_polynomials(lags, 1), names)


def polynomial_terms(lagged: Sequence[str], degree: int) -> list[str]:
    """List all products of up to `degree` of the delayed signals, lowest degree first.

    Examples
    --------
    >>> polynomial_terms(["y[k-1]", "u[k]"], 2)
    ['y[k-1]', 'u[k]', 'y[k-1]^2', 'y[k-1]*u[k]', 'u[k]^2']
    """
    lags: dict[str, dict[int, None]] = {}
    for term in listed(lagged):
        (name, delay), *others = _parse(term)
        if others:
            raise ValueError(f"{term!r} is a product; pass single delayed signals")
        lags.setdefault(name, {})[delay] = None
    table = _polynomials([sorted(own) for own in lags.values()], degree)
    return to_text(table, list(lags))


def candidate_table(
    names: Sequence[str],
    n_outputs: int,
    max_delay: int,
    delays: Delays | None,
    degree: int,
) -> Table:
    """Build every polynomial term of the delayed signals."""
    return _polynomials(_lags(names, n_outputs, max_delay, delays), degree)


def from_text(terms: Sequence[str], names: Sequence[str], n_outputs: int) -> Table:
    """Build the table of terms given as text."""
    terms = listed(terms)
    _check_count(len(terms))
    # Spaces before a factor are passed over, and a file's header often leaves one on a name.
    number = {name.lstrip(): signal for signal, name in enumerate(names)}
    number |= {name: signal for signal, name in enumerate(names)}
    rows = []
    for term in terms:
        factors = _parse(term)
        for name, delay in factors:
            if name not in number:
                raise ValueError(f"term {term!r} uses {name!r}, but the signals are {list(names)}")
            if number[name] < n_outputs and delay == 0:
                raise ValueError(f"term {term!r} uses the present output; delay it: {name}[k-1]")
        rows.append(sorted((number[name], delay) for name, delay in factors))
    degree = max(map(len, rows), default=1)
    padded = [[CONSTANT] * (degree - len(row)) + row for row in rows]
    return np.array(padded, dtype=np.int64).reshape(len(rows), degree, 2)


def to_text(table: Table, names: Sequence[str]) -> list[str]:
    """Write each term of the table as text."""

    def power(signal: int, delay: int, count: int) -> str:
        text = f"{names[signal]}[k-{delay}]" if delay else f"{names[signal]}[k]"
        return text if count == 1 else f"{text}^{count}"

    return [
        "*".join(
            power(signal, delay, len(list(repeats)))
            for (signal, delay), repeats in itertools.groupby(term)
            if signal >= 0
        )
        for term in table.tolist()
    ]


def with_constant(table: Table) -> Table:
    """Put the constant term in front."""
    return np.concatenate([np.full((1, table.shape[1], 2), CONSTANT), table])


def longest_delay(table: Table) -> int:
    """Return how many earlier rows the terms reach back."""
    return int(table[..., 1].max(initial=0))


def check_table(table: Table, n_signals: int, n_outputs: int) -> None:
    """The kernels trust a table, so one from a file is checked first."""
    shaped = isinstance(table, np.ndarray) and table.shape[2:] == (2,) and table.size
    if not shaped or table.dtype != np.int64:
        raise ValueError("its terms are not a table")
    signal, delay = table[..., 0], table[..., 1]
    earliest = (signal >= 0) & (signal < n_outputs)
    if ((signal < -1) | (signal >= n_signals) | (delay < earliest) | (delay > MAX_DELAY)).any():
        raise ValueError("its terms name signals or delays that do not exist")


def listed(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _parse(term: str) -> list[Factor]:
    if not isinstance(term, str):
        raise TypeError(f"a term is text such as 'y[k-1]*u0[k]^2', not {term!r}")
    factors: list[Factor] = []
    position = 0
    while position < len(term) or not factors:
        match = _FACTOR.match(term, position)
        if match is None:
            raise ValueError(f"cannot read term {term!r}; write 'y[k-1]*u0[k]^2'")
        delay = whole_number(int(match[2] or 0), "a delay", MAX_DELAY, 0)
        power = whole_number(int(match[3] or 1), "a power", MAX_DEGREE, 1)
        factors += [(match[1], delay)] * power
        whole_number(len(factors), "a term's degree", MAX_DEGREE, 1)
        position = match.end()
    return factors


def _lags(
    names: Sequence[str], n_outputs: int, max_delay: int, delays: Delays | None
) -> list[Sequence[int]]:
    """Return each signal's delays; ranges stay lazy until they have been counted."""
    max_delay = whole_number(max_delay, "max_delay", MAX_DELAY, 0)
    if not isinstance(delays, Mapping | None):
        raise TypeError("delays maps a signal's name to its delays: {'u0': [0, 2]}")
    delays = delays or {}
    for name in delays:
        if name not in names:
            raise ValueError(f"delays names {name!r}, but the signals are {list(names)}")
    lags: list[Sequence[int]] = []
    for signal, name in enumerate(names):
        first = int(signal < n_outputs)
        own, label = delays.get(name, max_delay), f"a delay of {name!r}"
        if isinstance(own, Iterable):
            lags.append(sorted({whole_number(d, label, MAX_DELAY, first) for d in own}))
        else:
            lags.append(range(first, whole_number(own, label, MAX_DELAY, 0) + 1))
    return lags


def _polynomials(lags: Sequence[Sequence[int]], degree: int) -> Table:
    degree = whole_number(degree, "poly_degree", MAX_DEGREE, 1)
    n_lagged = sum(map(len, lags))
    _check_count(math.comb(n_lagged + degree, degree) - 1)
    lagged = [(signal, delay) for signal, own in enumerate(lags) for delay in own]
    products = itertools.combinations_with_replacement(range(n_lagged + 1), degree)
    choices = np.fromiter(itertools.chain.from_iterable(products), dtype=np.intp)
    factors = np.array([CONSTANT, *lagged], dtype=np.int64)
    return factors[choices.reshape(-1, degree)[1:]]


def _check_count(count: int) -> None:
    if count > MAX_CANDIDATES:
        raise ValueError(
            f"there would be {count:,} candidate terms, and the limit is "
            f"{MAX_CANDIDATES:,}; lower max_delay or poly_degree, or list the "
            "delays that matter in `delays`"
        )
