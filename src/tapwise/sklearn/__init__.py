"""scikit-learn estimators that learn online. Needs scikit-learn: ``tapwise[sklearn]``."""

try:
    from sklearn.utils.validation import validate_data as _  # noqa: F401
except ImportError as error:
    raise ImportError(
        "tapwise.sklearn needs scikit-learn 1.6 or later: pip install 'tapwise[sklearn]'"
    ) from error

from tapwise.sklearn._descent import SGDLeastSquares
from tapwise.sklearn._filters import KRLSTRegressor, RLSRegressor
from tapwise.sklearn._pca import OnlinePCA

__all__ = ["KRLSTRegressor", "OnlinePCA", "RLSRegressor", "SGDLeastSquares"]
