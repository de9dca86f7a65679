import pytest
from plain import plain_loops
from signals import fresh, length_for, signals

import tapwise as tw

RULES = {
    "lms": lambda n: (tw.LMS, {"step": 0.1 / n}, (0.1 / n,)),
    "nlms": lambda n: (tw.NLMS, {}, (0.5, 1e-3)),
}


@pytest.mark.parametrize("taps", [8, 13, 16, 32, 64, 128, 256, 391, 1024])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
@pytest.mark.parametrize("rule", RULES)
def test_line(race, rule, dtype, taps):
    kind, keywords, parameters = RULES[rule](taps)
    x, d = signals(length_for(taps), dtype)
    ours = fresh(kind(taps, dtype=dtype, **keywords), x, d)
    loops = plain_loops("lms", rule, x, d, taps, *parameters)
    race(f"{kind.__name__} on a delay line", f"{dtype}, {taps} taps", ours, loops, len(d), 2)


@pytest.mark.parametrize("inputs", [1, 2, 5, 8, 16, 27, 32, 100, 512])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
@pytest.mark.parametrize("rule", RULES)
def test_rows(race, rule, dtype, inputs):
    kind, keywords, parameters = RULES[rule](inputs)
    x, d = signals(length_for(30 * inputs), dtype, inputs)
    ours = fresh(kind(inputs=inputs, dtype=dtype, **keywords), x, d)
    loops = plain_loops("lms", rule, x, d, None, *parameters)
    target = 1.5 if inputs <= 32 else 1
    race(f"{kind.__name__} on rows", f"{dtype}, {inputs} columns", ours, loops, len(d), target)


@pytest.mark.parametrize("taps", [2048, 4096, 5000, 16384])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
def test_long_line(race, dtype, taps):
    x, d = signals(100_000, dtype)
    loops = plain_loops("lms", "nlms", x[:5000], d[:5000], taps, 0.5, 1e-3)
    baselines = {name: (loop, 5000) for name, loop in loops.items()}
    ours, target = fresh(tw.NLMS(taps, dtype=dtype), x, d), 8 if taps >= 4096 else 2
    race("Long NLMS", f"{dtype}, {taps} taps", ours, baselines, len(d), target)
