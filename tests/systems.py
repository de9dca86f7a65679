"""Nonlinear systems for the NARX tests and timings."""

import numpy as np

EXAMPLE_TERMS = ["y[k-1]", "u0[k]^2", "u0[k-1]*u0[k-3]", "u0[k-2]*u1[k-3]"]


def example(rows=1000, seed=12345):
    """The system of fastcan's NARX example, with noise on the measured output."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, 0.1, rows)
    u, v = rng.uniform(0, 1, rows + 3), rng.normal(0, 0.1, rows + 3)
    y = np.zeros(rows + 3)
    for k in range(3, rows + 3):
        y[k] = 0.5 * y[k - 1] + 0.3 * u[k] ** 2 + 2 * u[k - 1] * u[k - 3]
        y[k] += 1.5 * u[k - 2] * v[k - 3] + 1
    return np.c_[u, v][3:], y[3:] + noise


def random_system(seed, rows=600, inputs=2, outputs=1, delay=3, degree=2, count=5):
    """Random products of delayed signals, with noise in the equations. Weak feedback bounds it."""
    rng = np.random.default_rng(seed)
    signals = np.c_[rng.normal(0, 0.02, (rows, outputs)), rng.uniform(-1, 1, (rows, inputs))]
    terms = []
    for output in np.repeat(range(outputs), count):
        factors = rng.integers(outputs + inputs, size=rng.integers(1, degree + 1))
        lags = rng.integers(factors < outputs, delay + 1)
        terms.append((output, rng.choice([-1, 1]) * rng.uniform(0.4, 0.9) / count, factors, lags))
    for k in range(delay, rows):
        for output, coef, factors, lags in terms:
            signals[k, output] += coef * signals[k - lags, factors].prod()
    return signals[:, outputs:].copy(), signals[:, :outputs].squeeze().copy()


def fastcan_terms(theirs, ours):
    """Their terms as (output, text), with our names and order of factors."""
    names, count = ours.input_names_ + ours.output_names_, len(ours.input_names_)
    found = []
    for output, signals, lags in zip(
        theirs.output_ids_, theirs.feat_ids_, theirs.delay_ids_, strict=True
    ):
        factors = [(s < count, s, lag) for s, lag in zip(signals, lags, strict=True) if s >= 0]
        powers = {factor: factors.count(factor) for factor in sorted(factors)}
        texts = [
            f"{names[s]}[k{f'-{lag}' if lag else ''}]{f'^{power}' if power > 1 else ''}"
            for (_, s, lag), power in powers.items()
        ]
        found.append((int(output), "*".join(texts)))
    return found
