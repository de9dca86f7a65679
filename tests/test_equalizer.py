import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest
from links import MULTIPATH, best_fixed_error, blind_errors, link
from reference import equalizer as reference
from reference import regressors
from support import assert_close, noise

import tapwise as tw

MILD = np.array([0.1, 1, 0.3 + 0.2j, -0.1j]) * np.exp(0.4j)
GRID = np.add.outer(np.arange(-5, 6, 2), 1j * np.arange(-5, 6, 2)).ravel()
CROSS_32 = GRID[abs(GRID) < 7]
APSK_16 = np.r_[1j ** (np.arange(4) + 0.5), 2.85 * 1j ** ((np.arange(12) + 0.5) / 3)]
DESIGNS = {
    "linear": {},
    "feedback": {"feedback": 4},
    "fractional": {"samples_per_symbol": 2},
    "both": {"samples_per_symbol": 3, "feedback": 19},
}
every_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
every_rule = pytest.mark.parametrize("rule", ["lms", "rls", "cma"])


def qam(taps=21, **keywords):
    return tw.Equalizer(taps, constellation="16qam", **keywords)


def received(eq, count, channel=MILD, **keywords):
    sent, x = link(eq.constellation, count, channel, spacing=eq.samples_per_symbol, **keywords)
    return sent, eq.constellation[sent], x


def errors_after(eq, y, sent, start):
    return np.sum(eq.decide(y)[eq.delay + start :] != sent[start : len(y) - eq.delay])


@every_design
@pytest.mark.parametrize("rule", ["lms", "rls"])
@pytest.mark.parametrize("dtype", ["complex128", "complex64"])
def test_16_qam_through_multipath_at_30_db(design, rule, dtype):
    eq = qam(31, rule=rule, dtype=dtype, **design)
    sent, symbols, x = received(eq, 10_000, MULTIPATH)
    y, e = eq.process(x, symbols[:400])
    assert errors_after(eq, y, sent, 400) == 0
    assert np.mean(abs(e[eq.delay + 400 :]) ** 2) < 10**0.1 * best_fixed_error(eq, x, symbols)
    assert eq.locked


@every_design
@pytest.mark.parametrize("rule", ["lms", "rls"])
@pytest.mark.parametrize(
    ("points", "dtype", "taps", "snr"),
    [
        ("16qam", "complex128", 13, 12),
        ("8psk", "complex128", 4, 12),
        (CROSS_32, "complex64", 35, 35),
        ("4pam", "float64", 19, 10),
        ([-3, -1, 0.5, 4], "float32", 16, 35),
    ],
)
def test_equals_the_reference(design, rule, points, dtype, taps, snr):
    """At the low SNRs many decisions are wrong, and must be wrong alike."""
    keywords = {"step": 0.3} if rule == "lms" else {"forgetting": 0.999}
    eq = tw.Equalizer(taps, constellation=points, rule=rule, dtype=dtype, **design, **keywords)
    _, symbols, x = received(eq, 900, MILD if eq.dtype.kind == "c" else MILD.real, snr=snr)
    x = x.astype(dtype).astype(x.dtype)
    symbols[500:] = np.nan
    u = regressors(x, taps)[:: eq.samples_per_symbol]
    y, e = eq.process(x, symbols)
    power = np.mean(abs(eq.constellation) ** 2)
    filled = eq.delay * eq.samples_per_symbol + 1
    level = np.sum(abs(u[eq.delay]) ** 2) * taps / filled
    prior = 0.01 * np.r_[np.full(taps, level / taps), np.full(eq.feedback, power)]
    learn = reference.nlms(0.3, power, level) if rule == "lms" else reference.rls(0.999, prior)
    opening = iter(y[: eq.delay] + e[: eq.delay])

    def update(*arguments):
        return learn(*arguments) if next(opening, None) is None else 0

    training = np.r_[(y + e)[: eq.delay], symbols][: len(u)]
    expected, references = reference.equalizer(
        u, training, eq.constellation, np.zeros(taps), eq.feedback, update
    )
    assert_close(y[eq.delay :], expected[eq.delay :], dtype)
    assert_close(y + e, references, dtype)


def test_the_constant_modulus_rule_equals_the_reference():
    eq = qam(9, rule="cma", blind_step=0.02, recover_phase=False)
    _, _, x = received(eq, 1500)
    opening = 9 + 31
    eq.process(x[:opening])
    u, points = regressors(x, 9), eq.constellation
    level = np.mean(np.sum(abs(u[8 : opening + 1]) ** 2, axis=1))
    spike = np.eye(9)[4] * np.sqrt(9 / level)
    learn = reference.nlms(0.02, 1, level, lambda y, _: y * (1.32 - abs(y) ** 2))
    expected, _ = reference.equalizer(u[opening:], np.full(1500, np.nan), points, spike, 0, learn)
    assert_close(eq.process(x[opening:]).output, expected)


@pytest.mark.parametrize("design", [{}, {"samples_per_symbol": 2, "feedback": 2}])
@pytest.mark.parametrize(
    "points", ["bpsk", "4pam", "qpsk", "8psk", "16qam", "64qam", CROSS_32, APSK_16]
)
def test_blind_mode_recovers_gain_and_phase(points, design):
    for seed in range(4):
        eq = tw.Equalizer(15, constellation=points, rule="cma", **design)
        sent, _, x = received(eq, 15_000, MILD * np.exp(0.45j * seed), snr=33, seed=seed)
        y, _ = eq.process(x * 1e3 ** (seed - 2))
        assert eq.locked
        assert blind_errors(eq, y, sent, 3000) == 0


def test_blind_mode_opens_a_closed_eye_and_again_after_the_channel_changes():
    eq = qam(31, rule="cma", dtype="complex64")
    for channel in (MULTIPATH, MILD[::-1] * 1j):
        sent, symbols, x = received(eq, 40_000, channel)
        y, e = eq.process(x)
        assert np.mean(abs(e[:300]) ** 2) > 0.04
        assert blind_errors(eq, y, sent, 5000) == 0
        assert np.mean(abs(e[-5000:]) ** 2) < 1.5 * best_fixed_error(eq, x, symbols)


@every_design
@every_rule
def test_chunking_changes_only_rounding(design, rule):
    eq = qam(rule=rule, **design)
    _, symbols, x = received(eq, 3000)
    training = symbols[: 0 if rule == "cma" else 300]
    expected = eq.process(x, training)
    cuts = [0, 1, 8, 8, 9, 100, 101, 333, *range(400, len(x), 617), len(x)]
    for ahead in (True, False):
        eq.reset()
        parts = []
        for a, b in pairwise(cuts):
            own = training[-(-a // eq.samples_per_symbol) : -(-b // eq.samples_per_symbol)]
            parts.append(eq.process(x[a:b], (None if a else training) if ahead else own))
        assert_close(np.concatenate(parts, axis=1), expected)


@every_design
def test_update_trace_and_predict(design):
    eq, twin = qam(**design), qam(**design)
    _, symbols, x = received(eq, 700)
    spacing, cut = eq.samples_per_symbol, 500 * eq.samples_per_symbol
    y, e, weights = twin.trace(x[:cut], symbols[:400], every=499)
    rows = x[:cut].reshape(-1, spacing) if spacing > 1 else x[:cut]
    errors = [eq.update(row, symbols[k] if k < 400 else None) for k, row in enumerate(rows)]
    assert_close(errors, e, scale=1)
    past = (y + e)[-2::-1][: eq.feedback]
    assert_close(weights[1] @ np.r_[regressors(x, 21)[cut - spacing], past], y[-1])
    predicted = eq.predict(x[cut:])
    assert_close(predicted, eq.process(x[cut:], adapt=False).output)
    assert_close(eq.weights, twin.weights)


@every_rule
@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_the_input_may_have_any_level(rule, scale):
    eq = qam(rule=rule, feedback=3, dtype="complex64")
    _, symbols, x = received(eq, 3000)
    expected = eq.process(x, symbols[:200]).output
    eq.reset()
    assert_close(eq.process(x * scale, symbols[:200]).output, expected, "complex64")


@pytest.mark.parametrize(
    ("tap", "late", "spacing"), [(0, 0, 1), (3, 5, 1), (None, 7, 2), (20, 101, 3)]
)
def test_reference_tap_and_input_delay(tap, late, spacing):
    eq = qam(reference_tap=tap, input_delay=late, samples_per_symbol=spacing)
    sent, symbols, x = received(eq, 2000, [1, 0.2j] if tap != 20 else [0.2j, 1])
    hiss = 0.01 * noise(np.random.default_rng(0), late, complex)
    y, _ = eq.process(np.r_[hiss, x], symbols[:200])
    assert errors_after(eq, y, sent, 200) == 0
    assert abs(abs(eq.weights).argmax() - eq.reference_tap) <= 1


@every_rule
@pytest.mark.parametrize("trouble", ["hiss", "silence", "gap", "click", "missing"])
def test_what_is_not_signal_does_no_harm(rule, trouble):
    eq = qam(rule=rule)
    sent, symbols, x = received(eq, 12_000)
    hiss = 1e-3 * noise(np.random.default_rng(1), 5000, complex)
    if trouble in ("hiss", "silence"):
        eq.process(hiss * (trouble == "hiss"))
    elif trouble == "gap":
        x[5000:10_000] = hiss
    else:
        x[9990] = 1e4 if trouble == "click" else np.nan
    y, _ = eq.process(x, None if rule == "cma" else symbols[:200])
    assert np.isnan(y).sum() == (21 if trouble == "missing" else 0)
    assert (
        blind_errors(eq, y, sent, 1950) if rule == "cma" else errors_after(eq, y, sent, 10_030)
    ) == 0


def test_each_burst_is_trained_anew():
    eq = qam(21)
    for seed, channel in enumerate([MILD, -MULTIPATH, 0.2j * MILD[::-1]]):
        sent, symbols, x = received(eq, 220 if seed == 0 else 1500, channel, seed=seed, snr=35)
        y, _ = eq.process(x, symbols[:150])
        assert errors_after(eq, y, sent, 150) == 0
        eq.process(np.zeros(100))


def test_pilots_resolve_what_blindness_cannot():
    eq = tw.Equalizer(11, constellation="qpsk")
    sent, symbols, x = received(eq, 6000, -MILD)
    y, _ = eq.process(x, np.where(np.arange(6000) % 200 < 30, symbols, np.nan))
    assert errors_after(eq, y, sent, 1000) == 0


@every_rule
def test_given_weights_are_the_start(rule):
    trained = qam(feedback=2)
    sent, symbols, x = received(trained, 3000, -MULTIPATH)
    trained.process(x, symbols)
    eq = qam(feedback=2, rule=rule, weights=trained.weights)
    assert_close(eq.weights, trained.weights)
    assert errors_after(eq, eq.process(x).output, sent, 30) == 0


@pytest.mark.parametrize("spacing", [1, 2])
def test_antennas_and_channels(spacing):
    def build(**shared):
        return qam(9, inputs=2, samples_per_symbol=spacing, feedback=1, **shared)

    _, symbols, first = received(build(), 2000)
    x = np.stack([first, received(build(), 2000, MULTIPATH)[2]], axis=1)
    xs = np.stack([x, 3j * x[:, ::-1], x], axis=1)
    bank = build(channels=3, step=[0.1, 0.2, 0.3], workers=2)
    y = np.concatenate(
        [bank.process(xs[:501], symbols[:900]).output, bank.process(xs[501:]).output]
    )
    for c, step in enumerate(bank.step):
        assert_close(y[:, c], build(step=step).process(xs[:, c], symbols[:900]).output)
    assert bank.locked.tolist() == [True] * 3
    assert bank.weights.shape == (3, 19)


@every_design
@every_rule
def test_a_restored_equalizer_goes_on_exactly(design, rule, tmp_path):
    eq = qam(rule=rule, **design)
    _, symbols, x = received(eq, 1500)
    training = symbols[: 0 if rule == "cma" else 200]
    for cut in (5, 151, 901):
        eq.reset()
        eq.process(x[:cut], training)
        eq.save(tmp_path / "eq")
        twins = [tw.load(tmp_path / "eq"), pickle.loads(pickle.dumps(eq)), copy.copy(eq)]
        expected = eq.process(x[cut:])
        for twin in twins:
            np.testing.assert_array_equal(twin.process(x[cut:]), expected)


@pytest.mark.parametrize("points", ["bpsk", "3psk", "256-QAM", "PAM8", CROSS_32, APSK_16])
def test_decide_finds_the_nearest_point(points):
    eq = tw.Equalizer(1, constellation=points)
    y = noise(np.random.default_rng(0), (333, 3), complex) * abs(eq.constellation).max()
    nearest = abs(y[..., np.newaxis] - eq.constellation).argmin(axis=-1)
    np.testing.assert_array_equal(eq.decide(y), nearest)
    assert_close(sum(eq.process(y[:, 0], adapt=False)), eq.constellation[nearest[:, 0]])
    assert eq.decide([np.nan]).tolist() == [-1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"constellation": "32qam"}, "square only"),
        ({"constellation": [1, 1]}, "distinct"),
        ({"constellation": np.arange(5000)}, "4,096"),
        ({"constellation": [0, 1], "rule": "cma"}, "mean is zero"),
        ({"dtype": "float64"}, "complex dtype"),
        ({"reference_tap": 5}, "counts from 0"),
        ({"forgetting": 0.9}, "no use"),
        ({"rule": "rls", "feedback": 2000}, "at most 1,024"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tw.Equalizer(5, **{"constellation": "qpsk", **keywords})


def test_a_refused_call_changes_nothing():
    eq = qam(samples_per_symbol=2)
    _, symbols, x = received(eq, 500)
    with pytest.raises(ValueError, match="adapt"):
        eq.process(x[:101], symbols[::-1], adapt=[True])
    with pytest.raises(ValueError, match="one symbol"):
        eq.update(x[:3])
    np.testing.assert_array_equal(
        eq.process(x, symbols), qam(samples_per_symbol=2).process(x, symbols)
    )
