"""padasip's filters, and the functions that choose one by name."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import base_filter
from .ap import FilterAP
from .gmcc import FilterGMCC
from .gngd import FilterGNGD
from .llncosh import FilterLlncosh
from .lmf import FilterLMF
from .lms import FilterLMS
from .nlmf import FilterNLMF
from .nlms import FilterNLMS
from .nsslms import FilterNSSLMS
from .ocnlms import FilterOCNLMS
from .rls import FilterRLS
from .sslms import FilterSSLMS
from .vslms_ang import FilterVSLMS_Ang
from .vslms_benveniste import FilterVSLMS_Benveniste
from .vslms_mathews import FilterVSLMS_Mathews

FILTER_CLASSES: list[type[base_filter.CompiledFilter]] = [
    FilterAP,
    FilterGMCC,
    FilterGNGD,
    FilterLlncosh,
    FilterLMF,
    FilterLMS,
    FilterNLMF,
    FilterNLMS,
    FilterNSSLMS,
    FilterOCNLMS,
    FilterRLS,
    FilterSSLMS,
    FilterVSLMS_Ang,
    FilterVSLMS_Benveniste,
    FilterVSLMS_Mathews,
]
FILTERS = {kind.kind.upper(): kind for kind in FILTER_CLASSES}


def get_filter(name: str) -> type[base_filter.CompiledFilter]:
    """Return the class of that name in `FILTERS`, whatever its case."""
    if name.upper() not in FILTERS:
        raise ValueError(f"Unknown model of filter {name!r}; choose from {list(FILTERS)}")
    return FILTERS[name.upper()]


def AdaptiveFilter(model: str = "lms", **kwargs: Any) -> base_filter.CompiledFilter:
    """Build the filter that `model` names, from keywords that include its size `n`."""
    if "n" not in kwargs:
        raise ValueError("Filter size is not defined; give n")
    return get_filter(model)(**kwargs)


def filter_data(d: ArrayLike, x: ArrayLike, model: str = "lms", **kwargs: Any) -> base_filter.Run:
    """Build the filter that `model` names, as wide as `x`, and return its ``run(d, x)``."""
    width = np.shape(x)[1] if np.ndim(x) > 1 else kwargs.get("n", 1)
    return AdaptiveFilter(model, **{**kwargs, "n": width}).run(d, x)
