"""padasip's filters: the same numbers, the same habits, and the faults mended."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from peers import assert_same

import tapwise.dropin.padasip as pa

peer = pytest.importorskip("padasip")

H = np.array([0.5, -0.3, 0.2, 0.1])
# OCNLMS's ring is one of the mended faults, so it has tests of its own.
COMPARABLE = [name for name in peer.filters.FILTERS if name != "OCNLMS"]
every_comparable = pytest.mark.parametrize("model", COMPARABLE)
every_model = pytest.mark.parametrize("model", list(peer.filters.FILTERS))


def draw_parameters(model, n, rng):
    u = rng.uniform
    small = {"mu": u(0.01, 0.1) / n}
    normalized = {"mu": u(0.02, 0.2), "eps": u(0.5, 2)}
    return {
        "AP": {"mu": u(0.1, 1), "order": int(rng.integers(1, 9)), "ifc": u(0.001, 0.1)},
        "GMCC": {**small, "lambd": u(0.05, 1), "alpha": rng.choice([2, 4, u(1.2, 3)])},
        "GNGD": {**normalized, "ro": u(0.01, 0.2)},
        "LLNCOSH": {**small, "lambd": u(0.5, 5)},
        "LMF": {"mu": u(0.001, 0.01) / n},
        "NLMF": normalized,
        "NLMS": normalized,
        "NSSLMS": normalized,
        "OCNLMS": {**normalized, "mem": int(rng.integers(2, 30))},
        "RLS": {"mu": u(0.97, 1), "eps": u(0.001, 1)},
        "VSLMS_ANG": {**small, "ro": u(0, 1e-3) / n, "a": u(0.5, 0.95)},
        "VSLMS_BENVENISTE": {**small, "ro": u(0, 1e-4) / n},
        "VSLMS_MATHEWS": {**small, "ro": u(0, 1e-3) / n},
    }.get(model, small)


def system(rng, count, n):
    x = rng.normal(size=(count, n))
    return x @ rng.normal(size=n) / (2 * n**0.5) + 0.05 * rng.normal(size=count), x


def build(model, n=5, seed=0, library=pa):
    rng = np.random.default_rng(seed)
    start = 0.2 * rng.normal(size=n) / n**0.5
    return library.filters.AdaptiveFilter(model, n=n, w=start, **draw_parameters(model, n, rng))


def pair(model, n=5, seed=0):
    return build(model, n, seed), build(model, n, seed, peer)


def assert_same_attributes(ours, theirs):
    for name, value in vars(theirs).items():
        assert_same(getattr(ours, name) * 1.0, value * 1.0)


@every_comparable
@pytest.mark.parametrize("seed", range(8))
def test_random_sizes_and_parameters(model, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 9 if seed % 2 else 70))
    ours, theirs = pair(model, n, seed)
    assert_same_attributes(ours, theirs)
    for _ in range(2):
        d, x = system(rng, int(rng.integers(1, 150)), n)
        assert_same(ours.run(d, x), theirs.run(d, x))
        assert_same_attributes(ours, theirs)
        for sample in zip(*system(rng, 7, n), strict=True):
            assert_same(ours.predict(sample[1]), theirs.predict(sample[1]))
            assert ours.adapt(*sample) is theirs.adapt(*sample) is None
        assert_same_attributes(ours, theirs)
    d, x = system(rng, 41, n)
    assert_same(ours.pretrained_run(d, x, 0.3, 2), theirs.pretrained_run(d, x, 0.3, 2))


@every_comparable
@pytest.mark.parametrize("n", [1, 2, 4])
def test_defaults_and_the_global_seed(model, n):
    d, x = system(np.random.default_rng(n), 300, n)
    required = {"mu": 0.1} if model in ("LMS", "LMF", "SSLMS", "AP") else {}
    results = []
    for library in (pa, peer):
        np.random.seed(7)
        run = library.filters.filter_data(0.3 * d, 0.3 * x, model=model.lower(), **required)
        results.append((*run, np.random.random()))
    assert_same(*results)


@every_comparable
def test_attributes_written_between_calls(model):
    rng = np.random.default_rng(2)
    filters = pair(model)
    names = [name for name in vars(filters[1]) if name not in ("n", "order", "w_history", "ide")]
    for name in names:
        d, rows = system(rng, 12, 5)
        for f in filters:
            x = rows.copy()  # the peer's last_x is a view of it
            f.adapt(d[0], x[0])
            setattr(f, name, 0.97 * getattr(f, name))
            f.adapt(d[1], x[1])
            if np.ndim(getattr(f, name)):
                getattr(f, name)[:] *= 0.9
            f.adapt(d[2], x[2])
            if np.ndim(getattr(f, name)):
                getattr(f, name)[:] *= 1.1
            f.run(d, rows.copy())
        assert_same_attributes(*filters)


@every_model
def test_w_stays_the_same_array(model):
    f = build(model)
    d, x = system(np.random.default_rng(0), 9, 5)
    held = f.w
    f.adapt(d[0], x[0])
    f.run(d, x)
    assert f.w is held
    held[:] = 0
    assert not f.run(d, x)[2][0].any()
    f.w = [1, 2, 3, 4, 5]
    assert f.run(d, x)[2][0].tolist() == [1, 2, 3, 4, 5]


@every_comparable
def test_subclass_that_builds_on_the_rule(model):
    def damped(library):
        class Damped(library.filters.get_filter(model)):
            def learning_rule(self, e, x):
                return 0.5 * super().learning_rule(e, x) - 0.01 * self.w

        return Damped(5, w="zeros", **draw_parameters(model, 5, np.random.default_rng(0)))

    ours, theirs = damped(pa), damped(peer)
    d, x = system(np.random.default_rng(1), 40, 5)
    assert_same(ours.run(d, x), theirs.run(d, x))
    ours.adapt(d[0], x[0])
    theirs.run(d[:1], x[:1])  # the peer's AP ignores an overridden rule in `adapt`
    ours.w_history = theirs.w_history
    assert_same_attributes(ours, theirs)


@pytest.mark.parametrize("base", ["AdaptiveFilter", "AdaptiveFilterAP"])
def test_subclass_of_a_base_filter(base):
    def run(library):
        class Own(getattr(library.filters.base_filter, base)):
            def learning_rule(self, e, x):
                return self.mu * np.dot(x, np.tanh(e))

        f = Own(5, 0.01, w="zeros")
        return f.run(*system(np.random.default_rng(1), 40, 5))

    assert_same(run(pa), run(peer))


def test_own_rule_skips_missing_samples_and_takes_any_row():
    class Own(pa.filters.base_filter.AdaptiveFilter):
        def learning_rule(self, e, x):
            return self.mu * e * x

    f = Own(2, 0.5, w="zeros")
    for d, x in [(2.0, [1, 0]), (np.nan, [1, 1]), (1.0, [np.inf, 1]), (4.0, np.int8([0, 1]))]:
        f.adapt(d, x)
    assert f.w.tolist() == [1, 2]
    assert f.predict(np.float32([1, 1])) == f.predict([1, 1]) == 3


@every_comparable
def test_a_step_that_is_annealed_sample_by_sample(model):
    filters = pair(model)
    d, x = system(np.random.default_rng(0), 20, 5)
    for f in filters:
        first = f.mu
        for k in range(20):
            f.mu = 1 if k == 7 else first * 0.99**k
            f.adapt(d[k], x[k])
    assert_same_attributes(*filters)


def test_rule_replaced_on_an_instance_and_predict_overridden():
    def run(library):
        class Squashed(library.filters.FilterNLMS):
            def predict(self, x):
                return np.tanh(super().predict(x))

        d, x = system(np.random.default_rng(1), 40, 5)
        f = build("LMS", library=library)
        f.adapt(d[0], x[0])
        f.learning_rule = lambda e, x: 0.01 * np.sign(e) * x
        f.adapt(d[0], x[0])
        return *f.run(d, x), *Squashed(5, w="zeros").run(d, x)

    assert_same(run(pa), run(peer))


@pytest.mark.parametrize("model", ["LMS", "NLMS", "SSLMS", "LLNCOSH", "AP"])
def test_a_step_for_each_weight(model):
    ours, theirs = pair(model)
    ours.mu = theirs.mu = np.linspace(0.01, 0.05, 5)
    d, x = system(np.random.default_rng(1), 40, 5)
    assert_same(ours.run(d, x), theirs.run(d, x))


@every_model
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))])
def test_a_clone_goes_on_as_the_original(model, clone):
    f = build(model)
    d, x = system(np.random.default_rng(1), 40, 5)
    f.run(d, x)
    f.note = "mine"
    twin = clone(f)
    assert twin.note == "mine"
    assert_same(twin.run(d, x), f.run(d, x), 1e-12)


@every_model
def test_data_as_users_hold_it(model):
    rng = np.random.default_rng(0)
    x, d = rng.integers(-1, 2, (30, 5)), rng.integers(-1, 2, 30)
    clean = build(model).run(d * 1.0, x * 1.0)
    index = np.arange(30)[::-1]
    for held in [
        (d.tolist(), x.tolist()),
        (pd.Series(d, index), pd.DataFrame(x, index)),
        (d[:, None].astype(">f4"), np.asfortranarray(x * 1.0)),
    ]:
        assert_same(build(model, np.int64(5)).run(*held), clean, 1e-12)
    f = build(model)
    for target, row in zip(d, x, strict=True):
        f.adapt(target, [row.tolist(), row, np.repeat(row * 1.0, 2)[::2]][target])
    assert_same(f.run(d, x)[2][0], build(model).run(np.r_[d, d], np.r_[x, x])[2][30])
    assert [part.shape for part in f.run([], [])] == [(0,), (0,), (0, 5)]


@every_model
def test_bad_input_leaves_the_filter_as_it_was(model):
    f = build(model)
    before = f.w.copy()
    with pytest.raises(ValueError, match="length"):
        f.run(np.ones(3), np.ones((4, 5)))
    with pytest.raises(ValueError, match="5"):
        f.run(np.ones(3), np.ones((3, 4)))
    with pytest.raises(ValueError, match="5"):
        f.adapt(1.0, np.ones(4))
    assert (f.w == before).all()
    f.w = np.ones(4)
    with pytest.raises(ValueError, match="5"):
        f.adapt(1.0, np.ones(5))


@pytest.mark.parametrize("model", ["NLMS", "GNGD", "RLS", "AP"])
def test_int16_does_not_overflow(model):
    x = pa.input_from_history(np.random.default_rng(0).normal(0, 8000, 900), 4).astype(np.int16)
    f = pa.filters.AdaptiveFilter(model, n=4, mu=0.9, w="zeros")
    f.run((x @ H).astype(np.int16), x)
    np.testing.assert_allclose(f.w, H, atol=1e-3)


@every_model
def test_a_reused_buffer_is_not_held_on_to(model):
    d, x = system(np.random.default_rng(0), 30, 5)
    reusing, fresh, buffer = build(model), build(model), np.empty(5)
    for target, row in zip(d, x, strict=True):
        buffer[:] = row
        reusing.adapt(target, buffer)
    fresh.run(d, x)
    assert_same(reusing.w, fresh.w)


@every_model
@pytest.mark.parametrize("where", ["d", "x"])
def test_a_missing_sample_is_skipped(model, where):
    d, x = system(np.random.default_rng(0), 30, 5)
    skipping, whole, stepwise = build(model), build(model), build(model)
    skipping.run(np.delete(d, 9), np.delete(x, 9, axis=0))
    {"d": d, "x": x[:, 2]}[where][9] = np.nan
    assert np.flatnonzero(np.isnan(whole.run(d, x)[1])).tolist() == [9]
    for sample in zip(d, x, strict=True):
        stepwise.adapt(*sample)
    assert_same(whole.w, skipping.w)
    assert_same(stepwise.w, skipping.w)


@every_model
def test_complex_data_keeps_its_imaginary_part(model):
    x = np.random.default_rng(0).normal(size=(60, 5))
    d = x @ [0.3, 0.2j, 0, 0, 0]
    whole, stepwise = build(model), build(model)
    y, e, _ = whole.run(d, x)
    assert_same(y + e, d)
    assert whole.w[1].imag > 0
    for sample in zip(d, x, strict=True):
        stepwise.adapt(*sample)
    assert_same(stepwise.w, whole.w)


def test_complex_system_is_identified_after_real_samples():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2)) + 1j * rng.normal(size=(400, 2))
    for model in ("NLMS", "RLS", "AP"):
        f = pa.filters.AdaptiveFilter(model, n=2, mu=0.9)
        f.adapt(1.0, np.array([1.0, 0.0]))
        f.run(x @ [1, 0.5j], x)
        np.testing.assert_allclose(f.w, [1, 0.5j], atol=1e-8)


def test_rls_does_not_wind_up_in_silence():
    x = pa.input_from_history(np.r_[np.zeros(8003), np.random.default_rng(0).normal(size=200)], 4)
    f = pa.filters.FilterRLS(4, mu=0.9)
    assert np.isfinite(f.run(x[:8000] @ H, x[:8000])[2]).all()
    assert np.isfinite(f.R).all()
    f.run(x[8000:] @ H, x[8000:])
    np.testing.assert_allclose(f.w, H, atol=1e-8)


@pytest.mark.parametrize("level", [1e-3, 1e-6])
def test_rls_follows_the_peer_when_the_signals_fade(level):
    d, x = system(np.random.default_rng(0), 1000, 4)
    d[200:] *= level
    x[200:] *= level
    assert_same(*(m.filters.FilterRLS(4, mu=0.9, w="zeros").run(d, x) for m in (pa, peer)))


@pytest.mark.parametrize("pause", [0, 2000])
def test_rls_does_not_wind_up_on_a_tone(pause):
    x = pa.input_from_history(np.sin(0.3 * np.arange(5003)), 4)
    x = np.insert(x, 2500, np.zeros((pause, 4)), axis=0)
    d = x @ H + 0.01 * np.random.default_rng(0).normal(size=len(x))
    _, e, w = pa.filters.FilterRLS(4, mu=0.9, w="zeros").run(d, x)
    assert abs(w).max() < 2
    assert e[100:].std() < 0.012


def test_divergence_returns_what_the_peer_does_and_warns():
    d, x = system(np.random.default_rng(0), 3000, 5)
    with np.errstate(all="ignore"):
        theirs = peer.filters.FilterLMS(5, 2.0, "zeros").run(d, x)
    f = pa.filters.FilterLMS(5, 2.0, "zeros")
    with pytest.warns(RuntimeWarning, match="diverged"):
        ours = f.run(d, x)
    lost = np.isfinite(theirs[0]).argmin() - 5
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine[:lost], other[:lost], rtol=1e-6)
        assert np.isnan(mine[lost + 10 :]).all()
    assert np.isnan(f.w).all()
    f.w = f.init_weights("zeros")
    with pytest.warns(RuntimeWarning, match="diverged"):
        for sample in zip(d, x, strict=True):
            f.adapt(*sample)
    f.w[:], f.mu = 0, 0.05
    assert f.run(d, x)[1][-100:].std() < 0.1


@pytest.mark.parametrize("mem", [1, 4, 7, 100])
def test_ocnlms_centres_on_the_last_samples(mem):
    d, x = system(np.random.default_rng(0), 250, 3)
    d, x = d + 20, x + 10
    f = pa.filters.FilterOCNLMS(3, mu=0.5, mem=mem, w="zeros")
    y, e, _ = f.run(d, x)
    assert_same(f.read_memory()[1], x[-mem:].mean(axis=0))
    assert abs(f.read_memory()[0] - d.mean()) < 1
    assert abs(e[-100:].mean()) < 0.1

    stepwise = pa.filters.FilterOCNLMS(3, mu=0.5, mem=mem, w="zeros")
    for k in range(250):
        assert stepwise.predict(x[k]) == stepwise.predict(x[k]) == pytest.approx(y[k], abs=1e-9)
        stepwise.adapt(d[k], x[k])
    assert_same(stepwise.w, f.w)
    f.clear_memory()
    assert f.predict(x[0]) == pytest.approx(f.w @ x[0])


@pytest.mark.parametrize("mem", [2, 3, 8, 100])
def test_ocnlms_agrees_with_a_peer_whose_predict_leaves_the_ring_alone(mem):
    class Mended(peer.filters.FilterOCNLMS):
        def predict(self, x):
            ring = self.mem_idx, self.mem_empty
            y = super().predict(x)
            self.mem_idx, self.mem_empty = ring
            return y

    rng = np.random.default_rng(0)
    ours, theirs = pa.filters.FilterOCNLMS(3, mem=mem, w="zeros"), Mended(3, mem=mem, w="zeros")
    past = system(rng, mem, 3)
    d, x = system(rng, 150, 3)
    for f in (ours, theirs):
        f.mem_d[:], f.mem_x[:] = past
        f.mem_empty = False
    assert_same(ours.run(d + 2, x + 1), theirs.run(d + 2, x + 1))
    assert_same_attributes(ours, theirs)
    assert_same(ours.read_memory(), theirs.read_memory())


def test_ocnlms_rule_can_be_built_on():
    class Same(pa.filters.FilterOCNLMS):
        def learning_rule(self, e, x):
            return super().learning_rule(e, x)

    d, x = system(np.random.default_rng(0), 50, 3)
    plain = pa.filters.FilterOCNLMS(3, mem=6, w="zeros").run(d, x + 1)
    assert_same(Same(3, mem=6, w="zeros").run(d, x + 1), plain)
