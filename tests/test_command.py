"""`tapwise cancel`, on files as users hold them."""

import os
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenes import drifted
from scipy.signal import lfilter
from support import H, decibels, through

from tapwise._command import main

RATE = 8000
COMMAND = [sys.executable, "-m", "tapwise", "cancel", "far.wav", "mic.wav", "-o", "clean.wav"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def call(seconds=3, delay=100, seed=0):
    """A far end, and a microphone that hears its echo 50 dB above the noise."""
    rng = np.random.default_rng(seed)
    count, start = int(seconds * RATE), max(delay, 0)
    sound = lfilter([0.03, 0.03], [1, -0.5], rng.standard_normal(count + abs(delay)))
    echo = through(H, sound)[start - delay :][:count]
    return sound[start:][:count], echo + 1e-4 * rng.standard_normal(count)


def write(far, mic, rate=RATE, subtype=None):
    soundfile.write("far.wav", far, rate, subtype)
    soundfile.write("mic.wav", mic, rate, subtype)


def cancel(*options, far="far.wav", mic="mic.wav", output="clean.wav"):
    assert main(["cancel", far, mic, "-o", output, *options]) == 0
    return soundfile.read(output)[0]


def removed_at_end(mic, clean):
    return decibels(mic[-RATE:], clean[-RATE:])


def folder_contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_still_room_has_one_delay(capsys):
    """The correlation favours the first, broadband reflection, and the weights the second."""
    rng = np.random.default_rng(0)
    far = 0.05 * rng.standard_normal(22 * RATE)
    room = np.zeros(500)
    room[400], room[440:471] = 0.4, 0.6 * np.hanning(31)
    write(far, through(room, far) + 1e-4 * rng.standard_normal(len(far)), subtype="FLOAT")
    cancel()
    assert "at the end" not in capsys.readouterr().out


@pytest.mark.parametrize("delay", [0, 100, 1900, 9600, -3000, 5 * RATE])
def test_finds_the_delay_and_reports_what_it_removed(delay, capsys):
    far, mic = call(12, delay)
    write(far, mic)
    clean = cancel()
    assert removed_at_end(mic[:-RATE], clean[:-RATE]) > 40
    report, errors = capsys.readouterr()
    assert float(report.split()[1]) == pytest.approx(decibels(mic, clean), abs=0.1)
    assert f" dB; delay {delay / 8:.1f} ms" in report
    assert ("leads" in report) == (delay < 0)
    assert not errors


def test_the_first_second_is_cleaned_too():
    far, mic = call(5, 3000)
    write(far, mic)
    assert decibels(mic[3000:][:RATE], cancel()[3000:][:RATE]) > 30


@pytest.mark.parametrize("seconds", [25, -25])
def test_a_very_long_delay_takes_a_hint(seconds):
    far, mic = call(40, seconds * RATE)
    write(far, mic)
    clean = cancel(f"--delay={seconds - 1}")
    end = (40 + min(seconds, 0)) * RATE
    assert removed_at_end(mic[:end], clean[:end]) > 40


def test_finds_an_echo_that_starts_late_and_then_jumps():
    parts = [(np.zeros(22 * RATE),) * 2, call(21, 6000), call(22, 1000)]
    far, mic = np.concatenate(parts, axis=1)
    write(far, mic)
    clean = cancel()
    assert removed_at_end(mic[: 42 * RATE], clean[: 42 * RATE]) > 40
    assert removed_at_end(mic, clean) > 40


@pytest.mark.parametrize("ppm", [400, -400])
def test_follows_a_drift_beyond_the_taps(ppm, capsys):
    far, mic = call(150, 800)
    mic = drifted(mic, ppm)[: 149 * RATE]
    write(far, mic)
    clean = cancel("--tail=0.05")
    seconds = zip(mic.reshape(-1, RATE)[5:], clean.reshape(-1, RATE)[5:], strict=True)
    assert min(decibels(*pair) for pair in seconds) > 15
    last = float(capsys.readouterr().out.split(", ")[1].split()[0])
    assert last == pytest.approx(100 - 0.149 * ppm, abs=1)


@pytest.mark.parametrize(
    ("name", "subtype", "output", "written", "least"),
    [
        ("a.wav", "PCM_U8", "b.wav", "PCM_U8", 10),
        ("a.wav", "PCM_24", "b.flac", "PCM_24", 40),
        ("a.wav", "PCM_32", "B.WAV", "PCM_32", 40),
        ("a.wav", "FLOAT", "b.flac", "PCM_24", 40),
        ("a.wav", "DOUBLE", "b.w64", "DOUBLE", 40),
        ("a.wav", "ULAW", "b.wav", "PCM_16", 25),
        ("a.wav", "GSM610", "b.wav", "PCM_16", 5),
        ("a.flac", "PCM_16", "b.aif", "PCM_16", 40),
        ("a.caf", "ALAC_24", "b.wav", "PCM_24", 40),
        ("é 录音.aiff", "PCM_16", "b.ogg", "VORBIS", 35),
        ("a.ogg", "VORBIS", "b.opus", "OPUS", 5),
    ],
)
def test_formats(name, subtype, output, written, least):
    far, mic = call()
    write(far, mic)
    soundfile.write(name, mic, RATE, subtype)
    clean = cancel(mic=name, output=output)
    assert (len(clean), soundfile.info(output).subtype) == (soundfile.info(name).frames, written)
    assert removed_at_end(mic, clean[: len(mic)]) > least


@pytest.mark.parametrize("hertz", [0, 50])
def test_finds_the_delay_under_an_offset_or_loud_hum(hertz):
    far, mic = call(6, 9600)
    steady = 0.8 * np.cos(2 * np.pi * hertz * np.arange(len(mic)) / RATE)
    write(far, mic / 4 + steady, subtype="FLOAT")
    assert removed_at_end(mic / 4, cancel() - steady) > 12


def test_a_long_mp3_is_read_without_complaint(capfd):
    far, mic = call(65)
    write(far, mic)
    soundfile.write("mic.mp3", mic, RATE)
    cancel("--tail", "0.05", mic="mic.mp3")
    assert not capfd.readouterr().err


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_without_an_echo_every_bit_passes(subtype, capsys):
    mic = np.r_[-1, 1, np.random.default_rng(1).uniform(-1, 1, 11 * RATE)]
    write(call(11)[0], mic, subtype=subtype)
    np.testing.assert_array_equal(cancel(), soundfile.read("mic.wav")[0])
    assert capsys.readouterr().out == "removed 0.0 dB; found no clear echo\n"


@pytest.mark.parametrize(("loudspeakers", "microphones"), [(1, 2), (2, 1), (3, 4)])
def test_channels(loudspeakers, microphones):
    far, echoes = np.stack([call(6, 4000 + 9 * k, k) for k in range(loudspeakers)], axis=2)
    mic = echoes @ np.random.default_rng(0).uniform(0.3, 1, (loudspeakers, microphones))
    write(far, mic)
    clean = cancel("--tail=0.1").reshape(mic.shape)
    assert min(map(removed_at_end, mic.T, clean.T)) > 35


@pytest.mark.parametrize(("far_count", "mic_count"), [(1, 9000), (9000, 1), (16000, 100_000)])
def test_the_output_has_the_microphones_length(far_count, mic_count):
    far, mic = call(13)
    write(far[:far_count], mic[:mic_count])
    clean = cancel("--plot=levels.svg")
    assert len(clean) == mic_count
    after = slice(far_count + 3000, mic_count)
    np.testing.assert_array_equal(clean[after], soundfile.read("mic.wav")[0][after])


def test_clips_rather_than_wraps(capsys):
    far, mic = call()
    mic[-100:] = 0.999
    write(far, mic)
    assert cancel()[-100:].min() > 0.8
    assert "clipped" in capsys.readouterr().out


def test_missing_samples_in_float_files():
    far, mic = call(4, 3000)
    far[9000], mic[12000] = np.nan, np.inf
    write(far, mic, subtype="FLOAT")
    clean = cancel()
    assert np.isfinite(clean).all()
    assert removed_at_end(mic, clean) > 30


def test_a_recording_that_was_cut_off_is_cleaned_as_far_as_it_goes():
    write(*call())
    whole = cancel()
    Path("mic.wav").write_bytes(Path("mic.wav").read_bytes()[:-2001])
    np.testing.assert_allclose(cancel(), whole[:-1001], atol=1e-4)


@posix
def test_reads_a_pipe():
    write(*call(11))
    os.mkfifo("pipe")
    feeder = threading.Thread(target=Path("pipe").write_bytes, args=[Path("mic.wav").read_bytes()])
    feeder.start()
    np.testing.assert_array_equal(cancel(mic="pipe"), cancel())
    feeder.join()


def test_saves_a_plot():
    write(*call())
    cancel("--plot", "levels.png")
    assert Path("levels.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("far.wav fast.wav -o old.wav", "8000 Hz but 'fast.wav' at 44100 Hz"),
        ("absent.wav mic.wav -o old.wav", "'absent.wav': No such file"),
        ("far.wav text.wav -o old.wav", "cannot read 'text.wav'"),
        ("far.wav broken.flac -o old.wav --plot p.png", "cannot read 'broken.flac'"),
        ("far.wav empty.wav -o old.wav", "'empty.wav' holds no audio"),
        ("empty.wav mic.wav -o old.wav", "'empty.wav' holds no audio"),
        ("far.wav folder.wav -o old.wav", "'folder.wav': "),
        ("far.wav mic.wav -o folder.wav", "not a regular file"),
        ("far.wav mic.wav -o ./mic.wav", "one of the inputs"),
        ("far.wav mic.wav -o link.wav", "one of the inputs"),
        ("far.wav mic.wav -o old.wav --plot far.wav", "one of the inputs"),
        ("far.wav mic.wav -o absent/new.wav --plot p.png", "'absent/new.wav': No such file"),
        ("far.wav mic.wav -o old.wav --plot absent/p.png", "'absent/p.png': No such file"),
        ("far.wav mic.wav -o new.txt", "audio format's extension"),
        ("far.wav mic.wav -o old.wav --plot p.txt", "image format's extension"),
        ("far.wav wide.wav -o new.flac", "cannot write 200 channels"),
        ("wide.wav wide.wav -o old.wav", "split the microphones"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(arguments, cause, capsys):
    far, mic = call(25 if "broken" in arguments else 1)
    write(far, mic)
    soundfile.write("fast.wav", mic, 44100)
    soundfile.write("empty.wav", [], RATE)
    soundfile.write("wide.wav", np.zeros((5, 200)), RATE)
    soundfile.write("broken.flac", mic, RATE)
    os.truncate("broken.flac", os.path.getsize("broken.flac") * 2 // 3)
    os.link("far.wav", "link.wav")
    os.mkdir("folder.wav")
    for name in "text.wav", "old.wav":
        Path(name).write_text("some words")
    before = folder_contents()
    assert main(["cancel", *arguments.split()]) == 1
    report, errors = capsys.readouterr()
    assert cause in errors
    assert (report, errors.count("\n")) == ("", 1)
    assert folder_contents() == before


@posix
@pytest.mark.parametrize("output", ["clean.wav", "clean.flac", "clean.ogg", "clean.mp3"])
@pytest.mark.parametrize("room", [0.5, 0.999])
def test_a_full_disk_leaves_no_output(output, room, capsys):
    import resource

    write(*call(11))
    cancel(output=output)
    before, limits = folder_contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * os.path.getsize(output)), limits[1]))
    try:
        status = main(["cancel", "far.wav", "mic.wav", "-o", output])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert output in capsys.readouterr().err
    assert folder_contents() == before


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["cancel", "far.wav", "mic.wav", "-o", "clean.wav", "--plot", "p.png"]) == 1
    assert "pip install 'tapwise[plot]'" in capsys.readouterr().err


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(number):
    write(*np.tile(call(10), 30))
    before = set(os.listdir())
    with subprocess.Popen([*COMMAND, "--tail=4"], stderr=subprocess.PIPE) as process:
        while set(os.listdir()) == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.05)
        process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == (b"", 128 + number)
    assert set(os.listdir()) == before


def test_shows_progress_on_a_terminal(monkeypatch, capsys):
    write(*call())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    cancel()
    assert "0/3 s" in capsys.readouterr().err


def test_memory_does_not_grow_with_the_recording():
    peaks = []
    for repeats in 4, 30:
        write(*np.tile(call(10), repeats))
        tracemalloc.start()
        assert main(COMMAND[3:]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
