import numpy as np
from numba import njit


@njit(fastmath=True, inline="always")
def dot(a, b):
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@njit(fastmath=True, cache=True)
def filtered_x(x, d, w, y, e, count, n, hop, parameter):
    path = parameter[2:].astype(x.dtype)
    m, energy = len(path), parameter.dtype.type(0)
    v, spoken = np.zeros(count + n, x.dtype), np.zeros(count + m, x.dtype)
    for k in range(count):
        v[k + n] = dot(path, x[k + n - m : k + n])
    for k in range(count):
        spoken[k + m - 1] = dot(w, x[k : k + n])
        y[k] = dot(path, spoken[k : k + m])
        e[k] = d[k] - y[k]
        energy += (v[k + n] * np.conj(v[k + n]) - v[k] * np.conj(v[k])).real
        gain = parameter[0] / (parameter.dtype.type(1e-3) + energy) * e[k]
        u = v[k + 1 : k + 1 + n]
        for i in range(n):
            w[i] += gain * np.conj(u[i])
