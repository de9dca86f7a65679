"""Least squares on input that opens with a narrow band, and so fits most weights to noise."""

import numpy as np
import pytest
from reference import regressors
from reference.rls import weighted_least_squares
from support import COMPLEX, REAL, assert_close, decibels, identification, noise, through

import tapwise as tw

OPENING, LENGTH = 4000, 6000
TIME = np.arange(OPENING)
KINDS = [tw.RLS, tw.LatticeRLS]
OPENINGS = {
    "tone": lambda rng: np.sin(rng.uniform(0.1, 0.5) * TIME + 1),
    "drone": lambda rng: np.sin(rng.uniform(0.002, 0.004) * TIME),
    "sweep": lambda rng: np.sin(rng.uniform(1e-5, 2e-5) * TIME**2),
    "ramp": lambda rng: (TIME / OPENING) ** rng.uniform(1, 2),
    "rumble": lambda rng: through(np.hanning(60) ** 4 / 3.5, rng.standard_normal(OPENING)),
    "hiss": lambda rng: 1e-5 * rng.standard_normal(OPENING),
}


def scene(opening, taps, inputs=None, level=0.1, dtype="float64", seed=0):
    """x, its image through a system of unit gain, and that with noise at `level`."""
    rng = np.random.default_rng(seed)
    x = noise(rng, (LENGTH, inputs or 1), dtype)
    for column in x.T:
        column[:OPENING] = OPENINGS[opening](rng)
    x = x if inputs else x[:, 0]
    system = noise(rng, taps * (inputs or 1), dtype)
    truth = regressors(x, taps) @ (system / np.linalg.norm(system))
    return x, truth, truth + level * noise(rng, LENGTH, dtype)


@pytest.mark.parametrize("dtype", [*REAL, "complex64"])
@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("forgetting", [None, 1])
@pytest.mark.parametrize(
    ("kind", "taps", "inputs"),
    [(tw.RLS, 16, None), (tw.RLS, 50, None), (tw.RLS, 8, 3)]
    + [(tw.LatticeRLS, taps, None) for taps in (16, 50)],
)
def test_broadband_input_brings_no_burst(kind, taps, inputs, forgetting, opening, dtype):
    for level in (0.001, 0.03, 0.3):
        x, truth, d = scene(opening, taps, inputs, level, dtype)
        f = kind(taps, inputs=inputs, forgetting=forgetting, dtype=dtype)
        miss = abs(f.process(x, d).output - truth)
        assert miss.max() < 1.3 * abs(d).max()
        assert miss[-200:].std() < 0.5 * level + 0.01


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("opening", ["sweep", "rumble"])
@pytest.mark.parametrize("seed", [0, 6, 12])
def test_nor_if_the_system_is_longer_than_the_filter(kind, opening, seed):
    x, truth, d = scene(opening, 24, level=1e-5, seed=seed)
    assert abs(kind(8).process(x, d).output - truth).max() < 2 * abs(d).max()


@pytest.mark.parametrize("kind", KINDS)
def test_nor_while_a_tiny_filter_knows_little_of_the_noise(kind):
    x = np.linspace(0.01, 1, 30) ** 6
    d = np.random.default_rng(0).standard_normal((30, 500))
    assert abs(kind(2, channels=500).process(x, d).output).max() < 1.5 * abs(d).max()


@pytest.mark.parametrize("opening", ["tone", "sweep", "rumble"])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("inputs", [None, 2])
def test_banks_and_chunks_shrink_the_same_outputs(opening, shared, inputs):
    x, _, d = scene(opening, 8, inputs, level=0.3)
    whole = tw.RLS(8, inputs=inputs).process(x, d).output
    bank = tw.RLS(8, inputs=inputs, channels=16)
    output = bank.process(x if shared else np.stack([x] * 16, 1), np.stack([d] * 16, 1)).output
    np.testing.assert_allclose(output[:, 3], whole, atol=1e-4)
    f, cuts = tw.RLS(8, inputs=inputs), np.r_[37:OPENING:37, OPENING : OPENING + 9]
    chunks = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    np.testing.assert_allclose(np.hstack([f.process(*c).output for c in chunks]), whole, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_shrinking_depends_on_no_scale(kind):
    x, _, d = scene("rumble", 16)
    expected = kind(16).process(x, d).output
    assert_close(kind(16).process(x * 2.0**20, d / 2.0**30).output * 2.0**30, expected)


def test_shrinking_leaves_the_fit_alone():
    x, _, d = scene("sweep", 16)
    x, d = x[: OPENING + 40], d[: OPENING + 40]
    f = tw.RLS(16, forgetting=1)
    f.process(x, d)
    expected = weighted_least_squares(regressors(x, 16), d, 1)
    np.testing.assert_allclose(f.weights, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("forgetting", [0.8, 0.99])
def test_steady_input_is_not_shrunk_however_noisy_the_target(kind, forgetting, dtype):
    x, d = identification(4000, 8, dtype=dtype)
    x, d = through([1, 0.8], x), d + 3 * noise(np.random.default_rng(1), 4000, dtype)
    default, textbook = (
        kind(8, forgetting=forgetting, regularization=start, dtype=dtype).process(x, d).output
        for start in (None, 1.0)
    )
    assert_close(default[3000:], textbook[3000:], dtype)


@pytest.mark.parametrize("inputs", [1, 2, 4])
@pytest.mark.parametrize("forgetting", [0.5, 0.7, 0.8])
def test_nor_under_a_short_memory_with_few_weights(inputs, forgetting):
    rng = np.random.default_rng(0)
    x, d = noise(rng, (5000, inputs)), noise(rng, 5000)
    default, exact = (
        tw.RLS(inputs=inputs, forgetting=forgetting, regularization=start).process(x, d).output
        for start in (None, 0)
    )
    assert_close(default[50:], exact[50:])


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize("kind", KINDS)
def test_a_true_jump_in_level_is_not_shrunk(kind, dtype):
    x = np.random.default_rng(0).standard_normal(4000) * np.repeat([1, 100], 2000)
    d = np.r_[np.zeros(15), x][: len(x)]
    assert abs(kind(16, dtype=dtype).process(x, d).error[1000:]).max() < 0.05


@pytest.mark.parametrize("taps", [16, 50])
def test_a_float32_lattice_without_forgetting_keeps_no_trace_of_a_slow_sweep(taps):
    rng = np.random.default_rng(0)
    x = np.r_[np.sin(1e-7 * np.arange(50_000) ** 2), rng.standard_normal(20_000)]
    truth = through(rng.standard_normal(taps), x)
    error = tw.LatticeRLS(taps, forgetting=1, dtype="float32").process(x, truth).error
    assert decibels(error[-2000:], truth[-2000:]) < -75


def test_a_lattice_recovers_if_the_band_widens_during_a_pause():
    x, truth, d = scene("sweep", 16)
    adapt = abs(np.arange(LENGTH) - OPENING) > 100
    miss = abs(tw.LatticeRLS(16).process(x, d, adapt=adapt).output - truth)
    assert miss[OPENING + 110 :].max() < 1.3 * abs(d).max()
    assert miss[-200:].std() < 0.06
