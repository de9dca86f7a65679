"""Importing padasip's deprecated neural networks fails with the reason."""

from ._left_out import ANN

raise ImportError(ANN)
