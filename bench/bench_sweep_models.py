"""The sweep over the models: each interface, at sizes drawn at random, beside its peer."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from bench_regression import polars_peers
from bench_sweep import ROUNDS, SEED, draw
from fastcan import narx as fastcan_narx
from plain.kernel_numba import krlst, qklms
from reference.regression import sample
from scipy.spatial.distance import cdist
from signals import fresh
from sklearn.decomposition import IncrementalPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, SGDRegressor
from statsmodels.regression import rolling
from systems import example

import tapwise as tw
from tapwise import narx, regression

RNG = np.random.default_rng(SEED)  # its own, so that the cases do not depend on what else is run
FORMS = ["arrays", "strided", "pandas", "Polars"]
CALLS = 20  # of a method that takes a row at a time

pytestmark = pytest.mark.filterwarnings("ignore")


def sweep(jobs, rows, sizes, forms=FORMS):
    """Each job in each form of data, with a number of rows and a size from those ranges."""
    cases = [
        (job, form, draw(*rows, RNG), draw(*sizes, RNG))
        for _, job, form in itertools.product(ROUNDS, jobs, forms)
    ]
    return pytest.mark.parametrize(("job", "form", "rows", "size"), cases, ids=str)


def held_as(form, x, y):
    names = [f"x{j}" for j in range(x.shape[1])]
    if form == "pandas":
        return pd.DataFrame(x, columns=names), pd.Series(y, name="y")
    if form == "Polars":
        return pl.DataFrame(x, names, orient="row"), pl.Series("y", y)
    if form == "strided":
        return np.repeat(x, 2, axis=1)[:, ::2], np.repeat(y, 2)[::2]
    return x, y


def plain(*data):
    """For a peer that takes no Polars."""
    return [
        part.to_numpy() if isinstance(part, pl.DataFrame | pl.Series) else part for part in data
    ]


def by_the_row(method, x, y):
    pieces = [(x[i : i + 1], y[i : i + 1]) for i in range(CALLS)]
    return lambda: [method(*piece) for piece in pieces]


@pytest.fixture
def versus(race, job, form, rows, size):
    def run(name, ours, baselines, sized="columns", rows=rows):
        length = "" if "by the row" in job else f"{rows:,} rows, "
        count, unit = (rows, "row") if length else (CALLS, "call")
        race(
            "Sweep",
            f"{name}, {job}, {form}, {length}{size} {sized}",
            ours,
            baselines,
            count,
            1,
            unit,
        )

    return run


@sweep(["params", "bse", "HC0", "extend by the row"], (100, 3000), (1, 24))
def test_rolling(versus, job, form, rows, size):
    x, y = sample(rows, size + 1)
    x, y, window = *held_as(form, x[:, 1:].copy(), y), size + rows // 5
    weights = np.arange(rows) % 3 + 1.0

    def statistics(module, y, x):
        model = module.RollingWLS(y, x, window, weights=weights)
        return model.fit(cov_type="HC0" if job == "HC0" else "nonrobust").bse

    if job == "params":
        frame = pl.DataFrame(np.asarray(x), orient="row")
        peers = polars_peers(frame.with_columns(y=np.asarray(y)), frame.columns, window)
        ours = lambda: regression.RollingOLS(y, x, window).fit().params  # noqa: E731
    elif "row" in job:
        fit = regression.RollingOLS(y, x, window).fit()
        ours = by_the_row(lambda x, y: fit.extend(y, x).params, x, y)
        peers = {
            "statsmodels OLS": by_the_row(
                lambda *_: sm.OLS(*plain(y[-window:], x[-window:])).fit().params, x, y
            )
        }
    else:
        ours = lambda: statistics(regression, y, x)  # noqa: E731
        peers = {"statsmodels": lambda: statistics(rolling, *plain(y, x))}
    versus("Rolling", ours, peers)


@sweep(["summary", "filtered"], (50, 3000), (1, 12))
def test_recursive(versus, job, form, rows, size):
    x, y = held_as(form, *sample(rows, size))

    def run(module, y, x):
        fit = module.RecursiveLS(y, module.add_constant(x)).fit()
        return fit.summary() if job == "summary" else fit.recursive_coefficients.filtered

    versus(
        "RecursiveLS", lambda: run(regression, y, x), {"statsmodels": lambda: run(sm, *plain(y, x))}
    )


@sweep(["from_formula"], (50, 3000), (1, 12), ["pandas"])
def test_formula(versus, job, form, rows, size):
    x, y = held_as(form, *sample(rows, size))
    formula, table = f"y ~ {' + '.join(x)} - 1", x.assign(y=y)
    ours, theirs = (
        lambda m=m: m.RecursiveLS.from_formula(formula, table).fit().params
        for m in (regression, sm)
    )
    versus("RecursiveLS", ours, {"statsmodels": theirs})


@sweep(["fit", "predict", "update by the row"], (100, 50_000), (1, 60))
def test_least_squares(versus, job, form, rows, size):
    x, y = held_as(form, *sample(rows, size))
    fit = regression.LeastSquares().fit(x, y)
    if job == "fit":
        ours = lambda: regression.LeastSquares().fit(x, y).params  # noqa: E731
        label = {
            "pandas": lambda b: pd.Series(b, x.columns),
            "Polars": lambda b: pl.DataFrame(b[None], x.columns, orient="row"),
        }.get(form, np.asarray)
        peers = {"numpy.linalg.lstsq": lambda: label(np.linalg.lstsq(x, y, rcond=None)[0])}
    elif job == "predict":
        theirs = LinearRegression().fit(x, y)
        ours, peers = lambda: fit.predict(x), {"LinearRegression": lambda: theirs.predict(x)}
    else:
        ours = by_the_row(fit.update, x, y)
        peers = {"SGDRegressor": by_the_row(SGDRegressor().partial_fit, x, y)}
    versus("LeastSquares", ours, peers)


ESTIMATORS = {
    "RLSRegressor": ({}, LinearRegression),
    "SGDLeastSquares": ({"epochs": 3, "tol": None}, lambda: SGDRegressor(max_iter=3, tol=None)),
    "OnlinePCA": ({"n_components": 2}, lambda: IncrementalPCA(2, batch_size=2000)),
    "KRLSTRegressor": (
        {"width": 3.0},
        lambda: GaussianProcessRegressor(RBF(3, "fixed"), alpha=0.01),
    ),
}


@sweep(
    [
        f"{name}.{method}"
        for name in ESTIMATORS
        for method in ("fit", "apply", "partial_fit by the row")
    ],
    (100, 20_000),
    (2, 100),
)
def test_estimator(versus, job, form, rows, size):
    name, method = job.split(".")
    if name == "KRLSTRegressor":
        rows = 100 + rows % 500
    x, y = held_as(form, *sample(rows, size))
    keywords, build = ESTIMATORS[name]
    ours, theirs = getattr(tw.sklearn, name)(**keywords).fit(x, y), build().fit(x, y)
    if "row" in method and not hasattr(theirs, "partial_fit"):
        theirs = SGDRegressor().partial_fit(x, y)

    def task(model):
        if method == "apply":
            return lambda: (model.transform if name == "OnlinePCA" else model.predict)(x)
        return by_the_row(model.partial_fit, x, y) if "row" in method else lambda: model.fit(x, y)

    versus("scikit-learn", task(ours), {type(theirs).__name__: task(theirs)}, rows=rows)


@sweep(["update", "transform", "update by the row"], (100, 10_000), (4, 400))
def test_pca(versus, job, form, rows, size):
    x, y = held_as(form, *sample(rows, size))
    ours, theirs = tw.OnlinePCA(3), IncrementalPCA(3, batch_size=2000).fit(x)
    ours.update(x)
    methods = (
        (ours.transform, theirs.transform)
        if job == "transform"
        else (ours.update, theirs.partial_fit)
    )
    own, peer = (
        by_the_row(lambda x, _, m=m: m(x), x, y) if "row" in job else lambda m=m: m(x)
        for m in methods
    )
    versus("OnlinePCA", own, {"IncrementalPCA": peer})


@sweep(["fit", "predict", "predict_ahead", "steps", "partial_fit by the row"], (100, 5000), (2, 12))
def test_narx(versus, job, form, rows, size):
    x, y = held_as(form, *example(rows))
    u, v = np.asarray(x), np.asarray(y)
    ours = narx.NARX(size, 3, 2).fit(x, y)
    theirs = fastcan_narx.make_narx(u, v, size, 3, 2, verbose=0).fit(u, v)

    def own_steps():
        lagged = narx.lagged_terms(ours.input_names_, max_delay=3)
        chosen = narx.select_terms(narx.polynomial_terms(lagged, 2), x, y, size)
        return narx.term_values(chosen, x, y)

    def their_fit():
        return fastcan_narx.make_narx(u, v, size, 3, 2, verbose=0)

    own, peer = {
        "fit": (lambda: ours.fit(x, y), lambda: their_fit().fit(u, v)),
        "steps": (own_steps, their_fit),
        "predict": (lambda: ours.predict(x, y[:3]), lambda: theirs.predict(u, v[:3])),
        "predict_ahead": (lambda: ours.predict_ahead(x, y), lambda: theirs.predict(u, v[:3])),
    }.get(job, (by_the_row(ours.partial_fit, x, y), by_the_row(SGDRegressor().partial_fit, x, y)))
    versus("NARX", own, {"SGDRegressor" if "row" in job else "fastcan": peer}, "terms")


@sweep(
    [f"{name}.{method}" for name in ("KRLST", "QKLMS") for method in ("process", "predict")],
    (300, 3000),
    (5, 200),
    ["arrays", "strided", "pandas"],
)
def test_kernel_filter(versus, job, form, rows, size):
    name, method = job.split(".")
    u, v = sample(rows, 2 + rows % 11)
    x, d = held_as(form, u, v)
    f = getattr(tw, name)(inputs=u.shape[1], width=1.0, budget=size)
    f.process(x, d)
    centres, weights = f.centres[: f.n_centres], f.weights[: f.n_centres]
    loop, parameters = (krlst, (0.01, 1.0, 1e-6)) if name == "KRLST" else (qklms, (0.5, 0.25))
    if method == "predict":
        ours = lambda: f.predict(x)  # noqa: E731
        peers = {"SciPy": lambda: np.exp(-0.5 * cdist(x, centres, "sqeuclidean")) @ weights}
    else:
        ours = fresh(f, x, d)
        peers = {
            "numba": lambda: loop(
                np.ascontiguousarray(x), np.ascontiguousarray(d), 1.0, size, *parameters
            )
        }
    for peer in peers.values():
        peer()  # numba compiles
    versus("Kernel filter", ours, peers, "centres")
