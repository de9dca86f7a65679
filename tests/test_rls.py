import numpy as np
import pytest
from reference import regressors
from reference.rls import rls, weighted_least_squares
from support import COMPLEX, REAL, H, assert_close, identification, through

import tapwise as tw


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("forgetting", [0.5, 0.9, 0.99, 1.0])
def test_rows_are_exact_weighted_least_squares_by_default(dtype, forgetting):
    x, d = identification(700, inputs=3, dtype=dtype)
    f = tw.RLS(inputs=3, forgetting=forgetting, dtype=dtype)
    for start, stop in [(0, 6), (6, 100), (100, 700)]:
        f.process(x[start:stop], d[start:stop])
        assert_close(f.weights, weighted_least_squares(x[:stop], d[:stop], forgetting), dtype)


@pytest.mark.parametrize("taps", [2, 16, 70])
def test_a_line_is_weighted_least_squares_once_its_faint_prior_is_forgotten(taps):
    x, d = identification(6000, taps)
    f = tw.RLS(taps, forgetting=0.995)
    f.process(x, d)
    assert_close(f.weights, weighted_least_squares(regressors(x, taps), d, 0.995))


@pytest.mark.parametrize("regularization", [1e-4, 1e3])
@pytest.mark.parametrize("forgetting", [0.8, 0.99])
@pytest.mark.parametrize("guard", [True, False])
def test_matches_extended_precision(regularization, forgetting, guard):
    x, d = identification(2000, 8)
    u = regressors(x, 8).astype(np.longdouble)
    y, _ = rls(u, d.astype(np.longdouble), forgetting, regularization)
    f = tw.RLS(8, forgetting=forgetting, regularization=regularization, windup_guard=guard)
    assert_close(f.process(x, d).output, y)


def test_an_impulse_is_enough_but_for_the_prior():
    f = tw.RLS(4, forgetting=1)
    f.process(np.eye(12)[0], through(H, np.eye(12)[0]))
    prior = 0.01 / np.arange(1, 5)  # of the line's mean square, as the impulse reaches each tap
    assert_close(f.weights, H / (1 + prior))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_P_is_the_inverse_correlation_and_can_be_assigned(dtype):
    x, d = identification(300, 3, 2, dtype)
    f = tw.RLS(3, inputs=2, forgetting=0.98, regularization=2.0, dtype=dtype)
    assert_close(f.P, np.eye(6) / 2)
    f.process(x[:200], d[:200])
    u = regressors(x[:200], 3)
    information = (u.conj().T * 0.98 ** np.arange(200)[::-1]) @ u + 2 * 0.98**200 * np.eye(6)
    assert_close(f.P, np.linalg.inv(information))

    twin = tw.RLS(3, inputs=2, forgetting=0.98, regularization=1.0, dtype=dtype)
    twin.process(x[:200], d[:200], adapt=False)
    twin.weights, twin.P = f.weights, f.P
    assert_close(twin.process(x[200:], d[200:]).output, f.process(x[200:], d[200:]).output)
    with pytest.raises(ValueError, match="positive definite"):
        f.P = -np.eye(6)


def test_P_is_infinite_where_nothing_is_known():
    f = tw.RLS(inputs=2, forgetting=1)
    f.process([[2, 0], [0, 0]], [1, 1])
    np.testing.assert_array_equal(f.P, [[0.25, 0], [0, np.inf]])


def test_the_default_memory_suits_the_size():
    assert tw.RLS(4).forgetting == 0.995
    assert tw.RLS(100).forgetting == 0.9995


@pytest.mark.parametrize("dtype", ["float64", "complex128", "float32"])
@pytest.mark.parametrize("inputs", [2, 8, 21, 45])
@pytest.mark.parametrize("dummy", [False, True])
def test_a_trace_is_the_weights_read_before_each_update(dtype, inputs, dummy):
    x, d = identification(500, inputs=inputs, dtype=dtype)
    if dummy:
        x[:300, -1] = 0
    f, expected = tw.RLS(inputs=inputs, dtype=dtype), []
    for row, target in zip(x, d, strict=True):
        expected.append(f.weights)
        f.update(row, target)
    assert_close(tw.RLS(inputs=inputs, dtype=dtype).trace(x, d).weights, expected, dtype)


def test_float32_without_forgetting_stays_unbiased():
    x, d = (a.astype("float32") for a in identification(100_000, inputs=20))
    x[:, 1:] += x[:, :-1]
    f = tw.RLS(inputs=20, forgetting=1, dtype="float32")
    for _ in range(100):
        f.process(x, d)
    assert_close(f.weights, np.linalg.lstsq(x.astype(float), d, rcond=None)[0], "float32")


def test_only_the_inputs_that_repeat_one_another_are_undetermined():
    x = np.random.default_rng(0).standard_normal((50, 2)) @ [[1, 0, 0.3], [0, 1, 0]]
    f = tw.RLS(inputs=3, regularization=0.0)
    f.process(x, x[:, 1])
    assert_close(f.undetermined, [[0, 0, -0.3], [0, 0, 0], [0, 0, 1]])
    assert np.isfinite(np.diagonal(f.P)).tolist() == [False, True, False]


@pytest.mark.parametrize("dtype", REAL + COMPLEX)
@pytest.mark.parametrize("layout", ["packed", "part of a table", "backwards"])
@pytest.mark.parametrize("hole", [0, 63, 64, 200, 299])
def test_rows_read_where_they_lie_equal_staged_ones(hole, layout, dtype):
    x, d = (a.astype(dtype) for a in identification(300, inputs=9, dtype=dtype))
    x[hole, 4] = np.nan
    expected = tw.RLS(inputs=9, dtype=dtype).process(np.asfortranarray(x), d).output
    x = {"packed": x, "part of a table": np.c_[x, x * np.nan][:, :9]}.get(
        layout, x[::-1].copy()[::-1]
    )
    assert_close(tw.RLS(inputs=9, dtype=dtype).process(x, d).output, expected, dtype)


def test_a_wide_trace_shows_the_weights_behind_each_output():
    x, d = identification(900, inputs=300)
    f = tw.RLS(inputs=300)
    f.process(x[:800], d[:800])
    output, _, weights = f.trace(x[800:], d[800:])
    assert_close((weights * x[800:]).sum(axis=1), output)
