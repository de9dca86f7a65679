"""Packages that only some features need."""

import importlib
from typing import Any


def need(module: str, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"this needs {package}: pip install 'tapwise[{extra}]'", name=package
        ) from error
