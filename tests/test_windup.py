"""Inputs that make textbook filters blow up. d = w . x + 0.01 * noise, with |w| = 1."""

import numpy as np
import pytest
from reference import regressors
from support import REAL, H, decibels, through

import tapwise as tw

N = 16
EDGE, SPECIAL = 5000, 100_000
MIDDLE = slice(EDGE, EDGE + SPECIAL)

FILTERS = {
    "RLS line": lambda dtype: tw.RLS(N, forgetting=0.99, dtype=dtype),
    "RLS textbook start": lambda dtype: tw.RLS(N, forgetting=0.99, regularization=1.0, dtype=dtype),
    "RLS rows": lambda dtype: tw.RLS(inputs=N, forgetting=0.99, dtype=dtype),
    "LatticeRLS": lambda dtype: tw.LatticeRLS(N, forgetting=0.99, dtype=dtype),
    "NLMS line": lambda dtype: tw.NLMS(N, dtype=dtype),
    "NLMS rows": lambda dtype: tw.NLMS(inputs=N, dtype=dtype),
}
pytestmark = pytest.mark.parametrize("dtype", REAL)
each_filter = pytest.mark.parametrize("name", FILTERS)


def unit_vector(rng, n=N):
    w = rng.standard_normal(n)
    return w / np.linalg.norm(w)


def clean_error(f, x, truth, noise):
    """The a-priori error with the noise taken out. A filter on rows gets the line's regressors."""
    if f.inputs and x.ndim == 1:
        x = regressors(x, N)
    output = f.process(x, truth + noise).output
    assert np.isfinite(output).all()
    return abs(output - truth)


SIGNALS = {
    "silence": lambda x, dtype: 0,
    "denormals": lambda x, dtype: x * np.finfo(dtype).tiny / 100,
    "fade": lambda x, dtype: x * 0.99 ** np.arange(len(x)),
    "tone": lambda x, dtype: np.sin(0.3 * np.arange(len(x))),
    "hiss": lambda x, dtype: x * 1e-5,
    "constant": lambda x, dtype: 1,
}


@each_filter
@pytest.mark.parametrize("special", SIGNALS)
@pytest.mark.parametrize("seed", range(3))
def test_no_burst_after_a_poor_signal(name, special, seed, dtype):
    rng = np.random.default_rng(seed)
    x, noise = rng.standard_normal((2, SPECIAL + 2 * EDGE))
    x[MIDDLE] = SIGNALS[special](x[MIDDLE], dtype)
    error = clean_error(FILTERS[name](dtype), x, through(unit_vector(rng), x), 0.01 * noise)
    assert error[2000:].max() < 1
    assert error[-2000:].max() < 0.04


@pytest.mark.parametrize("name", ["RLS line", "LatticeRLS"])
@pytest.mark.parametrize("special", ["tone", "constant"])
def test_no_burst_after_opening_with_a_poor_signal(name, special, dtype):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 25_000))
    x[:20_000] = SIGNALS[special](x[:20_000], dtype)
    error = clean_error(FILTERS[name](dtype), x, through(unit_vector(rng), x), 0.01 * noise)
    assert error[2000:].max() < 1


@pytest.mark.parametrize("columns", ["equal", "dummy"])
@pytest.mark.parametrize("seed", range(3))
def test_no_burst_after_poor_columns(columns, seed, dtype):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((SPECIAL + 2 * EDGE, N))
    x[MIDDLE, 5] = x[MIDDLE, 2] if columns == "equal" else 0
    noise = 0.01 * rng.standard_normal(len(x))
    error = clean_error(FILTERS["RLS rows"](dtype), x, x @ unit_vector(rng), noise)
    assert error[2000:].max() < 1
    assert error[-2000:].max() < 0.04


@pytest.mark.parametrize("start", [0, EDGE])
def test_tracks_while_two_columns_are_equal(start, dtype):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60_000, N))
    x[start:, 5] = x[start:, 2]
    truth = np.concatenate([part @ unit_vector(rng) for part in np.split(x, 2)])
    error = clean_error(FILTERS["RLS rows"](dtype), x, truth, 0.01 * rng.standard_normal(len(x)))
    assert error[32_000:].max() < 0.04


@each_filter
@pytest.mark.parametrize("seed", range(3))
def test_tracks_after_everything_drops_120_dB(name, seed, dtype):
    rng = np.random.default_rng(seed)
    x, noise = rng.standard_normal((2, 40_000)) * np.where(np.arange(40_000) < EDGE, 1, 1e-6)
    truth = through(unit_vector(rng), x)
    truth[25_000:] = through(unit_vector(rng), x)[25_000:]
    error = clean_error(FILTERS[name](dtype), x, truth, 0.01 * noise)
    assert error[31_000:].max() < 0.04e-6


@each_filter
@pytest.mark.parametrize("in_target", [True, False])
def test_recovers_from_one_huge_entry(name, in_target, dtype):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 40_000))
    w = unit_vector(rng)
    truth = through(w, x)
    x[EDGE] = 1e12
    if in_target:
        truth = through(w, x)
    truth[20_000:] = through(unit_vector(rng), x)[20_000:]
    assert clean_error(FILTERS[name](dtype), x, truth, 0.01 * noise)[25_000:].max() < 0.04


@each_filter
@pytest.mark.parametrize("opening", [0, 1e-5])
def test_a_recording_may_open_with_hiss(name, opening, dtype):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 22_000))
    x[:20_000] *= opening
    if "textbook" in name and opening:
        pytest.skip("a number for regularization asks for the textbook's start")
    truth = through(unit_vector(rng), x)
    error = clean_error(FILTERS[name](dtype), x, truth, 0.01 * noise)
    assert error.max() < 1.5 * abs(truth).max()
    assert error[20_400:].max() < 0.04


def test_columns_may_have_any_scale(dtype):
    rng = np.random.default_rng(0)
    x, scales = rng.standard_normal((5000, N)), rng.permutation(np.logspace(-9, 9, N))
    w = unit_vector(rng)
    f = FILTERS["RLS rows"](dtype)
    assert clean_error(f, x * scales, x @ w, 0.01 * rng.standard_normal(5000))[200:].max() < 0.04
    np.testing.assert_allclose(f.weights * scales, w, atol=0.005)


def test_an_intercept_beside_epoch_seconds(dtype):
    # Each dtype gets an offset that leaves its seconds exact.
    t = np.arange(20_000.0)
    x = np.column_stack([np.ones_like(t), (1.7e9 if dtype == "float64" else 1e5) + t])
    f = tw.RLS(inputs=2, forgetting=0.99, dtype=dtype)
    noise = 0.01 * np.random.default_rng(0).standard_normal(len(t))
    assert clean_error(f, x, 2 + 1e-3 * t, noise)[2000:].max() < 0.04


@pytest.mark.parametrize("name", ["RLS line", "LatticeRLS"])
def test_ten_million_samples_end_as_well_as_they_began(name, dtype):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, 1_000_000))
    truth, f = through(unit_vector(rng), x), FILTERS[name](dtype)
    errors = [clean_error(f, x, truth, 0.01 * noise)[10_000:] for _ in range(10)]
    assert abs(decibels(errors[-1], errors[0])) < 0.01


@pytest.mark.parametrize("kind", [tw.RLS, tw.LatticeRLS])
def test_four_taps_after_long_silence(kind, dtype):
    x = np.concatenate([np.zeros(8000), np.random.default_rng(0).standard_normal(200)])
    f = kind(4, forgetting=0.9, dtype=dtype)
    assert np.isfinite(f.process(x, through(H, x)).error).all()
    np.testing.assert_allclose(f.weights, H, atol=1e-6)


@pytest.mark.parametrize("kind", [tw.RLS, tw.LatticeRLS])
def test_four_taps_on_a_tone(kind, dtype):
    x = np.sin(0.3 * np.arange(5000))
    d = through(H, x) + 0.01 * np.random.default_rng(0).standard_normal(5000)
    _, error, weights = kind(4, forgetting=0.9, dtype=dtype).trace(x, d)
    assert abs(weights).max() < 2
    assert error[100:].std() < 0.012


@pytest.mark.parametrize("name", [name for name in FILTERS if "textbook" not in name])
@pytest.mark.parametrize("end", [0, 1])
def test_it_works_at_both_ends_of_the_documented_range(name, end, dtype):
    scale = {"float32": (1e-12, 1e15), "float64": (1e-130, 1e140)}[dtype][end]
    rng = np.random.default_rng(0)
    x, noise = scale * rng.standard_normal((2, 3000))
    error = clean_error(FILTERS[name](dtype), x, through(unit_vector(rng), x), 0.01 * noise)
    assert error[1000:].max() < 0.04 * scale
