"""adaptfilt's functions: the same numbers, and the faults mended."""

import numpy as np
import pandas as pd
import pytest
from peers import allow_arrays_as_scalars, assert_same

import tapwise.dropin.adaptfilt as af

peer = pytest.importorskip("adaptfilt")

H = np.array([0.5, -0.3, 0.2, 0.1])
ARGUMENTS = {"lms": (0.02,), "nlms": (0.5,), "nlmsru": (0.5,), "ap": (0.5, 3), "rls": (0.99,)}
every_function = pytest.mark.parametrize("name", ARGUMENTS)


@pytest.fixture(autouse=True)
def _runnable_peer(monkeypatch):
    allow_arrays_as_scalars(monkeypatch, "adaptfilt.rls")


def through(u, h=H):
    return np.convolve(u, h)[: len(u)]


@every_function
@pytest.mark.parametrize("seed", range(12))
def test_random_sizes_and_parameters(name, seed):
    rng = np.random.default_rng(seed)
    taps = int(rng.integers(1, 8 if seed % 3 else 80))
    u = rng.normal(size=taps + rng.integers(30, 200))
    d = np.r_[through(u) + 0.1 * rng.normal(size=len(u)), np.ones(seed % 3)]
    options = {"initCoeffs": rng.normal(size=taps), "N": int(rng.integers(1, 20))}
    if name == "rls":
        root = rng.normal(size=(taps, taps))
        options["initP"] = root @ root.T + np.eye(taps)
        arguments = [rng.uniform(0.95, 1)]
    else:
        options["leak"] = rng.uniform(0, 0.5)
        arguments = [rng.uniform(0.01, 0.9) / (taps if name == "lms" else 1)]
    if name in ("nlms", "nlmsru", "ap"):
        options["eps"] = rng.uniform(0.001, 1)
    if name == "ap":
        arguments.append(int(rng.integers(1, 9)))
    chosen = {key: value for key, value in options.items() if seed > 1 and rng.random() < 0.6}
    ours, theirs = (
        getattr(library, name)(u, d, taps, *arguments, **chosen, returnCoeffs=bool(seed % 2))
        for library in (af, peer)
    )
    assert_same(ours, theirs)
    if seed % 2:
        assert_same(af.mswe(ours[2], H), peer.mswe(theirs[2], H))


@pytest.mark.parametrize(
    "change",
    [
        *({"M": value} for value in (0, 2.0, 9)),
        *({"step": value} for value in (-1, "a")),
        *({"leak": value} for value in (2, -0.1)),
        *({"N": value} for value in (0, 9, 2.0)),
        {"eps": -1},
        {"initCoeffs": [1]},
        {"d": np.ones(4)},
    ],
    ids=str,
)
def test_bad_arguments_raise_the_same_errors(change):
    arguments = {"u": np.ones(7), "d": np.ones(7), "M": 2, "step": 0.1, **change}
    with pytest.raises((TypeError, ValueError)) as expected:
        peer.nlms(**arguments)
    with pytest.raises(expected.type, match=next(iter(change))):
        af.nlms(**arguments)


@pytest.mark.parametrize("name", ["lms", "nlms", "ap"])
@pytest.mark.parametrize(("step", "leak"), [(0, 0), (1, 1), (2.5, 0.5)])
def test_the_ends_of_the_ranges_agree(name, step, leak):
    u = np.random.default_rng(0).normal(size=20)
    arguments = (u, through(u), 4, step, *ARGUMENTS[name][1:])
    assert_same(*(getattr(m, name)(*arguments, leak=leak, initCoeffs=H / 2) for m in (af, peer)))


def test_rls_holds_on_white_noise():
    rng = np.random.default_rng(0)
    u = rng.normal(size=20000)
    _, e, w = af.rls(u, through(u) + 0.01 * rng.normal(size=len(u)), 4, 0.99)
    assert abs(e[1000:]).max() < 0.06
    np.testing.assert_allclose(w, H[:, None], atol=0.005)


@every_function
def test_complex_input(name):
    rng = np.random.default_rng(0)
    u = rng.normal(size=3000) + 1j * rng.normal(size=3000)
    d = through(u, [1, 0.5j])
    y, _, w = getattr(af, name)(u, d, 2, *ARGUMENTS[name], returnCoeffs=True)
    np.testing.assert_allclose(w[-1], [1, 0.5j], atol=1e-8)
    if "lms" in name:
        assert_same(y, w[:, 0] * u[1:] + w[:, 1] * u[:-1])


@every_function
def test_int16_lists_series_and_numpy_scalars(name):
    u = np.random.default_rng(0).normal(0, 8000, 300).astype(np.int16)
    d = through(u).astype(np.int16)
    plain = ({"lms": 2.0**-30, "rls": 1 - 2.0**-8}.get(name, 0.75), *ARGUMENTS[name][1:])
    clean = getattr(peer, name)(u * 1.0, d * 1.0, 4, *plain)
    scalars = [np.float32(v) if isinstance(v, float) else np.int64(v) for v in plain]
    for held in (np.asarray, list, pd.Series):
        assert_same(getattr(af, name)(held(u), held(d), np.int32(4), *scalars), clean, 1e-6)


def test_nlmsru_energy_does_not_drift_after_a_loud_passage():
    rng = np.random.default_rng(0)
    u = rng.normal(size=600) * np.repeat([1e6, 1e-3], 300)
    d = through(u) + 1e-4 * rng.normal(size=600)
    ours, afresh = af.nlmsru(u, d, 4, 0.5, eps=1e-9), peer.nlms(u, d, 4, 0.5, eps=1e-9)
    assert_same(ours[0][-200:], afresh[0][-200:])
    assert_same(ours[2], afresh[2])


@every_function
def test_missing_samples_are_skipped(name):
    u = np.random.default_rng(0).normal(size=2500)
    d = through(u)
    u[100], d[200] = np.nan, np.nan
    y, e, w = getattr(af, name)(u, d, 4, *ARGUMENTS[name])
    assert np.isnan(y).sum() in (4, 6)
    assert np.isnan(e).sum() == np.isnan(y).sum() + 1
    np.testing.assert_allclose(w.ravel(), H, atol=1e-8)


def test_divergence_warns_and_ends_in_nan():
    u = np.random.default_rng(0).normal(size=3000)
    with pytest.warns(RuntimeWarning, match="diverged"):
        y, e, w = af.lms(u, through(u), 4, 3.0)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(e[:100], peer.lms(u, through(u), 4, 3.0)[1][:100], rtol=1e-6)
    assert np.isnan(np.r_[y[-1], e[-1], w]).all()
