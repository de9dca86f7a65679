"""One output's coefficients by least squares, in a form that takes further rows."""

from __future__ import annotations

import numpy as np

from tapwise._rls import RLS
from tapwise.narx._record import Flags, Floats, Record
from tapwise.narx._terms import Table, longest_delay


def new_filter(used: Flags) -> RLS:
    """A model without an intercept keeps its place, as a column of zeros: RLS needs one input."""
    return RLS(inputs=1 + int(used[1:].sum()), forgetting=1.0, regularization=0.0)


def suits(rls: object, used: Flags) -> bool:
    """Whether it is laid out as `new_filter`'s."""
    layout = None, int(places(used).sum()), None, np.float64
    return type(rls) is RLS and (rls.taps, rls.inputs, rls.channels, rls.dtype) == layout


def places(used: Flags) -> Flags:
    """The terms that the filter's weights belong to."""
    own = used.copy()
    own[0] = True
    return own


def weighted_rows(
    record: Record, begin: int, table: Table, used: Flags, output: int
) -> tuple[Floats, Floats]:
    """The usable rows from `begin` on, as regressors (rows, weights) and targets."""
    own = table[places(used)]
    weights = record.fitting_weights(own, [output])[begin - longest_delay(own) :]
    values, targets = record.values(own, begin), record.signals[output, begin:]
    values[0] = used[0]
    if not weights.all():
        values, targets, weights = (a[..., weights > 0] for a in (values, targets, weights))
    if max(abs(a).max(initial=0) for a in (values, targets)) > 1e140:
        raise ValueError("a term or an output is past 1e140; scale the signals down")
    roots = np.sqrt(weights)
    values *= roots
    return values.T, targets * roots


def learn(rls: RLS, totals: Floats, x: Floats, y: Floats, forgetting: float) -> Floats:
    """Add rows to `rls`. `totals` is the faded count of rows and sum of squared residuals."""
    before = y - x @ rls.weights
    if rls.forgetting != forgetting:
        rls.forgetting = forgetting
    rls.process(x, y)
    after = y - x @ rls.weights
    fading = forgetting ** np.arange(len(y))[::-1]
    # The least sum of squares grows by each new row's error before the update times that after.
    growth = fading @ (after * (before if totals[0] else after))
    return totals * forgetting ** len(y) + [fading.sum(), max(growth, 0)]


def standard_errors(rls: RLS, totals: Floats) -> Floats:
    """Infinite for a coefficient that the rows do not determine."""
    shares = np.diagonal(rls.P)
    known = np.isfinite(shares)
    freedom = totals[0] - np.count_nonzero(~rls.undetermined.any(axis=0))
    variance = totals[1] / freedom if freedom > 0 else np.nan
    return np.sqrt(np.multiply(shares, variance, out=shares.copy(), where=known))
