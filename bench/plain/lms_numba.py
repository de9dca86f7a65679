import numpy as np
from numba import njit


@njit(fastmath=True, cache=True)
def lms(x, d, w, y, e, count, n, hop, parameter):
    for k in range(count):
        u = x[k * hop : k * hop + n]
        total = w.dtype.type(0)
        for i in range(n):
            total += w[i] * u[i]
        y[k], e[k] = total, d[k] - total
        gain = parameter[0] * (d[k] - total)
        for i in range(n):
            w[i] += gain * np.conj(u[i])


@njit(fastmath=True, cache=True)
def nlms(x, d, w, y, e, count, n, hop, parameter):
    energy = parameter.dtype.type(0)
    for k in range(count):
        u = x[k * hop : k * hop + n]
        total = w.dtype.type(0)
        if hop == 1:
            energy += (u[n - 1] * np.conj(u[n - 1])).real
            if k:
                energy -= (x[k - 1] * np.conj(x[k - 1])).real
            for i in range(n):
                total += w[i] * u[i]
        else:
            energy = parameter.dtype.type(0)
            for i in range(n):
                total += w[i] * u[i]
                energy += (u[i] * np.conj(u[i])).real
        y[k], e[k] = total, d[k] - total
        gain = parameter[0] / (parameter[1] + energy) * (d[k] - total)
        for i in range(n):
            w[i] += gain * np.conj(u[i])
