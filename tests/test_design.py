"""The design helpers, against explicit least squares and against filters that are run."""

import numpy as np
import pandas as pd
import pytest
from reference import regressors
from scipy.signal import lfilter
from support import H, assert_close, identification, noise, through

import tapwise as tw

LAYOUTS = [{"taps": 7}, {"inputs": 4}, {"taps": 3, "inputs": 2}]


def coloured(count, dtype="float64", pole=0.5):
    return lfilter([1], [1, -pole], noise(np.random.default_rng(1), count, dtype))


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("gaps", [False, True])
def test_wiener_is_least_squares_on_the_full_windows(layout, dtype, gaps):
    x, d = identification(300, **layout, dtype=dtype)
    if gaps:
        x[[40, 42, 299]], d[100] = np.nan, np.inf
    taps = layout.get("taps")
    u, targets = regressors(x, taps)[(taps or 1) - 1 :], d[(taps or 1) - 1 :]
    whole = np.isfinite(u).all(axis=1) & np.isfinite(targets)
    expected = np.linalg.lstsq(u[whole], targets[whole], rcond=None)[0]
    shape = tw.NLMS(**layout).weights.shape
    assert_close(tw.design.wiener(x, d, taps), expected.reshape(shape))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_wiener_on_a_tone_gives_the_smallest_weights_that_fit(scale):
    x = scale * np.sin(0.3 * np.arange(2000))
    expected = np.linalg.lstsq(regressors(x, 4)[3:], through(H, x)[3:], rcond=1e-9)[0]
    np.testing.assert_allclose(tw.design.wiener(x, through(H, x), 4), expected, atol=1e-9)


def test_wiener_keeps_weak_directions_of_band_limited_input():
    x = lfilter(np.poly([-1] * 6), np.poly([0.8] * 6), noise(np.random.default_rng(0), 4000))
    h = np.r_[H, np.zeros(8)]
    np.testing.assert_allclose(tw.design.wiener(x, through(h, x), 12), h, atol=1e-6)


def test_wiener_takes_data_as_users_hold_it():
    x = np.random.default_rng(0).normal(0, 8000, 500).astype(np.int16)
    d = through(H, x)
    for held in (x, x.tolist(), pd.Series(x, np.arange(500)[::-1])):
        assert_close(tw.design.wiener(held, d[:, None], np.int64(4)), H)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(9), np.ones(9)), "taps"),
        ((np.ones(9), np.ones(8), 2), "8"),
        ((np.ones(9), np.ones(9), 10), "no window"),
        ((np.ones(9), np.ones(9), 0), "weights"),
        ((np.ones(9), np.ones(9), 10**9), "weights"),
    ],
)
def test_wiener_names_what_is_wrong(arguments, message):
    with pytest.raises(ValueError, match=message):
        tw.design.wiener(*arguments)


def test_max_step_has_the_textbook_values_on_white_noise():
    x = 3 * noise(np.random.default_rng(0), 200_000)
    assert tw.design.max_step(x, 8, criterion="mean") == pytest.approx(2 / 9, rel=0.02)
    assert tw.design.max_step(x, 8, criterion="mean-square") == pytest.approx(2 / 90, rel=0.02)
    loudest = (regressors(x, 8) ** 2).sum(axis=1).max()
    assert tw.design.max_step(x, 8, criterion="sample") == pytest.approx(2 / loudest)
    assert tw.design.max_step(np.zeros(50), 8) == np.inf
    with pytest.raises(ValueError, match="criterion"):
        tw.design.max_step(x, 8, criterion="other")


@pytest.mark.parametrize("envelope", [[1], [0.01, 1, 0.01, 0.01]], ids=["steady", "bursts"])
def test_lms_holds_below_max_step_and_fails_above(envelope):
    x = coloured(20_000) * np.repeat(envelope, 20_000 // len(envelope))
    d = through(H, x) + 0.001 * np.random.default_rng(2).normal(size=len(x))
    step = tw.design.max_step(x, 32)
    f = tw.LMS(32, step=0.5 * step)
    f.process(x, d)
    assert tw.design.misalignment(f.weights, H) < -40
    with pytest.raises(tw.DivergenceError):
        tw.LMS(32, step=3 * step).process(x, d)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        (tw.LMS, {"step": 0.008}),
        (tw.BlockLMS, {"step": 0.004, "block": 8}),
        (tw.NLMS, {"step": 0.3}),
        (tw.NLMS, {"step": 0.5, "eps": 30}),
        (tw.AffineProjection, {"step": 0.2, "order": 3}),
        (tw.RLS, {"forgetting": 0.995}),
    ],
)
def test_misadjustment_is_what_a_run_measures(kind, keywords, dtype):
    x, hiss = coloured(60_000, dtype), noise(np.random.default_rng(3), 60_000, dtype)
    f = kind(24, dtype=dtype, **keywords)
    predicted = tw.design.misadjustment(f, x)
    measured = np.mean(abs(f.process(x, hiss).output[3000:]) ** 2)
    assert predicted == pytest.approx(measured, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "name"), [(tw.LMS, "step"), (tw.NLMS, "step"), (tw.RLS, "forgetting")]
)
def test_misadjustment_has_a_figure_for_each_channel(kind, name):
    x, values = coloured(2000), [0.01, 0.9]
    singly = [tw.design.misadjustment(kind(8, **{name: value}), x) for value in values]
    assert tw.design.misadjustment(kind(8, channels=2, **{name: values}), x).tolist() == singly


def test_misadjustment_of_unstable_and_unknown_filters():
    x = coloured(2000)
    assert tw.design.misadjustment(tw.LMS(8, step=1), x) == np.inf
    assert tw.design.misadjustment(tw.NLMS(8, step=2.5, eps=0), x) == np.inf
    with pytest.raises(TypeError, match="SignLMS"):
        tw.design.misadjustment(tw.SignLMS(8, step=1), x)


def test_misalignment():
    history = np.array([[0, 0, 0], [3, 4, 0.5], [3, 4, 0]])
    np.testing.assert_allclose(tw.design.misalignment(history, [3, 4]), [0, -20, -np.inf])
    assert tw.design.misalignment([4j], [4j, 3]) == pytest.approx(10 * np.log10(9 / 25))
    assert tw.design.misalignment(0.9 * np.ones((5, 2, 3)), np.ones((2, 3))).shape == (5,)
    with pytest.raises(ValueError, match="zeros"):
        tw.design.misalignment([1], [0])
    with pytest.raises(ValueError, match="shape"):
        tw.design.misalignment(np.ones((3, 3)), np.ones((2, 3)))


def test_misalignment_takes_a_filter_or_a_trace():
    x, f = coloured(50), tw.NLMS(4)
    trace = f.trace(x, through(H, x))
    assert tw.design.misalignment(f, H) == tw.design.misalignment(f.weights, H)
    assert (tw.design.misalignment(trace, H) == tw.design.misalignment(trace.weights, H)).all()


@pytest.mark.parametrize("f", [tw.NLMS(1), tw.NLMS(2), tw.LatticeRLS(16)], ids=repr)
def test_misadjustment_knows_the_defaults(f):
    x, noise = np.random.default_rng(0).standard_normal((2, 50_000))
    measured = f.process(x, noise).output[5000:].var()
    assert tw.design.misadjustment(f, x) == pytest.approx(measured, rel=0.4)
