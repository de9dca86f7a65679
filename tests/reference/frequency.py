import numpy as np


def block_lms(u, d, step, block, **_):
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    for start in range(0, len(d), block):
        rows = slice(start, start + block)
        y[rows] = u[rows] @ w
        if start + block <= len(d):
            w = w + step * (d[rows] - y[rows]) @ u[rows].conj()
    return y, w
