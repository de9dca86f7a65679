import pickle

import numpy as np
import pytest
import soundfile
from scipy.signal import find_peaks
from support import assert_close, decibels, noise, through

import tapwise as tw

RATE = 360
SECONDS = np.arange(108_000) / RATE
DRIFTS = {
    "ramp": 50 + 0.2 * SECONDS / SECONDS[-1],
    "slow": 50 + 0.2 * np.sin(2 * np.pi * SECONDS / 60),
    "fast": 50 + 0.2 * np.sin(2 * np.pi * SECONDS / 10),
    "far_off": 49.3 + 0.2 * SECONDS / SECONDS[-1],
}


def hum(frequencies, rate=RATE, sizes=(1, 0.4, 0.2)):
    phase = 2 * np.pi * np.cumsum(frequencies) / rate
    return sum(size * np.cos((h + 1) * phase + h) for h, size in enumerate(sizes))


def noisy_hum(count=7200, seed=0):
    mains = hum(DRIFTS["fast"][:count])
    return mains, mains + 0.05 * noise(np.random.default_rng(seed), count)


@pytest.fixture(scope="module")
def ecg(data):
    return (np.load(data / "ecg" / "ecg.dat")["ecg"] - 1024.0) / 200


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("millivolts", [0.2, 2])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_ecg_loses_its_hum_and_keeps_its_beats(ecg, drift, millivolts, dtype):
    mains = millivolts * hum(DRIFTS[drift])
    cleaned = tw.remove_hum((ecg + mains).astype(dtype), RATE, 50)
    assert cleaned.dtype == dtype
    assert decibels(cleaned - ecg, mains) < -30
    beats = find_peaks(ecg, height=0.5, prominence=0.8, distance=80)[0]
    assert len(beats) > 400
    assert abs(cleaned[beats] / ecg[beats] - 1).max() < 0.02


@pytest.mark.parametrize("drift", DRIFTS)
def test_live_it_settles_within_five_seconds(ecg, drift):
    mains = 0.5 * hum(DRIFTS[drift])
    canceller = tw.HumCanceller(RATE, 50)
    cleaned = canceller.process(ecg + mains).error
    assert decibels((cleaned - ecg)[1800:3600], mains[1800:3600]) < -30
    assert canceller.frequency == pytest.approx(DRIFTS[drift][-1], abs=0.03)
    assert canceller.amplitudes == pytest.approx([0.5, 0.2, 0.1], abs=0.005)


def test_a_signal_without_hum_is_left_alone(ecg):
    assert decibels(tw.remove_hum(ecg, RATE, 50) - ecg, ecg) < -60


def test_hum_that_comes_late_is_caught(ecg):
    mains = 0.5 * hum(DRIFTS["ramp"] + 0.3) * (SECONDS > 150)
    cleaned = tw.HumCanceller(RATE, 50).process(ecg + mains).error
    assert decibels((cleaned - ecg)[SECONDS > 157], mains[SECONDS > 157]) < -30


@pytest.mark.parametrize("sizes", [(0, 1), (0, 0, 1), (0, 0, 0, 0, 1, 0, 1), (0, 0, 0, 0, 0, 1)])
@pytest.mark.parametrize("frequency", [50.03, 50.2, 49.7])
def test_hum_without_a_fundamental(sizes, frequency):
    mains = hum(np.full(30_000, frequency), 1000, sizes)
    signal = 0.1 * noise(np.random.default_rng(0), len(mains))
    assert decibels(tw.remove_hum(signal + mains, 1000, 50) - signal, mains) < -30


def test_buzz_under_speech(data):
    speech = np.concatenate([soundfile.read(f)[0] for f in sorted(data.glob("speech/*.wav"))])
    drift = 60 + 0.05 * np.sin(np.arange(len(speech)) / 48_000)
    buzz = 0.3 * hum(drift, 16_000, 1 / np.arange(1, 21))
    assert decibels(tw.remove_hum(speech + buzz, 16_000, 60) - speech, buzz) < -35


@pytest.mark.parametrize(
    ("rate", "nominal", "harmonics"),
    [
        (128, 50, None),
        (250, 60, None),
        (360, 60, None),
        (360, 50, 5),
        (1000, 16.7, 9),
        (44_100, 50, 3),
    ],
)
def test_other_rates_and_folded_harmonics(rate, nominal, harmonics):
    count = int(1500 / nominal * rate)
    sizes = 1 / np.arange(1, 1 + (harmonics or rate // nominal // 2))
    mains = hum(np.linspace(1.002, 1.004, count) * nominal, rate, sizes)
    signal = 0.02 * noise(np.random.default_rng(0), count)
    cleaned = tw.remove_hum(signal + mains, rate, nominal, harmonics=harmonics)
    assert decibels(cleaned - signal, mains) < -35


RATES = [
    (rate, nominal)
    for rate in (100, 120, 125, 128, 200, 250, 256, 360, 500)
    for nominal in (50, 60)
    if rate != 2 * nominal
]


@pytest.mark.parametrize(("rate", "nominal"), RATES)
@pytest.mark.parametrize("offset", [-0.008, 0, 0.008])
@pytest.mark.parametrize("level", [1e-6, 0.05])
def test_it_locks_at_the_usual_rates(rate, nominal, offset, level):
    frequency = nominal * (1 + offset)
    mains = hum(np.full(40 * rate, frequency), rate, [1])
    signal = level * noise(np.random.default_rng(0), len(mains))
    assert decibels(tw.remove_hum(signal + mains, rate, nominal) - signal, mains) < -30
    canceller = tw.HumCanceller(rate, nominal)
    canceller.process(signal + mains)
    assert canceller.frequency == pytest.approx(frequency, abs=0.05)


@pytest.mark.parametrize(("rate", "nominal"), RATES)
def test_folded_harmonics(rate, nominal):
    # By default these would be left: they fold onto slow rhythms, or onto the fundamental.
    asked = 3 if (rate, nominal) in [(125, 60), (128, 60), (200, 50)] else None
    mains = hum(nominal + np.linspace(0.1, 0.2, 40 * rate), rate)
    signal = 0.01 * noise(np.random.default_rng(0), len(mains))
    cleaned = tw.remove_hum(signal + mains, rate, nominal, harmonics=asked)
    on_one_another = rate == 4 * nominal  # the third and the first; the second and its image
    assert decibels(cleaned - signal, mains) < (-20 if on_one_another else -25)


def test_a_rhythm_where_a_harmonic_would_fold_to_is_kept():
    alpha = np.sin(2 * np.pi * 8 * np.arange(5120) / 128)
    mains = hum(np.full(len(alpha), 60), 128, [1])
    assert decibels(tw.remove_hum(alpha + mains, 128, 60) - alpha, alpha) < -30


@pytest.mark.parametrize(("swell", "least"), [(0, 28), (0.3, 21)])
def test_weak_hum(ecg, swell, least):
    mains = 0.05 * hum(DRIFTS["slow"]) * (1 + swell * np.sin(SECONDS / 2))
    cleaned = tw.remove_hum(ecg + mains, RATE, 50)
    assert decibels(mains, cleaned - ecg) > least
    beats = find_peaks(ecg, height=0.5, prominence=0.8, distance=80)[0]
    assert abs(cleaned[beats] / ecg[beats] - 1).max() < 0.02


def test_level_offset_and_type_do_not_matter():
    x = np.round(1000 * noisy_hum()[1])
    expected = tw.remove_hum(x, RATE, 50)
    assert_close(tw.remove_hum(x * 2.0**-40, RATE, 50) * 2.0**40, expected)
    assert_close(tw.remove_hum((x + 30_000).astype("uint16"), RATE, 50), expected + 30_000)
    assert_close(tw.remove_hum(x[:, np.newaxis].tolist(), RATE, 50)[:, 0], expected)
    assert tw.remove_hum([], RATE, 50).shape == (0,)
    assert tw.remove_hum([3], RATE, 50).tolist() == [3]
    assert not tw.remove_hum(np.zeros(1000), RATE, 50).any()


def test_gaps_and_clicks():
    mains, x = noisy_hum()
    holed = x.copy()
    holed[2000:2200] = holed[::97] = np.nan
    holed[4000] += 1000
    cleaned = tw.remove_hum(holed, RATE, 50)
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(holed))
    known = ~np.isnan(holed)
    assert decibels((cleaned - holed + mains)[known], mains[known]) < -30


def test_chunks_channels_and_copies(tmp_path):
    x = np.stack([noisy_hum(seed=seed)[1] * (seed + 1) for seed in range(3)], axis=1)
    bank = tw.HumCanceller(RATE, 50, channels=3, workers=2)
    parts = [bank.process(part).error for part in np.split(x[:3333], [1, 8, 8, 1000])]
    bank.save(tmp_path / "bank")
    twins = [tw.load(tmp_path / "bank"), pickle.loads(pickle.dumps(bank))]
    parts.append(bank.process(x[3333:]).error)
    for twin in twins:
        assert repr(twin) == repr(bank)
        np.testing.assert_array_equal(twin.process(x[3333:]).error, parts[-1])
    for c in range(3):
        assert_close(np.concatenate(parts)[:, c], tw.HumCanceller(RATE, 50).process(x[:, c]).error)
    assert_close(tw.remove_hum(x, RATE, 50)[:, 2], tw.remove_hum(x[:, 2], RATE, 50))


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((np.zeros(99), 50, 360), {}, "the order is"),
        ((np.zeros(99), 360, 50), {"harmonics": 7}, "at most 6"),
        ((np.zeros(99), 150, 50), {"harmonics": 3}, "at most 2"),
        ((np.zeros(99), 100, 50), {}, "half the sample rate.*low-pass"),
        ((np.zeros(99), 120, 60), {}, "half the sample rate.*low-pass"),
        ((np.zeros(99), 61, 60), {}, "0 Hz.*high-pass"),
        ((np.zeros((4, 99)), 360, 50), {}, r"pass x\.T"),
        ((np.zeros(99, complex), 360, 50), {}, "complex"),
    ],
)
def test_mistakes_are_named(arguments, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tw.remove_hum(*arguments, **keywords)


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex64"])
def test_the_line_enhancer_needs_a_delay_beyond_the_noises_memory(dtype):
    time = np.arange(30_000)
    tones = np.exp(0.3j * time) + 0.7 * np.exp(1.1j * time)
    tones = tones if dtype == "complex64" else tones.real
    x = (
        tones + through(np.full(4, 0.4), noise(np.random.default_rng(0), len(time), dtype))
    ).astype(dtype)
    near, far = (tw.enhance_lines(x, delay=delay) for delay in (1, 4))
    assert far.output.dtype == dtype
    assert_close(far.output + far.error, x, dtype)
    passed = [decibels((y - tones)[10_000:], (x - tones)[10_000:]) for y, _ in (near, far)]
    assert passed[1] < -8 < passed[0]


def test_the_line_enhancer_is_nlms_on_the_delayed_signal():
    x = noise(np.random.default_rng(0), (500, 2))
    x[100, 1] = np.nan
    output, error = tw.enhance_lines(x, 8, delay=3, step=0.1)
    assert_close(output[:, 0], tw.NLMS(8, step=0.1).process(np.r_[0, 0, 0, x[:-3, 0]], x[:, 0])[0])
    assert np.isfinite(output).all()
    np.testing.assert_array_equal(np.isnan(error), np.isnan(x))
    assert not tw.enhance_lines(x[:5], delay=9).output.any()
