"""Data as users hold it, reports, saving and scikit-learn's tools."""

import copy
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close
from systems import EXAMPLE_TERMS, example, random_system

import tapwise as tw
from tapwise.narx import NARX, lagged_terms, polynomial_terms, term_values

X, Y = example(300)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype("int16"),
        lambda a: a.astype(">f4"),
        lambda a: a.tolist(),
        lambda a: np.repeat(a, 2, axis=0)[::2],
        lambda a: pd.DataFrame(a).astype("Int64").squeeze(),
        lambda a: pl.DataFrame(a) if a.ndim > 1 else pl.Series(a),
    ],
)
def test_any_form_gives_the_result_of_floats(form):
    x, y = (X * 5000).round(), (Y * 5000).round()
    model = NARX(4, 3, 2).fit(form(x), form(y))
    assert_close(model.predict(form(x), form(y)), NARX(4, 3, 2).fit(x, y).predict(x, y))


def test_inputs_are_not_modified():
    x, y = X.copy(), Y.copy()
    x.flags.writeable = y.flags.writeable = False
    model = NARX(4, 3, 2, refine=True).fit(x, y, y**2).partial_fit(x, y)
    assert model.predict(x, y).shape == model.predict_ahead(x, y, 3).shape == (300,)


def test_shapes_follow_y():
    model = NARX(4, 3, 2).fit(X, Y[:, None])
    assert (model.coef_.shape, model.intercept_.shape) == ((1, 4), (1,))
    assert model.predict(X).shape == (300, 1)
    for rows in (0, 2):
        assert model.predict(X[:rows], Y[:3]).shape == (rows, 1)
        assert model.predict_ahead(X[:rows], Y[:rows]).shape == (rows, 1)


def test_rows_may_come_without_their_time_axis():
    model = NARX(terms=EXAMPLE_TERMS)
    for row, value in zip(X, Y, strict=True):
        model.partial_fit(row, value)
    assert_close(model.coef_, NARX(terms=EXAMPLE_TERMS).fit(X, Y).coef_)
    assert_close(model.predict(X)[0], Y[3:].mean())


def test_column_names_appear_and_are_matched():
    frame = pd.DataFrame({"flow $m^3$": X[:, 0], "a*b [k]": X[:, 1], "level": Y})
    inputs = frame.drop(columns="level")
    model = NARX(4, 3, 2).fit(inputs, frame.level)
    assert model.terms_[::3] == ["level[k-1]", "flow $m^3$[k-2]*a*b [k][k-3]"]
    assert_close(model.predict(inputs.iloc[:, ::-1]), model.predict(X))
    assert_close(NARX(terms=model.terms_).fit(inputs, frame.level).coef_, model.coef_)
    with pytest.raises(ValueError, match="columns"):
        model.predict(inputs.set_axis(["p", "q"], axis=1))
    with pytest.raises(ValueError, match="indexes"):
        model.fit(inputs, frame.level[::-1])
    with pytest.raises(ValueError, match="two signals are named 'level'"):
        model.fit(frame, frame.level)
    assert NARX(1).fit(pd.DataFrame(X, columns=["x", "y"]), Y).output_names_ == ["y_"]


def test_it_prints_as_a_table():
    model = NARX(terms=["y[k-1]"])
    assert str(model) == repr(model) == "NARX(terms=['y[k-1]'])"
    assert str(model.fit(None, [0, 1, 1, 2, 4])).splitlines() == [
        "Terms of y[k]    Coefficient  Std. error",
        "----------------------------------------",
        "Intercept           0.500000       0.750",
        "y[k-1]               1.50000       0.612",
    ]


def test_the_plot_shows_truth_and_prediction():
    x, y = random_system(0, rows=80, outputs=2)
    frame = pd.DataFrame(y, columns=["cost $a_$b", "b"])
    model = NARX(3, 3, 2).fit(x, frame)
    axes = model.plot(x, frame)
    axes[0].figure.canvas.draw()
    assert axes[0].get_ylabel() == "cost $a_$b"
    assert_close(axes[1].lines[0].get_ydata(), y[:, 1])
    assert_close(axes[1].lines[1].get_ydata(), model.predict(x, y)[:, 1])
    model.plot(x, y, 2, ax=axes)
    assert_close(axes[1].lines[-1].get_ydata(), model.predict_ahead(x, y, 2)[:, 1])
    plt.close("all")


def test_progress(capsys):
    seen = []
    NARX(4, 3, 2, progress=lambda *step: seen.append(step)).fit(X, Y)
    counts, terms, explained = zip(*seen, strict=True)
    assert (counts, set(terms)) == ((1, 2, 3, 4), set(EXAMPLE_TERMS))
    assert sorted(explained) == list(explained)
    NARX(4, 3, 2, progress=True).fit(X, Y)
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == list(terms)


def test_the_steps_make_the_same_model():
    delays = {"y": 1, "u1": [3]}
    candidates = polynomial_terms(lagged_terms(["u0", "u1"], max_delay=3, delays=delays), 2)
    assert len(candidates) == 27
    assert NARX(4, candidates=candidates).fit(X, Y).terms_ == EXAMPLE_TERMS
    model = NARX(4, 3, 2, delays=delays).fit(X, Y)
    one_step = term_values(model.terms_, X, Y) @ model.coef_ + model.intercept_
    assert_close(one_step, model.predict_ahead(X, Y))
    spellings = ["u0[k] * y[k - 1]*u0[k]", "y[k-1]*u0[k]^2"]
    assert NARX(terms=spellings).fit(X, Y).terms_ == spellings[1:]


def test_each_output_may_have_its_own_number_of_terms():
    model = NARX([2, 5], 3, 2).fit(*random_system(0, outputs=2))
    assert model.support_.sum(axis=1).tolist() == [2, 5]
    assert not model.coef_[~model.support_].any()


@pytest.mark.parametrize(
    ("keywords", "arguments", "message"),
    [
        ({"max_delay": 100, "poly_degree": 4}, {}, "358,200,539 candidate terms"),
        ({"max_delay": 300}, {}, "no row can be fitted"),
        ({"terms": ["y[k-300]"]}, {}, "no row can be fitted"),
        ({"terms": ["y[k]"]}, {}, "present output"),
        ({"terms": ["z[k]"]}, {}, "the signals are"),
        ({"terms": ["y(k-1)"]}, {}, "cannot read"),
        ({"terms": ["y[k-1]"], "n_terms": 1}, {}, "candidates"),
        ({"terms": {"z": []}}, {}, "the outputs are"),
        ({"delays": {"z": 1}}, {}, "delays names 'z'"),
        ({"n_terms": 2.5}, {}, "n_terms must be an integer"),
        ({"n_terms": [1, 2]}, {}, "2 numbers"),
        ({"criterion": "best"}, {}, "criterion"),
        ({"forgetting": 0}, {}, "forgetting"),
        ({}, {"lengths": [100, 100]}, "add up"),
        ({}, {"sample_weight": -Y}, "none negative"),
        ({}, {"y": Y[1:]}, "299 rows"),
        ({}, {"y": Y * np.nan}, "no row can be fitted"),
        ({}, {"y": Y * 1j}, "complex"),
        ({"n_terms": 2}, {"y": Y * 1e200}, "scale the signals down"),
        ({"n_terms": 2}, {"y": Y * 1e-200}, "too small to square"),
        ({"terms": ["u0[k]^2"]}, {"X": X * 1e-170}, "is about 1e-340"),
        ({}, {"X": None, "y": np.ones((2, 50_000))}, "time goes on axis 0"),
        ({}, {"X": X[None]}, "lengths"),
    ],
)
def test_a_bad_fit_names_the_cause_and_loses_nothing(keywords, arguments, message):
    model = NARX().fit(X, Y)
    before = model.predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**keywords).fit(**{"X": X, "y": Y, **arguments})
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_bad_prediction_names_the_cause():
    with pytest.raises(ValueError, match="not fitted"):
        NARX().predict(X)
    assert not hasattr(NARX(), "terms_")
    model = NARX(4, 3, 2).fit(X, Y)
    for arguments, message in [((X, Y[:2]), "first 3"), ((X.T,), "columns"), ((5,), "inputs")]:
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict(*arguments)


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_restored_model_goes_on_exactly(outputs, tmp_path):
    x, y = random_system(0, outputs=outputs)
    model = NARX(np.int64(4), 3, 2, delays={"u0": range(3)}, forgetting=0.99, refine=True)
    model.fit(x[:300], y[:300]).save(tmp_path / "model")
    twins = [tw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    twins += [copy.copy(model), copy.deepcopy(model)]
    assert {str(twin) for twin in twins} == {str(model)}
    for each in (model, *twins):
        each.partial_fit(x[300:], y[300:])
        np.testing.assert_array_equal(each.forecast(x), model.forecast(x))
        assert str(each) == str(model)


def test_a_file_with_impossible_terms_is_refused(tmp_path):
    NARX(4, 3, 2).fit(X, Y).save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    arrays["state._table"][1, -1, 0] = 7
    np.savez(tmp_path / "model.npz", **arrays)
    with pytest.raises(ValueError, match="do not exist"):
        tw.load(tmp_path / "model.npz")


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_pipeline_and_grid_search(scoring):
    assert is_regressor(NARX())
    assert repr(clone(NARX(3, delays={"y": 2}).fit(X, Y))) == "NARX(n_terms=3, delays={'y': 2})"
    pipeline = make_pipeline(StandardScaler(with_mean=False), NARX(4))
    grid = {"narx__max_delay": [1, 3], "narx__poly_degree": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring=scoring).fit(X, Y)
    best = search.best_estimator_
    assert best[-1].terms_ == EXAMPLE_TERMS
    assert_close(best.predict(X, y_init=Y), NARX(4, 3, 2).fit(X, Y).predict(X, Y))


def test_it_is_reached_lazily_and_needs_only_numpy():
    script = """
import sys, tapwise as tw
assert "tapwise.narx" not in sys.modules
print(tw.narx.NARX(1).fit(None, [1, 2, 4, 8.5]))
assert not {"sklearn", "scipy", "pandas", "matplotlib"} & set(sys.modules)
tw.sklearn.RLSRegressor()
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_labels_that_are_not_text_still_match_the_columns(tmp_path):
    frame = pd.DataFrame(X, columns=[7, 3])
    NARX(4, 3, 2).fit(frame, Y).save(tmp_path / "model")
    model = tw.load(tmp_path / "model")
    assert_close(model.predict(frame[[3, 7]], Y), model.predict(X, Y))
    assert_close(model.forecast(frame[[3, 7]].iloc[0]), model.forecast(X[:1]))
    assert not hasattr(model, "feature_names_in_")


def test_a_start_or_weights_from_other_rows_are_refused():
    frame, y = pd.DataFrame(X, columns=["a", "b"]), pd.Series(Y)
    model = NARX(4, 3, 2).fit(frame, y)
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_close(model.predict(frame[100:], y[100:103]), model.predict(X[100:], Y[100:103]))
    for start in (y, y[97:100]):
        with pytest.raises(ValueError, match="indexes differ"):
            model.predict(frame[100:], start)
    with pytest.raises(ValueError, match="sample_weight differ"):
        model.fit(frame, y, (y**2)[::-1])


def test_terms_can_be_passed_back_when_a_name_starts_with_a_space():
    frame = pd.DataFrame(X, columns=["a", " b"])
    model = NARX(4, 3, 2).fit(frame, Y)
    assert_close(NARX(terms=model.terms_).fit(frame, Y).coef_, model.coef_)


@pytest.mark.parametrize("refine", [False, True])
def test_a_stuck_input_spoils_no_other_term(refine):
    plain = NARX(terms=EXAMPLE_TERMS, refine=refine).fit(X, Y)
    model = NARX(terms=[*plain.terms_, "u2[k]"], refine=refine).fit(np.c_[X, np.full(300, 0.3)], Y)
    assert_close(model.coef_, [*plain.coef_, 0], scale=1e4)
    assert_close(model.coef_se_[:-1], plain.coef_se_, scale=1e2)
    assert model.coef_se_[-1] == model.intercept_se_ == np.inf
