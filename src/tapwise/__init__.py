"""Adaptive filters and recursive least squares, compiled and safe by default."""

from __future__ import annotations

import importlib
from typing import Any

from tapwise._block_lms import BlockLMS
from tapwise._config import __version__, show_config
from tapwise._delay import estimate_delay
from tapwise._filter import Filter
from tapwise._frequency import EchoCanceller, FrequencyDomainLMS
from tapwise._kernel_filters import KRLST, QKLMS
from tapwise._lattice import LatticeRLS
from tapwise._lms import LMS, NLMS
from tapwise._pca import OnlinePCA
from tapwise._projection import IPNLMS, AffineProjection
from tapwise._results import DivergenceError, DivergenceWarning, Result, Trace
from tapwise._rls import RLS
from tapwise._robust import GMCC, LMF, Llncosh, SignLMS
from tapwise._saving import load
from tapwise._self_tuning import GNGD, VariableStepLMS

__all__ = [
    "GMCC",
    "GNGD",
    "IPNLMS",
    "KRLST",
    "LMF",
    "LMS",
    "NLMS",
    "QKLMS",
    "RLS",
    "AffineProjection",
    "BlockLMS",
    "DivergenceError",
    "DivergenceWarning",
    "EchoCanceller",
    "Filter",
    "FrequencyDomainLMS",
    "LatticeRLS",
    "Llncosh",
    "OnlinePCA",
    "Result",
    "SignLMS",
    "Trace",
    "VariableStepLMS",
    "__version__",
    "estimate_delay",
    "load",
    "show_config",
]

# Imported on first use, so that `import tapwise` stays quick and needs no extra.
_SUBMODULES = ("dask", "design", "dropin", "narx", "plot", "regression", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"tapwise.{name}")
    raise AttributeError(f"module 'tapwise' has no attribute {name!r}")
