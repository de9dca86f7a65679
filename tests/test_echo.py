"""EchoCanceller, beside SpeexDSP and through what calls bring."""

import os
import pickle

import numpy as np
import pytest
import scenes
import speex
from scenes import RATE, drifted, heard, room, speech
from scipy.signal import lfilter, resample_poly
from support import COMPLEX, REAL, decibels, noise

import tapwise as tw

HELD_OUT = range(2000, 2012)  # no constant was fitted on these scenes
SECONDS = 16
TIME = np.arange(SECONDS * RATE) / RATE


def cancel(far, mic, dtype="float32", **sizes):
    return tw.EchoCanceller(dtype=dtype, **sizes).process(far, mic).error


def removed(far, echo, near, start, end=None, rate=RATE, **sizes):
    """The dB of echo removed between two times."""
    span = slice(int(start * rate), end and int(end * rate))
    return decibels(echo[span], (cancel(far, echo + near, **sizes) - near)[span])


def loudest_gain(clean, mic, window=2000):
    """The most dB by which the output passes the microphone."""
    return max(map(decibels, clean.reshape(-1, window), mic.reshape(-1, window)))


@pytest.fixture(scope="module")
def call(data):
    """Far speech, its echo in two places, near speech, and noise 40 dB down."""
    rng = np.random.default_rng(1000)
    far, near = (speech(data, voice, len(TIME), rng) for voice in scenes.VOICES)
    echoes = [heard(far, response) for response in (room(data, 200), room(data, 220, 200))]
    return far, *(echo / echo.std() for echo in echoes), near, 0.01 * noise(rng, len(TIME))


def test_removes_more_than_speex_in_the_measured_room(data):
    ours, theirs = np.array([scenes.scores(data, seed) for seed in HELD_OUT]).swapaxes(0, 1)
    leads = dict(zip(scenes.STAGES, (ours - theirs).T, strict=True))
    for stage, aim in {"start": 6, "settled": 6, "double talk": 3, "moved": 6}.items():
        assert leads[stage].mean() > aim, stage
        assert leads[stage].min() > 1, stage


def test_real_recording_with_a_drifting_clock(data):
    far, mic = scenes.recording(data, "far_only")
    half = slice(len(mic) // 2, None)
    assert decibels(mic[half], cancel(far, mic)[half]) > 22


def test_real_double_talk_is_no_worse_than_speex(data):
    far, mic = scenes.recording(data, "double_talk")
    ours, theirs, notched = cancel(far, mic), speex.cancel(far, mic), speex.notch(mic)
    for span in slice(4 * RATE), slice(4 * RATE, None):  # the near end starts at 4 s
        assert decibels(mic[span], ours[span]) >= decibels(notched[span], theirs[span])


def test_a_real_voice_without_echo_is_unchanged(data):
    far, mic = scenes.recording(data, "near_only")
    np.testing.assert_array_equal(cancel(far, mic, "float64"), mic)


def test_a_silent_far_end_leaves_the_microphone_alone():
    mic = np.sin(2 * np.pi * 300 * np.arange(48_001) / 48_000)
    np.testing.assert_array_equal(cancel(0 * mic, mic, "float64"), mic)


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize(("lag", "taps"), [(0, 4096), (9600, 12288)])
def test_a_plain_copy_is_cancelled(lag, taps, dtype):
    far = noise(np.random.default_rng(0), 12 * RATE, dtype)
    mic = 0.5 * np.r_[np.zeros(lag), far][: len(far)]
    assert tw.estimate_delay(far, mic) == lag
    assert decibels(mic[-RATE:], cancel(far, mic, dtype, taps=taps)[-RATE:]) > 40


@pytest.mark.parametrize(("talk", "least"), [(0.1, 30), (1, 20), (3, 10)])
def test_a_faint_opening_causes_no_burst(data, call, talk, least):
    far, _, _, near, hiss = call
    far = far * np.where(TIME < 2, 1e-4, 1)
    echo, near = heard(far, room(data, 200)), talk * near + hiss
    assert loudest_gain(cancel(far, echo + near), echo + near) < 3
    assert removed(far, echo, near, 12) > least


def test_without_an_echo_the_voice_is_unchanged(call):
    far, _, _, near, hiss = call
    np.testing.assert_array_equal(cancel(far, near + hiss, "float64"), near + hiss)


@pytest.mark.parametrize("talk", [1, 30])
def test_holds_through_double_talk(call, talk):
    far, echo, _, near, hiss = call
    assert removed(far, echo, talk * near * (TIME > 8) + hiss, 8) > 30


CHANGES = {
    "moved": lambda echo, moved: moved,
    "louder": lambda echo, moved: 4 * echo,
    "softer": lambda echo, moved: 0.5 * echo,
    "a buffer dropped": lambda echo, moved: np.r_[np.zeros(80), echo[:-80]],
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_follows_a_change(call, change):
    far, echo, moved, _, hiss = call
    assert removed(far, np.where(TIME > 8, change(echo, moved), echo), hiss, 11, 14) > 25


@pytest.mark.parametrize("ppm", [-300, 20, 100])
def test_follows_a_drifting_clock(data, call, ppm):
    far, _, _, near, hiss = call
    echo = heard(drifted(far, ppm), room(data, 400))
    assert removed(far, echo, hiss + near * (TIME > 12), 6, 15) > 20


def test_a_muted_microphone_costs_nothing(call):
    far, echo, _, _, hiss = call
    live = (TIME < 8) | (TIME > 12)
    assert not cancel(far, live * (echo + hiss))[int(8.1 * RATE) : 12 * RATE].any()
    assert removed(far, live * echo, live * hiss, 12.2, 13) > 35


def test_an_offset_or_a_click_in_the_microphone_costs_nothing(call):
    far, echo, _, _, hiss = call
    click = 1e6 * (TIME == 8)
    assert removed(far, echo, hiss + 3 + click, 9) > removed(far, echo, hiss, 9) - 3


@pytest.mark.parametrize("offset", [0.2, -3, 30])
def test_an_offset_in_the_far_end_costs_nothing(call, offset):
    far, echo, _, _, hiss = call
    assert removed(far + offset, echo, hiss, 6) > removed(far, echo, hiss, 6) - 1.5


def test_an_offset_in_the_far_end_that_stops(call):
    far, echo, _, _, hiss = call
    assert removed(far + 3 * (TIME < 8), echo, hiss, 9, 12) > 35


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_each_loudspeaker_has_its_own_offset_in_any_chunks(dtype):
    far = noise(np.random.default_rng(0), (40_000, 2), dtype)
    mic = lfilter([0, 0.5], 1, far[:, 0]) - lfilter([0.3, 0, 0.1], 1, far[:, 1])
    far += [20, -7j if dtype == "complex128" else -7]
    whole = cancel(far, mic, dtype, taps=256, block=64, inputs=2)
    assert decibels(mic[-4000:], whole[-4000:]) > 40
    f, parts = tw.EchoCanceller(256, block=64, inputs=2, dtype=dtype), []
    for x, d in zip(np.split(far, 40), np.split(mic, 40), strict=True):
        parts += [f.process(x, d).error]
        f = pickle.loads(pickle.dumps(f))
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-8)
    assert not f.process(0 * far[:1000], 0 * mic[:1000]).output[500:].any()


@pytest.mark.parametrize(("talk", "lead"), [(0, 6), (1, 2)])
def test_on_melodies_it_removes_more_than_speex(data, talk, lead):
    ours, theirs = np.mean([scenes.melody_scores(data, seed, talk) for seed in HELD_OUT[:6]], 0)
    assert ours > theirs + lead


@pytest.mark.parametrize("kind", scenes.NOISES)
def test_under_steady_noise_it_removes_more_than_speex(data, kind):
    ours, theirs = np.mean([scenes.scores(data, seed, noise=kind) for seed in HELD_OUT[:4]], 0)
    assert min(ours - theirs) > 3


def test_hum_under_a_melody(data, call):
    far = scenes.melody(0, len(TIME))
    echo = heard(far, room(data, 200))
    hum = scenes.steady_noise("hum", len(TIME), np.random.default_rng(0))
    assert removed(far, echo / echo.std(), hum + call[-1], 8) > 15


@pytest.mark.parametrize("span", [TIME > 3, TIME < 3], ids=["starts", "stops"])
def test_a_tone_that_starts_or_stops(call, span):
    far, echo, moved, _, hiss = call
    tone = 3 * span * np.sin(2 * np.pi * 440 * TIME)
    assert removed(far, np.where(TIME > 10, moved, echo), hiss + tone, 13) > 22


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_tone_under_two_loudspeakers_in_any_chunks(dtype):
    far = noise(np.random.default_rng(0), (40_000, 2), dtype)
    echo = lfilter([0, 0.5], 1, far[:, 0]) - lfilter([0.3, 0, 0.1], 1, far[:, 1])
    tone = 3 * np.exp(-0.7j * np.arange(len(far)))
    mic = echo + (tone if dtype == "complex128" else tone.real)
    whole = tw.EchoCanceller(600, block=100, inputs=2, dtype=dtype).process(far, mic).output
    assert decibels(echo[-4000:], (echo - whole)[-4000:]) > 22
    f, parts = tw.EchoCanceller(600, block=100, inputs=2, dtype=dtype), []
    for x, d in zip(np.array_split(far, 37), np.array_split(mic, 37), strict=True):
        parts += [f.process(x, d).output]
        f = pickle.loads(pickle.dumps(f))
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-8)


@pytest.mark.parametrize(("voice", "least"), [(0, 30), (1, 12)])
def test_a_steady_tone_from_the_far_end_is_echo(data, call, voice, least):
    far = voice * call[0] + np.sin(2 * np.pi * 440 * TIME)
    echo = heard(far, room(data, 200))
    assert removed(far, echo / echo.std(), call[-1], 6) > least


def test_given_weights_outlast_the_discovery_of_a_tone(data, call):
    far, response = call[0][: 2 * RATE], room(data, 200)
    echo, tone = heard(far, response), np.sin(2 * np.pi * 440 * TIME[: 2 * RATE])
    output = tw.EchoCanceller(weights=response).process(far, echo + tone).output
    assert decibels(echo, echo - output) > 20


@pytest.mark.parametrize(("played", "gain"), [(1e-9, 1e-9), (3e4, 1), (1e-4, 3e4)])
def test_levels_do_not_matter(call, played, gain):
    far, echo, _, _, hiss = call
    usual = removed(far, echo, hiss, 1)
    assert removed(played * far, gain * echo, gain * hiss, 1) == pytest.approx(usual, abs=0.1)


@pytest.mark.parametrize("block", [32, 100, 160, 480, 1024])
def test_other_blocks(call, block):
    far, echo, _, _, hiss = call
    assert removed(far, echo, hiss, 8, block=block) > 38


@pytest.mark.parametrize("taps", [64, 256, 700])
@pytest.mark.parametrize("voice", [0, 3])
def test_short_paths(data, call, taps, voice):
    echo = heard(call[voice], room(data, 20, taps=taps))
    assert removed(call[voice], echo / echo.std(), call[-1], 8, taps=taps) > 38


@pytest.mark.parametrize("block", [128, 256, 480])
def test_at_48_khz(call, block):
    far, echo, near = (resample_poly(a, 3, 1) for a in (*call[:2], call[3] * (TIME > 10)))
    near += 0.01 * noise(np.random.default_rng(0), len(near))
    assert removed(far, echo, near, 8, rate=3 * RATE, taps=12288, block=block) > 30


@pytest.mark.parametrize("seed", [78, 80, 82])
def test_an_empty_top_band_is_not_taken_for_noise(data, seed):
    rng = np.random.default_rng(seed)
    far = speech(data, "axb", 8 * RATE, rng)
    signals = far, heard(far, room(data, 300)), 0.01 * noise(rng, len(far))
    upsampled = (resample_poly(a, 3, 1) for a in signals)
    assert removed(*upsampled, 3, rate=3 * RATE, taps=12288, block=768) > 12


@pytest.mark.parametrize("content", ["two voices", "one voice in stereo", "the same twice"])
def test_two_loudspeakers(data, call, content):
    first, _, _, other, hiss = call
    second = {"two voices": other, "the same twice": first}.get(content)
    if second is None:
        second = heard(first, room(data, 5, 90, 300, 1000))
    echo = heard(first, room(data, 200)) + heard(second, room(data, 220, 200))
    assert removed(np.c_[first, second], echo, hiss, 10, inputs=2) > 33


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_recovers_from_samples_at_the_ends_of_the_range(dtype):
    rng = np.random.default_rng(0)
    far = noise(rng, 8 * RATE)
    mic = lfilter([0, 0.5, 0.2], 1, far)
    for wild in np.finfo(dtype).max, 1e15, np.finfo(dtype).tiny:
        for place in (0, 0), (0, RATE), (1, 0), (1, RATE):
            signals = np.array([far, mic])
            signals[place] = wild
            clean = cancel(*signals, dtype, taps=512)
            assert np.isfinite(clean).all()
            assert decibels(mic[-RATE:], clean[-RATE:]) > 30, (wild, place)


def test_soak(data, call):
    """Speech, silence and tones in float32. TAPWISE_SOAK=1e9 runs it for 17 hours of audio."""
    rng = np.random.default_rng(0)
    far, _, _, near, hiss = call
    response, rest = room(data, 200), TIME < SECONDS - 0.5

    def passage(played, talk=0):
        return played.astype("f"), heard(played, response).astype("f"), (talk + hiss).astype("f")

    def tone(*pitches):
        return passage(sum(np.sin(2 * np.pi * hertz * TIME) for hertz in pitches))

    def play(played, echo, talk):
        mic = echo + np.roll(talk, rng.integers(len(talk)))
        output, error = f.process(played, mic)
        assert abs(error).max() < 30
        return output

    def accuracy():
        play(*probe)
        return decibels(probe[1], probe[1] - play(*probe))

    probe = passage(far * rest)
    passages = [probe, passage(near * rest), passage(far * rest, near), tone(440), tone(697, 1209)]
    passages += [passage(0 * far), passage(1e-4 * noise(rng, len(far)), near), (0 * probe[0],) * 3]
    f = tw.EchoCanceller(dtype="float32")
    began, left = accuracy(), float(os.environ.get("TAPWISE_SOAK", "2e7"))
    while left > 0:
        for index in rng.permutation(len(passages)):
            for _ in range(rng.choice([1, 3, 30])):
                left -= len(play(*passages[index]))
    ended = accuracy()
    print(f"{began:.1f} dB at first, {ended:.1f} dB at the end")
    assert ended > began - 1 > 35


@pytest.mark.parametrize("tone", [0, 9])
@pytest.mark.parametrize("dtype", REAL + COMPLEX)
def test_any_level_leaves_a_state_that_can_be_saved(dtype, tone):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    # Squares and their sums overflow around the square root of the range.
    exponents = limits.maxexp * np.r_[-1, -0.5, -0.4, 0, 0, 0, np.linspace(0.4, 0.51, 12), 0.97]
    for _ in range(60):
        f = tw.EchoCanceller(96, block=32, dtype=dtype)
        for played, gain in 2 ** rng.choice(exponents, (6, 2)):
            far = noise(rng, rng.integers(400), dtype)
            mic = np.roll(far, 3) + tone * np.sin(0.5 * np.arange(len(far)))
            output, _ = f.process(played * far, gain * mic, adapt=rng.random() < 0.9)
            assert np.isfinite(output).all()
            f = pickle.loads(pickle.dumps(f))
