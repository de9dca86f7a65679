"""Data as users hold it gives the clean result; what cannot be used is refused, harmlessly."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import H, assert_close, identification, through

import tapwise as tw

FILTERS = {
    "LMS": lambda **sizes: tw.LMS(step=1e-5, **sizes),
    "NLMS": tw.NLMS,
    "RLS": tw.RLS,
}
every_filter = pytest.mark.parametrize("build", FILTERS.values(), ids=FILTERS)


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def misaligned(a):
    moved = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    moved[...] = a
    return moved


HOLDERS = {
    "list": np.ndarray.tolist,
    "int16": lambda a: a.astype(np.int16),
    "int64": lambda a: a.astype(np.int64),
    "float16": lambda a: a.astype(np.float16),
    "float32": lambda a: a.astype(np.float32),
    "longdouble": lambda a: a.astype(np.longdouble),
    "objects": lambda a: a.astype(object),
    "big-endian": lambda a: a.astype(">f8"),
    "strided": lambda a: np.repeat(a, 3, axis=-1)[..., ::3],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "Fortran": np.asfortranarray,
    "read-only": read_only,
    "misaligned": misaligned,
    "unmasked": np.ma.array,
    "column": lambda a: a[:, None] if a.ndim == 1 else a,
    "pandas": lambda a: (pd.Series if a.ndim == 1 else pd.DataFrame)(a),
    "nullable": lambda a: (pd.Series if a.ndim == 1 else pd.DataFrame)(a).astype("Int64"),
    "Polars": lambda a: (pl.Series if a.ndim == 1 else pl.DataFrame)(a),
}


def whole_numbers(sizes):
    return [np.round(20 * a) for a in identification(300, **sizes)]


@every_filter
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("sizes", [{"taps": 5}, {"inputs": 11}, {"taps": 3, "inputs": 2}], ids=str)
def test_any_holder_gives_the_clean_result(build, hold, sizes):
    x, d = whole_numbers(sizes)
    held_x, held_d = hold(x.copy()), hold(d.copy())
    assert_close(build(**sizes).process(held_x, held_d), build(**sizes).process(x, d))
    np.testing.assert_array_equal(np.asarray(held_x, float).reshape(x.shape), x)
    np.testing.assert_array_equal(np.asarray(held_d, float).reshape(d.shape), d)


@every_filter
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("number", [int, np.int16, np.float32, np.float16, np.array])
def test_update_takes_any_kind_of_number(build, number, dtype):
    x, d = whole_numbers({"taps": 4})
    f = build(taps=4, dtype=dtype)
    errors = [f.update(number(a), number(b)) for a, b in zip(x, d, strict=True)]
    assert_close(errors, build(taps=4).process(x, d).error, dtype)


def with_hole(a, marker):
    return [marker if i == 100 else value for i, value in enumerate(a)]


HOLES = {
    "masked": lambda a: np.ma.array(a, mask=np.arange(len(a)) == 100),
    "masked integers": lambda a: np.ma.array(a.astype(int), mask=np.arange(len(a)) == 100),
    "None": lambda a: with_hole(a, None),
    "pandas NA": lambda a: pd.Series(with_hole(a, pd.NA), dtype="Int64"),
    "Polars null": lambda a: pl.Series(with_hole(a, None)),
}


@pytest.mark.parametrize("hole", HOLES.values(), ids=HOLES)
@pytest.mark.parametrize("which", [0, 1])
def test_any_missing_entry_is_as_nan(hole, which):
    signals = whole_numbers({"taps": 4})
    holed = list(signals)
    holed[which] = hole(signals[which].copy())
    signals[which][100] = np.nan
    assert_close(tw.NLMS(4).process(*holed), tw.NLMS(4).process(*signals))


@every_filter
@pytest.mark.parametrize("sizes", [{"taps": 4}, {"inputs": 3}, {"taps": 4, "channels": 2}], ids=str)
def test_no_samples_change_nothing(build, sizes):
    f = build(**sizes)
    before = pickle.dumps(f)
    output, error, weights = f.trace([], [])
    assert output.shape == error.shape == ((0, 2) if f.channels else (0,))
    assert weights.shape == (0, *f.weights.shape)
    assert pickle.dumps(f) == before


ONES = np.ones(10)


@every_filter
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda f: f.process(ONES * 1j, ONES), TypeError, "x is complex.*complex dtype"),
        (lambda f: f.process(ONES, ONES * 1j), TypeError, "d is complex"),
        (lambda f: f.update(1j, 1), TypeError, "x is complex"),
        (lambda f: f.process(ONES, ONES[1:]), ValueError, "10 samples and d has 9"),
        (lambda f: f.process(np.ones((10, 2)), ONES), ValueError, r"\(10, 2\).*inputs"),
        (lambda f: f.process(ONES[None], ONES), ValueError, r"pass x\.T"),
        (lambda f: f.process(1.0, 1.0), ValueError, r"update\(\)"),
        (lambda f: f.update(ONES, 1.0), ValueError, r"process\(\)"),
        (lambda f: f.process(ONES, None), TypeError, r"predict\(x\)"),
        (lambda f: f.process(["1"] * 10, ONES), TypeError, "must hold numbers"),
        (lambda f: f.process([[1], [1, 2]], [1, 2]), ValueError, "regular"),
        (lambda f: f.process(ONES, ONES, adapt=[True]), ValueError, "one bool per sample"),
        (lambda f: f.process(ONES, ONES, adapt="no"), TypeError, "one bool per sample"),
        (lambda f: f.trace(ONES, ONES, every=0), ValueError, "every"),
        (lambda f: setattr(f, "weights", [1, 2]), ValueError, r"shape \(4,\)"),
        (lambda f: setattr(f, "weights", [np.nan] * 4), ValueError, "finite"),
        (lambda f: setattr(f, "taps", 5), AttributeError, "fixed"),
    ],
)
def test_a_refused_call_names_the_cause_and_changes_nothing(build, call, error, message):
    f = build(taps=4)
    f.process(*identification(50, 4))
    before = pickle.dumps(f)
    with pytest.raises(error, match=message):
        call(f)
    assert pickle.dumps(f) == before


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tw.NLMS(), TypeError, "give taps"),
        (lambda: tw.NLMS(0), ValueError, "taps must be from 1"),
        (lambda: tw.NLMS(4.0), TypeError, "integer"),
        (lambda: tw.NLMS(10**12), ValueError, "4,194,304"),
        (lambda: tw.NLMS(10**6, inputs=10**6), ValueError, "at most"),
        (lambda: tw.RLS(10**5), ValueError, "at most 4,096"),
        (lambda: tw.RLS(4096, channels=1000), ValueError, "GiB"),
        (lambda: tw.NLMS(4, step=2), ValueError, "below 2"),
        (lambda: tw.NLMS(4, step=np.nan), ValueError, "step"),
        (lambda: tw.NLMS(4, eps=-1), ValueError, "eps"),
        (lambda: tw.NLMS(4, mu=0.5), TypeError, "no keyword 'mu'"),
        (lambda: tw.NLMS(4, dtype="int16"), TypeError, "dtype must be one of"),
        (lambda: tw.NLMS(4, workers=0), ValueError, "workers"),
        (lambda: tw.LMS(4), TypeError, "step"),
        (lambda: tw.RLS(4, forgetting=1.1), ValueError, r"\(0, 1\]"),
    ],
)
def test_bad_keywords_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_int16_audio_does_not_overflow():
    x = np.random.default_rng(0).normal(0, 8000, 2000).clip(-32768, 32767).astype(np.int16)
    f = tw.NLMS(4)
    f.process(x, through(H, x))
    np.testing.assert_allclose(f.weights, H, atol=1e-9)


def test_pandas_columns_pair_by_position_so_that_a_series_can_predict_itself():
    x = pd.Series(identification(50, 4)[0])
    expected = tw.NLMS(4).process(x.to_numpy()[:-1], x.to_numpy()[1:])
    assert_close(tw.NLMS(4).process(x[:-1], x[1:]), expected)
