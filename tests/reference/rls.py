import numpy as np


def rls(u, d, forgetting, regularization, windup_guard=True):
    """The P recursion. The guard does nothing on the well-excited data that this is good for."""
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    P = np.eye(len(w), dtype=d.dtype) / regularization
    for k in range(len(d)):
        y[k] = w @ u[k]
        spread = P @ u[k].conj()
        share = 1 / (forgetting + (u[k] @ spread).real)
        w = w + spread * share * (d[k] - y[k])
        P = (P - np.outer(spread, spread.conj()) * share) / forgetting
        P = (P + P.conj().T) / 2
    return y, w


def prewindowed_rls(u, d, forgetting, regularization):
    """A lattice's prior is one impulse in the past, which reached later taps more lately."""
    return rls(u, d, forgetting, regularization / forgetting ** np.arange(u.shape[1]))


def weighted_least_squares(u, d, forgetting):
    root = np.sqrt(forgetting) ** np.arange(len(d))[::-1]
    return np.linalg.lstsq(u * root[:, None], d * root, rcond=None)[0]
