"""A filter's keywords: checked once here, readable as attributes, and most of them writable."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from tapwise._filter import Filter


def whole_number(value: Any, name: str, highest: int, lowest: int = 1) -> int:
    try:
        if isinstance(value, bool):
            raise TypeError
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not lowest <= number <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest:,}, not {number:,}")
    return number


class Setting:
    """A keyword that is fixed once the filter is built. Subclasses check and encode it."""

    fixed = True

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def check(self, value: Any, channels: int | None) -> Any:
        """The value to keep: None, a bool, a number, a string or a read-only array."""
        return value

    def encode(self, value: Any) -> Any:
        """What the kernel gets, if it names this keyword: a float, or one per channel."""
        return value

    def is_per_channel(self, value: Any) -> bool:
        """Whether axis 0 of a kept value is that of the channels."""
        return False

    def __get__(self, instance: Filter | None, owner: type | None = None) -> Any:
        return self if instance is None else instance._settings[self.name]

    def __set__(self, instance: Filter, value: Any) -> None:
        if self.fixed:
            raise AttributeError(f"{self.name} is fixed once the filter is built")
        instance._change(self.name, self.check(value, instance.channels))


class Size(Setting):
    """A whole number that sets the size of the state."""

    def __init__(self, highest: int, lowest: int = 1, *, optional: bool = False) -> None:
        self.lowest, self.highest, self.optional = lowest, highest, optional

    def check(self, value: Any, channels: int | None) -> int | None:
        if value is None and self.optional:
            return None
        return whole_number(value, self.name, self.highest, self.lowest)

    def encode(self, value: int | None) -> float:
        return math.nan if value is None else float(value)


class Choice(Setting):
    """One of a few values; the kernel gets its position."""

    def __init__(self, *choices: Any) -> None:
        self.choices = choices

    def check(self, value: Any, channels: int | None) -> Any:
        if np.ndim(value) or value not in self.choices:
            options = ", ".join(map(repr, self.choices))
            raise ValueError(f"{self.name} must be one of {options}, not {value!r}")
        return self.choices[self.choices.index(value)]

    def encode(self, value: Any) -> float:
        return float(self.choices.index(value))


class Number(Setting):
    """A real number, or one per channel, in an interval such as "(0, 1]" or "[0, inf)".

    An optional one may be None, which the kernel gets as NaN.
    """

    def __init__(self, interval: str, *, optional: bool = False, fixed: bool = False) -> None:
        self.interval, self.optional, self.fixed = interval, optional, fixed
        self.low, self.high = map(float, interval[1:-1].split(","))

    def check(self, value: Any, channels: int | None) -> Any:
        if value is None and self.optional:
            return None
        if type(value) is float:
            values: Any = value
            lowest = highest = value
        else:
            values = np.asarray(value)
            if values.dtype.kind not in "iuf":
                raise TypeError(f"{self.name} must be a real number, not {value!r}")
            if values.shape not in ((), (channels,)):
                each = f" or one for each of the {channels} channels" if channels else ""
                raise ValueError(f"{self.name} must be one number{each}, not shape {values.shape}")
            lowest, highest = values.min(), values.max()
            values = frozen(values, float) if values.ndim else float(values)
        above = lowest >= self.low if self.interval[0] == "[" else lowest > self.low
        below = highest <= self.high if self.interval[-1] == "]" else highest < self.high
        if not (above and below):
            culprit = highest if above else lowest
            raise ValueError(f"{self.name} must be in {self.interval}, not {culprit}")
        return values

    def encode(self, value: Any) -> Any:
        return math.nan if value is None else value

    def is_per_channel(self, value: Any) -> bool:
        return np.ndim(value) > 0


def real_number(value: Any, name: str, interval: str) -> float:
    """Check a keyword of a class that is not a filter, as `Number` would."""
    setting = Number(interval)
    setting.name = name
    return float(setting.check(value, None))


def frozen(values: Any, dtype: Any) -> Any:
    """A read-only copy, so that a write that would be lost raises."""
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array
