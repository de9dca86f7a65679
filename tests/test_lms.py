import numpy as np
import pytest
from reference import regressors
from reference.lms import lms, nlms
from scipy.signal import fftconvolve
from support import COMPLEX, REAL, H, assert_close, decibels, identification, noise, through

import tapwise as tw


def test_one_tap_by_hand():
    f = tw.LMS(1, step=0.5)
    assert f.process([1, 1], [1, 1]).output.tolist() == [0, 0.5]
    assert f.weights.tolist() == [0.75]


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    ("kind", "keywords"), [(tw.LMS, {"step": 0.1}), (tw.NLMS, {}), (tw.RLS, {"forgetting": 0.9})]
)
def test_complex_weights_are_not_conjugated(kind, keywords, dtype):
    x = noise(np.random.default_rng(0), 1000, dtype)
    f = kind(2, dtype=dtype, **keywords)
    f.process(x, through([1, 0.5j], x))
    assert_close(f.weights, [1, 0.5j], dtype)


@pytest.mark.parametrize("taps", [4, 16, 100, 700, 2100])
@pytest.mark.parametrize("dtype", REAL + COMPLEX)
def test_a_loud_passage_leaves_no_rounding_error_in_the_quiet_after_it(dtype, taps):
    rng = np.random.default_rng(taps)
    quiet = 1e-4 if np.finfo(dtype).bits == 32 else 1e-9
    level = np.repeat([1, quiet], [1501, 1500 + taps])
    x = (noise(rng, len(level), dtype) * level).astype(dtype)
    d = (through(H, x) + 0.1 * level * noise(rng, len(x), dtype)).astype(dtype)
    wide = np.result_type(dtype, float)
    expected, _ = nlms(regressors(x.astype(wide), taps), d.astype(wide), 0.5, 1e-30)
    output = tw.NLMS(taps, eps=1e-30, dtype=dtype).process(x, d).output
    assert_close(output[-1500:], expected[-1500:], dtype)


@pytest.mark.parametrize("taps", [1024, 1537, 4096, 9001])
@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize(
    ("kind", "rule", "keywords"),
    [
        (tw.LMS, lms, {"step": 5e-5}),
        (tw.NLMS, nlms, {"step": 0.5, "eps": 1e-3, "leakage": 1e-3}),
    ],
)
def test_long_filters_keep_the_per_sample_numbers(kind, rule, keywords, dtype, taps):
    rng = np.random.default_rng(taps)
    x = noise(rng, taps + 3000, dtype)
    d = through(H, x) + 0.1 * noise(rng, len(x), dtype)
    line = np.lib.stride_tricks.sliding_window_view(np.pad(x, (taps - 1, 0)), taps)
    expected, weights = rule(line[:, ::-1], d, **keywords)
    f = kind(taps, dtype=dtype, **keywords)
    outputs = [f.process(x[part], d[part]).output for part in (slice(1301), slice(1301, None))]
    assert_close(np.concatenate(outputs), expected, dtype)
    assert_close(f.weights, weights, dtype)
    assert_close(f.predict(x), fftconvolve(np.r_[x, x], weights)[len(x) : 2 * len(x)], dtype)


def scene(levels, lengths, noise_levels=0.01):
    rng = np.random.default_rng(1)
    x = np.repeat(levels, lengths) * rng.standard_normal(sum(lengths))
    hiss = np.repeat(np.broadcast_to(noise_levels, len(levels)), lengths)
    return x, hiss * rng.standard_normal(len(x))


@pytest.mark.parametrize("taps", [4, 16, 256])
@pytest.mark.parametrize("dtype", REAL)
def test_an_opening_of_hiss_is_as_a_fresh_start(dtype, taps):
    x, v = scene([1e-5, 1], [20_000, 6000])
    d = through(H, x) + v
    error = tw.NLMS(taps, dtype=dtype).process(x, d).error
    fresh = tw.NLMS(taps, dtype=dtype).process(x[20_000:], d[20_000:]).error
    assert abs(error).max() < abs(d).max()
    assert decibels(error[20_000:], fresh) < 1


@pytest.mark.parametrize("pause", [0, 1e-42, 1e-5], ids=["silence", "denormals", "hiss"])
@pytest.mark.parametrize("dtype", REAL)
def test_a_pause_causes_no_burst(dtype, pause):
    x, v = scene([1, pause, 1], [5000, 100_000, 5000])
    output = tw.NLMS(16, dtype=dtype).process(x, through(H, x) + v).output
    assert abs(output - through(H, x))[2000:].max() < 0.1


@pytest.mark.parametrize("dtype", REAL)
def test_it_tracks_again_after_everything_drops_120_db(dtype):
    x, v = scene([1, 1e-6], [5000, 30_000], [0.01, 1e-8])
    d = np.r_[through(H, x)[:15_000], through(H[::-1], x)[15_000:]] + v
    f = tw.NLMS(16, dtype=dtype)
    f.process(x, d)
    np.testing.assert_allclose(f.weights[:4], H[::-1], atol=0.02)


@pytest.mark.parametrize("dtype", REAL)
def test_it_tracks_again_after_one_huge_sample(dtype):
    x, v = scene([1], [30_000])
    x[5000] = 1e12
    d = np.r_[through(H, x)[:15_000], through(H[::-1], x)[15_000:]] + v
    f = tw.NLMS(16, dtype=dtype)
    f.process(x, d)
    np.testing.assert_allclose(f.weights[:4], H[::-1], atol=0.02)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize(("taps", "inputs"), [(1, None), (3, None), (None, 3), (None, 4), (2, 2)])
def test_a_trace_of_few_weights_is_what_each_update_finds(taps, inputs, dtype):
    x, d = identification(100, taps, inputs, dtype)
    traced, stepped = (tw.NLMS(taps, inputs=inputs, eps=0.1, dtype=dtype) for _ in range(2))
    for k, weights in enumerate(traced.trace(x, d).weights):
        assert_close(weights, stepped.weights, dtype, scale=1)
        stepped.update(x[k], d[k])
