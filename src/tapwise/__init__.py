"""Adaptive filters and recursive least squares, compiled and safe by default."""

from __future__ import annotations

import importlib
from typing import Any

from tapwise._config import __version__, show_config
from tapwise._delay import estimate_delay
from tapwise._filter import Filter
from tapwise._frequency import EchoCanceller, FrequencyDomainLMS
from tapwise._lms import LMS, NLMS
from tapwise._results import DivergenceError, DivergenceWarning, Result, Trace
from tapwise._rls import RLS
from tapwise._saving import load

__all__ = [
    "LMS",
    "NLMS",
    "RLS",
    "DivergenceError",
    "DivergenceWarning",
    "EchoCanceller",
    "Filter",
    "FrequencyDomainLMS",
    "Result",
    "Trace",
    "__version__",
    "estimate_delay",
    "load",
    "show_config",
]

# Imported on first use, so that `import tapwise` stays quick and needs no extra.
_SUBMODULES = ("dask", "dropin", "narx", "plot", "regression", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"tapwise.{name}")
    raise AttributeError(f"module 'tapwise' has no attribute {name!r}")
