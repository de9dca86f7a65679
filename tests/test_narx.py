"""Selection, coefficients and simulation."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import r2_score
from support import assert_close
from systems import EXAMPLE_TERMS, example, fastcan_terms, random_system

import tapwise as tw
from tapwise.narx import NARX, lagged_terms, polynomial_terms, select_terms, term_values


@pytest.fixture(scope="module")
def fitted():
    X, y = example()
    return NARX(4, 3, 2).fit(X, y), X, y


def first_order(u, start, gain=0.5):
    y = [start]
    for value in u[:-1]:
        y.append(gain * y[-1] + value)
    return np.array(y)


def test_the_published_example(fitted):
    model, X, y = fitted
    assert model.terms_ == EXAMPLE_TERMS
    assert model.intercept_ == pytest.approx(1.050, abs=5e-4)
    assert model.coef_ == pytest.approx([0.484, 0.306, 2.000, 1.528], abs=5e-4)
    assert r2_score(y[:100], model.predict(X[:100], y[:3])) == pytest.approx(0.97635, abs=5e-6)
    assert model.score(X[:100], y[:100]) == pytest.approx(0.97635, abs=5e-6)


@pytest.mark.parametrize("seed", range(12))
def test_terms_coefficients_and_free_run_are_fastcans(seed):
    outputs, degree = 1 + seed % 3 // 2, 2 + seed % 2
    X, y = random_system(seed, outputs=outputs, degree=degree)
    ours = NARX(7, 3, degree).fit(X, y)
    theirs = pytest.importorskip("fastcan.narx").make_narx(X, y, 7, 3, degree, verbose=0).fit(X, y)
    terms = fastcan_terms(theirs, ours)
    used = zip(*np.nonzero(np.atleast_2d(ours.support_)), strict=True)
    assert {(output, ours.terms_[term]) for output, term in used} == set(terms)
    if outputs == 1:
        assert_close(ours.coef_[[ours.terms_.index(text) for _, text in terms]], theirs.coef_)
        assert_close(ours.predict(X, y), theirs.predict(X, y))


def test_shared_terms_go_by_canonical_correlation():
    X, y = random_system(3, outputs=3)
    candidates = polynomial_terms(lagged_terms(["u0", "u1"], ["y0", "y1", "y2"], 2), 2)
    theirs = (
        pytest.importorskip("fastcan")
        .FastCan(9, verbose=0)
        .fit(term_values(candidates, X, y)[2:], y[2:])
        .indices_
    )
    assert select_terms(candidates, X, y, 9) == [candidates[i] for i in theirs]
    model = NARX(9, 2, 2, shared_terms=True).fit(X, y)
    assert model.terms_ == [candidates[i] for i in sorted(theirs)]
    assert model.support_.all()


@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_and_errors_are_weighted_least_squares(intercept):
    X, y = example(300)
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    model = NARX(terms=EXAMPLE_TERMS, fit_intercept=intercept).fit(X, y, weights)
    u, v = X.T
    columns = [y[2:-1], u[3:] ** 2, u[2:-1] * u[:-3], u[1:-2] * v[:-3], np.ones(297)]
    design = np.transpose(columns[: 4 + intercept] * np.sqrt(weights[3:]))
    coef, squares, *_ = np.linalg.lstsq(design, y[3:] * np.sqrt(weights[3:]), rcond=None)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (297 - len(coef)))
    assert_close([*model.coef_, model.intercept_], [*coef, 0][:5])
    assert_close([*model.coef_se_, model.intercept_se_], [*errors, 0][:5])


def test_the_criterion_finds_the_true_terms():
    rng = np.random.default_rng(0)
    u, y = rng.uniform(-1, 1, 2000), rng.normal(0, 0.05, 2000)
    for k in range(2, 2000):
        y[k] += 0.6 * y[k - 1] - 0.2 * y[k - 2] * u[k - 1] + u[k] ** 3
    assert NARX(None, 4, 3).fit(u, y).terms_ == ["y[k-1]", "y[k-2]*u0[k-1]", "u0[k]^3"]
    assert len(NARX(None, 4, 3, criterion="aic").fit(u, y).terms_) > 3
    assert len(NARX(None, 4, 3, max_terms=2).fit(u, y).terms_) == 2
    assert NARX(None, 4, 3).fit(u, rng.normal(size=2000)).terms_ == []


@pytest.mark.parametrize("n_terms", [2, None])
def test_no_lag_crosses_a_join(n_terms):
    u = np.random.default_rng(0).normal(size=(2, 40))
    y = np.r_[first_order(u[0], 0), first_order(u[1], 10)]
    model = NARX(n_terms).fit(u.ravel(), y, lengths=[40, 40])
    assert model.terms_ == ["y[k-1]", "u0[k-1]"]
    assert_close([model.intercept_, *model.coef_], [0, 0.5, 1])
    assert_close(model.predict(u.ravel(), y, lengths=[40, 40]), y)
    assert_close(model.predict(u.ravel(), 10, lengths=[40, 40])[40:], y[40:])
    ahead = model.predict_ahead(u.ravel(), y, 2, lengths=[40, 40])
    assert np.flatnonzero(np.isnan(ahead)).tolist() == [0, 1, 40, 41]
    with pytest.raises(ValueError, match="y_init has 2 rows"):
        model.predict(u.ravel(), [0, 10], lengths=[40, 40])


@pytest.mark.parametrize("n_terms", [2, None])
def test_the_logistic_map_needs_no_input(n_terms):
    y = [0.3]
    for _ in range(209):
        y.append(3.7 * y[-1] * (1 - y[-1]))
    model = NARX(n_terms, 1, 2).fit(None, y[:200])
    assert model.terms_ == ["y[k-1]", "y[k-1]^2"]
    assert_close([model.intercept_, *model.coef_], [0, 3.7, -3.7])
    assert_close(model.predict(10, [0.3]), y[:10])
    assert_close(model.forecast(10), y[200:])


def test_selection_stops_at_the_rank():
    X = np.random.default_rng(0).normal(size=(3, 10))
    X[:, 1] = X[:, 0]
    y = [1.0, -2.0, 0.5]
    model = NARX(10, max_delay=0).fit(X, y)
    assert len(model.terms_) == 2
    assert_close(model.predict(X), y)


def test_dependent_terms_get_finite_coefficients():
    X, y = example(200)
    X = np.c_[X[:, 0], 0.3 * X[:, 0]]
    model = NARX(terms=["u0[k]", "u1[k]", "y[k-1]"]).fit(X, y)
    assert_close(model.predict(X, y), NARX(terms=["u0[k]", "y[k-1]"]).fit(X, y).predict(X, y))
    assert np.isinf(model.coef_se_).tolist() == [True, True, False]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("refine", [True, False])
def test_a_model_may_have_no_terms(intercept, refine):
    model = NARX(0, fit_intercept=intercept, refine=refine).fit([1, 2, 3], [4, 4, 4])
    assert_close(model.predict([5, 6]), [4 * intercept] * 2)
    assert NARX(2, 2, 2).fit(np.arange(9), np.ones(9)).terms_ == []


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-9, 1e9), (1e30, 1e-30), (1e-60, 1e-125)])
def test_units_do_not_matter(fitted, x_scale, y_scale):
    model, X, y = fitted
    scaled = NARX(4, 3, 2).fit(X * x_scale, y * y_scale)
    assert_close(scaled.predict(X * x_scale) / y_scale, model.predict(X))


def test_an_offset_costs_little_accuracy():
    u = np.random.default_rng(0).normal(size=500)
    y = first_order(u, 0) + 1e7
    model = NARX(2, 2).fit(u + 1e5, y)
    assert model.coef_ == pytest.approx([0.5, 1], abs=1e-8)
    assert abs(model.predict(u + 1e5) - y)[30:].max() < 1e-6


def test_a_simulation_that_blows_up_names_the_sample():
    model = NARX(terms=["y[k-1]^2"], fit_intercept=False).fit(None, 1.1**2.0 ** np.arange(5))
    with pytest.raises(tw.DivergenceError, match="blew up at sample 9") as caught:
        model.predict(50, 10.0)
    assert caught.value.sample == 9
    with pytest.raises(tw.DivergenceError, match="at sample 8"):
        model.forecast(50)
    with pytest.raises(tw.DivergenceError, match="blew up within 12 steps"):
        model.predict_ahead(None, np.full(20, 10.0), 12)


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_steps_ahead_are_short_free_runs(steps):
    X, y = random_system(1, rows=60, outputs=2)
    model = NARX(4, 3, 2).fit(X, y)
    reach = model.max_delay_ + steps
    runs = [model.predict(X[k : k + reach], y[k:])[-1] for k in range(61 - reach)]
    assert_close(model.predict_ahead(X, y, steps), np.r_[np.full((reach - 1, 2), np.nan), runs])


@pytest.mark.parametrize(("outputs", "degree", "rows"), [(1, 1, 64), (1, 4, 131), (3, 3, 200)])
def test_the_free_run_feeds_each_step_to_the_next(outputs, degree, rows):
    X, y = random_system(4, outputs=outputs, degree=degree)
    model = NARX(30, 3, degree).fit(X, y)
    run = model.predict(X[:rows], y)
    one_step = term_values(model.terms_, X[:rows], run) @ model.coef_.T + model.intercept_
    assert_close(run[3:], one_step[3:])


def test_missing_values_split_the_recording():
    X, y = example(400)
    holed_X, holed_y = X.copy(), np.ma.masked_array(y, np.arange(400) == 200)
    holed_X[200] = np.inf
    holed = NARX(terms=EXAMPLE_TERMS).fit(holed_X, holed_y)
    rest = np.arange(400) != 200
    assert_close(holed.coef_, NARX(4, 3, 2).fit(X[rest], y[rest], lengths=[200, 199]).coef_)
    assert NARX(4, 3, 2).fit(holed_X, holed_y).terms_ == EXAMPLE_TERMS
    for start in (y, y[:3]):
        run = holed.predict(holed_X, start)
        assert np.flatnonzero(np.isnan(run)).tolist() == [200, 201, 202, 203]
        assert_close(run[260:], holed.predict(X, y)[260:])
    assert holed.score(holed_X, holed_y) > 0.95


def test_selection_does_not_hold_the_candidates():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    tracemalloc.start()
    NARX(3, 5, 3).fit(X, X[:, 0] ** 2 + X[:, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.05 * (20_000 * 1139 * 8)


def test_silverbox(data):
    u, y = np.loadtxt(
        data / "silverbox" / "SNLS80mV.csv", delimiter=",", skiprows=1, usecols=(0, 1)
    ).T
    model = NARX(40, 10, 3).fit(u[40650:105712], y[40650:105712])
    for begin, end, limit in [(105712, 127400, 0.25), (100, 40575, 0.35), (100, 32100, 0.27)]:
        error = model.predict(u[begin:end], y[begin : begin + 50]) - y[begin:end]
        assert 1000 * np.sqrt(np.mean(error[50:] ** 2)) <= limit


@pytest.mark.parametrize("outputs", [1, 2])
def test_refinement_ends_at_a_minimum_of_the_simulation_error(outputs):
    X, y = random_system(5, outputs=2, rows=300) if outputs == 2 else example(300)
    X[150, 0] = y[100] = np.nan
    keywords = {"lengths": [200, 100]}
    model = NARX(4, 3, 2, refine=True).fit(X, y, **keywords)

    def error(model):
        return np.nansum(((model.predict(X, y, **keywords) - y) / np.nanstd(y, axis=0)) ** 2)

    least = error(model)
    assert least < error(NARX(4, 3, 2).fit(X, y, **keywords))
    for place in np.flatnonzero(model.support_):
        for change in (1e-4, -2e-4, 1e-4):
            model.coef_.flat[place] += change
            assert error(model) > least * (1 - 1e-8)


def test_refinement_removes_the_bias_of_output_noise():
    rng = np.random.default_rng(0)
    u = rng.normal(size=3000)
    y = first_order(u, 0, 0.9) + rng.normal(size=3000)
    plain, refined = (NARX(terms=["y[k-1]", "u0[k-1]"], refine=on).fit(u, y) for on in (0, 1))
    assert plain.coef_[0] < 0.8
    assert (abs(refined.coef_ - [0.9, 1]) < 3 * refined.coef_se_).all()
    assert (refined.coef_se_ < 0.02).all()


def test_refinement_is_as_good_as_fastcans():
    X, y = example(200)
    theirs = (
        pytest.importorskip("fastcan.narx")
        .make_narx(X, y, 4, 3, 2, verbose=0)
        .fit(X, y, coef_init="one_step_ahead")
    )
    ours = NARX(4, 3, 2, refine=True).fit(X, y)
    assert ours.score(X, y) >= r2_score(y, theirs.predict(X, y)) - 1e-9


def test_refinement_recovers_from_a_start_that_blows_up():
    rng = np.random.default_rng(0)
    u, y = rng.normal(size=400), np.zeros(400)
    for k in range(1, 400):
        y[k] = 2 * np.sin(y[k - 1]) + u[k - 1]
    with pytest.raises(tw.DivergenceError):
        NARX(6, 1, 3).fit(u, y).predict(u, y)
    assert NARX(6, 1, 3, refine=True).fit(u, y).score(u, y) > 0.2


@pytest.mark.parametrize("forgetting", [1.0, 0.98])
@pytest.mark.parametrize("cuts", [[1, 2, 2, 9], list(range(1, 300))])
def test_partial_fit_is_the_weighted_batch_fit(forgetting, cuts):
    X, y = example(300)
    model = NARX(terms=EXAMPLE_TERMS, forgetting=forgetting)
    for part in zip(np.split(X, cuts), np.split(y, cuts), strict=True):
        model.partial_fit(*part)
    batch = NARX(terms=EXAMPLE_TERMS).fit(X, y, forgetting ** np.arange(300)[::-1])
    assert_close([model.intercept_, *model.coef_], [batch.intercept_, *batch.coef_])
    rows = np.sum(forgetting ** np.arange(297))
    np.testing.assert_allclose(model.coef_se_, batch.coef_se_ * np.sqrt(292 / (rows - 5)), 1e-7)


def test_partial_fit_goes_on_from_fit():
    X, y = random_system(2, outputs=2)
    model = NARX(4, 3, 2).fit(X[:300], y[:300])
    model.partial_fit(X[300], y[300]).partial_fit(X[301:400], y[301:400])
    model.partial_fit(X[400:], y[400:], new_recording=True, lengths=[50, 150])
    terms = {f"y{i}": np.array(model.terms_)[used] for i, used in enumerate(model.support_)}
    batch = NARX(terms=terms).fit(X, y, lengths=[400, 50, 150])
    assert_close(model.predict(X, y), batch.predict(X, y))


def test_partial_fit_tracks_a_change_and_rides_out_a_steady_state():
    rng = np.random.default_rng(0)
    u = np.r_[rng.normal(size=1500), np.ones(30_000), rng.normal(size=200)]
    y = first_order(u + 1e-3 * rng.normal(size=len(u)), 0, 0.8)
    model = NARX(2, forgetting=0.98).fit(u[:500], first_order(u[:500], 0))
    for begin, end in [(500, 1500), (1500, 31_500), (31_500, 31_700)]:
        model.partial_fit(u[begin:end], y[begin:end], new_recording=end == 1500)
        assert model.coef_ == pytest.approx([0.8, 1], abs=0.05)


def test_a_first_partial_fit_needs_rows_to_select_from():
    X, y = example()
    model = NARX(4, 3, 2)
    with pytest.raises(ValueError, match="8 rows are too few"):
        model.partial_fit(X[:8], y[:8])
    assert model.partial_fit(X, y).terms_ == EXAMPLE_TERMS


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows", [2, 3, 4, 67, 333])
def test_plain_arrays_take_a_shortcut_to_the_same_run(rows, intercept):
    X, y = example(400)
    for inputs in (X[:, ::-1], np.asfortranarray(X), X[:, 0], X[:, :0]):
        model = NARX(9, 3, 2, fit_intercept=intercept).fit(inputs, y)
        model.coef_ = np.repeat(model.coef_, 2)[::2] / 2
        for start in (None, y[:1], y[:3], y[::-1], y[:rows]):
            listed = None if start is None else list(start)
            expected = model.predict(inputs[:rows], listed, lengths=[rows])
            assert_close(model.predict(inputs[:rows], start), expected)
