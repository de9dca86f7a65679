import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import IncrementalPCA
from support import assert_close

import tapwise as tw


def cloud(rows, features, strong, seed=0):
    rng = np.random.default_rng(seed)
    directions = np.linalg.qr(rng.standard_normal((features, strong)))[0].T
    scores = rng.standard_normal((rows, strong)) * np.linspace(10, 3, strong)
    return scores @ directions + rng.standard_normal((rows, features)) + np.arange(features)


def batch(x, count, weights=None):
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(x.T, aweights=weights)))
    return vectors.T[::-1][:count], variances[::-1][:count]


def distance(a, b):
    """The sine of the largest angle between two subspaces."""
    return np.linalg.norm(a - a @ b.T @ b, 2)


def learned(x, count, **keywords):
    pca = tw.OnlinePCA(count, **keywords)
    pca.update(x)
    return pca


@pytest.mark.parametrize("features", [1, 2, 7, 8, 9, 17, 33])
@pytest.mark.parametrize("forgetting", [1.0, 0.98])
def test_with_every_direction_tracked_it_is_batch_pca(features, forgetting):
    count = min(features, 3)
    x, weights = cloud(300, features, count), forgetting ** np.arange(300)[::-1]
    pca = learned(x, count, forgetting=forgetting, spare=features)
    components, variances = batch(x, count, weights)
    assert_close(pca.mean, np.average(x, axis=0, weights=weights))
    assert_close(abs(pca.components @ components.T), np.eye(count))
    assert_close(pca.variances, variances)
    assert_close(pca.variance_ratios, variances / batch(x, features, weights)[1].sum())


def test_it_finds_the_batch_subspace():
    x = cloud(20_000, 100, 5)
    pca, (components, variances) = learned(x, 5), batch(x, 5)
    sampling_error = distance(components, batch(x[:10_000], 5)[0])
    assert distance(pca.components, components) < 0.2 * sampling_error
    np.testing.assert_allclose(pca.variances, variances, rtol=1e-3)
    assert_close(pca.components @ pca.components.T, np.eye(5))


@pytest.mark.parametrize("spread", [np.arange(1, 101) ** -0.5, 0.9 ** np.arange(100)])
def test_without_a_gap_in_the_spectrum_it_is_nearer_than_incremental_pca(spread):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((10_000, 100)) * spread @ np.linalg.qr(rng.normal(size=(100, 100)))[0]
    exact, theirs = batch(x, 5)[0], IncrementalPCA(5, batch_size=2000).fit(x).components_
    assert distance(learned(x, 5).components, exact) < distance(theirs, exact)


def test_it_follows_a_rotating_subspace():
    rng = np.random.default_rng(0)
    angle = np.linspace(0, np.pi / 2, 20_000)
    x = 0.1 * rng.standard_normal((len(angle), 40))
    x[:, :2] += rng.standard_normal((len(angle), 1)) * np.c_[np.cos(angle), np.sin(angle)]
    x[:, 2] += 2 * rng.standard_normal(len(angle))
    now = np.eye(40)[1:3]
    assert distance(learned(x, 2, forgetting=0.995).components, now) < 0.06
    assert distance(learned(x, 2).components, now) > 0.5


def test_a_direction_that_appears_late_is_found():
    x = cloud(12_000, 60, 8)
    x[6000:, 7] += 20 * np.random.default_rng(1).standard_normal(6000)
    assert distance(learned(x, 1).components, batch(x, 1)[0]) < 0.02


@pytest.mark.parametrize("spare", [10, 26])
def test_components_stay_orthonormal_through_silence_and_low_rank(spare):
    x = cloud(3000, 30, 4)
    pca = tw.OnlinePCA(4, forgetting=0.9, spare=spare)
    for part in (np.zeros((9, 30)), x, np.ones((20_000, 30)), np.outer(x[:, 0], x[0]), 1e-9 * x):
        pca.update(part)
        assert_close(pca.components @ pca.components.T, np.eye(4))
        assert np.isfinite(pca.variances).all()


@pytest.mark.parametrize(("scale", "offset"), [(2.0**-100, 0), (2.0**100, 0), (1, 1e9)])
@pytest.mark.parametrize("features", [20, 40])
def test_level_and_offset_do_not_matter(scale, offset, features):
    x = cloud(1000, features, 3)
    found = learned(x * scale + offset, 3).components
    np.testing.assert_allclose(found, learned(x, 3).components, atol=1e-5)


@pytest.mark.parametrize("features", [20, 40])
def test_rows_may_come_in_any_form_and_any_cuts(features):
    x = cloud(1000, features, 3).round()
    pca = tw.OnlinePCA(3)
    holed = np.ma.masked_array(x[:3], np.eye(3, features))
    parts = [x[0].tolist(), x[1:8].astype("int16"), [], x[:0], holed, np.full(features, np.inf)]
    for part in [*parts, pd.DataFrame(x[8:99]), np.asfortranarray(x[99:])]:
        pca.update(part)
    assert pca.count == 1000
    assert_close(pca.components, learned(x, 3).components)


def test_columns_are_matched_by_name(tmp_path):
    frame = pd.DataFrame(cloud(200, 3, 2), columns=["a", "b", "c"])
    learned(frame[:100], 2).save(tmp_path / "pca")
    pca = tw.load(tmp_path / "pca")
    pca.update(frame[100:][["c", "a", "b"]])
    expected = learned(frame.to_numpy(), 2).transform(frame.to_numpy())
    assert_close(pca.transform(frame[["b", "c", "a"]]), expected)
    with pytest.raises(ValueError, match="columns"):
        pca.update(frame.rename(columns={"a": "z"}))


def test_transform_and_back():
    x = cloud(50, 4, 2)
    pca = learned(x, 4)
    assert_close(pca.inverse_transform(pca.transform(x)), x)
    assert_close(pca.transform(x).var(axis=0, ddof=1), pca.variances)
    assert_close(pca.transform(x[3]), pca.transform(x)[3])
    assert np.isnan(pca.transform([1, np.inf, 2, 3])).all()


def test_bad_input_changes_nothing():
    x = cloud(50, 4, 2)
    pca = learned(x, 2)
    for bad, message in [(x.T, "shape"), (np.r_[x, 1e200 * x], "row 50"), (1j * x, "complex")]:
        with pytest.raises((ValueError, TypeError), match=message):
            pca.update(bad)
    assert pca.count == 50
    with pytest.raises(ValueError, match="4 features"):
        learned(x, 5)
    with pytest.raises(ValueError, match="update"):
        tw.OnlinePCA(1).transform(x)


def test_a_restored_one_goes_on_exactly(tmp_path):
    x = cloud(400, 30, 3)
    pca = learned(x[:200], 3, forgetting=0.99)
    pca.save(tmp_path / "pca")
    twins = [tw.load(tmp_path / "pca"), pickle.loads(pickle.dumps(pca)), copy.copy(pca)]
    for each in (pca, *twins):
        each.update(x[200:])
        np.testing.assert_array_equal(each.components, pca.components)
        assert repr(each) == repr(pca)


def test_labels_that_are_not_text_still_match_the_columns():
    rows = np.random.default_rng(0).normal(size=(30, 3))
    pca = tw.OnlinePCA(2)
    pca.update(pd.DataFrame(rows))
    assert_close(pca.transform(pd.DataFrame(rows)[[2, 0, 1]]), pca.transform(rows))
