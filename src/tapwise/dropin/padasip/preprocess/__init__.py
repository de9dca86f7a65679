"""Scaling, lag matrices and dimension reduction."""

from .input_from_history import input_from_history
from .lda import LDA, LDA_discriminants
from .pca import PCA, PCA_components
from .standardize import standardize
from .standardize_back import standardize_back

__all__ = [
    "LDA",
    "PCA",
    "LDA_discriminants",
    "PCA_components",
    "input_from_history",
    "standardize",
    "standardize_back",
]
