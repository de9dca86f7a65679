"""`race` times tapwise beside its baselines; bench/report.py turns the results into a page."""

import os
import time
from pathlib import Path

import pytest

for variable in ("OMP", "OPENBLAS", "NUMBA", "RAYON"):
    os.environ.setdefault(f"{variable}_NUM_THREADS", "1")
os.environ.setdefault("POLARS_MAX_THREADS", "1")

BUDGET = 0.12  # seconds for each contestant, if it is quick
LINES = []


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@pytest.fixture
def best_seconds():
    return lambda function: min(seconds(function) for _ in range(5))


@pytest.fixture
def race(benchmark):
    """race(section, case, ours, baselines, count, target=None, unit="sample", others=None)

    `ours` and each of `baselines` (a dict by name) are callables that do `count` units of work; a
    slow one may be a pair (callable, its own smaller count). They take turns, and the best
    time counts. The ratio is against the fastest baseline; `others` are only shown.
    """

    def run(section, case, ours, baselines, count, target=None, unit="sample", others=None):
        rivals = {
            name: rival if isinstance(rival, tuple) else (rival, count)
            for name, rival in {**baselines, **(others or {})}.items()
        }
        times = {name: [seconds(function)] for name, (function, _) in rivals.items()}

        def rivals_turn():
            for name, (function, _) in rivals.items():
                warm = times[name][1:]  # the first run may have compiled something
                if sum(warm) < BUDGET and (warm or times[name][0] < 5):
                    times[name].append(seconds(function))

        rounds = int(min(max(BUDGET / seconds(ours), 3), 25))
        benchmark.pedantic(ours, setup=rivals_turn, rounds=rounds)
        own = benchmark.stats.stats.min / count * 1e9
        best = {name: min(times[name]) / size * 1e9 for name, (_, size) in rivals.items()}
        fastest = min(baselines, key=best.get)
        ratio = best[fastest] / own
        benchmark.extra_info.update(
            section=section, case=case, unit=unit, ns=own, baseline=fastest, rivals=best,
            ratio=ratio, target=target, shown=list(others or ()),
        )  # fmt: skip
        verdict = "" if target is None else f" (target {target:g}{', MISSED' * (ratio < target)})"
        figures = f"{own:,.1f} ns, {fastest} {best[fastest]:,.1f}, {ratio:.2f}x"
        LINES.append(f"{section}: {case}: {figures}{verdict}")

    return run


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("TAPWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no data at {folder}")
    return folder


def pytest_terminal_summary(terminalreporter):
    for line in LINES:
        terminalreporter.write_line(line)
