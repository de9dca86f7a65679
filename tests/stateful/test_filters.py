"""Every filter, in any layout and dtype, keeps its promises through any sequence of calls."""

import numpy as np
import pytest
from contract import all_cases
from support import pick

import tapwise as tw
from stateful import Machine, array, assert_same, drive, junk, size

WORK = 2_000_000  # multiply-adds in a call, roughly
QUADRATIC = (tw.RLS, tw.LatticeRLS, tw.KRLST, tw.QKLMS)
NUMBERS = (None, 0, 5e-324, 1e-30, 1e-3, 0.5, 1 - 1e-16, 1, 1.9, 1e6, 1e300, np.inf, np.nan, -1)


class FilterMachine(Machine):
    rules = ("process", "trace", "update", "predict", "misuse", "change")

    def build(self, rng):
        case = pick(rng, *self.cases)
        most = 140 if case.kind in QUADRATIC else 5000
        sizes = {
            "line": {"taps": size(rng, most)},
            "rows": {"inputs": size(rng, min(most, 300))},
            "both": {"taps": size(rng, most // 8), "inputs": size(rng, 8)},
        }[pick(rng, *case.layouts)]
        weights = sizes.get("taps", 1) * sizes.get("inputs", 1)
        keywords = {
            **case.keywords(weights),
            **sizes,
            "dtype": pick(rng, *case.dtypes),
            "channels": pick(rng, None, size(rng, 70 if weights < 200 else 3)),
            "workers": pick(rng, 1, 3),
        }
        self.start(case.kind(**keywords))
        name = pick(rng, *self.subject._settings)
        if name not in ("taps", "inputs", "channels") and rng.random() < 0.5:
            try:
                self.start(case.kind(**keywords | {name: pick(rng, size(rng, 40), *NUMBERS)}))
            except (TypeError, ValueError) as error:
                assert str(error)
        cost = weights ** (2 if case.kind in QUADRATIC else 1) * (self.subject.channels or 1)
        self.longest = int(np.clip(WORK / cost, 70, 9000))

    def signals(self, rng, *time):
        f = self.subject
        channels = (f.channels,) if f.channels else ()
        x_shape = *time, *pick(rng, channels, ()), *((f.inputs,) if f.inputs else ())
        return array(rng, *x_shape, dtype=f.dtype), array(rng, *time, *channels, dtype=f.dtype)

    def count(self, rng):
        return pick(rng, size(rng, self.longest, 0), rng.integers(self.longest))

    def learn(self, name, *arguments, **keywords):
        return self.call(name, *arguments, refusals=tw.DivergenceError, **keywords)

    def process(self, rng):
        x, d = self.signals(rng, self.count(rng))
        adapt = pick(rng, True, True, True, False, rng.random(len(d)) < pick(rng, 0.5, 0.99))
        if result := self.learn("process", x, d, adapt):
            assert result.output.shape == result.error.shape == np.shape(d)
            assert result.output.dtype == self.subject.dtype
            assert np.isnan(result.error[np.isnan(np.asarray(d, complex))]).all()

    def trace(self, rng):
        x, d = self.signals(rng, size(rng, 70, 0))
        every = pick(rng, 1, 1, 2, 17, 2**40)
        if result := self.learn("trace", x, d, every):
            assert result.weights.shape == (-(-len(d) // every), *self.subject.weights.shape)

    def update(self, rng):
        self.learn("update", *self.signals(rng))

    def predict(self, rng):
        before = self.state()
        self.call("predict", self.signals(rng, self.count(rng))[0], refusals=())
        assert_same(self.state(), before)

    def misuse(self, rng):
        arguments = [*self.signals(rng, 3), True]
        arguments[rng.integers(3)] = junk(rng)
        name, count = pick(rng, ("process", 3), ("trace", 3), ("update", 2), ("predict", 1))
        self.call(name, *arguments[:count])

    def change(self, rng):
        f = self.subject
        name, value = pick(
            rng,
            (pick(rng, *f._settings), pick(rng, *NUMBERS)),
            ("weights", array(rng, *f.weights.shape, dtype=f.dtype)),
            (pick(rng, "weights", "workers", *f._settings), junk(rng)),
        )
        self.call("__setattr__", name, value, refusals=(TypeError, ValueError, AttributeError))
        if rng.random() < 0.2:
            self.call("reset", refusals=())

    def check(self):
        assert np.isfinite(self.subject.weights).all()


@pytest.mark.parametrize("kind", sorted({case.kind.__name__ for case in all_cases()}))
def test_any_calls(kind):
    cases = [case for case in all_cases() if case.kind.__name__ == kind]
    drive(FilterMachine, cases=cases, must_do=["process", "trace", "update", "predict"])
