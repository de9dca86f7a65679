import copy

import numpy as np
import pytest
from support import COMPLEX, REAL, H, assert_close, decibels, identification, through

import tapwise as tw


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("taps", [1, 5, 16, 77])
def test_after_start_up_it_equals_rls(taps, dtype):
    x, d = identification(9000, taps, dtype=dtype)
    x = through([1, 0.8], x)
    lattice, rls = (kind(taps, forgetting=0.995, dtype=dtype) for kind in (tw.LatticeRLS, tw.RLS))
    expected = rls.process(x, d).error
    assert_close(lattice.process(x, d).error[6000:], expected[6000:], dtype)
    assert_close(lattice.weights, rls.weights, dtype)


@pytest.mark.parametrize("dtype", REAL)
def test_a_long_one_finds_its_system(dtype):
    x = np.random.default_rng(0).standard_normal(30_000)
    f = tw.LatticeRLS(4096, dtype=dtype)
    f.process(x, through(H, x))
    np.testing.assert_allclose(f.weights, np.pad(H, (0, 4092)), atol=1e-4)


def test_a_pause_leaves_the_weights_and_learning_goes_on():
    x, d = identification(9000, 16)
    f = tw.LatticeRLS(16, forgetting=0.99)
    f.process(x[:1000], d[:1000])
    before = f.weights
    f.process(x[1000:2000], 5 * d[1000:2000], adapt=False)
    np.testing.assert_array_equal(f.weights, before)
    error = f.process(x[2000:], d[2000:]).error
    expected = tw.RLS(16, forgetting=0.99).process(x, d).error[2000:]
    assert abs(error).max() < 0.25
    assert_close(error[4000:], expected[4000:])


@pytest.mark.parametrize("dtype", REAL)
def test_on_speech_it_does_as_well_as_rls(data, dtype):
    import soundfile

    x = np.concatenate([soundfile.read(path)[0] for path in sorted(data.glob("speech/*.wav"))])
    rng = np.random.default_rng(0)
    truth = through(rng.standard_normal(64) / 8, x)
    d = truth + 1e-3 * rng.standard_normal(len(x))
    lattice, rls = (kind(64, dtype=dtype) for kind in (tw.LatticeRLS, tw.RLS))
    misses = [(f.process(x, d).output - truth)[8000:] for f in (lattice, rls)]
    assert decibels(*misses) < 1
    assert decibels(*(through(f.weights, x) - truth for f in (lattice, rls))) < 1


def test_rows_are_refused():
    with pytest.raises(TypeError, match="use RLS"):
        tw.LatticeRLS(4, inputs=2)


@pytest.mark.parametrize(("dtype", "level"), [("float32", 1e18), ("float32", 1e37), ("f8", 1e300)])
def test_an_overflow_while_frozen_does_no_lasting_harm(dtype, level):
    x = np.random.default_rng(0).standard_normal(3000)
    f = tw.LatticeRLS(8, dtype=dtype)
    f.process(x[:300] * level, x[:300], adapt=False)
    f = copy.copy(f)
    f.process(x, x, adapt=False)
    f.process(x, through(H, x))
    assert np.isfinite(f.weights).all()


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("taps", [1, 2, 3, 4, 7, 8, 10, 16, 17, 33, 50])
def test_a_trace_is_the_weights_read_before_each_update(taps, dtype):
    x, d = identification(300, taps, dtype=dtype)
    x[:5] = 0
    start = np.linspace(-1, 1, taps)
    f, traced = (tw.LatticeRLS(taps, weights=start, dtype=dtype) for _ in range(2))
    expected = []
    for pair in zip(x, d, strict=True):
        expected.append(f.weights)
        f.update(*pair)
    parts = (slice(150), slice(150, 151), slice(151, None))
    weights = np.vstack([traced.trace(x[part], d[part]).weights for part in parts])
    assert_close(weights, expected, dtype)


def test_without_forgetting_its_regularization_is_that_of_rls():
    x, d = identification(200, 12)
    lattice, rls = (kind(12, forgetting=1, regularization=3.0) for kind in (tw.LatticeRLS, tw.RLS))
    assert_close(lattice.process(x, d).output, rls.process(x, d).output)
