import numpy as np
from numba import njit


@njit(fastmath=True, cache=True)
def rls(x, d, w, y, e, count, n, hop, parameter):
    one = parameter.dtype.type(1)
    growth = one / parameter[0]
    P, gain = np.zeros((n, n), w.dtype), np.zeros_like(w)
    for i in range(n):
        P[i, i] = one / parameter[1]
    for k in range(count):
        u = x[k * hop : k * hop + n]
        total = spread = w.dtype.type(0)
        for i in range(n):
            row = w.dtype.type(0)
            for j in range(n):
                row += P[i, j] * np.conj(u[j])
            gain[i] = row
            spread += u[i] * row
            total += w[i] * u[i]
        y[k], e[k] = total, d[k] - total
        share = one / (parameter[0] + spread.real)
        for i in range(n):
            scaled = gain[i] * share
            w[i] += scaled * e[k]
            for j in range(n):
                P[i, j] = (P[i, j] - scaled * np.conj(gain[j])) * growth
