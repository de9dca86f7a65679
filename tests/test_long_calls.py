"""What can happen during a call: divergence, Ctrl-C, a second thread, more data than memory."""

import _thread
import contextlib
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import COMPLEX, REAL, assert_close, identification

import tapwise as tw


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("sizes", [{"taps": 16}, {"inputs": 16}], ids=str)
def test_divergence_names_the_sample_and_a_step_that_is_safe(sizes, dtype):
    x, d = identification(20_000, **sizes, dtype=dtype)
    f = tw.LMS(**sizes, step=1.0, dtype=dtype)
    f.process(x[:5], d[:5])
    before = pickle.dumps(f)
    with pytest.raises(tw.DivergenceError, match=r"at sample \d+; a step of") as caught:
        f.process(x, d)
    assert pickle.dumps(f) == before
    stop = caught.value.sample - 8
    assert abs(f.process(x[:stop], d[:stop]).output[-20:]).max() > np.finfo(dtype).max / 1e12
    f.reset()
    f.step = caught.value.safe_step
    assert np.std(f.process(x, d).error[-1000:]) < 0.1


def test_a_target_whose_energy_overflows_is_named():
    x, d = identification(1000, 4)
    d[123] = 1e25
    with pytest.raises(tw.DivergenceError, match="sample 123; scale the signals down"):
        tw.NLMS(4, dtype="float32").process(x, d)


def test_divergence_in_update_keeps_the_state_finite():
    f = tw.LMS(1, step=1e100)
    with pytest.raises(tw.DivergenceError):
        for _ in range(10):
            f.update(1.0, 1.0)
    assert np.isfinite(f.weights).all()


def endless(count=10**8):
    """Signals of any length in no memory."""
    return np.broadcast_to(np.float32(1), count), np.broadcast_to(np.float32(2), count)


@pytest.mark.parametrize(
    "build", [lambda: tw.NLMS(100_000), lambda: tw.RLS(700)], ids=["NLMS", "RLS"]
)
def test_ctrl_c_leaves_the_filter_as_it_was(build):
    f = build()
    before = pickle.dumps(f)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        f.process(*endless())
    assert pickle.dumps(f) == before
    assert np.isfinite(f.process(*endless(10))).all()


def test_a_second_thread_is_refused():
    x, d = identification(20_000, 128)
    f, results, refusals = tw.RLS(128), [], []

    def work():
        # The other thread may get no time on a core during any one call.
        while not results or (len(results) < 200 and not refusals):
            with contextlib.suppress(RuntimeError):
                results.append(f.process(x, d))

    worker = threading.Thread(target=work)
    worker.start()
    while worker.is_alive():
        try:
            f.predict(x[:1])
        except RuntimeError as error:
            refusals.append(str(error))
    assert "another thread" in refusals[0]
    alone = tw.RLS(128)
    np.testing.assert_array_equal(results, [alone.process(x, d) for _ in results])


def test_threads_may_copy_one_filter_at_once():
    f = tw.NLMS(4, channels=2000)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(pickle.dumps, [f] * 12))) == 1


@pytest.mark.parametrize("stored", ["float32", "int16"])
def test_a_memory_map_streams_in_constant_extra_memory(stored, tmp_path):
    count = 20_000_000
    x = np.memmap(tmp_path / "x", stored, "w+", shape=count)
    x[-1000:] = np.random.default_rng(0).integers(-100, 100, 1000)
    f = tw.NLMS(8, dtype="float32")
    tracemalloc.start()
    output, error = f.process(x, x)
    extra = tracemalloc.get_traced_memory()[1] - output.nbytes - error.nbytes
    tracemalloc.stop()
    assert extra < 20e6
    assert_close(f.weights, np.eye(8)[0], "float32")
