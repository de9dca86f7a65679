import ctypes
import ctypes.util

import numpy as np
import pytest
from links import link
from plain import compiled, plain_loops

import tapwise as tw

COUNT, TRAINING = 100_000, 2000
CHANNEL = [0.1, 1, 0.3 + 0.2j, -0.1j]


def job(taps, dtype="complex64", count=COUNT, chunk=None, **keywords):
    """Our equaliser as a callable, the samples, and each output's symbol."""
    eq = tw.Equalizer(taps, constellation="16qam", dtype=dtype, **keywords)
    sent, x = link(eq.constellation, count, CHANNEL, spacing=eq.samples_per_symbol)
    x, symbols = x.astype(dtype), eq.constellation[sent].astype(dtype)
    first, *others = np.split(x, range(chunk, len(x), chunk)) if chunk else [x]

    def run():
        eq.reset()
        result = eq.process(first, None if eq.rule == "cma" else symbols[:TRAINING])
        for piece in others:
            result = eq.process(piece)
        return result

    assert np.mean(abs(run().error[-100:]) ** 2) < 0.01
    return run, x, np.roll(symbols, eq.delay)


def liquid_loop(x, d, taps):
    if not ctypes.util.find_library("liquid"):
        pytest.skip("needs libliquid")
    ctypes.CDLL(ctypes.util.find_library("liquid"), ctypes.RTLD_GLOBAL)
    loop = compiled("liquid_equalizer", "gcc", x.dtype).liquid
    line, parameters = np.pad(x, (taps - 1, 0)), np.array([0.2, TRAINING])

    def run():
        w, y, e = np.zeros(taps, x.dtype), np.empty_like(d), np.empty_like(d)
        loop(
            *(a.ctypes for a in (line, d, w, y, e)),
            *map(ctypes.c_ssize_t, (len(d), taps, 1)),
            parameters.ctypes,
        )
        return e

    assert np.mean(abs(run()[-100:]) ** 2) < 0.01
    return run


@pytest.mark.parametrize("taps", [16, 31, 64])
def test_against_liquid(race, taps):
    ours, x, d = job(taps)
    liquid = {"liquid-dsp": (liquid_loop(x[:20_000], d[:20_000], taps), 20_000)}
    race("Equaliser beside liquid-dsp", f"complex64, {taps} taps", ours, liquid, COUNT, 4, "symbol")


@pytest.mark.parametrize(
    ("dtype", "taps", "keywords", "target"),
    [
        ("complex64", 16, {}, 1),
        ("complex64", 31, {}, 1),
        ("complex64", 64, {}, 1),
        ("complex64", 7, {}, None),
        ("complex64", 201, {}, None),
        ("complex128", 21, {}, None),
        ("complex64", 31, {"chunk": 250}, None),
        ("complex64", 31, {"rule": "cma"}, None),
    ],
)
def test_against_the_plain_loop(race, dtype, taps, keywords, target):
    ours, x, d = job(taps, dtype, **keywords)
    loops = plain_loops("equalizer", "equalize", x, d, taps, 0.2, TRAINING)
    case = ", ".join([dtype, f"{taps} taps", *(f"{k} {v}" for k, v in keywords.items())])
    race("Equaliser", case, ours, loops, COUNT, target, "symbol")


@pytest.mark.parametrize("taps", [16, 45])
def test_rls(race, taps):
    ours, x, d = job(taps, count=20_000, rule="rls")
    loops = plain_loops("rls", "rls", x[:3000], d[:3000], taps, 0.9999, 0.01)
    trained = {name: (loop, 3000) for name, loop in loops.items()}
    race("Equaliser", f"complex64, {taps} taps, rule rls", ours, trained, 20_000, None, "symbol")
