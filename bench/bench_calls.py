"""Short calls, hard signals, and the packaged peers."""

import cmsisdsp
import numpy as np
import padasip
import pytest
from reference import regressors
from reference.lms import nlms
from reference.rls import rls
from signals import fresh, in_chunks, one_by_one, signals

import tapwise as tw

FILTERS = {
    "LMS": lambda *taps, **shared: tw.LMS(*taps, step=1e-4, **shared),
    "NLMS": tw.NLMS,
    "RLS": tw.RLS,
}


@pytest.mark.parametrize("layout", ["rows", "delay line"])
@pytest.mark.parametrize("name", FILTERS)
def test_update(race, name, layout):
    rows, d = signals(2000, inputs=16)
    peer = padasip.filters.AdaptiveFilter(name, n=16, mu=0.999 if name == "RLS" else 0.01)
    f, x = (FILTERS[name](inputs=16), rows) if layout == "rows" else (FILTERS[name](16), rows[:, 0])
    baseline = {"padasip's adapt": one_by_one(peer.adapt, d, rows)}
    case = f"{name}, 16 weights, {layout}"
    race("update() from Python", case, one_by_one(f.update, x, d), baseline, len(d), 25)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", FILTERS)
def test_chunks_of_160(race, name, dtype):
    x, d = signals(16_000 if name == "RLS" else 96_000, dtype)
    f = FILTERS[name](256, dtype=dtype)
    ours, whole = in_chunks(f, x, d, 160), {"one long call": fresh(f, x, d)}
    race("Chunks of 160", f"{name}, {dtype}, 256 taps", ours, whole, len(d), round(1 / 1.3, 2))


@pytest.mark.parametrize("signal", ["silence", "a fade into denormals"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("name", "taps"), [("NLMS", 16), ("NLMS", 256), ("RLS", 16)])
def test_quiet_input(race, name, taps, dtype, signal):
    x, d = signals(100_000, dtype)
    if signal == "silence":
        level = np.arange(len(x)) < 1000
    else:
        level = np.geomspace(1, float(np.finfo(dtype).smallest_subnormal), len(x))
    f = FILTERS[name](taps, dtype=dtype)
    ours = fresh(f, (x * level).astype(dtype), (d * level).astype(dtype))
    case = f"{name}, {dtype}, {taps} taps, {signal}"
    race("Quiet input", case, ours, {"noise": fresh(f, x, d)}, len(d), round(1 / 1.5, 2))


@pytest.mark.parametrize("taps", [16, 256])
def test_nlms_beside_packages(race, taps):
    x, d = signals(50_000, "float32")
    rows, few = regressors(x[:2000].astype(float), taps).copy(), d[:2000].astype(float)

    def cmsis():
        state, zeros = cmsisdsp.arm_lms_norm_instance_f32(), np.zeros(len(x) + taps - 1, "float32")
        cmsisdsp.arm_lms_norm_init_f32(state, taps, zeros[:taps], zeros, 0.5)
        return cmsisdsp.arm_lms_norm_f32(state, x, d, zeros[: len(x)])

    peers = {
        "padasip": (lambda: padasip.filters.FilterNLMS(taps, mu=0.5).run(few, rows), len(few)),
        "NumPy": (lambda: nlms(rows, few, 0.5, 1e-3), len(few)),
    }
    ours = fresh(tw.NLMS(taps, dtype="float32"), x, d)
    case = f"NLMS, float32, {taps} taps"
    race("Beside packages", case, ours, {"CMSIS-DSP": cmsis}, len(d), others=peers)


def test_rls_beside_packages(race):
    x, d = signals(50_000, inputs=32)
    peers = {
        "padasip": (lambda: padasip.filters.FilterRLS(32, mu=0.999).run(d[:1000], x[:1000]), 1000),
        "NumPy": (lambda: rls(x[:1000], d[:1000], 0.999, 0.01), 1000),
    }
    race(
        "Beside packages", "RLS, float64, 32 columns", fresh(tw.RLS(inputs=32), x, d), peers, len(d)
    )
