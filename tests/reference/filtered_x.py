import numpy as np


def filtered_x(u, d, secondary_path, estimate, step, eps, leakage=0.0):
    v = np.stack([np.convolve(column, estimate)[: len(d)] for column in u.T], axis=1)
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    spoken = np.zeros(len(secondary_path), d.dtype)
    for k in range(len(d)):
        spoken = np.r_[w @ u[k], spoken[:-1]]
        y[k] = spoken @ secondary_path
        divisor = eps + np.vdot(v[k], v[k]).real
        w = (1 - step * leakage) * w + step * (d[k] - y[k]) * v[k].conj() / divisor
    return y, w
