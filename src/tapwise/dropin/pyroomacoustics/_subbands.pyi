from typing import Any

from numpy.typing import ArrayLike

def learn_frame(f: Any, X_n: ArrayLike, D_n: ArrayLike) -> bool: ...
