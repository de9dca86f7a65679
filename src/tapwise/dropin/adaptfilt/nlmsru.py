"""NLMS with a recursively updated energy, which `nlms` already has, without the drift."""

from .nlms import nlms as nlmsru

__all__ = ["nlmsru"]
