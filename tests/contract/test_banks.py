"""A bank equals its channels run alone, whichever way it takes through the kernels."""

import numpy as np
from support import assert_close

from contract import subjects


def stacked_signals(subject, count, channels, shared_input=False):
    """One long recording, cut into channels of different levels."""
    x, d = (
        a.astype(subject.dtype) for a in subject.signals(count * (1 if shared_input else channels))
    )
    levels = (2.0 ** -(np.arange(channels) % 3)).astype(d.real.dtype)
    if shared_input:
        return x, d[:, np.newaxis] * levels + np.roll(d, 1)[:, np.newaxis] * levels[::-1] / 8
    x = np.moveaxis(x.reshape(channels, count, *x.shape[1:]), 0, 1)
    return np.ascontiguousarray(x), np.ascontiguousarray(d.reshape(channels, count).T) * levels


def assert_as_alone(subject, bank, x, d, errors, channels):
    for c in channels:
        alone = subject.build()
        own = x[:, c] if x.ndim > 1 + ("inputs" in subject.sizes) else x
        assert_close(errors[:, c], alone.process(own, d[:, c]).error, subject.dtype, scale=4)
        if subject.case.transversal:
            assert_close(bank.weights[c], alone.weights, subject.dtype)


def process_in_pieces(f, x, d, cuts):
    pairs = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    return np.concatenate([f.process(*pair).error for pair in pairs])


@subjects()
def test_a_wide_bank_equals_its_channels(subject):
    for shared_input in (False, True):
        x, d = stacked_signals(subject, 300, 29, shared_input)
        bank = subject.build(channels=29)
        errors = process_in_pieces(bank, x, d, [1, 3, 140])
        assert_as_alone(subject, bank, x, d, errors, [0, 13, 28])


@subjects(every_dtype=False)
def test_a_missing_sample_stays_in_its_channel(subject):
    x, d = stacked_signals(subject, 300, 16)
    x[98, 2], d[150, 9] = np.nan, np.inf
    bank = subject.build(channels=16)
    errors = process_in_pieces(bank, x, d, [100, 200])
    assert np.flatnonzero(np.isnan(errors).any(axis=0)).tolist() == [2, 9]
    assert_as_alone(subject, bank, x, d, errors, [1, 2, 3, 9, 15])
