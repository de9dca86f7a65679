import numpy as np
import pytest
from plain import plain_loops
from scipy import signal
from signals import fresh, signals

import tapwise as tw


@pytest.mark.parametrize(
    ("dtype", "taps", "length"),
    [("float64", 16, 8), ("float64", 75, 50), ("float32", 256, 128), ("float64", 1001, 300)],
)
def test_filtered_x(race, dtype, taps, length):
    x, d = signals(30_000, dtype)
    path = np.cos(np.arange(length)) * 0.8 ** np.arange(length).clip(0, 60)
    ours = fresh(tw.FilteredXLMS(taps, secondary_path=path, step=0.05, dtype=dtype), x, d)
    loops = plain_loops("filtered_x", "filtered_x", x, d, taps, 0.05, length, *path[::-1])
    race("Filtered-x LMS", f"{dtype}, {taps} taps, a path of {length}", ours, loops, len(x))


@pytest.mark.parametrize(
    ("rate", "channels", "harmonics"), [(360, 1, 3), (1000, 32, 9), (48_000, 1, 40)]
)
def test_hum(race, rate, channels, harmonics):
    """Fixed notches, run both ways, do less: they follow no drift."""
    count = 200_000 // channels
    x = np.random.default_rng(0).standard_normal((count, channels))
    x += np.sin(2 * np.pi * 50 / rate * np.arange(count))[:, np.newaxis]
    notches = [np.r_[signal.iirnotch(50 * h, 100 * h, rate)] for h in range(1, harmonics + 1)]
    race(
        "Hum removal",
        f"{rate:,} Hz, {channels} channels, {harmonics} harmonics",
        lambda: tw.remove_hum(x, rate, 50, harmonics=harmonics),
        {"scipy.signal.sosfiltfilt": lambda: signal.sosfiltfilt(notches, x, axis=0)},
        x.size,
    )
