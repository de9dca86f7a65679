import pytest
from plain import plain_loops
from signals import fresh, length_for, signals

import tapwise as tw

RULES = {
    "lms": lambda n: (tw.LMS, {"step": 0.1 / n}, (0.1 / n,)),
    "nlms": lambda n: (tw.NLMS, {}, (0.5, 1e-3)),
}


@pytest.mark.parametrize("taps", [8, 13, 16, 32, 50, 64, 128, 256, 391, 512, 1024])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
@pytest.mark.parametrize("rule", RULES)
def test_line(race, rule, dtype, taps):
    kind, keywords, parameters = RULES[rule](taps)
    x, d = signals(length_for(taps), dtype)
    ours = fresh(kind(taps, dtype=dtype, **keywords), x, d)
    loops = plain_loops("lms", rule, x, d, taps, *parameters)
    race(f"{kind.__name__} on a delay line", f"{dtype}, {taps} taps", ours, loops, len(d), 2)


@pytest.mark.parametrize("inputs", [2, 5, 8, 16, 27, 32, 100, 512])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex64"])
@pytest.mark.parametrize("rule", RULES)
def test_rows(race, rule, dtype, inputs):
    kind, keywords, parameters = RULES[rule](inputs)
    x, d = signals(length_for(30 * inputs), dtype, inputs)
    ours = fresh(kind(inputs=inputs, dtype=dtype, **keywords), x, d)
    loops = plain_loops("lms", rule, x, d, None, *parameters)
    target = 1.5 if inputs <= 32 else 1
    race(f"{kind.__name__} on rows", f"{dtype}, {inputs} columns", ours, loops, len(d), target)
