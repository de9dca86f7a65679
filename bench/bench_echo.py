import numpy as np
import pytest
import scenes
import speex
from scipy.signal import resample_poly
from signals import in_chunks, signals

import tapwise as tw


@pytest.mark.parametrize(
    ("taps", "block", "chunk", "ppm", "target"),
    [
        (4096, 256, None, 0, 3),
        (4096, 256, 256, 0, 3),
        (4096, 256, None, 100, 3),
        (4096, 256, 160, 0, None),
        (3200, 160, 160, 0, None),
        (1000, 100, 100, 0, None),
        (12000, 480, 480, 0, None),
    ],
)
def test_canceller(race, data, taps, block, chunk, ppm, target):
    scene, factor = scenes.scene(data, 1000, ppm), 3 if block == 480 else 1
    x, d = (resample_poly(a, factor, 1)[:192_000].astype("f") for a in (scene.far, scene.mic))
    ours = in_chunks(tw.EchoCanceller(taps, block=block, dtype="float32"), x, d, chunk or len(d))
    rival = speex.runner(x, d, taps, block, factor * scenes.RATE)
    feeding = f"calls of {chunk}" if chunk else "whole arrays"
    case = f"float32, {taps} taps, block {block}, {feeding}" + ", drifting clock" * bool(ppm)
    race("EchoCanceller", case, ours, {"SpeexDSP": rival}, len(d), target)


def test_canceller_under_hum(race, data):
    scene, count = scenes.scene(data, 1000), 192_000
    hum = scene.echo.std() * scenes.steady_noise("hum", count, np.random.default_rng(0))
    x, d = scene.far[:count].astype("f"), (scene.mic[:count] + hum).astype("f")
    ours = in_chunks(tw.EchoCanceller(dtype="float32"), x, d, 256)
    case = "float32, 4096 taps, block 256, calls of 256, loud hum"
    race("EchoCanceller", case, ours, {"SpeexDSP": speex.runner(x, d)}, count, 3)


@pytest.mark.parametrize("chunk", [None, 256])
@pytest.mark.parametrize("taps", [256, 1024, 4096, 16384])
def test_frequency_domain_lms(race, taps, chunk):
    adafilt = pytest.importorskip("adafilt")
    x, d = signals(256 * 150)

    def rival(build):
        def run():
            f = build()
            for played, heard in zip(x.reshape(-1, 256), d.reshape(-1, 256), strict=True):
                f.adapt(played, heard - np.ravel(f.filt(played)))

        return run

    rivals = {"adafilt": rival(lambda: adafilt.FastBlockLMSFilter(taps, 256))}
    ours = in_chunks(tw.FrequencyDomainLMS(taps, block=256), x, d, chunk or len(d))
    case = f"float64, {taps} taps, block 256, " + ("block by block" if chunk else "whole arrays")
    race("FrequencyDomainLMS", case, ours, rivals, len(d), 5)
