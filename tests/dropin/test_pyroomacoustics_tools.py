"""The containers and matrix helpers of pyroomacoustics.adaptive."""

import numpy as np
import pytest
from peers import assert_same

import tapwise.dropin.pyroomacoustics as ours

theirs = pytest.importorskip("pyroomacoustics.adaptive")


@pytest.mark.parametrize("seed", range(6))
def test_matrix_helpers_agree(seed):
    rng = np.random.default_rng(seed)
    c, r = rng.normal(size=rng.integers(2, 30)), rng.normal(size=rng.integers(2, 30))
    matrix = rng.normal(size=(len(r), 3))
    for name, *args in [
        ("autocorr", c),
        ("toeplitz_multiplication", c, r, matrix),
        ("toeplitz_multiplication", c, r, matrix[:, 0]),
        ("naive_toeplitz_multiplication", c, r, matrix),
        ("hankel_multiplication", c, r, matrix),
        ("hankel_stride_trick", np.r_[c, r], (len(c), len(r) + 1)),
        ("toeplitz_strang_circ_approx", r),
        ("toeplitz_strang_circ_approx", r, True),
        ("toeplitz_opt_circ_approx", r),
        ("toeplitz_opt_circ_approx", r, True),
        ("hermitian", matrix * 1j),
    ]:
        assert_same(getattr(ours, name)(*args), getattr(theirs, name)(*args))
    out = np.empty((len(c), 3))
    ours.mkl_toeplitz_multiplication(c, r, np.r_[matrix, 0 * matrix], A_padded=True, out=out)
    assert_same(out, theirs.naive_toeplitz_multiplication(c, r, matrix))


def test_buffer_agrees():
    a, b = ours.Buffer(3), theirs.Buffer(3)
    for k in range(40):
        for buffer in (a, b):
            buffer.push(k)
            if k % 7 == 6:
                buffer.flush(k // 3)
        assert (a.size(), repr(a), a.top(2).tolist()) == (b.size(), repr(b), b.top(2).tolist())


def test_powers_agree():
    a, b = ours.Powers(0.9, 3, np.float32), theirs.Powers(0.9, 3, np.float32)
    for index in (1, 4, slice(2, 8), [1, 20]):
        assert_same(a[index], b[index])


def test_coin_flips_follow_the_global_seed():
    def flips(module):
        np.random.seed(3)
        coin = module.CoinFlipper(0.4, 6)
        return [coin.flip(n).tolist() for n in (2, 3, 3, 3, 1, 9, 4, 8, 7, 50, 50)]

    assert flips(ours) == flips(theirs)
