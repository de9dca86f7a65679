"""Times, durations and rates of forgetting."""

from __future__ import annotations

import datetime
import math
import numbers
import re
from fractions import Fraction
from typing import Any

import numpy as np

from tapwise._frames import library_of

# Keyed by the spellings of NumPy, pandas and Polars. Months and years have no fixed length.
_NANOSECONDS = {
    **dict.fromkeys(["W", "w"], 7 * 86400 * 10**9),
    **dict.fromkeys(["D", "d"], 86400 * 10**9),
    **dict.fromkeys(["h", "H"], 3600 * 10**9),
    **dict.fromkeys(["min", "m"], 60 * 10**9),
    **{"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1},
}
_PART = r"(?:(\d+(?:\.\d*)?) *)?([a-zA-Z]+)(?![a-zA-Z]) *"


def is_duration(value: Any) -> bool:
    return isinstance(value, (str, datetime.timedelta, np.timedelta64)) or hasattr(value, "freqstr")


def ticks_in(duration: Any, times: np.ndarray, name: str) -> Fraction:
    """A duration in the unit of `times`."""
    text = getattr(duration, "freqstr", duration)  # of a pandas offset
    if isinstance(text, str):
        text = text.strip()
        parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    else:
        span = np.timedelta64(getattr(duration, "asm8", duration))
        unit, multiple = np.datetime_data(span.dtype)
        parts = [(str(int(span.astype(np.int64)) * multiple), unit)]
    lengths = [Fraction(count or 1) * _NANOSECONDS.get(unit, 0) for count, unit in parts]
    if min(lengths, default=0) <= 0:
        raise ValueError(
            f"{name} must be a positive duration such as '60D', in W, D, h, min, s, ms, us or ns, "
            f"not {duration!r}"
        )
    tick, multiple = np.datetime_data(times.dtype)
    return sum(lengths, Fraction(0)) / (_NANOSECONDS[tick] * multiple)


def read_times(value: Any) -> np.ndarray:
    """A datetime64 or timedelta64 vector; times with a zone are taken to UTC."""
    if library_of(value) == "pandas" and value.ndim == 1:
        value = value.array
    if hasattr(value, "to_timestamp"):
        value = value.to_timestamp()
    if getattr(value, "tz", None) is not None:
        value = value.tz_convert(None)
    times = np.array(value)
    if times.dtype.kind == "O" and all(isinstance(time, datetime.date) for time in times.flat):
        times = np.array([_naive(time) for time in times.flat], "datetime64[us]")
    if times.dtype.kind not in "mM" or times.ndim != 1:
        raise TypeError(
            f"times must be one date or time per row, not {times.dtype.name} of shape "
            f"{times.shape}; epoch seconds convert by .astype('datetime64[s]')"
        )
    if np.isnat(times).any():
        raise ValueError(f"times has a missing value in row {np.isnat(times).argmax()}")
    if np.datetime_data(times.dtype)[0] not in _NANOSECONDS:
        coarse = np.datetime_data(times.dtype)[0] in "YM"
        times = times.astype(f"{times.dtype.kind}8[{'D' if coarse else 'ns'}]")
    return times.astype(times.dtype.newbyteorder("="), copy=False)


def _naive(time: Any) -> Any:
    if getattr(time, "tzinfo", None) is None:
        return time
    return time.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def times_of_index(index: Any) -> np.ndarray:
    """The times in a pandas index, or in its only level of times."""
    levels = [] if index is None else [index.get_level_values(i) for i in range(index.nlevels)]
    timed = [
        level for level in levels if level.inferred_type.startswith(("date", "timedelta", "period"))
    ]
    if len(timed) != 1:
        raise ValueError("a duration needs each row's time: pass times=, or index the data by time")
    return read_times(timed[0])


def halvings_per_tick(forgetting: Any, halflife: Any, times: np.ndarray | None = None) -> float:
    """How often a row's weight halves per row or, for a duration, per unit of `times`."""
    if forgetting is None and halflife is None:
        return 0.0
    if forgetting is not None and halflife is not None:
        raise ValueError("give forgetting or halflife, not both")
    if times is not None and is_duration(halflife):
        return float(1 / ticks_in(halflife, times, "halflife"))
    name, value = ("halflife", halflife) if forgetting is None else ("forgetting", forgetting)
    if not isinstance(value, numbers.Real) or is_duration(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    rate = float(value)
    if forgetting is None:
        if not rate > 1e-300:
            raise ValueError(f"halflife must be positive, not {halflife}")
        return 1 / rate
    if not 0 < rate <= 1:
        raise ValueError(f"forgetting must be in (0, 1], not {forgetting}")
    return abs(math.log2(rate))
