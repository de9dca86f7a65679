import numpy as np
import pytest
from plain import plain_loops
from signals import fresh
from support import H, noise

import tapwise as tw


def bank_signals(count, channels, dtype, inputs=None, shared=False):
    rng = np.random.default_rng(0)
    x = noise(rng, (count, 1 if shared else channels, inputs or 1), dtype)
    d = H[0] * x[..., 0] + 0.01 * noise(rng, (count, channels), dtype)
    x = x if inputs else x[..., 0]
    return (x[:, 0] if shared else x).astype(dtype), d.astype(dtype)


def loop_per_channel(family, name, x, d, taps, *parameters):
    """The plain loops on one channel, laid out as suits them best."""
    shared = x.ndim == (1 if taps else 2)
    one = np.ascontiguousarray(x if shared else x[:, 0]), np.ascontiguousarray(d[:, 0])
    loops = plain_loops(family, name, *one, taps, *parameters)
    return {name: (loop, len(d)) for name, loop in loops.items()}


@pytest.mark.parametrize(
    ("dtype", "channels", "taps", "count", "order", "target"),
    [
        ("float32", 64, 16, 10_000, "C", 8),
        ("float32", 64, 16, 100_000, "C", 8),
        ("float32", 64, 16, 256, "C", None),
        ("float32", 64, 16, 10_000, "F", None),
        ("float32", 19, 7, 30_000, "C", None),
        ("float32", 3000, 5, 1000, "C", None),
        ("float64", 64, 16, 10_000, "C", None),
        ("float64", 37, 50, 10_000, "C", None),
        ("float64", 64, 512, 5000, "C", None),
        ("complex64", 257, 8, 2000, "C", None),
    ],
)
def test_nlms(race, dtype, channels, taps, count, order, target):
    x, d = (np.asarray(a, order=order) for a in bank_signals(count, channels, dtype))
    ours = fresh(tw.NLMS(taps, channels=channels, dtype=dtype), x, d)
    loops = loop_per_channel("lms", "nlms", x, d, taps, 0.5, 1e-3)
    case = f"{dtype}, {channels} channels, {taps} taps, {count:,} samples, {order} order"
    race("NLMS bank", case, ours, loops, d.size, target)


@pytest.mark.parametrize(("inputs", "shared"), [(3, False), (16, False), (16, True)])
def test_nlms_rows(race, inputs, shared):
    x, d = bank_signals(2000, 64, "float64", inputs, shared)
    ours = fresh(tw.NLMS(inputs=inputs, channels=64), x, d)
    loops = loop_per_channel("lms", "nlms", x, d, None, 0.5, 1e-3)
    race(
        "NLMS bank",
        f"float64, 64 channels, {inputs}{' shared' * shared} columns",
        ours,
        loops,
        d.size,
    )


@pytest.mark.parametrize(
    ("dtype", "channels", "size", "layout", "shared", "count", "target"),
    [
        *[(t, 64, n, "taps", False, 10_000, 2) for t in ("float64", "float32") for n in (4, 8, 16)],
        ("float64", 64, 4, "inputs", False, 10_000, 2),
        ("float64", 64, 16, "inputs", False, 5000, 2),
        ("float64", 1001, 5, "inputs", False, 500, 2),
        ("complex64", 37, 11, "taps", False, 5000, 2),
        ("float64", 16, 37, "taps", False, 5000, None),
        ("float64", 64, 32, "taps", True, 10_000, 10),
        ("float64", 64, 32, "inputs", True, 2000, 10),
        ("float32", 500, 7, "inputs", True, 2000, None),
        ("complex128", 11, 70, "taps", True, 3000, None),
    ],
)
def test_rls(race, dtype, channels, size, layout, shared, count, target):
    taps = size if layout == "taps" else None
    x, d = bank_signals(count, channels, dtype, None if taps else size, shared)
    ours = fresh(tw.RLS(**{layout: size}, channels=channels, dtype=dtype), x, d)
    loops = loop_per_channel("rls", "rls", x, d, taps, 0.9999, 0.01)
    case = f"{dtype}, {channels} channels, {size} {layout}, {count:,} samples"
    race("RLS on a shared input" if shared else "RLS bank", case, ours, loops, d.size, target)


@pytest.mark.parametrize(
    ("kind", "dtype", "channels", "taps", "count"),
    [
        ("NLMS", "float32", 64, 16, 50_000),
        ("NLMS", "float32", 512, 32, 10_000),
        ("NLMS", "float64", 64, 512, 10_000),
        ("NLMS", "float64", 2, 512, 300_000),
        ("RLS", "float64", 64, 16, 20_000),
        ("RLS", "float64", 4, 64, 30_000),
    ],
)
def test_two_threads(race, kind, dtype, channels, taps, count):
    x, d = bank_signals(count, channels, dtype)
    one, two = (
        fresh(getattr(tw, kind)(taps, channels=channels, dtype=dtype, workers=workers), x, d)
        for workers in (1, 2)
    )
    case = f"{kind}, {dtype}, {channels} channels, {taps} taps"
    race("Two threads", case, two, {"one thread": one}, d.size, 1.7)
