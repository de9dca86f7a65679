"""Which group of a panel each row is in."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np

from tapwise._frames import library_of


class Groups(NamedTuple):
    """Row i is in the group `labels[codes[i]]`. A label may have no rows."""

    codes: np.ndarray
    labels: Any

    def joined(self, later: Groups) -> Groups:
        places = {label: code for code, label in enumerate(self.labels)}
        recoded = np.array([places.setdefault(label, len(places)) for label in later.labels], int)
        return Groups(np.concatenate([self.codes, recoded[later.codes]]), list(places))

    def take(self, rows: Any) -> Groups:
        return Groups(self.codes[rows], self.labels)

    def members(self) -> dict[Any, np.ndarray]:
        """The rows of each group."""
        order = np.argsort(self.codes, kind="stable")
        codes, starts = np.unique(self.codes[order], return_index=True)
        return dict(zip((self.labels[c] for c in codes), np.split(order, starts[1:]), strict=False))


def read_groups(groups: Any) -> Groups:
    shape = groups.shape if hasattr(groups, "shape") else np.shape(groups)
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(f"groups must have one label per row, not shape {shape}")
    found = None
    if library_of(groups) == "polars":
        found = _from_polars(groups.to_series() if shape[1:] else groups)
    elif hasattr(groups, "isna"):
        codes, labels = (groups.iloc[:, 0] if shape[1:] else groups).factorize()
        found = (codes, labels.tolist()) if codes.min(initial=0) >= 0 else None
    elif not (hasattr(groups, "mask") and groups.mask.any()):
        labels = np.asarray(groups)
        if labels.dtype.kind == "U" and not hasattr(groups, "dtype"):
            labels = np.array(groups, object)  # or NaN would become "nan", and 1 would be "1"
        found = _from_array(labels.reshape(-1))
    if found is None:
        raise ValueError("groups has a missing label; drop those rows or give them a label")
    return Groups(np.ascontiguousarray(found[0], np.int64), found[1])


def _from_polars(groups: Any) -> Any:
    pl = sys.modules["polars"]
    if groups.null_count():
        return None
    if groups.dtype in (pl.Categorical, pl.String):
        groups = groups.cast(pl.Enum(groups.unique(maintain_order=True).cast(pl.String)))
    if groups.dtype == pl.Enum:
        return groups.to_physical().to_numpy(), groups.dtype.categories.to_list()
    return _from_array(groups.to_numpy())


def _from_array(groups: np.ndarray) -> Any:
    if groups.dtype.kind in "iu" and len(groups):
        lowest, highest = int(groups.min()), int(groups.max())
        if highest - lowest < 2**16 and highest < 2**63:
            return groups.astype(np.int64) - lowest, range(lowest, highest + 1)
    if groups.dtype.kind in "biufmM":
        labels, codes = np.unique(groups, return_inverse=True)
        return None if (labels != labels).any() else (codes, labels)
    each = groups.tolist()
    places = {label: code for code, label in enumerate(dict.fromkeys(each))}
    if any(_is_missing(label) for label in places):
        return None
    return np.fromiter(map(places.__getitem__, each), np.int64, len(each)), list(places)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label
