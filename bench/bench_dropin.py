import adaptfilt
import numpy as np
import padasip
import pytest
from peers import allow_arrays_as_scalars
from pyroomacoustics import adaptive
from signals import one_by_one, signals

import tapwise as tw

SAMPLES = 20_000
PEER_SAMPLES = 2000  # enough to time a Python loop


def padasip_filter(library, model, n):
    keywords = {"mu": 0.999 if model == "RLS" else 0.01 / n}
    if model.startswith("VSLMS"):
        keywords["ro"] = 1e-12
    return library.filters.AdaptiveFilter(model, n=n, w="zeros", **keywords)


def run_cases():
    for model in padasip.filters.FILTERS:
        targets = {16: 40, 32: 40, 64: 40} if model in ("RLS", "AP") else {4: 80, 16: 80, 64: 25}
        yield from ((model, n, target) for n, target in targets.items())


@pytest.mark.parametrize(("model", "n", "target"), list(run_cases()))
def test_padasip_run(race, model, n, target):
    x, d = signals(SAMPLES, inputs=n)

    def run(library, count):
        return lambda: padasip_filter(library, model, n).run(d[:count], x[:count])

    peer = {"padasip": (run(padasip, PEER_SAMPLES), PEER_SAMPLES)}
    ours = run(tw.dropin.padasip, SAMPLES)
    race("padasip's run, with its history", f"{model}, {n} weights", ours, peer, SAMPLES, target)


@pytest.mark.parametrize("taps", [16, 64, 256])
@pytest.mark.parametrize("name", ["lms", "nlms", "nlmsru", "ap", "rls"])
def test_adaptfilt(race, monkeypatch, name, taps):
    allow_arrays_as_scalars(monkeypatch, "adaptfilt.rls")
    x, d = signals(SAMPLES + taps)
    arguments = {"ap": (0.5, 4), "rls": (0.9999,)}.get(name, (0.1 / taps,))

    def run(library, count):
        return lambda: getattr(library, name)(x[: count + taps], d, taps, *arguments)

    few = PEER_SAMPLES * 16 // taps if name == "rls" else PEER_SAMPLES
    peer = {"adaptfilt": (run(adaptfilt, few), few)}
    ours = run(tw.dropin.adaptfilt, SAMPLES)
    race("adaptfilt's functions", f"{name}, {taps} taps", ours, peer, SAMPLES, 100)


@pytest.mark.parametrize("model", padasip.filters.FILTERS)
def test_padasip_adapt(race, model):
    x, d = signals(PEER_SAMPLES, inputs=16)
    ours, peer = (
        one_by_one(padasip_filter(library, model, 16).adapt, d, x)
        for library in (tw.dropin.padasip, padasip)
    )
    race(
        "Drop-ins, by the sample",
        f"padasip {model}, 16 weights",
        ours,
        {"padasip": peer},
        len(d),
        20,
    )


@pytest.mark.parametrize("name", adaptive.algorithms)
def test_pyroomacoustics_update(race, name):
    x, d = signals(PEER_SAMPLES)
    arguments, case = (16,), f"pyroomacoustics {name}, 16 weights"
    if name == "SubbandLMS":
        x, _ = signals(PEER_SAMPLES // 10, "complex64", inputs=129)
        d, arguments, case = np.roll(x, 1, axis=0), (16, 129), f"{case} in each of 129 bands"
    keywords = {"lmbd": 1.0} if "RLS" in name else {}  # the peer diverges at its default
    ours, peer = (
        one_by_one(getattr(library, name)(*arguments, **keywords).update, x, d)
        for library in (tw.dropin.pyroomacoustics, adaptive)
    )
    race("Drop-ins, by the sample", case, ours, {"pyroomacoustics": peer}, len(d), 20)
