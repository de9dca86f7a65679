"""Looks for slow corners: every interface, at sizes drawn at random, beside its best baseline.

SWEEP_SEED picks other draws, and SWEEP_ROUNDS more of them.
"""

import itertools
import os

import numpy as np
import pytest
import scipy.signal
from bench_lms_family import RULES
from plain import plain_loops
from signals import fresh, in_chunks, one_by_one, signals

import tapwise as tw

SEED = int(os.environ.get("SWEEP_SEED", 0))
RNG = np.random.default_rng(SEED)
ROUNDS = range(int(os.environ.get("SWEEP_ROUNDS", 1)))
DTYPES = ["float64", "float32", "complex128", "complex64"]
INTERFACES = [
    "process",
    "chunks of 1",
    "chunks of 16",
    "chunks of 160",
    "update",
    "trace",
    "predict",
]


def draw(low, high, rng=RNG):
    """A whole number, as likely small as large."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def build(name, n, **shared):
    """A filter of n weights, and its plain loop's family, name and parameters."""
    if name in ("RLS", "LatticeRLS"):
        return getattr(tw, name)(**shared), ("rls", "rls"), (0.9999, 0.01)
    if name == "NLMS":
        return tw.NLMS(**shared), ("lms", "nlms"), (0.1, 4.0 * n)
    if name == "LMS":
        return tw.LMS(step=0.1 / n, **shared), ("lms", "lms"), (0.1 / n,)
    _, kind, keywords, parameters, _ = RULES[name]
    step = 0.1 if "eps" in keywords else 0.02 / (n + 4)
    return kind(step=step, **keywords, **shared), ("lms_family", name), (step, *parameters)


def filter_cases():
    for _, interface in itertools.product(ROUNDS, INTERFACES):
        for name, layout in itertools.product(["LMS", "NLMS", "RLS"], ["taps", "inputs"]):
            most = 200 if name == "RLS" else 6000 if layout == "taps" else 600
            for dtype in DTYPES:
                yield name, interface, layout, draw(1, most), dtype, bool(RNG.integers(2))
        yield "LatticeRLS", interface, "taps", draw(8, 300), RNG.choice(DTYPES), False
        for name in RULES:
            dtype = RNG.choice(DTYPES[:2])
            yield name, interface, "taps", draw(4, 1000), dtype, bool(RNG.integers(2))


def fixed_filters(f, x):
    w = f.weights
    if f.inputs:
        return {"NumPy": lambda: x @ w}
    return {
        "numpy.convolve": lambda: np.convolve(x, w),
        "scipy.signal.oaconvolve": lambda: scipy.signal.oaconvolve(x, w),
    }


@pytest.mark.parametrize(
    ("name", "interface", "layout", "n", "dtype", "strided"), list(filter_cases()), ids=str
)
def test_filter(race, name, interface, layout, n, dtype, strided):
    f, loop, parameters = build(name, n, **{layout: n}, dtype=dtype)
    chunk = 1 if interface == "update" else int(interface[10:] or 0) or None
    work = n * n if "RLS" in name else n if layout == "taps" and interface != "trace" else 10 * n
    count = min(int(np.clip(5e6 / work, 1000, 50_000)), 500 * (chunk or 100))
    x, d = signals(count, dtype, f.inputs)
    plain = plain_loops(*loop, x, d, f.taps, *parameters, chunk=chunk)
    if strided and f.inputs and n % 2:
        x = np.asfortranarray(x)  # as a data frame holds it
    elif strided:
        x, d = (np.repeat(a, 2, axis=0)[::2] for a in (x, d))

    def around(loop):
        """What the loop's user must do as well: pack strided input, and fill a history."""

        def run():
            np.ascontiguousarray(x), np.ascontiguousarray(d), loop()
            if interface == "trace":
                np.empty((count, n), dtype).fill(1)

        return run

    baselines = {label: around(loop) for label, loop in plain.items()}
    if interface == "predict":
        f.process(x, d)
        ours, baselines = (lambda: f.predict(x)), fixed_filters(f, x)
    elif interface == "trace":
        ours = lambda: (f.reset(), f.trace(x, d))  # noqa: E731
    elif interface == "update":
        ours = one_by_one(f.update, x, d)
    else:
        ours = in_chunks(f, x, d, chunk) if chunk else fresh(f, x, d)
    title = RULES[name][0] if name in RULES else name
    case = f"{title}, {interface}, {dtype}, {n} {layout}" + ", strided" * strided
    race("Sweep", case, ours, baselines, count, 1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "layout", "sizes"),
    [
        ("NLMS", "taps", [*range(1, 70), *range(500, 1100, 32)]),
        ("NLMS", "inputs", [*range(1, 70), *range(90, 420, 16)]),
        ("RLS", "taps", range(1, 70)),
    ],
    ids=["NLMS-taps", "NLMS-inputs", "RLS-taps"],
)
def test_no_cliff(race, best_seconds, name, layout, sizes, dtype):
    """Finds the neighbours whose times differ most for their work, and races them."""

    def run(n):
        return fresh(
            getattr(tw, name)(**{layout: n}, dtype=dtype),
            *signals(count, dtype, n if layout == "inputs" else None),
        )

    count = 2048 if layout == "inputs" else 8192
    times = np.array([best_seconds(run(n)) for n in sizes])
    growth = (np.array(sizes[1:]) / sizes[:-1]) ** (2 if name == "RLS" else 1)
    steepest = np.argmax(times[1:] / times[:-1] / growth)
    small, large = sizes[steepest : steepest + 2]
    case = f"{name}, {dtype}, {large} {layout}"
    race("Steepest step between sizes", case, run(large), {f"{small} {layout}": run(small)}, count)
