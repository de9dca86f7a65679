"""Least mean fourth."""

from .base_filter import CompiledFilter


class FilterLMF(CompiledFilter):
    """``w += mu * e**3 * x``"""

    kind = "LMF"
    _kernel = "lmf"
