"""Other libraries' interfaces on tapwise's kernels: change the import, keep the script.

``padasip`` and ``adaptfilt`` stand for the packages of those names, and ``pyroomacoustics`` for
``pyroomacoustics.adaptive``.
"""

import importlib
from types import ModuleType

__all__ = ["adaptfilt", "padasip", "pyroomacoustics"]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
