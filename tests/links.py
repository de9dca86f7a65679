"""Radio links for the equaliser's tests and benchmarks."""

import numpy as np
from reference import regressors
from support import noise

MULTIPATH = np.array([0.15 - 0.1j, 1, 0.35 + 0.25j, -0.2j, 0.08]) * np.exp(0.7j)
MAIN_PATH = 1


def raised_cosine(spacing, rolloff=0.35, span=6):
    t = np.arange(-span * spacing, span * spacing + 1) / spacing + 1e-9
    return np.sinc(t) * np.cos(np.pi * rolloff * t) / (1 - (2 * rolloff * t) ** 2)


def link(points, count, channel=MULTIPATH, snr=30, spacing=1, seed=0):
    """The numbers of the points sent, and the samples; each symbol starts with its main pulse."""
    rng = np.random.default_rng(seed)
    sent = rng.integers(len(points), size=count)
    pulses, response = np.zeros(count * spacing, points.dtype), np.asarray(channel)
    pulses[::spacing] = points[sent]
    if spacing > 1:
        response = np.convolve(response, raised_cosine(spacing))
    x = np.convolve(pulses, response)[abs(response).argmax() :][: len(pulses)]
    return sent, x + noise(rng, len(x), x.dtype) * np.std(x) * 10 ** (-snr / 20)


def best_fixed_error(eq, x, symbols):
    """The least mean squared error of fixed weights, given the right past symbols."""
    wanted = np.concatenate([np.zeros(eq.delay), symbols])[: len(symbols)]
    past = regressors(wanted, eq.feedback + 1)[:, 1:]
    u = np.hstack([regressors(x, eq.taps)[:: eq.samples_per_symbol], past])[50:-50]
    wanted = wanted[50:-50]
    return np.mean(abs(wanted - u @ np.linalg.lstsq(u, wanted, rcond=None)[0]) ** 2)


def blind_errors(eq, y, sent, last):
    """Wrong decisions among the `last`, at the best delay and turn of the constellation."""
    points = eq.constellation
    ring = points[np.isclose(abs(points), abs(points).max())]
    turns = [
        turn
        for turn in ring / ring[0]
        if np.allclose(points[eq.decide(points * turn)], points * turn)
    ]
    return min(
        np.sum(decided != sent[len(y) - last - delay : len(y) - delay])
        for decided in (eq.decide(y[-last:] * turn) for turn in turns)
        for delay in range(eq.taps)
    )
