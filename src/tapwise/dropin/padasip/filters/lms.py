"""Least mean squares."""

from .base_filter import CompiledFilter


class FilterLMS(CompiledFilter):
    """``w += mu * e * x``"""

    kind = "LMS"
    _kernel = "lms"
