"""Random sequences of calls, with awkward arrays and extreme values."""

import copy
import pickle
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from support import pick, seeds

import tapwise as tw

REFUSALS = (TypeError, ValueError, tw.DivergenceError)


def size(rng, highest, lowest=1):
    """Mostly small, and often next to a power of two, where kernels change their method."""
    value = int(highest ** rng.random() + 0.5)
    if rng.random() < 0.5:
        value = 2 ** round(np.log2(value)) + pick(rng, -1, 0, 1)
    return int(np.clip(value, lowest, highest))


def values(rng, shape, is_complex=False):
    """Noise, or what real signals do at their worst."""
    x = rng.standard_normal(shape)
    if is_complex:
        x = x + 1j * rng.standard_normal(shape)
    x, kind = np.array(x), rng.integers(14)
    if kind == 0:
        x *= pick(rng, 0, 1e-310, 1e-160, 1e-40, 1e-20, 1e-6)
    elif kind == 1:
        x *= pick(rng, 1e6, 1e18, 1e37, 1e150, 1e300)
    elif kind == 2:
        x[...] = pick(rng, 1, -32768, 1e-3)
    elif kind == 3:
        x[...] = np.sin(np.arange(x.size)).reshape(shape)
    elif kind in (4, 5):
        odd = pick(rng, np.nan, np.nan, np.inf, -np.inf, 0, 5e-324, 3e38, 1e12, 1.7e308)
        x[rng.random(shape) < pick(rng, 0.002, 0.05, 0.5, 1)] = odd
    return x


def held(rng, x, dtype=None):
    """`x` in one of the ways that users hold arrays."""
    x, kind = x.astype(dtype or x.dtype), rng.integers(16)
    if kind == 0 and x.ndim:
        return np.repeat(x, 3, axis=-1)[..., ::3]
    if kind == 1:
        return np.flip(np.flip(x).copy())
    if kind == 2:
        return x.copy("F")
    if kind == 3:
        return np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    if kind == 4:
        return x.astype(x.dtype.newbyteorder())
    if kind == 5 and x.size:
        return x.tolist()
    if kind == 6:
        return np.ma.masked_array(x, rng.random(x.shape) < 0.02)
    if kind == 7:
        return x.real.astype(pick(rng, "int16", "int64", "bool", "float16", "float32", "float64"))
    if kind == 8 and x.ndim:
        return np.broadcast_to(x[:1], x.shape)
    return x


def array(rng, *shape, dtype="float64"):
    return held(rng, values(rng, shape, np.dtype(dtype).kind == "c"), dtype)


def junk(rng):
    """Most likely the wrong thing, wherever it is passed."""
    shape = rng.integers(0, 5, rng.integers(4))
    arrays = array(rng, *shape), array(rng, *shape, dtype="complex64"), np.full(shape, "a")
    return pick(rng, *arrays, *arrays, None, "text", -1, 0, 2**70, np.nan, [[1], [1, 2]], {})


class Machine:
    """Drives `subject`, and a restored twin that must always do exactly the same.

    A subclass has `build(rng)`, and names its other methods of one generator in `rules`.
    """

    def __init__(self, done, **attributes):
        vars(self).update(attributes, done=done)

    def check(self):
        """What must hold after every rule."""

    def start(self, subject):
        self.subject, self.twin = subject, None

    def call(self, name, *arguments, refusals=REFUSALS, **keywords):
        """The method's result; or None if it refuses, which must change nothing."""
        before, given = self.state(), copy.deepcopy(arguments)
        results = []
        for target in filter(None, (self.subject, self.twin)):
            try:
                results.append(getattr(target, name)(*arguments, **keywords))
                self.done[name] += 1
            except refusals:
                results.append(None)
                assert_same(self.state(), before)
        assert_same(arguments, given)
        if self.twin and results[0] is not self.subject:
            assert_same(*results)
        return results[0]

    def state(self):
        return copy.deepcopy(self.subject._export())

    def restore(self, rng):
        way = pick(rng, "file", "pickle", "copy")
        if way == "file":
            with tempfile.TemporaryDirectory() as folder:
                self.subject.save(Path(folder, "saved"))
                self.twin = tw.load(Path(folder, "saved"))
        elif way == "pickle":
            self.twin = pickle.loads(pickle.dumps(self.subject))
        else:
            self.twin = copy.copy(self.subject)
        assert repr(self.twin) == repr(self.subject)


def assert_same(actual, expected):
    """As numpy.testing.assert_equal, which is slow on long lists and passes over masked values."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        actual, expected = tuple(actual[key] for key in expected), tuple(expected.values())
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif pickle.dumps(actual) != pickle.dumps(expected):
        if isinstance(expected, np.ma.MaskedArray):
            actual, expected = actual.data, expected.data
        np.testing.assert_equal(actual, expected)


def drive(kind, *, must_do, **attributes):
    """Run machines of this kind; the methods in `must_do` have to succeed at times."""
    done = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds(10):
            print("seed", seed)
            rng, machine = np.random.default_rng(seed), kind(done, **attributes)
            machine.build(rng)
            for _ in range(25):
                getattr(machine, pick(rng, "restore", *machine.rules))(rng)
                machine.check()
    assert all(done[name] for name in must_do), done
