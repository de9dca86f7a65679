"""The saveable classes that tests/contract does not cover, for tests/saved."""

import numpy as np
from systems import example

import tapwise as tw

LEARNERS = {
    "Equalizer": lambda: tw.Equalizer(5, constellation="4pam", feedback=1, samples_per_symbol=3),
    "HumCanceller": lambda: tw.HumCanceller(250, 50),
    "OnlinePCA": lambda: tw.OnlinePCA(1, forgetting=0.99),
    "narx.NARX": lambda: tw.narx.NARX(4, 3, 2, forgetting=0.99),
    "sklearn.KRLSTRegressor": lambda: tw.sklearn.KRLSTRegressor(width=0.2, budget=6),
    "sklearn.OnlinePCA": lambda: tw.sklearn.OnlinePCA(1),
    "sklearn.RLSRegressor": lambda: tw.sklearn.RLSRegressor(forgetting=0.99),
    "sklearn.SGDLeastSquares": lambda: tw.sklearn.SGDLeastSquares(momentum=0.5),
}


def learn_half(learner, half):
    """Learn from the first or the second half of some rows, and return what it then gives."""
    X, y = (np.split(array, 2)[half] for array in example(200))
    if isinstance(learner, tw.Equalizer):
        return learner.process(X[:, 0], np.resize(learner.constellation, 20)).output
    if isinstance(learner, tw.HumCanceller):
        return learner.process(y + np.sin(0.4 * np.pi * np.arange(len(y)))).output
    if isinstance(learner, tw.OnlinePCA):
        learner.update(X)
    else:
        learner.partial_fit(X, y)
    return learner.transform(X) if hasattr(learner, "transform") else learner.predict(X)
