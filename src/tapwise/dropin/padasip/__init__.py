"""padasip's interface: ``import tapwise.dropin.padasip as pa``."""

from . import detection, filters, misc, preprocess
from .preprocess import input_from_history, standardize, standardize_back

__all__ = [
    "detection",
    "filters",
    "input_from_history",
    "misc",
    "preprocess",
    "standardize",
    "standardize_back",
]


def __getattr__(name: str) -> object:
    if name == "ann":
        from ._left_out import ANN

        raise AttributeError(ANN)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
