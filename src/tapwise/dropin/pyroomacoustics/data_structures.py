"""The containers that pyroomacoustics.adaptive exports."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tapwise._doubles import Array


class Buffer:
    """A growing sequence of numbers, indexed from the newest."""

    def __init__(self, length: int = 20, dtype: DTypeLike = np.float64) -> None:
        self.buf = np.zeros(length, dtype)
        self.len = length
        self.head = length

    def push(self, val: complex) -> None:
        """Put `val` in front."""
        if self.head == 0:
            self.head = max(self.len, 1)
            self.buf = np.concatenate([np.zeros(self.head, self.buf.dtype), self.buf])
            self.len = len(self.buf)
        self.head -= 1
        self.buf[self.head] = val

    def top(self, n: int) -> Array:
        """Return the `n` newest values, newest first."""
        return self[:n]

    def flush(self, n: int) -> None:
        """Drop the `n` oldest values."""
        kept = self[: max(self.size() - n, 0)]
        self.head = self.len - len(kept)
        self.buf[self.head :] = kept

    def size(self) -> int:
        """Return how many values are held."""
        return self.len - self.head

    def __getitem__(self, r: Any) -> Any:
        return self.buf[self.head :][r]

    def __repr__(self) -> str:
        return str(self[:])


class Powers:
    """The powers of `a`, indexed by exponent and computed as they are asked for."""

    def __init__(self, a: float, length: int = 20, dtype: DTypeLike = np.float64) -> None:
        self.a = np.array(a, dtype)[()]
        self.pwr = self.a ** np.arange(length)

    def __getitem__(self, r: Any) -> Any:
        needed = max(r.stop or 0, (r.start or 0) + 1) if isinstance(r, slice) else np.max(r) + 1
        if needed > len(self.pwr):
            self.pwr = self.a ** np.arange(needed)
        return self.pwr[r]

    def __repr__(self) -> str:
        return str(self.pwr)


class CoinFlipper:
    """Flips that are true with probability `p`, drawn from ``np.random`` `length` at a time."""

    def __init__(self, p: float, length: int = 10000) -> None:
        self.p = p
        self.length = length
        self.buffer = self.fresh_flips(length)
        self.dirty_coins = 0

    def fresh_flips(self, n: int) -> Array:
        """Draw `n` flips, past the buffer."""
        return np.random.random(n) < self.p

    def flip_all(self) -> None:
        """Replace the flips that have been used."""
        self.buffer[: self.dirty_coins] = self.fresh_flips(self.dirty_coins)
        self.dirty_coins = 0

    def flip(self, n: int) -> Array:
        """Return the next `n` flips."""
        if n > self.length:
            self.buffer = np.concatenate([self.buffer, self.fresh_flips(2 * n - self.length)])
            self.length = 2 * n
        if self.dirty_coins + n > self.length:
            self.flip_all()
        self.dirty_coins += n
        return self.buffer[self.dirty_coins - n : self.dirty_coins].copy()
