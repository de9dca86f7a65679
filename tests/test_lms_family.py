"""Each relative of LMS does what it is chosen for. The contract suite has their equations."""

import numpy as np
import pytest
from reference import lms_family as reference
from reference import regressors
from scipy.signal import lfilter
from support import H, assert_close, identification, through

import tapwise as tw


def settled(f, x, d, h):
    """The mean misalignment over the last quarter, in dB."""
    weights = f.trace(x, d, every=10).weights
    return tw.design.misalignment(weights[-len(weights) // 4 :], h).mean()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tw.SignLMS(8, step=0.001),
        lambda: tw.GMCC(8, step=0.01, sharpness=0.5),
        lambda: tw.Llncosh(8, step=0.002, sharpness=5),
    ],
    ids=["SignLMS", "GMCC", "Llncosh"],
)
def test_robust_rules_ignore_impulses(build, rng):
    x = rng.normal(size=8000)
    d = through(H, x) + rng.normal(size=8000) * np.where(rng.random(8000) < 0.02, 30, 0.01)
    assert settled(build(), x, d, H) < min(-35, settled(tw.LMS(8, step=0.01), x, d, H) - 30)


def test_lmf_settles_lower_in_binary_noise_at_the_same_pace(rng):
    x = rng.normal(size=40_000)
    d = through(H, x) + rng.choice([-1, 1], 40_000)
    # Near the solution LMF moves as LMS does at three times the step.
    assert settled(tw.LMF(8, step=0.001), x, d, H) < settled(tw.LMS(8, step=0.003), x, d, H) - 6


def test_ipnlms_is_quicker_on_a_sparse_path(rng):
    x, h = rng.normal(size=1200), np.zeros(256)
    h[100:104] = H
    d = through(h, x) + 0.001 * rng.normal(size=1200)
    assert settled(tw.IPNLMS(256), x, d, h) < settled(tw.NLMS(256), x, d, h) - 10


def test_affine_projection_is_quicker_on_coloured_input(rng):
    x = lfilter([1], [1, -0.95], rng.normal(size=1000))
    d = through(H, x) + 0.001 * rng.normal(size=1000)
    assert settled(tw.AffineProjection(32), x, d, H) < settled(tw.NLMS(32), x, d, H) - 20


def test_gngd_recovers_from_a_step_that_nlms_can_hardly_bear(rng):
    x = rng.normal(size=8000)
    d = through(H, x) + 0.1 * rng.normal(size=8000)
    assert settled(tw.GNGD(16, step=1.99), x, d, H) < settled(tw.NLMS(16, step=1.99), x, d, H) - 10


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("rule", ["ang", "benveniste", "mathews"])
def test_a_variable_step_shrinks_to_settle_and_grows_to_track(rule, scale, rng):
    x, step = scale * rng.normal(size=20_000), 0.03 / scale**2
    d = through(H, x) + 0.1 * scale * rng.normal(size=20_000)
    f = tw.VariableStepLMS(16, step=step, rule=rule)
    assert settled(f, x, d, H) < settled(tw.LMS(16, step=step), x, d, H) - 6
    low = f.current_step
    f.process(x[:400], -d[:400])
    assert f.current_step > 2 * low


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        (tw.IPNLMS, {"alpha": -1}),
        (tw.AffineProjection, {"order": 1}),
        (tw.GNGD, {"rate": 0}),
    ],
)
@pytest.mark.parametrize("eps", [None, 0.1])
def test_relatives_reduce_to_nlms(kind, keywords, eps):
    x, d = identification(3000, 9)
    x[:500] *= 1e-4
    expected = tw.NLMS(9, eps=eps).process(x, d).output
    assert_close(kind(9, step=0.5, eps=eps, **keywords).process(x, d).output, expected)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "build",
    [
        lambda dtype: tw.AffineProjection(8, dtype=dtype),
        lambda dtype: tw.AffineProjection(8, order=12, step=1, dtype=dtype),
        lambda dtype: tw.IPNLMS(8, dtype=dtype),
        lambda dtype: tw.GNGD(8, dtype=dtype),
        lambda dtype: tw.LMF(8, normalized=True, dtype=dtype),
    ],
    ids=["AffineProjection", "high order", "IPNLMS", "GNGD", "LMF"],
)
@pytest.mark.parametrize("stretch", ["silence", "hiss", "tone", "constant"])
def test_defaults_do_not_burst_on_poor_input(build, stretch, dtype, rng):
    poor = {
        "silence": np.zeros(20_000),
        "hiss": 1e-5 * rng.normal(size=20_000),
        "tone": np.sin(0.3 * np.arange(20_000)),
        "constant": np.ones(20_000),
    }[stretch]
    x = np.r_[poor, rng.normal(size=3000), poor, rng.normal(size=3000)]
    error = build(dtype).process(x, through(H, x) + 0.01 * rng.normal(size=len(x))).error
    assert abs(error).max() < 3
    assert abs(error[23_000:]).max() < 1
    assert error[-500:].std() < 0.15


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5, 8, 9, 17, 33])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
def test_every_order_of_projection(order, dtype):
    x, d = identification(150, 21, dtype=dtype)
    expected = reference.affine_projection(regressors(x, 21), d, order, 0.5, 0.3)[0]
    f = tw.AffineProjection(21, order=order, step=0.5, eps=0.3, dtype=dtype)
    assert_close(f.process(x, d).output, expected, dtype)


@pytest.mark.parametrize("error", [*np.geomspace(1e-6, 30, 23), -0.49, -0.51, -0.99, -1.01])
def test_the_error_functions_are_exact_to_rounding(error):
    for f, expected in [
        (tw.Llncosh(1, step=1), np.tanh(error)),
        (tw.GMCC(1, step=1, sharpness=1), error * np.exp(-error * error)),
    ]:
        f.update(1.0, error)
        assert f.weights[0] == pytest.approx(expected, rel=2e-15, abs=1e-300)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tw.LMF(4), "step"),
        (lambda: tw.SignLMS(4, step=1, sign="input"), "sign"),
        (lambda: tw.AffineProjection(4, order=10**6), "order"),
        (lambda: tw.IPNLMS(4, alpha=1), "alpha"),
        (lambda: tw.IPNLMS(4, step=2), "below 2"),
        (lambda: tw.AffineProjection(4, step=2), "below 2"),
        (lambda: tw.LMF(4, step=2, normalized=True), "below 2"),
        (lambda: tw.LMF(4, step=1, eps=1), "eps"),
        (lambda: tw.BlockLMS(4, step=1, block=0), "block"),
        (lambda: tw.VariableStepLMS(4, step=1, min_step=2, max_step=1), "max_step"),
    ],
)
def test_bad_keywords_are_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
