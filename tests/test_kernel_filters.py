import numpy as np
import pytest
from reference import regressors
from reference.kernel import gaussian, krlst
from support import assert_close

import tapwise as tw

KINDS = pytest.mark.parametrize("kind", [tw.KRLST, tw.QKLMS])


def surface(count, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (count, 2))
    return x, np.sin(x[:, 0]) * np.cos(x[:, 1]) + 0.1 * rng.standard_normal(count)


@pytest.mark.parametrize("noise", [1e-4, 1e-2, 1.0])
def test_without_pruning_the_tracker_is_a_gaussian_process(noise):
    x, d = surface(150)
    new = 1.5 * surface(40, seed=1)[0]
    gram, cross = gaussian(x, x, 0.8) + noise * np.eye(len(x)), gaussian(new, x, 0.8)
    heights = np.linalg.solve(gram, d)
    left = 1 - (cross * np.linalg.solve(gram, cross.T).T).sum(axis=1)

    f = tw.KRLST(inputs=2, width=0.8, budget=150, noise=noise, signal_variance=3.0)
    f.process(x, d)
    np.testing.assert_allclose(f.predict(new), cross @ heights, atol=1e-6)
    np.testing.assert_allclose(f.variance(new), 3 * left, atol=1e-7)
    np.testing.assert_allclose(f.variance(new, include_noise=True), 3 * (left + noise), atol=1e-7)
    f.signal_variance = None
    np.testing.assert_allclose(f.variance(new), d @ heights / len(d) * left, rtol=1e-5)


def test_santa_fe_gives_the_published_error(data):
    series = np.loadtxt(data / "kafbox" / "santafe.dat")
    error = tw.KRLST(10, width=50, budget=100, noise=1e-5).process(series[:-1], series[1:]).error
    assert 10 * np.log10(np.mean(error[1000:] ** 2)) == pytest.approx(15.83, abs=0.2)


@pytest.mark.parametrize("budget", [1, 2, 31, 32, 33, 70])
def test_pruning_equals_the_reference_at_any_budget(budget):
    x, d = surface(200)
    keywords = {"width": 0.3, "budget": budget, "noise": 0.05, "forgetting": 0.995}
    assert_close(tw.KRLST(inputs=2, **keywords).process(x, d).output, krlst(x, d, **keywords)[0])


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
def test_crowded_centres_stay_accurate_on_a_long_stream(forgetting):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 60_000)
    x[20_000:30_000] = 0.25
    d = np.sin(3 * x) + 0.01 * rng.standard_normal(len(x))
    f = tw.KRLST(1, width=1.0, budget=40, noise=1e-5, forgetting=forgetting)
    output = f.process(x, d).output
    assert np.std((output - np.sin(3 * x))[-10_000:]) < 0.02
    assert abs(output).max() < 3
    assert (f.variance(x[:100]) >= 0).all()


def test_forgetting_follows_a_change():
    x, d = surface(3000)
    d[1500:] *= -1
    errors = [
        tw.KRLST(inputs=2, width=1.0, budget=40, forgetting=forgetting).process(x, d).error
        for forgetting in (0.99, 1.0)
    ]
    assert np.std(errors[0][1800:2000]) < 0.15 < 0.2 < np.std(errors[1][1800:2000])


def test_the_estimated_variance_covers_new_measurements():
    x, d = surface(3000)
    f = tw.KRLST(inputs=2, width=1.0, budget=60)
    f.process(x[:1000], d[:1000])
    spread = np.sqrt(f.variance(x[1000:], include_noise=True))
    assert np.mean(abs(d[1000:] - f.predict(x[1000:])) < 1.96 * spread) == pytest.approx(0.95, 0.02)


def test_variance_takes_what_predict_takes_and_leaves_no_mark():
    x, d = (array.round(1) for array in surface(100))
    bank = tw.KRLST(3, channels=2, width=[1.0, 2.0], budget=9, dtype="float32")
    alone = tw.KRLST(3, width=2.0, budget=9, dtype="float32")
    bank.process(x[:, 0], d)
    alone.process(x[:, 0], d)
    before = bank.predict(x[:, 1])
    np.testing.assert_array_equal(bank.variance(list(x[:, 1]))[:, 1], alone.variance(x[:, 1]))
    assert np.isnan(alone.variance([1, np.nan, 1, 1, 1])).tolist() == [0, 1, 1, 1, 0]
    with pytest.raises(ValueError, match="shape"):
        bank.variance(np.ones((4, 5)))
    np.testing.assert_array_equal(bank.predict(x[:, 1]), before)


@KINDS
def test_the_output_is_gaussians_on_the_centres(kind):
    x, d = surface(300)
    f = kind(2, inputs=2, width=1.5, budget=25)
    f.process(x[:200], d[:200])
    assert f.n_centres == 25
    assert f.centres.shape == (25, 2, 2)
    kernels = gaussian(regressors(x, 2)[200:], f.centres.reshape(25, -1), 1.5)
    assert_close(f.predict(x[200:]), kernels @ f.weights)
    f.weights = np.arange(25)
    assert_close(f.predict(x[200:]), kernels @ np.arange(25))


@KINDS
def test_channels_with_different_numbers_of_centres_are_saved(kind, tmp_path):
    x = np.arange(4.0)
    f = kind(1, channels=2, width=1.0, budget=6)
    f.process(x, np.c_[x, [1, np.nan, np.nan, 1]])
    f.save(tmp_path / "bank")
    twin = tw.load(tmp_path / "bank")
    assert twin.n_centres.tolist() == [4, 2]
    np.testing.assert_array_equal(twin.process(x, x), f.process(x, x))


@KINDS
def test_weights_need_centres(kind):
    with pytest.raises(ValueError, match="belong to its centres"):
        kind(1, width=1.0, budget=3, weights=[1, 0, 0])
    f = kind(1, width=1.0, budget=3)
    f.update(2.0, 1.0)
    assert f.centres.tolist() == [[2], [0], [0]]
    with pytest.raises(ValueError, match="belong to its centres"):
        f.weights = [1, 1, 0]


@KINDS
@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_only_the_width_depends_on_the_level(kind, scale):
    x, d = surface(400)
    expected = kind(inputs=2, width=1.0, budget=30).process(x, d).output
    scaled = kind(inputs=2, width=scale, budget=30).process(x * scale, d * scale).output
    assert_close(scaled / scale, expected)


@KINDS
def test_silence_and_a_wild_input_do_no_lasting_harm(kind):
    x, d = surface(3000)
    x[:500] = d[:500] = 0
    x[700] = 1e200
    error = kind(inputs=2, width=1.0).process(x, d).error
    assert np.isfinite(error).all()
    assert np.std(error[-500:]) < 0.15


@pytest.mark.parametrize(
    "keywords", [{"width": 0}, {"budget": 10**6}, {"noise": 0}, {"forgetting": 1.1}]
)
def test_keywords_out_of_range_are_named(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        tw.KRLST(2, **{"width": 1.0, **keywords})


@pytest.mark.parametrize(
    ("kind", "keywords", "size"), [(tw.KRLST, {"noise": 1e-4}, 1e37), (tw.QKLMS, {}, 3e38)]
)
def test_weights_that_outgrow_float32_are_divergence(kind, keywords, size):
    rng = np.random.default_rng(0)
    x, signs = rng.uniform(-1, 1, 300), rng.choice([-1.0, 1.0], 300)
    f = kind(1, width=0.3, budget=20, dtype="float32", **keywords)
    f.process(x, 1e30 * signs)
    for call in (lambda: f.process(x, size * signs), lambda: [*map(update, x, size * signs)]):
        before = [f.weights]

        def update(*sample, before=before):
            f.update(*sample)
            before.append(f.weights)

        with pytest.raises(tw.DivergenceError, match="float32"):
            call()
        assert np.isfinite(before).all()
        np.testing.assert_array_equal(f.weights, before[-1])
