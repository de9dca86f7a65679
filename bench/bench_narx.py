import numpy as np
import pytest
from fastcan.narx import make_narx
from sklearn.metrics import r2_score
from systems import example, fastcan_terms, random_system

from tapwise.narx import NARX


@pytest.mark.parametrize(("rows", "delay", "target"), [(50_000, 5, 20), (1001, 3, None)])
def test_select_and_fit(race, rows, delay, target):
    X, y = random_system(0, rows, delay=delay, degree=3, count=12)
    ours, fits = NARX(12, delay, 3), []

    def theirs():
        fits.append(make_narx(X, y, 12, delay, 3, verbose=0).fit(X, y))

    case = f"select and fit 12 of {1139 if delay == 5 else 363:,} terms, {rows:,} rows"
    race("NARX", case, lambda: ours.fit(X, y), {"fastcan": theirs}, 1, target, "fit")
    assert set(ours.terms_) == {text for _, text in fastcan_terms(fits[0], ours)}


@pytest.mark.parametrize(
    ("rows", "terms", "degree"), [(20_000, 4, 2), (20_000, 12, 3), (20_000, 40, 3), (1001, 4, 2)]
)
def test_free_run(race, rows, terms, degree):
    X, y = example(rows)
    ours = NARX(terms, 3, degree).fit(X[:2000], y[:2000])
    theirs = make_narx(X[:2000], y[:2000], terms, 3, degree, verbose=0).fit(X[:2000], y[:2000])
    case = f"free run, {terms} terms of degree {degree}, {rows:,} samples"
    baselines = {"fastcan": lambda: theirs.predict(X, y[:3])}
    race("NARX", case, lambda: ours.predict(X, y[:3]), baselines, rows, 300)


def test_free_run_on_silverbox(race, data):
    path = data / "silverbox" / "SNLS80mV.csv"
    rows = np.loadtxt(path, delimiter=",", skiprows=40_651, max_rows=20_000, usecols=(0, 1))
    X, y = rows[:, :1], rows[:, 1]
    ours = NARX(40, 10, 3).fit(X[:4000], y[:4000])
    theirs = make_narx(X[:4000], y[:4000], 40, 10, 3, verbose=0).fit(X[:4000], y[:4000])
    baselines = {"fastcan": lambda: theirs.predict(X, y[:10])}
    case = "free run, Silverbox, 40 terms of degree 3"
    race("NARX", case, lambda: ours.predict(X, y[:10]), baselines, len(y), 300)


@pytest.mark.parametrize(("rows", "terms", "degree"), [(1000, 4, 2), (5003, 12, 3)])
def test_refinement(race, rows, terms, degree):
    X, y = example(rows)
    ours = NARX(terms=NARX(terms, 3, degree).fit(X, y).terms_, refine=True)
    theirs = make_narx(X, y, terms, 3, degree, verbose=0)
    baselines = {"fastcan": lambda: theirs.fit(X, y, coef_init="one_step_ahead")}
    case = f"refine {terms} terms, {rows:,} rows"
    race("NARX", case, lambda: ours.fit(X, y), baselines, 1, 50, "fit")
    assert ours.score(X, y) >= r2_score(y, theirs.predict(X, y[:3])) - 1e-9
