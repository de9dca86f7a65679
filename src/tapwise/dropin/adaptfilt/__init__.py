"""adaptfilt's interface: ``import tapwise.dropin.adaptfilt as adf``.

Each filter takes the input `u`, the desired signal `d` and the number of taps `M`, starts once its
delay line is full, and returns ``(y, e, w)``. They share these keywords:

initCoeffs
    The first weights, newest sample's first; zeros by default.
N
    How many samples to learn from; by default all.
returnCoeffs
    Make `w` the weights after each sample, one row each, instead of the last.
leak
    Each update first multiplies the weights by ``1 - step * leak``.
"""

from .ap import ap
from .lms import lms
from .misc import mswe
from .nlms import nlms
from .nlmsru import nlmsru
from .rls import rls

__all__ = ["ap", "lms", "mswe", "nlms", "nlmsru", "rls"]
