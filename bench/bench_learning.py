import numpy as np
import pytest
from plain.kernel_numba import krlst
from reference import regressors
from signals import fresh
from sklearn.decomposition import IncrementalPCA
from sklearn.linear_model import SGDRegressor

import tapwise as tw


def race_tracker(race, case, x, d, taps, target, **keywords):
    u = np.ascontiguousarray(regressors(x, taps))
    f = tw.KRLST(taps, **keywords)
    jitter = min(max(0.01 * f.noise, 1e-8), 1e-6)

    def plain():
        return krlst(u, d, f.width, f.budget, f.noise, f.forgetting, jitter)

    assert np.std(f.process(x, d).error) == pytest.approx(np.std(d - plain()), rel=0.02)
    race("Kernel RLS tracker", case, fresh(f, x, d), {"numba": plain}, len(d), target)


def test_krlst_on_santa_fe(race, data):
    series = np.loadtxt(data / "kafbox" / "santafe.dat")
    case = "budget 100, Santa Fe laser"
    race_tracker(race, case, series[:-1], series[1:], 10, 2, width=50, budget=100, noise=1e-5)


@pytest.mark.parametrize(
    ("budget", "forgetting", "target"),
    [(100, 1.0, 2), (100, 0.999, 2), (23, 0.999, None), (301, 0.999, None)],
)
def test_krlst(race, budget, forgetting, target):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(500_000 // budget)
    d = np.tanh(np.convolve(x, [1, 0.5, -0.3])[: len(x)]) + 0.05 * rng.standard_normal(len(x))
    case = f"budget {budget}, 5 taps, forgetting {forgetting}"
    race_tracker(race, case, x, d, 5, target, width=2, budget=budget, forgetting=forgetting)


@pytest.mark.parametrize(("rows", "features"), [(100_000, 20), (30_001, 3), (10_000, 203)])
@pytest.mark.parametrize("step", [0.001, None])
def test_sgd(race, rows, features, step):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    y = X @ rng.standard_normal(features) + rng.standard_normal(rows)
    ours = tw.sklearn.SGDLeastSquares(step=step, epochs=5, tol=None)
    theirs = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.001, max_iter=5, tol=None)
    case = f"{rows:,} x {features}, 5 epochs, {'given' if step else 'default'} step"
    baselines = {"SGDRegressor": lambda: theirs.fit(X, y)}
    race("Gradient descent", case, lambda: ours.fit(X, y), baselines, 5 * rows, 2, "update")


def test_sgd_a_row_per_call(race):
    X = np.random.default_rng(0).standard_normal((200, 1, 20))
    y = X.sum(axis=2)

    def stream(model):
        return lambda: [model.partial_fit(*row) for row in zip(X, y, strict=True)]

    ours, baselines = stream(tw.sklearn.SGDLeastSquares()), {"SGDRegressor": stream(SGDRegressor())}
    race("Gradient descent", "partial_fit on one row of 20", ours, baselines, len(X), 2, "call")


def test_pca(race):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.standard_normal((100, 100)))[0]
    x = rng.standard_normal((20_000, 100)) * 0.9 ** np.arange(100) @ axes
    exact = np.linalg.eigh(np.cov(x.T))[1][:, -5:]

    def ours():
        pca = tw.OnlinePCA(5)
        pca.update(x)
        return pca.components

    def theirs(batch):
        return lambda: IncrementalPCA(5, batch_size=batch).fit(x).components_

    def distance(found):
        return np.linalg.norm(found - found @ exact @ exact.T, 2)

    baselines = {f"IncrementalPCA, batch {b:,}": theirs(b) for b in (500, 1000, 2000, 5000, 10_000)}
    assert distance(ours()) <= min(distance(run()) for run in baselines.values())
    race("Online PCA", "100 features, 5 components", ours, baselines, len(x), 2, "row")
