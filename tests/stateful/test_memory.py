"""Nothing leaks, and sizes past the limits are refused before any memory is taken."""

import contextlib
import gc
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from contract import all_cases
from learners import LEARNERS, learn_half

import tapwise as tw
from stateful import REFUSALS
from tapwise.dropin import adaptfilt, padasip, pyroomacoustics

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((64, 3)), RNG.standard_normal(64)
ONE_OF_EACH = {case.kind.__name__: case for case in all_cases()}


def attempt(*calls):
    for call in calls:
        with contextlib.suppress(*REFUSALS):
            call()


def use_filter(case):
    x = X[:, 0].copy()
    for channels, d in ((None, Y.copy()), (3, X.copy())):
        f = case.build(4, channels=channels)
        f.process(x, d), f.trace(x.tolist(), d), f.update(1.0, d[0]), f.predict(x)
        f.weights, pickle.loads(pickle.dumps(f))
        attempt(
            lambda f=f, d=d: f.process(x[1:], d),
            lambda f=f, d=d: f.process(x * 1e300, d * 1e300),
            lambda f=f: f.update("text", 1),
        )


def use_regression():
    x, y = X.copy(), Y.copy()
    fit = tw.regression.LeastSquares().update(x, y).update(x[0], 1.0)
    fit.merge(fit).bse, fit.predict(x), tw.regression.RecursiveLS(y, x).fit().cusum
    assert tw.regression.RollingOLS(y, x, 9).fit().bse.shape == x.shape
    attempt(lambda: fit.update(x * 1e300, y))


def use_dropins():
    x, y = X.copy(), Y.copy()
    f, g = padasip.filters.FilterRLS(3), pyroomacoustics.BlockRLS(3)
    f.adapt(1.0, x[0]), f.predict(x[0]), f.run(y, x), f.R, adaptfilt.nlms(y, y, 3, 0.5)
    g.update(1.0, 2.0), pyroomacoustics.SubbandLMS(2, 3).update(x[0], x[1])
    attempt(lambda: f.adapt(1.0, y), lambda: g.update("text", 1))


JOBS = {
    **{name: lambda case=case: use_filter(case) for name, case in ONE_OF_EACH.items()},
    **{name: lambda build=build: learn_half(build(), 0) for name, build in LEARNERS.items()},
    "regression": use_regression,
    "dropins": use_dropins,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", JOBS)
def test_nothing_leaks(name):
    """The kernels allocate nothing, and tracemalloc sees all that the bindings do."""
    repeats = 8
    # CPython's attribute cache keeps up to 4,096 names alive, and NumPy makes some anew per call.
    clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache

    def blocks_after_more():
        for _ in range(repeats):
            JOBS[name]()
        gc.collect()
        clear_caches()
        return len(tracemalloc.take_snapshot().traces)

    JOBS[name]()
    gc.freeze()  # so that collecting is quick
    tracemalloc.start()
    try:
        blocks = [blocks_after_more() for _ in range(6)]
    finally:
        tracemalloc.stop()
        gc.unfreeze()
    # Free lists fill up and then stay; a leak adds a block or more with each repeat.
    assert min(np.diff(blocks)) < repeats, blocks


TOO_LARGE = """
tw.NLMS(2**22 + 1)
tw.NLMS(2**22, inputs=2**22)
tw.NLMS(4, channels=2**20 + 1)
tw.NLMS(2**22, channels=2**20)
tw.NLMS(2**22, channels=2**20, weights=np.zeros(2**22))
tw.LMS(10**30, step=0.1)
tw.RLS(4097)
tw.RLS(4096, channels=1000)
tw.LatticeRLS(16_385)
tw.AffineProjection(8, order=513)
tw.AffineProjection(2**22, order=512)
tw.BlockLMS(8, block=2**40, step=0.1)
tw.FrequencyDomainLMS(8, block=2**18 + 1)
tw.FrequencyDomainLMS(1, inputs=2**22, block=2**18)
tw.EchoCanceller(1, inputs=2**22, block=2**18, channels=2**20)
tw.KRLST(4, width=1, budget=5001)
tw.QKLMS(100_000, width=1, budget=1_000_000)
tw.FilteredXLMS(8, secondary_path=endless)
tw.Equalizer(10**9, constellation="qpsk")
tw.Equalizer(8, constellation="1073741824qam")
tw.Equalizer(8, constellation=endless)
tw.Equalizer(60_000, constellation="qpsk", rule="rls")
tw.HumCanceller(1e12, 50, harmonics=10**9)
tw.OnlinePCA(2001)
tw.OnlinePCA(2).update(endless[None])
tw.enhance_lines(x, 10**10)
tw.design.wiener(x, x, 10**6)
tw.design.max_step(x, 10**10)
tw.regression.LeastSquares().update(wide, x)
tw.regression.RollingOLS(x, wide, 10).fit()
tw.regression.RecursiveLS(x, wide).fit()
tw.narx.NARX(5, 10**9).fit(x, x)
tw.narx.NARX(5, 20, 20).fit(x, x)
tw.narx.NARX(10**9, 2, 2).fit(x, x)
tw.narx.polynomial_terms(tw.narx.lagged_terms(["u"], max_delay=1000), 10)
tw.dropin.padasip.filters.FilterLMS(10**10, mu=0.1)
tw.dropin.padasip.filters.FilterRLS(10**6)
tw.dropin.padasip.filters.FilterAP(10, mu=0.1, order=10**6)
tw.dropin.padasip.filters.FilterOCNLMS(10, mu=0.1, mem=10**10)
tw.dropin.adaptfilt.rls(long, long, 10**5, 0.99)
tw.dropin.adaptfilt.ap(x, x, 4, 0.1, 10**6)
tw.dropin.pyroomacoustics.NLMS(10**10)
tw.dropin.pyroomacoustics.RLS(10**6)
tw.dropin.pyroomacoustics.BlockRLS(10, L=10**10)
tw.dropin.pyroomacoustics.SubbandLMS(10**6, 10**6)
"""

UNDER_A_CAP = """
import resource, sys
import numpy as np
import tapwise as tw

x, long = np.sin(np.arange(1000.0) ** 2), np.ones(200_000)
endless, wide = np.broadcast_to(1.0, 10**10), np.broadcast_to(1.0, (1000, 10**6))
np.linalg.eigh(np.eye(300) @ np.eye(300))  # BLAS maps its buffers now
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + (600 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for line in sys.argv[1:]:
    try:
        eval(line)
        print(line, "was accepted")
    except ValueError:
        pass
    except Exception as error:
        print(line, "raised", repr(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_sizes_past_the_limits_are_refused_under_a_memory_cap():
    command = [sys.executable, "-c", UNDER_A_CAP, *TOO_LARGE.strip().splitlines()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert (done.stdout, done.returncode) == ("", 0), done.stdout + done.stderr
