"""``pyroomacoustics.adaptive``: ``import tapwise.dropin.pyroomacoustics as adaptive``."""

from .adaptive_filter import AdaptiveFilter
from .data_structures import Buffer, CoinFlipper, Powers
from .lms import NLMS, BlockLMS
from .rls import RLS, BlockRLS
from .subband_lms import SubbandLMS, hermitian
from .util import (
    autocorr,
    hankel_multiplication,
    hankel_stride_trick,
    has_mklfft,
    mkl_toeplitz_multiplication,
    naive_toeplitz_multiplication,
    toeplitz_multiplication,
    toeplitz_opt_circ_approx,
    toeplitz_strang_circ_approx,
)

algorithms = {kind.__name__: kind for kind in (RLS, BlockRLS, NLMS, BlockLMS, SubbandLMS)}

__all__ = [
    "NLMS",
    "RLS",
    "AdaptiveFilter",
    "BlockLMS",
    "BlockRLS",
    "Buffer",
    "CoinFlipper",
    "Powers",
    "SubbandLMS",
    "algorithms",
    "autocorr",
    "hankel_multiplication",
    "hankel_stride_trick",
    "has_mklfft",
    "hermitian",
    "mkl_toeplitz_multiplication",
    "naive_toeplitz_multiplication",
    "toeplitz_multiplication",
    "toeplitz_opt_circ_approx",
    "toeplitz_strang_circ_approx",
]
