import numpy as np
from numba import njit


@njit(fastmath=True, inline="always")
def nearest_level(y, real):
    spacing, middle = real(0.6324555320336759), real(1.5)
    return (np.rint(min(max(y / spacing + middle, real(0)), real(3))) - middle) * spacing


@njit(fastmath=True, cache=True)
def equalize(x, d, w, y, e, count, n, hop, parameter):
    real = parameter.dtype.type
    energy = real(0)
    for k in range(count):
        u = x[k : k + n]
        total = w.dtype.type(0)
        energy += (u[n - 1] * np.conj(u[n - 1])).real
        if k:
            energy -= (x[k - 1] * np.conj(x[k - 1])).real
        for i in range(n):
            total += w[i] * u[i]
        decision = complex(nearest_level(total.real, real), nearest_level(total.imag, real))
        y[k], e[k] = total, (d[k] if k < parameter[1] else w.dtype.type(decision)) - total
        gain = parameter[0] / (real(1e-3) + energy) * e[k]
        for i in range(n):
            w[i] += gain * np.conj(u[i])
