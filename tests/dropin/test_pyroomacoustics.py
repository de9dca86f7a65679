"""The filters of pyroomacoustics.adaptive: the same numbers, and the faults mended."""

import copy
import pickle

import numpy as np
import pytest
from peers import assert_same

import tapwise as tw
import tapwise.dropin.pyroomacoustics as pra

peer = pytest.importorskip("pyroomacoustics.adaptive")

H = np.array([0.5, -0.3, 0.2, 0.1])
FILTERS = ["AdaptiveFilter", "NLMS", "BlockLMS", "RLS", "BlockRLS"]
every_filter = pytest.mark.parametrize("name", FILTERS)


def draw_options(name, taps, rng):
    block = int(rng.integers(1, 12))
    rls = {"lmbd": rng.uniform(0.97, 1), "delta": rng.uniform(0.1, 20), "dtype": np.float64}
    return {
        "AdaptiveFilter": {},
        "NLMS": {"mu": rng.uniform(0.1, 1)},
        "BlockLMS": {"mu": 0.1 / (taps + block), "L": block, "nlms": rng.random() < 0.5},
        "RLS": rls,
        "BlockRLS": {**rls, "L": block},
    }[name]


def feed(f, count, seed=0, noise=0.01):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    for sample in zip(x, np.convolve(x, H)[:count] + noise * rng.normal(size=count), strict=True):
        assert f.update(*sample) is None


def assert_same_state(ours, theirs, tolerance=1e-8):
    assert (ours.n, ours.length, ours.name()) == (theirs.n, theirs.length, theirs.name())
    assert_same(ours.w, theirs.w, tolerance)
    if ours.name() == "RLS":  # the peer's buffer also holds older samples, until it trims them
        assert_same(ours.x.top(ours.length), theirs.x.top(ours.length), tolerance)
        assert ours.d == theirs.d
    elif ours.name() == "BlockRLS":
        assert_same(ours.x[:], theirs.x[:])
        assert_same(ours.d[:], theirs.d[:])
    else:
        assert_same(ours.x, theirs.x)
        assert_same(ours.d, theirs.d)
    if hasattr(theirs, "P"):
        assert_same(ours.P, theirs.P, tolerance)


@every_filter
@pytest.mark.parametrize("seed", range(8))
def test_random_sizes_and_parameters(name, seed):
    rng = np.random.default_rng(seed)
    taps = int(rng.integers(2, 40))
    options = draw_options(name, taps, rng)
    filters = getattr(pra, name)(taps, **options), getattr(peer, name)(taps, **options)
    for count in (0, 1, 1, int(rng.integers(1, 200)), 33):
        for f in filters:
            feed(f, count, seed + count) if count else None
        assert_same_state(*filters)
    for f in filters:
        f.reset()
        feed(f, 50)
    assert_same_state(*filters)


@every_filter
def test_defaults(name):
    filters = getattr(pra, name)(8), getattr(peer, name)(8)
    for f in filters:
        feed(f, 300)
    assert_same_state(*filters, 1e-4 if "RLS" in name else 1e-8)  # the peer's P is float32
    for attribute in ("mu", "L", "nlms", "block", "lmbd", "lmbd_inv", "delta", "dtype"):
        assert getattr(filters[0], attribute, None) == getattr(filters[1], attribute, None)


@pytest.mark.parametrize("name", FILTERS[1:])
def test_attributes_written_between_calls(name):
    options = draw_options(name, 6, np.random.default_rng(5))
    filters = getattr(pra, name)(6, **options), getattr(peer, name)(6, **options)
    for f in filters:
        block = options.get("L", 1)
        feed(f, 5 * block)
        held = f.w
        held[:] = 0.25
        feed(f, 2 * block)
        assert f.w is held
        f.w = f.w / 2
        if "RLS" in name:
            f.P *= 2
        else:
            f.mu /= 2
        if name == "NLMS":
            f.x[:] = 1
        feed(f, 17)
    assert_same_state(*filters)


@every_filter
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))])
def test_a_clone_goes_on_as_the_original(name, clone):
    f = getattr(pra, name)(6, **draw_options(name, 6, np.random.default_rng(5)))
    feed(f, 37)
    twin = clone(f)
    feed(f, 20), feed(twin, 20)
    assert_same_state(twin, f, 1e-12)


def test_subclass_of_the_base_filter():
    def run(library):
        class SignError(library.AdaptiveFilter):
            def update(self, x_n, d_n):
                library.AdaptiveFilter.update(self, x_n, d_n)
                self.w += 0.01 * np.sign(self.d - self.x @ self.w) * self.x

        f = SignError(4)
        feed(f, 100)
        return f

    assert_same_state(run(pra), run(peer))


def test_nlms_skips_zero_power_and_has_no_epsilon():
    f = pra.NLMS(2)
    f.update(0, 1)
    assert not f.w.any()
    f.update(1e-30, 1)
    assert_same(f.w, np.array([5e29, 0]))


@pytest.mark.parametrize("name", ["RLS", "BlockRLS"])
def test_rls_holds_on_white_noise_at_its_defaults(name):
    f = getattr(pra, name)(4)
    feed(f, 40000)
    np.testing.assert_allclose(f.w, H, atol=0.002)


def test_block_lms_of_one_tap():
    f = pra.BlockLMS(1, mu=0.5)
    f.update(1, 1), f.update(1, 1)
    assert f.w.tolist() == [0.75]


@pytest.mark.parametrize("name", FILTERS[1:])
def test_int16_and_missing_samples(name):
    x = np.random.default_rng(0).normal(0, 8000, 3000).astype(np.int16)
    d = np.convolve(x, H)[:3000].astype(np.int16)
    f = getattr(pra, name)(4, **({"nlms": True, "mu": 0.1, "L": 3} if name == "BlockLMS" else {}))
    f.update(np.nan, 1.0), f.update(1.0, np.nan)
    for sample in zip(x, d, strict=True):
        f.update(*sample)
    np.testing.assert_allclose(f.w, H, atol=1e-3)
    assert f.n == 3002


@pytest.mark.parametrize("nlms", [True, False])
@pytest.mark.parametrize("mu", [0.03, np.linspace(0.01, 0.05, 9)], ids=["one", "per band"])
def test_subband_lms(nlms, mu):
    rng = np.random.default_rng(0)
    filters = pra.SubbandLMS(5, 9, mu, nlms), peer.SubbandLMS(5, 9, mu, nlms)
    for k in range(120):
        x, d = rng.normal(size=(2, 9)) + 1j * rng.normal(size=(2, 9))
        for f in filters:
            f.update(x, d)
            if k == 40:
                f.W[0] = 1j
                f.X[1] = 0
                f.mu = f.mu / 2
            if k == 80:
                f.reset()
        for name in "WXDE":
            assert_same(*(getattr(f, name) for f in filters), 1e-5)  # complex64
    assert filters[0].W.dtype == filters[0].X.dtype == np.complex64
    twin = pickle.loads(pickle.dumps(filters[0]))
    twin.update(x, d), filters[0].update(x, d)
    assert_same(twin.W, filters[0].W, 1e-6)


@pytest.mark.parametrize("bands", [1, 16, 37])
def test_subband_lms_is_a_native_bank_and_skips_what_is_missing(bands):
    rng = np.random.default_rng(0)
    x, d = rng.normal(size=(2, 60, bands)) + 1j * rng.normal(size=(2, 60, bands))
    x[20, 0], d[40, -1] = np.nan, np.inf
    f, bank = pra.SubbandLMS(3, bands), tw.NLMS(3, channels=bands, eps=1e-6, dtype=complex)
    for frame in zip(x, d, strict=True):
        f.update(*frame)
    bank.process(x, d)
    assert_same(f.W.conj().T, bank.weights, 1e-5)


def test_subband_lms_refuses_a_wrong_frame_and_warns_of_divergence():
    f = pra.SubbandLMS(2, 3, mu=50, nlms=False)
    with pytest.raises(ValueError, match="D_n must hold 3"):
        f.update(np.ones(3), np.ones(4))
    assert not f.X.any()
    with pytest.warns(tw.DivergenceWarning):
        for _ in range(100):
            f.update([1, 1, 1], 1)
