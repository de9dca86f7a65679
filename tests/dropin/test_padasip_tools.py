"""padasip's preprocess, detection and misc."""

import importlib

import numpy as np
import pandas as pd
import pytest
from peers import allow_arrays_as_scalars, assert_same

import tapwise as tw
import tapwise.dropin.padasip as pa

peer = pytest.importorskip("padasip")


def both(path, *args, **kwargs):
    module, name = path.rsplit(".", 1)
    ours, theirs = (
        getattr(importlib.import_module(f"{root.__name__}.{module}"), name)(*args, **kwargs)
        for root in (pa, peer)
    )
    assert_same(ours, theirs)


@pytest.mark.parametrize("seed", range(10))
def test_preprocess_agrees(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(40, 90), int(rng.integers(2, 7))
    x = rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns)) + 3
    labels = rng.choice(list("abcdefgh")[: columns + 1], rows)
    kept = int(rng.integers(1, columns))
    both("preprocess.standardize", x)
    both("preprocess.standardize", x[:, 0], offset=0, scale=2.5)
    both("preprocess.standardize_back", x, 1.5, 3)
    both("preprocess.input_from_history", x[:, 0], columns)
    both("preprocess.input_from_history", x[:, 0], columns, bias=True)
    both("preprocess.input_from_history", x, columns)
    both("preprocess.PCA", x)
    both("preprocess.PCA", x, kept)
    both("preprocess.PCA_components", x)
    both("preprocess.LDA", x, labels)
    both("preprocess.LDA", x, labels, kept)
    both("preprocess.LDA_discriminants", x, labels)
    both("preprocess.lda.LDA_base", x, labels)


def test_lda_is_real_with_few_classes():
    complex_in_peer = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        labels = np.arange(60) % 2
        x = rng.normal(size=(60, 6)) + labels[:, None]
        ours, theirs = pa.preprocess.LDA(x, labels, 5), peer.preprocess.LDA(x, labels, 5)
        complex_in_peer += np.iscomplexobj(theirs)
        assert ours.dtype == pa.preprocess.LDA_discriminants(x, labels).dtype == np.float64
        assert_same(abs(ours[:, 0]), abs(theirs[:, 0]))  # rounding sets the sign, in both
        assert np.linalg.matrix_rank(ours) == 5
    assert complex_in_peer


def test_lda_ignores_a_constant_feature():
    labels = np.arange(60) % 2
    x = np.random.default_rng(0).normal(size=(60, 3)) + labels[:, None]
    padded = pa.preprocess.LDA(np.c_[x, np.ones(60)], labels, 1)
    assert_same(abs(padded), abs(pa.preprocess.LDA(x, labels, 1)))


def test_history_is_oldest_first_with_the_bias_last():
    rows = pa.input_from_history(pd.Series([1, 2, 3], index=[7, 8, 9]), np.int64(2), bias=True)
    assert rows.tolist() == [[1, 2, 1], [2, 3, 1]]
    assert pa.input_from_history([1, 2], 5).shape == (0, 5)


@pytest.mark.parametrize("name", ["MSE", "RMSE", "MAE", "logSE", "get_mean_error"])
def test_error_measures_agree(name):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    both(f"misc.{name}", a)
    both(f"misc.{name}", list(a), b)
    both("misc.get_mean_error", a, b, function="MAE")


def test_error_measures_take_data_as_it_comes():
    loud = np.array([30000, -30000], np.int16)
    assert pa.misc.MSE(loud) == 9e8
    assert pa.misc.MSE(loud, -loud) == 36e8
    assert pa.misc.MSE([3j, 4]) == 12.5
    assert pa.misc.MAE(pd.DataFrame({"d": [1, 2]}), [1, 4]) == 1


@pytest.mark.parametrize("seed", range(6))
def test_detection_agrees(seed):
    rng = np.random.default_rng(seed)
    w = rng.normal(size=(rng.integers(5, 80), rng.integers(1, 6))).cumsum(axis=0)
    e = rng.normal(size=len(w))
    m, order = int(rng.integers(2, 15)), int(rng.integers(1, 4))
    both("detection.ELBND", w, e)
    both("detection.ELBND", w, e, function="sum")
    both("detection.learning_entropy", w)
    both("detection.learning_entropy", w, m, order)
    both("detection.learning_entropy", w, m, order, [0.5, 1, 3])


@pytest.mark.parametrize(
    ("method", "window", "extra"),
    [("10%", 50, 12), ("35%", 20, 4), ("sqrt", 40, 10), ("log10", 100, 40), ("log10log10", 70, 1)],
)
def test_extreme_seeking_entropy_agrees(method, window, extra, monkeypatch):
    allow_arrays_as_scalars(monkeypatch, "padasip.detection.ese")
    w = np.random.default_rng(window).normal(size=(window + extra, 2)).cumsum(axis=0)
    w[0] = [4, -4]
    w[window:] += 3
    assert pa.detection.ESE(w, window, method).any()
    both("detection.ESE", w, window, method)
    both("detection.ese.pot", w[:, 0], method)


@pytest.mark.parametrize(
    "layout", [{"taps": 4}, {"taps": 3, "inputs": 2}, {"taps": 4, "channels": 2}]
)
def test_detectors_find_an_outlier_in_a_native_trace(layout):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(330, 2) if "inputs" in layout else 330)
    d = x.reshape(330, -1).sum(axis=1) + 0.01 * rng.normal(size=330)
    d[325] += 1
    if "channels" in layout:
        d = np.c_[d, -d]
    trace = tw.NLMS(**layout).trace(x, d)
    assert_same(pa.detection.ELBND(trace), pa.detection.ELBND(trace.weights, trace.error))
    for scores in (
        pa.detection.ELBND(trace),
        pa.detection.learning_entropy(trace, m=30, alpha=np.array([5, 20, 40])),
        pa.detection.ESE(tuple(part[220:] for part in trace), window=100, pot_method="5%"),
    ):
        assert scores.shape[1:] == d.shape[1:]
        assert np.isin(scores[-10:].argmax(axis=0), (5, 6)).all()


def test_ann_says_that_it_is_left_out():
    with pytest.raises(ImportError, match="left out"):
        importlib.import_module("tapwise.dropin.padasip.ann")
    with pytest.raises(AttributeError, match="left out"):
        _ = pa.ann
