"""Every filter gives the textbook's numbers, however the samples arrive."""

import numpy as np
import pytest
from reference import regressors
from support import assert_close, identification

from contract import all_cases, subjects

REFERENCED = [
    pytest.param(case, layout, dtype, id=f"{case.name}-{layout}-{dtype}")
    for case in all_cases()
    if case.reference
    for layout in case.layouts
    for dtype in case.dtypes
]


def sizes_to_try(case, layout, dtype):
    if layout == "both":
        return [{"taps": t, "inputs": k} for t, k in [(1, 1), (1, 3), (9, 1), (2, 2), (11, 5)]]
    # Each dtype takes a quarter of the middling sizes; float64 takes all.
    share = case.dtypes.index(dtype)
    sizes = [n for n in range(1, 71) if not share or n < 18 or n % 4 == share] + list(case.large)
    return [{"taps" if layout == "line" else "inputs": n} for n in sizes]


@pytest.mark.parametrize(("case", "layout", "dtype"), REFERENCED)
def test_equals_the_reference_at_every_size(case, layout, dtype):
    for sizes in sizes_to_try(case, layout, dtype):
        n = sizes.get("taps", 1) * sizes.get("inputs", 1)
        x, d = identification(150 + n + n // 3, **sizes, dtype=dtype, seed=n)
        y, w = case.reference(regressors(x, sizes.get("taps")), d, **case.keywords(n))
        f = case.build(**sizes, dtype=dtype)
        output, error = f.process(x, d)
        assert output.dtype == error.dtype == dtype
        assert_close(output, y, dtype)
        assert_close(error, d - y, dtype, scale=abs(d).max())
        if case.transversal:
            assert f.weights.shape == tuple(sizes[k] for k in ("inputs", "taps") if k in sizes)
            assert_close(f.weights.ravel(), w, dtype)


@subjects()
@pytest.mark.parametrize("cuts", [[1, 8, 8], [160, 320, 321, 4500], list(range(0, 5000, 37))])
def test_chunking_changes_only_rounding(subject, cuts):
    x, d = subject.signals(5000)
    whole, chunked = subject.build(), subject.build()
    expected = whole.process(x, d).output
    pairs = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    outputs = [chunked.process(*pair).output for pair in pairs]
    assert_close(np.concatenate(outputs), expected, subject.dtype)


@subjects()
def test_update_is_process_a_sample_at_a_time(subject):
    x, d = subject.signals()
    f = subject.build()
    errors = [f.update(*pair) for pair in zip(x, d, strict=True)]
    assert_close(errors, subject.build().process(x, d).error, subject.dtype, scale=abs(d).max())


@subjects(lambda case: case.transversal)
@pytest.mark.parametrize("every", [1, 7])
def test_trace_shows_the_weights_behind_each_output(subject, every):
    x, d = subject.signals()
    output, error, weights = subject.build().trace(x, d, every)
    assert_close(output, subject.build().process(x, d).output, subject.dtype)
    assert_close(error, d - output, subject.dtype, scale=abs(d).max())
    u = regressors(x, subject.sizes.get("taps"))[::every]
    assert weights.shape == (len(u), *subject.build().weights.shape)
    assert_close((weights.reshape(u.shape) * u).sum(axis=1), output[::every], subject.dtype)


@subjects()
def test_predict_is_frozen_processing_that_leaves_no_mark(subject):
    x, d = subject.signals(1400)
    f, twin, frozen = subject.build(), subject.build(), subject.build()
    for each in (f, twin, frozen):
        each.process(x[:700], d[:700])
    predicted = f.predict(x[700:])
    assert_close(predicted, frozen.process(x[700:], d[700:], adapt=False).output, subject.dtype)
    np.testing.assert_array_equal(f.process(x, d), twin.process(x, d))
    if subject.case.transversal:
        u = regressors(x, subject.sizes.get("taps"))[700:]
        assert_close(predicted, u @ frozen.weights.ravel(), subject.dtype)


@subjects()
def test_a_mask_is_calls_with_adapt_on_and_off(subject):
    x, d = subject.signals()
    cuts = [100, 101, 250, 290, 291, 400]
    mask = np.searchsorted(cuts, np.arange(len(d)), side="right") % 2 == 0
    f = subject.build()
    pieces = zip(*(np.split(a, cuts) for a in (x, d, mask)), strict=True)
    expected = np.concatenate([f.process(a, b, adapt=on[0]).output for a, b, on in pieces])
    assert_close(subject.build().process(x, d, adapt=mask).output, expected, subject.dtype)


@subjects()
@pytest.mark.parametrize("shared_input", [True, False])
def test_channels_are_independent_filters(subject, shared_input):
    xs, ds = zip(*(subject.signals(seed=seed) for seed in range(3)), strict=True)
    if shared_input:
        xs, ds = [xs[0]] * 3, [ds[0] + 0.1 * d for d in ds]
    bank = subject.build(channels=3)
    output = bank.process(xs[0] if shared_input else np.stack(xs, 1), np.stack(ds, 1)).output
    for c in range(3):
        alone = subject.build()
        assert_close(output[:, c], alone.process(xs[c], ds[c]).output, subject.dtype)
        if subject.case.transversal:
            assert_close(bank.weights[c], alone.weights, subject.dtype)


@subjects(lambda case: case.scale_free)
@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_defaults_do_not_depend_on_the_level(subject, scale):
    x, d = subject.signals(3000)
    expected = subject.build().process(x, d).output
    assert_close(
        subject.build().process(x * scale, d * scale).output / scale, expected, subject.dtype
    )


@subjects()
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_missing_samples_are_not_learned_from(subject, bad):
    x, d = subject.signals()
    touched = np.zeros(len(d), bool)
    touched[200 : 200 + subject.sizes.get("taps", 1) + subject.case.extra_reach] = True
    learned = ~touched
    learned[[50, 400]] = False
    holed_x, holed_d = x.copy(), d.copy()
    holed_x.reshape(len(x), -1)[200, -1] = holed_d[[50, 400]] = bad
    x.reshape(len(x), -1)[200, -1] = 0
    expected = subject.build().process(x, d, adapt=learned).output

    f = subject.build()
    parts = [f.process(holed_x[part], holed_d[part]) for part in (slice(201), slice(201, None))]
    output, error = np.concatenate(parts, axis=1)
    np.testing.assert_array_equal(np.isnan(error), ~learned)
    np.testing.assert_array_equal(np.isnan(output), touched)
    assert_close(output[~touched], expected[~touched], subject.dtype)


@subjects()
def test_a_missing_input_alone_is_noticed(subject):
    x, d = (a.astype(subject.dtype) for a in subject.signals())
    x.reshape(len(x), -1)[301, 0] = np.nan
    mask = np.ones(len(d), bool)
    expected = subject.build().process(x, d, adapt=mask).error
    assert np.isnan(expected[301])
    assert_close(subject.build().process(x, d).error, expected, subject.dtype, scale=abs(d).max())


@subjects()
@pytest.mark.parametrize("order", "CF")
def test_predict_gives_nan_only_where_an_input_is_missing(subject, order):
    x, d = (a.astype(subject.dtype) for a in subject.signals())
    f = subject.build()
    f.process(x, d)
    expected = f.predict(x)
    x.reshape(len(x), -1)[301, -1] = np.inf
    predicted = f.predict(np.asarray(x, order=order))
    assert np.isnan(predicted[301])
    assert np.isfinite(predicted[-50:]).all()
    assert_close(predicted[:301], expected[:301], subject.dtype)
