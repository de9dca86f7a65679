"""Polynomial NARX models: from data to a few terms that simulate a nonlinear system."""

from tapwise.narx._model import NARX
from tapwise.narx._selection import select_terms, term_values
from tapwise.narx._terms import lagged_terms, polynomial_terms

__all__ = ["NARX", "lagged_terms", "polynomial_terms", "select_terms", "term_values"]
