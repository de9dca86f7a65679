"""Sign-sign LMS."""

from typing import ClassVar

import numpy as np

from .base_filter import CompiledFilter


class FilterSSLMS(CompiledFilter):
    """``w += mu * sign(e) * sign(x)``"""

    kind = "SSLMS"
    _kernel = "sign_data"
    _fixed: ClassVar = {"leakage": 0, "sign": 2, "normalize": np.nan}
