"""Threads change no bit."""

import _thread
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference.regression import sample

from tapwise.regression import LeastSquares, RecursiveLS, RollingOLS, _windows

X, Y = sample(90_000, 4)


def rolling(workers, **options):
    results = RollingOLS(Y, X, 900, workers=workers, **options).fit()
    return results.params, results.bse, results.forecasts


def groups(workers):
    return rolling(workers, groups=np.arange(len(Y)) % 7, halflife=300)


def recursive(workers):
    results = RecursiveLS(Y, X, workers=workers).fit()
    return results.params, results.cusum, results.recursive_coefficients.filtered


def stream(workers):
    fit = LeastSquares(halflife=1e5, workers=workers).fit(np.tile(X, (7, 1)), np.tile(Y, 7))
    return fit.params, fit.bse


def bits(job, workers):
    return b"".join(array.tobytes() for array in job(workers))


@pytest.mark.parametrize("job", [rolling, groups, recursive, stream])
def test_any_number_of_workers(job):
    assert len({bits(job, workers) for workers in (1, 2, 5, -1)}) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_forked_child():
    expected = bits(groups, 2)

    def child():
        assert bits(groups, 2) == expected

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_threads_that_share_a_fit_lose_no_rows():
    fit = LeastSquares()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fit.update, np.split(X, 300), np.split(Y, 300)))
    assert fit.nobs == len(Y)
    np.testing.assert_allclose(fit.params, LeastSquares().fit(X, Y).params)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_update_and_adds_nothing(workers):
    fit = LeastSquares(workers=workers).fit(X, Y)
    endless = np.broadcast_to(X[0], (10**12, 4)), np.broadcast_to(Y[0], 10**12)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        fit.update(*endless)
    assert fit.nobs == len(Y)


def test_ctrl_c_does_not_wait_for_a_job_of_many_regressors(monkeypatch):
    x, y = sample(700, 200)
    released = threading.Event()

    def held(*job):
        return lambda *rows: (_thread.interrupt_main(), released.wait(20))

    model = RollingOLS(y, x, 300)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_windows, "partial", held)
        model.fit()
    assert any(thread.name == "tapwise" for thread in threading.enumerate())
    released.set()
    np.testing.assert_allclose(model.fit().params[-1], np.linalg.lstsq(x[400:], y[400:], None)[0])
