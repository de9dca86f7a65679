import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from support import assert_close

import tapwise as tw
from tapwise.sklearn import KRLSTRegressor, OnlinePCA, RLSRegressor, SGDLeastSquares

REGRESSORS = [RLSRegressor, SGDLeastSquares, KRLSTRegressor]
EACH = pytest.mark.parametrize("kind", [*REGRESSORS, OnlinePCA])


def problem(rows=200, features=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features)) + 0.5 * rng.normal(size=(rows, 1))
    return X, X @ rng.normal(size=features) + 3 + 0.3 * rng.normal(size=rows)


def result(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.predict(X)


def excess(model, X, y):
    """Its squared error over that of least squares, less 1."""
    exact = LinearRegression(fit_intercept=model.fit_intercept).fit(X / X.std(), y)
    return np.sum((y - model.predict(X)) ** 2) / np.sum((y - exact.predict(X / X.std())) ** 2) - 1


@EACH
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_check_estimator(kind):
    assert len(check_estimator(kind())) > 40


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 7.0])
@pytest.mark.parametrize("targets", [None, 1, 3])
def test_rls_in_pieces_is_weighted_ridge_with_forgetting(intercept, alpha, targets):
    X, y = problem()
    y = y if targets is None else np.outer(y, np.arange(1, targets + 1))
    weights, fading = np.arange(200) % 4 + 0.5, 0.99 ** np.arange(200)[::-1]
    model = RLSRegressor(forgetting=0.99, regularization=alpha, fit_intercept=intercept)
    for part in np.split(np.arange(200), [1, 2, 9]):
        model.partial_fit(X[part], y[part], weights[part])
    ridge = Ridge(alpha * 0.99**200, fit_intercept=intercept).fit(X, y, weights * fading)
    assert_close(model.predict(X), ridge.predict(X).reshape(y.shape))
    assert model.coef_.shape == (*y.shape[1:], 5)


@pytest.mark.parametrize("intercept", [True, False])
def test_rls_is_linear_regression_from_the_first_row(intercept):
    X, y = problem(30, 12)
    X[:, 3], X[:, 7] = X[:, 2], 0
    model = RLSRegressor(fit_intercept=intercept)
    assert not hasattr(model, "coef_")
    for end in range(1, 30):
        model.partial_fit(X[end - 1 : end], y[end - 1 : end])
        peer = LinearRegression(fit_intercept=intercept).fit(X[:end], y[:end])
        assert_close([model.intercept_, *model.coef_], [peer.intercept_, *peer.coef_])


@pytest.mark.parametrize("rows", [40, 60_000])
def test_rls_takes_timestamps_and_a_full_set_of_dummies(rows):
    X, y = problem(rows)
    X = np.c_[X, 0.3 * X[:, 0] - X[:, 1], np.eye(3)[np.arange(rows) % 3], np.arange(rows)]
    design = np.c_[X[:, :5], X[:, 6:]]
    expected = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    X[:, -1] += 1.7e9
    model = RLSRegressor().fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-7)
    assert abs(model.coef_).max() < 10


def test_krlst_within_its_budget_is_a_gaussian_process():
    X, y = problem(80, 2)
    y = np.sin(y) + 50
    model = KRLSTRegressor(noise=0.1).fit(X, y)
    peer = GaussianProcessRegressor(RBF(model.width_), alpha=0.1, optimizer=None)
    mean, deviation = peer.fit(X, y - y.mean()).predict(2 * X, return_std=True)
    ours = model.predict(2 * X, return_std=True)
    assert_close(ours[0], mean + y.mean())
    assert_close(ours[1], deviation * np.sqrt(peer.alpha_ @ (y - y.mean()) / 80))


def test_pca_is_scikit_learns():
    frame = pd.DataFrame(problem()[0], columns=list("abcde"))
    ours, theirs = OnlinePCA(3).set_output(transform="pandas"), PCA(3).fit(frame)
    for start in range(0, 200, 2):
        ours.partial_fit(frame[start : start + 2])
    for name in ("components_", "explained_variance_", "explained_variance_ratio_", "mean_"):
        assert_close(getattr(ours, name), getattr(theirs, name))
    scores = ours.transform(frame)
    assert list(scores) == ["onlinepca0", "onlinepca1", "onlinepca2"]
    assert_close(ours.inverse_transform(scores), theirs.inverse_transform(scores.to_numpy()))


@pytest.mark.parametrize("features", [1, 7, 8, 21])
@pytest.mark.parametrize("batch", [1, 16, None])
@pytest.mark.parametrize("momentum", [0.0, 0.6])
def test_a_given_step_is_the_textbook_rule(features, batch, momentum):
    X, y = problem(75, features)
    rows, size = np.c_[X, np.ones(75)], batch or 75
    weights, velocity = np.zeros((2, features + 1))
    for t, start in enumerate(list(range(0, 75, size)) * 3):
        x, d = rows[start : start + size], y[start : start + size]
        velocity = momentum * velocity + 0.01 / (1 + 0.1 * t) * (d - x @ weights) @ x / len(d)
        weights = weights + velocity
    keywords = {"step": 0.01, "batch_size": batch, "momentum": momentum, "decay": 0.1}
    model = SGDLeastSquares(**keywords, epochs=2, tol=None, shuffle=False).fit(X, y)
    model.partial_fit(X, y)
    assert_close([*model.coef_, model.intercept_], weights)


def test_one_row_per_step_is_sgd_regressor():
    X, y = problem()
    shared = {"tol": None, "shuffle": False}
    peer = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.01, max_iter=3, **shared)
    ours = SGDLeastSquares(step=0.01, epochs=3, **shared)
    assert_close(ours.fit(X, y).predict(X), peer.fit(X, y).predict(X))


@pytest.mark.parametrize("batch", [1, 32, None])
@pytest.mark.parametrize("momentum", [0.0, 0.9])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_default_step_comes_near_least_squares_in_any_units(batch, momentum, intercept):
    X, y = problem(3000, 8)
    X, y = (X + 100 * intercept) * np.logspace(-2, 2, 8), 1e6 * (y + 1e4 * intercept)
    keywords = {"batch_size": batch, "momentum": momentum, "fit_intercept": intercept}
    assert excess(SGDLeastSquares(**keywords, random_state=0).fit(X, y), X, y) < 0.02


@pytest.mark.parametrize("chunk", [1, 50])
def test_the_default_step_learns_from_a_stream(chunk):
    X, y = problem(3000)
    X = np.c_[X * 1e3 + 1e5, np.full(3000, 0.1)]
    model = SGDLeastSquares()
    for start in range(0, 3000, chunk):
        model.partial_fit(X[start : start + chunk], y[start : start + chunk])
    assert excess(model, X, y) < 0.15
    assert model.coef_[-1] == 0


def test_the_default_step_follows_a_trend_and_a_column_that_wakes_up():
    X, y = problem(3000, 2)
    X[:1000, 0] *= 1e-9
    X[:, 1] = np.arange(3000)
    y = X @ [1, 0.01] + 0.1 * np.random.default_rng(1).normal(size=3000)
    model = SGDLeastSquares()
    for start in range(0, 3000, 50):
        model.partial_fit(X[start : start + 50], y[start : start + 50])
    assert model.score(X, y) > 0.99


def test_shuffling_is_seeded_and_visits_each_row_once():
    X, y = np.eye(50), np.arange(50.0)
    keywords = {"step": 0.5, "epochs": 1, "tol": None}
    assert_close(SGDLeastSquares(**keywords, fit_intercept=False).fit(X, y).coef_, y / 2)
    first, again, other = (
        SGDLeastSquares(**keywords, random_state=seed).fit(X, y).coef_.tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_descent_stops_when_the_loss_settles_and_warns_if_it_has_not():
    X, y = problem()
    model = SGDLeastSquares(batch_size=None).fit(X, y)
    assert len(model.loss_curve_) == model.n_iter_ < 100
    assert (np.diff(model.loss_curve_) <= 0).all()
    with pytest.warns(ConvergenceWarning, match="3 epochs"):
        model.set_params(epochs=3).fit(X, y)


@pytest.mark.parametrize("batch", [1, None])
def test_too_large_a_step_raises_and_names_a_safe_one(batch):
    X, y = problem()
    model = SGDLeastSquares(step=0.01, batch_size=batch, tol=0.01).fit(X, y)
    before = model.predict(X)
    with pytest.raises(tw.DivergenceError) as caught:
        model.set_params(step=1.5).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), before)
    assert model.set_params(step=caught.value.safe_step).fit(X, y).score(X, y) > 0.9


@EACH
def test_bad_input_changes_nothing(kind):
    X, y = problem()
    model = kind().fit(X, y)
    before = result(model, X)
    for bad in (np.ma.masked_greater(X, 2), np.where(X > 2, np.nan, X)):
        for method in (model.fit, model.partial_fit):
            with pytest.raises(ValueError, match="NaN"):
                method(bad, y)
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(X[:, :2], y)
    np.testing.assert_array_equal(result(model, X), before)


@EACH
def test_a_restored_estimator_goes_on_exactly(kind, tmp_path):
    X, y = problem()
    X = pd.DataFrame(X, columns=list("abcde"))
    model = kind().fit(X[:100], y[:100])
    model.save(tmp_path / "model")
    twins = [tw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.copy(model)]
    for each in (model, *twins):
        each.partial_fit(X[100:], y[100:])
        np.testing.assert_array_equal(result(each, X), result(model, X))
        assert type(each) is kind
        assert list(each.feature_names_in_) == list("abcde")


@pytest.mark.parametrize("kind", REGRESSORS)
def test_pipeline_and_grid_search(kind):
    X, y = problem()
    grid = {"onlinepca__n_components": [1, 5]}
    search = GridSearchCV(make_pipeline(OnlinePCA(), kind()), grid, cv=2).fit(X, y)
    assert search.best_params_ == {"onlinepca__n_components": 5}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("batch", [1, 16, None])
def test_the_default_step_follows_sample_weights_of_any_size(batch):
    X, y = problem(2000)
    weights = np.where(X[:, 0] > 0.5, 5e6, 2e5) * (np.arange(2000) % 9 > 0)
    y = np.where(weights > 0, y + X[:, 0] ** 2, 1e9)
    model = SGDLeastSquares(batch_size=batch, random_state=0).fit(X, y, weights)
    fits = model, LinearRegression().fit(X, y, weights)
    ours, best = (weights @ (y - fit.predict(X)) ** 2 for fit in fits)
    assert ours < 1.02 * best


def test_sample_weights_scale_a_given_step_as_in_sgd_regressor():
    X, y = problem()
    weights = np.arange(200) % 4 * 0.7
    theirs = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.01, shuffle=False)
    ours = SGDLeastSquares(step=0.01).partial_fit(X, y, weights)
    assert_close(ours.coef_, theirs.partial_fit(X, y, weights).coef_)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(RLSRegressor, "regularization"), (KRLSTRegressor, "width"), (OnlinePCA, "n_components")],
)
def test_partial_fit_does_not_pass_over_a_changed_parameter(kind, name):
    X, y = problem()
    with pytest.raises(ValueError, match=name):
        kind().fit(X, y).set_params(**{name: 2}).partial_fit(X, y)


@pytest.mark.parametrize("name", ["RLSRegressor", "SGDLeastSquares", "KRLSTRegressor", "OnlinePCA"])
def test_tiny_values_give_the_same_fit_or_an_error(name):
    rows = np.random.default_rng(0).standard_normal((200, 3))
    targets, model = rows @ [1, 2, 3], getattr(tw.sklearn, name)()
    if name == "SGDLeastSquares":
        model.set_params(random_state=0)

    def result(scale):
        model.fit(scale * rows, scale * targets)
        return getattr(model, "transform" if name == "OnlinePCA" else "predict")(scale * rows)

    np.testing.assert_allclose(result(2.0**-420) * 2.0**420, result(1), atol=1e-6)
    for learn in (model.fit, type(model)().partial_fit):
        with pytest.raises(ValueError, match="too small to square"):
            learn(1e-200 * rows, targets)
    if name in ("RLSRegressor", "SGDLeastSquares"):
        sparse = np.c_[rows, np.zeros(200), np.arange(200) == 101]
        model.fit(sparse, targets)
        with pytest.raises(ValueError, match="column 4 of X"):
            model.fit(sparse * [1, 1, 1, 1, 1e-160], targets)
    if name == "KRLSTRegressor":
        with pytest.raises(ValueError, match="too large to square"):
            model.partial_fit(rows, 1e150 * targets)
