"""Layouts, parameters, divergence and threads in banks; tests/contract has every algorithm."""

import multiprocessing
import os
import pickle

import numpy as np
import pytest
from support import COMPLEX, REAL, H, assert_close, noise

import tapwise as tw

KINDS = [tw.NLMS, tw.RLS]


def signals(count, channels, dtype="float64", inputs=None):
    rng = np.random.default_rng(channels)
    x = noise(rng, (count, channels, inputs or 1), dtype)
    d = H[0] * x[..., 0] + H[1] * np.roll(x[..., -1], 1, axis=0)
    d = d + 0.05 * noise(rng, d.shape, dtype)
    return (x if inputs else x[..., 0]).astype(dtype), d.astype(dtype)


def one_by_one(build, x, d, **keywords):
    outputs = [build(c).process(x[:, c], d[:, c], **keywords).output for c in range(d.shape[1])]
    return np.stack(outputs, axis=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", REAL + COMPLEX)
def test_any_number_of_channels(kind, dtype):
    for channels in [*range(1, 20), 31, 33, 64, 65, 131]:
        taps = 1 + channels * 5 % 17
        x, d = signals(200, channels, dtype)
        expected = one_by_one(lambda c, taps=taps: kind(taps, dtype=dtype), x, d)
        output, error = kind(taps, channels=channels, dtype=dtype).process(x, d)
        assert_close(output, expected, dtype)
        assert_close(error, d - expected, dtype)


ORDERS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: np.ascontiguousarray(a[::-1, ::-1])[::-1, ::-1],
    "spaced": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "channel_first": lambda a: np.ascontiguousarray(a.swapaxes(0, 1)).swapaxes(0, 1),
    "swapped_bytes": lambda a: a.astype(a.dtype.newbyteorder()),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        (tw.NLMS, {"taps": 7}),
        (tw.NLMS, {"taps": 300}),
        (tw.NLMS, {"inputs": 5}),
        (tw.NLMS, {"taps": 3, "inputs": 2}),
        (tw.RLS, {"taps": 5}),
        (tw.RLS, {"inputs": 3}),
    ],
)
def test_any_memory_order(order, dtype, kind, sizes):
    x, d = signals(1100, 21, dtype, sizes.get("inputs"))
    expected = one_by_one(lambda c: kind(**sizes, dtype=dtype), x, d)
    arrange = ORDERS[order]
    for arrays in [(arrange(x), d), (x, arrange(d)), (arrange(x), arrange(d))]:
        output = kind(**sizes, channels=21, dtype=dtype).process(*arrays).output
        assert_close(output, expected, dtype)


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        (tw.NLMS, "step", np.linspace(0.05, 1.5, 24)),
        (tw.NLMS, "eps", np.geomspace(1e-3, 10, 24)),
        (tw.NLMS, "leakage", np.arange(24) % 3 * 0.01),
        (tw.RLS, "forgetting", np.linspace(0.85, 1, 24)),
        (tw.RLS, "forgetting", np.repeat([0.9, 0.99, 0.9], [11, 1, 12])),
        (tw.RLS, "regularization", np.geomspace(1e-3, 10, 24)),
    ],
)
def test_a_sweep_is_one_call(kind, name, values):
    x, d = signals(1500, 1)
    output = kind(6, channels=24, **{name: values}).process(x[:, 0], d[:, 0]).output
    x, d = np.repeat(x, 24, axis=1), np.repeat(d, 24, axis=1)
    assert_close(output, one_by_one(lambda c: kind(6, **{name: values[c]}), x, d))


@pytest.mark.parametrize("kind", KINDS)
def test_a_shared_input_may_follow_separate_ones(kind):
    x, d = signals(900, 16)
    x[300:600] = x[300:600, :1]
    bank = kind(6, channels=16)
    parts = [(x[:300], d[:300]), (x[300:600, 0], d[300:600]), (x[600:], d[600:])]
    output = np.concatenate([bank.process(*part).output for part in parts])
    assert_close(output, one_by_one(lambda c: kind(6), x, d))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", REAL)
def test_each_channel_keeps_its_own_guard(kind, dtype):
    x, d = signals(7000, 16, dtype)
    x[:2500, 1] *= 1e-5  # opens with hiss
    x[1000:, 2] *= 1e-4  # really becomes quieter
    d[1000:, 2] *= -1e-4
    x[1500:4000, 3] = 0
    x[:700, 4] = 0
    x[:, 5] *= 1e6
    expected = one_by_one(lambda c: kind(8, dtype=dtype), x, d)
    output = kind(8, channels=16, dtype=dtype).process(x, d).output
    assert_close(output, expected, dtype)
    assert_close(output[-500:, 2], expected[-500:, 2], dtype)


@pytest.mark.parametrize(("taps", "channels"), [(6, 19), (6, 2), (45, 9)])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_rls_on_a_shared_input_through_every_kind_of_trouble(taps, channels, dtype):
    rng = np.random.default_rng(0)
    x = noise(rng, 16_000, dtype)
    x[:100] = 0
    x[100:1000] *= 1e-5  # hiss, from which it learns huge weights
    x[3000:5000] = np.sin(0.3 * np.arange(2000))
    x[9000:] *= 1e-4  # held by the guard, until it lets go of the channels whose system has changed
    gains = np.where(np.arange(16_000)[:, np.newaxis] < 9000, 1, (-1) ** np.arange(channels))
    d = x[:, np.newaxis] * gains + 0.01 * noise(rng, gains.shape, dtype)
    d[9000:] = x[9000:, np.newaxis] * gains[9000:] + 1e-6 * noise(rng, (7000, channels), dtype)
    d[6000, 1] = x[7000] = np.nan
    forgetting = np.where(np.arange(channels) == 4, 0.97, 0.99)
    bank = tw.RLS(taps, channels=channels, forgetting=forgetting, dtype=dtype)
    pairs = zip(np.split(x, [50, 3500, 3505]), np.split(d, [50, 3500, 3505]), strict=True)
    output = np.concatenate([bank.process(*pair).output for pair in pairs])
    for c in range(channels):
        alone = tw.RLS(taps, forgetting=forgetting[c], dtype=dtype)
        assert_close(output[:, c], alone.process(x, d[:, c]).output)
        assert_close(bank.weights[c], alone.weights, scale=1e3)
    assert bank.weights[1, 0] == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_masks_traces_and_single_samples(kind):
    x, d = signals(400, 16)
    mask = np.arange(400) % 100 < 70
    output = kind(4, channels=16).process(x, d, adapt=mask).output
    assert_close(output, one_by_one(lambda c: kind(4), x, d, adapt=mask))
    weights = kind(4, channels=16).trace(x, d, every=7).weights
    assert_close(weights[:, 11], kind(4).trace(x[:, 11], d[:, 11], every=7).weights)
    bank = kind(4, channels=16)
    errors = [bank.update(*pair) for pair in zip(x, d, strict=True)]
    assert_close(errors, d - one_by_one(lambda c: kind(4), x, d))


def test_a_divergence_stays_in_its_channel():
    x, d = signals(6000, 16)
    steps = np.where(np.arange(16) == 5, 3.0, 0.02)
    bank = tw.LMS(8, channels=16, step=steps)
    with pytest.warns(tw.DivergenceWarning, match="in channel 5"):
        output = bank.process(x, d).output
    expected = one_by_one(lambda c: tw.LMS(8, step=0.02), x, d)
    assert_close(np.delete(output, 5, axis=1), np.delete(expected, 5, axis=1))
    assert np.isnan(output[1000:, 5]).all()
    assert not bank.weights[5].any()


def test_a_bank_that_diverges_throughout_raises():
    bank = tw.LMS(8, channels=16, step=3.0)
    with pytest.raises(tw.DivergenceError):
        bank.process(*signals(2000, 16))
    assert not bank.weights.any()


@pytest.mark.parametrize("shared_input", [False, True])
@pytest.mark.parametrize(
    ("kind", "taps", "dtype"),
    [
        (tw.NLMS, 9, "float32"),
        (tw.NLMS, 9, "complex128"),
        (tw.NLMS, 300, "float64"),
        (tw.RLS, 5, "float32"),
        (tw.RLS, 20, "float64"),
        (tw.RLS, 41, "float32"),
    ],
)
def test_workers_change_no_bit(kind, taps, dtype, shared_input):
    x, d = signals(5000, 83, dtype)
    x[2000, 17], d[4500, 40] = np.nan, np.nan
    x, d = (x[:, 0], d) if shared_input else (x, np.asfortranarray(d))
    alone = kind(taps, channels=83, dtype=dtype)
    expected = alone.process(x, d)
    for workers in (2, 3, 7, -1):
        bank = kind(taps, channels=83, dtype=dtype, workers=workers)
        np.testing.assert_array_equal(bank.process(x, d), expected)
        assert pickle.dumps(bank._state()) == pickle.dumps(alone._state())


def test_workers_change_no_bit_of_a_call_of_many_slices():
    x, d = signals(9001, 2)
    mask = np.arange(len(x)) % 1000 > 10
    one, two = (tw.RLS(150, channels=2, workers=n).trace(x, d, 777, adapt=mask) for n in (1, 2))
    for expected, actual in zip(one, two, strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_in_a_forked_child():
    x, d = signals(5000, 64)
    bank = tw.NLMS(16, channels=64, workers=2)
    expected = bank.process(x, d)

    def again():
        bank.reset()
        np.testing.assert_array_equal(bank.process(x, d), expected)

    child = multiprocessing.get_context("fork").Process(target=again, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_threads_that_share_each_row_in_whole_cache_lines(dtype):
    x, d = signals(3000, 64, dtype=dtype)
    x[2000, 40] = np.nan
    one, two = (tw.NLMS(8, channels=64, dtype=dtype, workers=w).process(x, d) for w in (1, 2))
    np.testing.assert_array_equal(two, one)
