import pytest
from plain import plain_loops
from signals import fresh, length_for, signals

import tapwise as tw


def target_for(size):
    return 3 if size >= 128 else 2.5 if size >= 64 else 2


@pytest.mark.parametrize("size", [1, 2, 4, 8, 11, 16, 32, 45, 64, 128, 256])
@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64"])
@pytest.mark.parametrize("layout", ["taps", "inputs"])
def test_rls(race, layout, dtype, size):
    taps = size if layout == "taps" else None
    x, d = signals(max(length_for(4 * size**2), 100 * size), dtype, None if taps else size)
    f = tw.RLS(**{layout: size}, dtype=dtype)
    # The plain loop runs a part: it is slow, and its P would drift apart in the end.
    part = min(length_for(4 * size**2), 20_000)
    loops = plain_loops("rls", "rls", x[:part], d[:part], taps, 0.9999, 0.01)
    baselines = {name: (loop, part) for name, loop in loops.items()}
    section = "RLS on a delay line" if taps else "RLS on rows"
    race(section, f"{dtype}, {size} weights", fresh(f, x, d), baselines, len(d), target_for(size))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_lattice(race, dtype):
    x, d = signals(30_000, dtype)
    loops = plain_loops("rls", "rls", x[:2000], d[:2000], 256, 0.9999, 0.01)
    baselines = {name: (loop, 2000) for name, loop in loops.items()}
    ours = fresh(tw.LatticeRLS(256, dtype=dtype), x, d)
    race("LatticeRLS", f"{dtype}, 256 taps, beside plain RLS", ours, baselines, len(d), 25)


@pytest.mark.parametrize("taps", [1024, 4096])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_lattice_grows_linearly(race, dtype, taps):
    x, d = signals(20_000, dtype)
    ours, short = (fresh(tw.LatticeRLS(n, dtype=dtype), x, d) for n in (taps, 256))
    baseline = {"256 taps": (short, 256 * len(d))}
    race("LatticeRLS", f"{dtype}, {taps} taps, per tap", ours, baseline, taps * len(d), unit="tap")
