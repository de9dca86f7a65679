"""The sweep over banks, jobs, drop-ins and the command: their own races, at random sizes."""

import bench_banks
import bench_dropin
import bench_echo
import bench_equalizer
import bench_noise
import padasip
import pytest
import scenes
import soundfile
import speex
from bench_sweep import DTYPES, RNG, ROUNDS, draw

from tapwise._command import main


def pick(choices):
    return choices[RNG.integers(len(choices))]


def draws(make, count=6):
    """Parametrises a test's `drawn`."""
    return pytest.mark.parametrize("drawn", [make() for _ in ROUNDS for _ in range(count)], ids=str)


@pytest.fixture
def sweep(race):
    def run(section, case, ours, baselines, count, target=None, unit="sample"):
        race("Sweep", f"{section}, {case}", ours, baselines, count, 1, unit)

    return run


@draws(lambda: (pick(DTYPES), draw(2, 300), draw(1, 200), draw(200, 5000), pick("CF"), None))
def test_nlms_bank(sweep, drawn):
    bench_banks.test_nlms(sweep, *drawn)


@draws(lambda: (pick(DTYPES), draw(2, 100), draw(1, 40), pick(["taps", "inputs"]), pick([0, 1])))
def test_rls_bank(sweep, drawn):
    bench_banks.test_rls(sweep, *drawn, 2000, None)


@draws(lambda: (draw(1000, 16_000), pick([64, 128, 160, 256]), pick([None, 16, 160]), 0, None))
def test_echo_canceller(sweep, data, drawn):
    bench_echo.test_canceller(sweep, data, *drawn)


@draws(lambda: (256 * draw(1, 64), pick([None, 256])), 2)
def test_frequency_domain_lms(sweep, drawn):
    bench_echo.test_frequency_domain_lms(sweep, *drawn)


@draws(lambda: (pick(DTYPES[2:]), draw(7, 150), {}, None))
def test_equalizer(sweep, drawn):
    bench_equalizer.test_against_the_plain_loop(sweep, *drawn)


@draws(lambda: (pick(DTYPES[:2]), draw(4, 1000), draw(2, 300)))
def test_filtered_x(sweep, drawn):
    bench_noise.test_filtered_x(sweep, *drawn)


@draws(lambda: (pick(list(padasip.filters.FILTERS)), draw(1, 200), None))
def test_padasip(sweep, drawn):
    bench_dropin.test_padasip_run(sweep, *drawn)


@draws(lambda: (pick(["lms", "nlms", "nlmsru", "ap", "rls"]), draw(4, 300)), 4)
def test_adaptfilt(sweep, monkeypatch, drawn):
    bench_dropin.test_adaptfilt(sweep, monkeypatch, *drawn)


def test_command(sweep, data, tmp_path):
    far, mic = (str(data / "echo" / f"far_only_{end}.wav") for end in ("far", "mic"))
    clean = str(tmp_path / "clean.wav")

    def script():
        soundfile.write(clean, speex.cancel(*scenes.recording(data, "far_only")), scenes.RATE)

    def ours():
        assert main(["cancel", far, mic, "-o", clean]) == 0

    rival = {"soundfile and SpeexDSP": script}
    sweep("tapwise cancel", "11 s", ours, rival, soundfile.info(mic).frames)
