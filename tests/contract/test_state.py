"""Every filter can be saved, copied, reset and given weights."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from reference import regressors
from support import assert_close

import tapwise as tw
from contract import Subject, all_cases, subjects

SAVED = Path(__file__).parents[1] / "saved"


def through_a_file(f, folder):
    f.save(folder / "filter")
    return tw.load(folder / "filter")


@subjects()
@pytest.mark.parametrize("cut", [3, 333])
def test_a_restored_filter_goes_on_exactly(subject, cut, tmp_path):
    x, d = subject.signals(1500)
    x[cut - 2] = np.nan
    f = subject.build()
    f.process(x[:cut], d[:cut])
    twins = [pickle.loads(pickle.dumps(f)), copy.copy(f), copy.deepcopy(f)]
    if cut > 3:
        twins.append(through_a_file(f, tmp_path))
    expected = f.process(x[cut:], d[cut:])
    for twin in twins:
        assert type(twin) is type(f)
        assert repr(twin) == repr(f)
        np.testing.assert_array_equal(twin.process(x[cut:], d[cut:]), expected)


@subjects(every_dtype=False)
def test_reset_gives_a_fresh_filter(subject):
    x, d = subject.signals()
    f = subject.build()
    first = f.process(x, d)
    f.reset()
    np.testing.assert_array_equal(f.process(x, d), first)


@subjects(lambda case: case.transversal)
def test_weights_can_be_given_and_assigned(subject):
    x, d = subject.signals()
    f = subject.build()
    w = np.linspace(-1, 1, f.weights.size).reshape(f.weights.shape)
    u = regressors(x, subject.sizes.get("taps"))
    started = subject.build(weights=w)
    assert_close(started.predict(x), u @ w.ravel(), subject.dtype)
    started.process(x, d)
    started.reset()
    assert_close(started.weights, w, subject.dtype)

    f.process(x[:300], d[:300])
    f.weights = w
    assert_close(f.weights, w, subject.dtype)
    assert_close(f.process(x[300:301], d[300:301]).output, u[300:301] @ w.ravel(), subject.dtype, 3)
    with pytest.raises(ValueError, match="read-only"):
        f.weights[...] = 0


@subjects(every_dtype=False)
def test_repr_rebuilds_it(subject):
    f = subject.build(channels=2)
    assert repr(eval(repr(f), {**vars(tw), "array": np.array})) == repr(f)


def first_case_of_each_class():
    return list({case.kind: case for case in reversed(all_cases())}.values())


@pytest.mark.parametrize("case", first_case_of_each_class(), ids=lambda case: case.name)
def test_files_from_format_1_go_on_as_they_did(case):
    """tests/saved holds each class after 333 samples, and the outputs that followed."""
    x, d = Subject(case, case.layouts[0], case.dtypes[0]).signals()
    f = tw.load(SAVED / f"{case.kind.__name__}.npz")
    assert type(f) is case.kind
    expected = np.load(SAVED / f"{case.kind.__name__}.next.npy")
    assert_close(f.process(x[333:], d[333:]).output, expected, case.dtypes[0])
