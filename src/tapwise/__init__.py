"""Adaptive filters and recursive least squares, compiled and safe by default."""

from __future__ import annotations

import importlib
from typing import Any

from tapwise._block_lms import BlockLMS
from tapwise._config import __version__, show_config
from tapwise._delay import estimate_delay
from tapwise._equalizer import Equalizer
from tapwise._filter import Filter
from tapwise._frequency import EchoCanceller, FrequencyDomainLMS
from tapwise._kernel_filters import KRLST, QKLMS
from tapwise._lattice import LatticeRLS
from tapwise._lms import LMS, NLMS
from tapwise._noise_control import FilteredXLMS
from tapwise._pca import OnlinePCA
from tapwise._projection import IPNLMS, AffineProjection
from tapwise._results import DivergenceError, DivergenceWarning, Result, Trace
from tapwise._rls import RLS
from tapwise._robust import GMCC, LMF, Llncosh, SignLMS
from tapwise._saving import load
from tapwise._self_tuning import GNGD, VariableStepLMS
from tapwise._tones import HumCanceller, enhance_lines, remove_hum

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
    "Equalizer",
    "Filter",
    "FilteredXLMS",
    "FrequencyDomainLMS",
    "HumCanceller",
    "LatticeRLS",
    "Llncosh",
    "OnlinePCA",
    "Result",
    "SignLMS",
    "Trace",
    "VariableStepLMS",
    "__version__",
    "enhance_lines",
    "estimate_delay",
    "load",
    "remove_hum",
    "show_config",
]

# Imported on first use, so that `import tapwise` stays quick and needs no extra.
_SUBMODULES = ("dask", "design", "dropin", "narx", "plot", "regression", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"tapwise.{name}")
    raise AttributeError(f"module 'tapwise' has no attribute {name!r}")
