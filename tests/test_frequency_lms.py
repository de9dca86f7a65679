"""FrequencyDomainLMS, and what it shares with EchoCanceller beyond the contract suite."""

import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from reference import regressors
from reference.frequency import block_lms
from scenes import heard
from scipy.signal import chirp, lfilter
from support import H, assert_close, decibels, identification, noise, through

import tapwise as tw

TIME = np.arange(60_000)
WHITE = noise(np.random.default_rng(0), len(TIME))
INPUTS = {
    "white": WHITE,
    "low": lfilter([0.1], [1, -0.995], WHITE),
    "tone": np.sin(0.3 * TIME),
    "constant": np.ones(len(TIME)),
    "clicks": 30.0 * (TIME % 3001 == 5),
    "sweep": chirp(TIME % 15_000, 0, 15_000, 0.5),
    "bursts": WHITE * (TIME % 9000 < 3000),
}
both_classes = pytest.mark.parametrize("kind", [tw.FrequencyDomainLMS, tw.EchoCanceller])


@pytest.mark.parametrize(("taps", "block"), [(1, 1), (100, 7), (500, 160), (960, 480), (30, 256)])
def test_constrained_and_unnormalised_is_block_lms(taps, block):
    x, d = identification(3000, taps)
    step = 0.2 / (taps + block)
    y, w = block_lms(regressors(x, taps), d, step, block)
    f = tw.FrequencyDomainLMS(taps, block=block, step=step, normalized=False)
    assert_close(f.process(x, d).output, y)
    assert_close(f.weights, w)


@pytest.mark.parametrize("constrained", [True, False])
@pytest.mark.parametrize(
    ("taps", "block"), [(1, 5), (4, 256), (40, 7), (256, 256), (1000, 160), (300, 2000)]
)
def test_defaults_are_stable_on_any_input(taps, block, constrained):
    rng = np.random.default_rng(taps)
    path = noise(rng, taps) * np.exp(-4 * np.arange(taps) / taps)
    for name, x in INPUTS.items():
        echo = heard(x, path / np.linalg.norm(path))
        f = tw.FrequencyDomainLMS(taps, block=block, constrained=constrained, dtype="float32")
        residual = echo - f.process(x, echo + 0.01 * noise(rng, len(x))).output
        assert abs(residual).max() < 1.5 * abs(echo).max(), name
        assert decibels(echo[-15_000:], residual[-15_000:]) > (20 if taps >= block else 6), name


def test_coloured_input_slows_it_less_than_nlms():
    x = lfilter([1], [1, -0.95], WHITE)
    path = noise(np.random.default_rng(1), 1024)
    errors = []
    for f in tw.FrequencyDomainLMS(1024), tw.NLMS(1024, step=1):
        f.process(x[:20_000], heard(x, path)[:20_000])
        errors.append(f.weights - path)
    assert decibels(*errors) < -20


def test_unconstrained_weights_reach_the_path():
    path = noise(np.random.default_rng(1), 320)
    f = tw.FrequencyDomainLMS(320, block=64, constrained=False)
    f.process(WHITE, heard(WHITE, path))
    assert decibels(f.weights - path, path) < -40


def test_opening_hiss_causes_no_burst():
    x = WHITE * np.where(TIME < 20_000, 1e-5, 1)
    d = through(H, x) + 0.01 * WHITE[::-1]
    error = tw.FrequencyDomainLMS(512).process(x, d).error
    assert abs(error).max() < 1.5 * abs(d).max()
    assert error[30_000:].std() < 0.02


def test_divergence_names_a_step_that_is_safe():
    d = through(H, WHITE)
    f = tw.FrequencyDomainLMS(64, step=100.0, normalized=False, dtype="float32")
    before = pickle.dumps(f)
    with pytest.raises(tw.DivergenceError, match=r"at sample \d+; a step of") as caught:
        f.process(WHITE, d)
    assert pickle.dumps(f) == before
    f.step = caught.value.safe_step
    assert f.process(WHITE, d).error[-1000:].std() < d.std()


@both_classes
def test_audio_as_users_hold_it(kind):
    x = (8000 * WHITE).clip(-32768, 32767).astype(np.int16)
    d = through(H, x).astype(np.int16)
    expected = kind(300).process(x.astype(float), d.astype(float))
    assert decibels(d[-1000:].astype(float), expected.error[-1000:]) > 40
    stereo = np.c_[x, d]
    for pair in (x, d), stereo.T, (x.astype(">i2")[:, None], d.tolist()), map(pd.Series, (x, d)):
        assert_close(kind(300).process(*pair), expected)


@both_classes
def test_ctrl_c_leaves_the_filter_usable(kind):
    f, endless = kind(1 << 17), np.broadcast_to(np.float32(1), 10**8)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        f.process(endless, endless)
    assert np.isfinite(f.process(WHITE[:600], WHITE[:600])).all()


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: tw.EchoCanceller(None, inputs=2), TypeError, "needs taps"),
        (lambda: tw.EchoCanceller(block=0), ValueError, "block must be from 1"),
        (lambda: tw.EchoCanceller(block=2.5), TypeError, "block must be an integer"),
        (lambda: tw.EchoCanceller(1 << 22, block=1), ValueError, "partitions"),
        (lambda: tw.EchoCanceller(step=0.5), TypeError, "no keyword 'step'"),
        (lambda: tw.FrequencyDomainLMS(64, step=2), ValueError, "below 2"),
        (lambda: tw.FrequencyDomainLMS(64, normalized=False), TypeError, "give a step"),
        (lambda: tw.FrequencyDomainLMS(8, step=1, eps=1, normalized=False), ValueError, "eps"),
    ],
)
def test_bad_keywords(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


@both_classes
def test_saves_while_only_one_channel_waits_for_its_update(kind):
    f, d = kind(16, block=8, channels=2), np.c_[WHITE, -WHITE][:400]
    d[198:200, 1] = np.nan
    f.process(WHITE[:200], d[:200])
    twin = pickle.loads(pickle.dumps(f))
    np.testing.assert_array_equal(twin.process(WHITE[:400], d), f.process(WHITE[:400], d))
