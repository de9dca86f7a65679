"""Novelty detection from a filter's history of weights.

In place of the history, each function takes the whole result of a drop-in's ``run`` or of a
native filter's ``trace``. A trace of several channels gives one column of scores for each.
"""

from .elbnd import ELBND
from .ese import ESE
from .le import learning_entropy

__all__ = ["ELBND", "ESE", "learning_entropy"]
