import numpy as np


def lms(u, d, step, leakage=0.0):
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    for k in range(len(d)):
        y[k] = w @ u[k]
        w = (1 - step * leakage) * w + step * (d[k] - y[k]) * u[k].conj()
    return y, w


def nlms(u, d, step, eps, leakage=0.0):
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    for k in range(len(d)):
        y[k] = w @ u[k]
        divisor = eps + np.vdot(u[k], u[k]).real
        w = (1 - step * leakage) * w + step * (d[k] - y[k]) * u[k].conj() / divisor
    return y, w
