"""Signals and comparisons that many tests share."""

import os

import numpy as np
from reference import regressors

H = np.array([0.5, -0.3, 0.2, 0.1])
REAL = ("float64", "float32")
COMPLEX = ("complex128", "complex64")


def seeds(count):
    """The seeds of a property test. TAPWISE_ROUNDS=10 gives ten times as many."""
    return range(count * int(os.environ.get("TAPWISE_ROUNDS", "1")))


def pick(rng, *options):
    return options[rng.integers(len(options))]


def noise(rng, shape, dtype="float64"):
    """Unit-power Gaussian noise in double precision that `dtype` holds exactly."""
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = (values + 1j * rng.standard_normal(shape)) / np.sqrt(2)
    return values.astype(dtype).astype(values.dtype)


def identification(count, taps=None, inputs=None, dtype="float64", seed=0):
    """White input, and its noisy image through a random system of unit gain."""
    rng = np.random.default_rng(seed)
    x = noise(rng, (count,) if inputs is None else (count, inputs), dtype)
    u = regressors(x, taps)
    system = noise(rng, u.shape[1], dtype)
    d = u @ (system / np.linalg.norm(system)) + 0.05 * noise(rng, count, dtype)
    return x, d.astype(dtype).astype(d.dtype)


def through(h, x):
    return np.convolve(x, h)[: len(x)]


def tolerance(dtype):
    return 1e-10 if np.finfo(dtype).bits == 64 else 2e-4


def assert_close(actual, expected, dtype="float64", scale=None):
    """Equal to rounding, relative to the largest expected value."""
    scale = np.nanmax(np.abs(expected), initial=0) if scale is None else scale
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance(dtype) * scale)


def decibels(signal, reference):
    return 10 * np.log10(np.sum(np.abs(signal) ** 2) / np.sum(np.abs(reference) ** 2))
