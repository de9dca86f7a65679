"""The classes beyond the filters' contract, through any sequence of calls."""

import contextlib

import numpy as np
import pytest
from support import pick

import tapwise as tw
from stateful import Machine, array, drive, junk, size

FORGETTING = (1.0, 1.0, 0.99, 0.5, 1e-9)


class RowLearner(Machine):
    """`LEARNERS` gives a builder, and the methods that take (X, y), X alone, and nothing."""

    rules = ("learn", "apply", "read")

    def build(self, rng):
        self.columns, self.targets = size(rng, self.widest), pick(rng, *self.target_shapes)
        self.start(self.builder(rng))
        self.rules += ("merge",) * hasattr(self.subject, "merge")

    def rows(self, rng):
        count = pick(rng, size(rng, 300, 0), 90)
        return [array(rng, count, self.columns), array(rng, count, *self.targets)]

    def learn(self, rng):
        name, arguments = pick(rng, *self.learning), self.rows(rng)[: self.arguments]
        if rng.random() < 0.2:
            arguments[rng.integers(len(arguments))] = junk(rng)
        self.call(name, *arguments)

    def apply(self, rng):
        self.call(self.applying, self.rows(rng)[0] if rng.random() < 0.8 else junk(rng))

    def read(self, rng):
        name = pick(rng, *(name for name in dir(self.subject) if not name.startswith("_")))
        if not callable(getattr(type(self.subject), name, None)):
            self.call("__getattribute__", name, refusals=(ValueError, AttributeError))

    def merge(self, rng):
        other = type(self.subject)(ridge=self.subject.ridge, forgetting=self.subject.forgetting)
        with contextlib.suppress(ValueError):
            other.update(*self.rows(rng))
        self.call("merge", other)


def learner(builder, **differences):
    usual = {"learning": ["partial_fit", "fit"], "applying": "predict", "arguments": 2}
    return {"builder": builder, "widest": 40, "target_shapes": [()]} | usual | differences


SEVERAL = [(), (), (1,), (3,), (9,)]
LEARNERS = {
    "LeastSquares": learner(
        lambda rng: tw.regression.LeastSquares(
            ridge=pick(rng, 0.0, 0.0, 1e-300, 1.0), forgetting=pick(rng, *FORGETTING), workers=2
        ),
        learning=["update", "update", "fit"],
        target_shapes=SEVERAL,
    ),
    "OnlinePCA": learner(
        lambda rng: tw.OnlinePCA(
            pick(rng, 1, 1, 2, 5), forgetting=pick(rng, *FORGETTING), spare=size(rng, 20, 0)
        ),
        learning=["update"],
        applying="transform",
        arguments=1,
        widest=70,
    ),
    "NARX": learner(
        lambda rng: tw.narx.NARX(
            pick(rng, None, 1, 5),
            size(rng, 4),
            size(rng, 2),
            shared_terms=pick(rng, False, True),
            forgetting=pick(rng, *FORGETTING),
        ),
        widest=3,
        target_shapes=[(), (2,)],
    ),
    "RLSRegressor": learner(
        lambda rng: tw.sklearn.RLSRegressor(
            forgetting=pick(rng, *FORGETTING), regularization=pick(rng, 0.0, 1.0)
        ),
        target_shapes=SEVERAL,
    ),
    "KRLSTRegressor": learner(
        lambda rng: tw.sklearn.KRLSTRegressor(
            budget=size(rng, 40), forgetting=pick(rng, *FORGETTING)
        )
    ),
    "SGDLeastSquares": learner(
        lambda rng: tw.sklearn.SGDLeastSquares(
            batch_size=size(rng, 40), momentum=pick(rng, 0.0, 0.9), epochs=3, random_state=0
        )
    ),
    "sklearn.OnlinePCA": learner(
        lambda rng: tw.sklearn.OnlinePCA(pick(rng, None, 1, 3)), applying="transform", arguments=1
    ),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_any_calls_on_rows(name):
    spec = LEARNERS[name]
    drive(RowLearner, must_do=[spec["learning"][0], spec["applying"]], **spec)


class EqualizerMachine(Machine):
    rules = ("equalise", "predict", "misuse")

    def build(self, rng):
        dtype = pick(rng, "complex128", "complex64", "float64", "float32")
        points = ("qpsk", "8psk", "16qam", "256qam", [1, 1j, -1 - 1j]) * (dtype[0] == "c")
        self.start(
            tw.Equalizer(
                size(rng, 40),
                constellation=pick(rng, "bpsk", "4pam", *points),
                feedback=pick(rng, 0, size(rng, 20)),
                samples_per_symbol=size(rng, 5),
                rule=pick(rng, "lms", "rls", "cma"),
                input_delay=size(rng, 30, 0),
                inputs=pick(rng, None, None, 2),
                channels=pick(rng, None, None, 3),
                dtype=dtype,
            )
        )

    def samples(self, rng):
        f = self.subject
        shape = filter(None, (pick(rng, f.channels, None), f.inputs))
        return array(rng, pick(rng, size(rng, 5000, 0), 700), *shape, dtype=f.dtype)

    def equalise(self, rng):
        f = self.subject
        shape = size(rng, 500, 0), *filter(None, [f.channels])
        known = pick(rng, None, rng.choice(f.constellation, shape), array(rng, *shape), junk(rng))
        if result := self.call(pick(rng, "process", "trace"), self.samples(rng), known):
            assert f.decide(result.output).max(initial=-1) < len(f.constellation)

    def predict(self, rng):
        self.call("predict", self.samples(rng), refusals=())

    def misuse(self, rng):
        self.call(pick(rng, "process", "update", "predict", "decide"), junk(rng))


def test_any_calls_of_an_equalizer():
    drive(EqualizerMachine, must_do=["process", "trace", "predict"])


class HumMachine(Machine):
    rules = ("process",)

    def build(self, rng):
        self.channels = pick(rng, None, size(rng, 20))
        self.start(
            tw.HumCanceller(
                pick(rng, 128, 250, 8000, 192_000),
                pick(rng, 16.7, 50, 60),
                harmonics=pick(rng, None, 1),
                channels=self.channels,
                dtype=pick(rng, "float32", "float64"),
            )
        )

    def process(self, rng):
        x = array(rng, pick(rng, size(rng, 9000, 0), 900), *filter(None, [self.channels]))
        self.call("process", pick(rng, x, x, x, junk(rng)), pick(rng, True, True, False))
        assert np.isfinite(self.subject.frequency).all()


def test_any_calls_of_a_hum_canceller():
    drive(HumMachine, must_do=["process"])
