import numpy as np
import pytest
import scenes
from support import noise

import tapwise as tw

X = noise(np.random.default_rng(0), 30_000)


def lagged(x, lag):
    return np.r_[np.zeros(lag), x][: len(x)] if lag >= 0 else x[-lag:]


@pytest.mark.parametrize("lag", [0, 1, -1, 9600, -9600, 27_000])
@pytest.mark.parametrize("gain", [0.5, -1e-200, 1e200, 1j])
def test_finds_the_lag_at_any_gain(lag, gain):
    assert tw.estimate_delay(X, gain * lagged(X, lag)) == lag


def test_finds_an_echo_far_below_the_noise():
    assert tw.estimate_delay(X, 0.1 * lagged(X, 123) + X[::-1]) == 123


def test_max_delay_bounds_the_search():
    d = lagged(X, 5000) + 0.3 * lagged(X, 40)
    assert [tw.estimate_delay(X, d, reach) for reach in (None, 5000, 4999, 40)] == [5000] * 2 + [
        40
    ] * 2


def test_signals_as_users_hold_them():
    x, d = (8000 * X).astype(np.int16), 8000 * lagged(X, 77)[:20_000] + 1e6
    d[500:600] = np.nan
    for pair in (x, d), (x.tolist(), np.ma.masked_invalid(d)), (np.c_[0 * x, x], d[:, None]):
        assert tw.estimate_delay(*pair) == 77
    assert np.isnan(d).sum() == 100


@pytest.mark.parametrize(
    ("name", "low", "high"), [("far_only", 554, 567), ("double_talk", 1856, 1858)]
)
def test_real_recordings(data, name, low, high):
    assert low <= tw.estimate_delay(*scenes.recording(data, name)) <= high


def test_unrelated_voices_have_no_delay(data):
    rng = np.random.default_rng(0)
    pairs = [[scenes.speech(data, v, n, rng) for v in scenes.VOICES] for n in [30_000, 160_000] * 5]
    for pair in [*pairs, scenes.recording(data, "near_only")]:
        with pytest.raises(ValueError, match="no clear echo"):
            tw.estimate_delay(*pair)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ((X, X[::-1]), ValueError, "no clear echo"),
        ((X, 0 * X), ValueError, "no clear echo"),
        ((X, []), ValueError, "no clear echo"),
        ((X, lagged(X, 500), 100), ValueError, "within 100 samples"),
        ((X, X, -1), ValueError, "max_delay"),
        ((np.array([X, X]), X), ValueError, "time along axis 0"),
        ((X, "words"), TypeError, "d"),
    ],
)
def test_errors(arguments, error, cause):
    with pytest.raises(error, match=cause):
        tw.estimate_delay(*arguments)
