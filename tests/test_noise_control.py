import numpy as np
import pytest
from reference import regressors
from reference.filtered_x import filtered_x
from support import COMPLEX, REAL, assert_close, decibels, identification, noise, through

import tapwise as tw

TIME = np.arange(80)
DUCT = np.r_[np.zeros(12), np.exp(-TIME / 12) * np.cos(0.5 * TIME)]


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("sizes", [{"taps": 37}, {"inputs": 9}, {"taps": 6, "inputs": 2}])
@pytest.mark.parametrize(("path", "estimate"), [(1, 1), (17, 16), (50, 301)])
def test_equals_the_reference_with_any_paths(dtype, sizes, path, estimate):
    x, d = identification(700, **sizes, dtype=dtype)
    response = noise(np.random.default_rng(path), 301, dtype) * 0.9 ** np.arange(301)
    keywords = {
        "secondary_path": response[:path],
        "estimate": response[:estimate],
        "step": 0.05,
        "eps": 1.0,
    }
    y, w = filtered_x(regressors(x, sizes.get("taps")), d, **keywords)
    f = tw.FilteredXLMS(**sizes, **keywords, dtype=dtype)
    assert_close(f.process(x, d).output, y, dtype)
    assert_close(f.weights.ravel(), w, dtype)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("block", [1, 12])
@pytest.mark.parametrize("eps", [None, 0.1])
def test_driving_a_real_plant_equals_the_simulation(dtype, block, eps):
    x, d = identification(2400, 20, dtype=dtype)
    x[:600] *= 1e-4
    adapt = np.arange(len(x)) % 500 < 450
    simulated, live = (
        tw.FilteredXLMS(20, secondary_path=DUCT, eps=eps, dtype=dtype) for _ in range(2)
    )
    mic = np.r_[d, np.zeros(len(DUCT))]
    for k in range(0, len(x), block):
        now = slice(k, k + block)
        sound = np.convolve(live.drive(x[now], mic[now], adapt[now]), DUCT)
        mic[k : k + len(sound)] += sound
    assert_close(mic[: len(x)], simulated.process(x, d, adapt).error)
    assert_close(live.process(x, d).output, simulated.process(x, d).output)


def test_a_long_drive_equals_short_ones_and_never_plays_nan():
    x, error = identification(10_000, 4)
    x[5000] = error[7000] = np.nan
    whole, cut = (tw.FilteredXLMS(4, secondary_path=DUCT, channels=2) for _ in range(2))
    speaker = whole.drive(x, error)
    parts = map(cut.drive, np.split(x, 100), np.split(error, 100))
    assert_close(speaker, np.concatenate(list(parts)))
    assert not speaker[5000].any()
    assert speaker[7000].all()


def test_fixed_weights_sound_through_the_path():
    x, _ = identification(1000, 5)
    f = tw.FilteredXLMS(5, secondary_path=DUCT, weights=[1, 2, 3, 4, 5])
    assert_close(f.predict(x), through(DUCT, through([1, 2, 3, 4, 5], x)))


@pytest.mark.parametrize("gain", [1e-4, 1, 1e4])
@pytest.mark.parametrize("tone", [None, 0.1, 0.5, 2.0])
def test_the_default_step_cancels_noise_and_tones(tone, gain):
    rng = np.random.default_rng(0)
    x = noise(rng, 100_000) if tone is None else np.sin(tone * np.arange(100_000))
    d = through(DUCT, through([0, 0, 0, 0.8, -0.5, 0.3], x))
    estimate = gain * (DUCT + 0.01 * noise(rng, len(DUCT)))
    error = tw.FilteredXLMS(32, secondary_path=gain * DUCT, estimate=estimate).process(x, d).error
    assert decibels(error[-5000:], d[-5000:]) < -30
    assert abs(error).max() < 1.5 * abs(d).max()


def test_opening_hiss_causes_no_burst():
    rng = np.random.default_rng(0)
    x = noise(rng, 40_000) * np.repeat([1e-5, 1], 20_000)
    d = through(DUCT, through([0, 0.8, -0.5], x)) + 0.01 * noise(rng, len(x))
    error = tw.FilteredXLMS(16, secondary_path=DUCT).process(x, d).error
    assert abs(error).max() < 1.5 * abs(d).max()
    assert decibels(error[-2000:], d[-2000:]) < -20


def test_an_estimate_of_the_wrong_sign_is_reported():
    x, d = identification(50_000, 4)
    f = tw.FilteredXLMS(4, secondary_path=[0, 1], estimate=[0, -1])
    with pytest.raises(tw.DivergenceError):
        f.process(x, d)
    assert not f.weights.any()


def test_each_channel_may_have_its_own_path():
    x, d = identification(500, 4)
    paths = np.array([[0, 1, 0.5], [1, 0, 0]])
    output = tw.FilteredXLMS(4, channels=2, secondary_path=paths).process(x, d).output
    for c, path in enumerate(paths):
        assert_close(output[:, c], tw.FilteredXLMS(4, secondary_path=path).process(x, d).output)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ([], "1 to"),
        ([0, 0], "all zero"),
        ([np.nan], "finite"),
        (np.eye(2), "shape"),
        ([1j], "complex"),
        (None, "not None"),
    ],
)
def test_a_bad_path_is_named(path, message):
    with pytest.raises((TypeError, ValueError), match=f"secondary_path.*{message}"):
        tw.FilteredXLMS(4, secondary_path=path)
