import numpy as np
from numba import njit

jit = njit(fastmath=True, cache=True, error_model="numpy")
inline = njit(fastmath=True, inline="always")
SIGN_ERROR, SIGN_DATA, SIGN_SIGN, LMF, NLMF, GMCC, LLNCOSH, GNGD, MATHEWS = range(9)


@inline
def dot(a, b):
    total = a.dtype.type(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inline
def slide(x, k, n, lag):
    zero = x.dtype.type(0)
    entering = x[k + n - 1] * x[k + n - 1 - lag] if k + n > lag else zero
    return entering - (x[k - 1] * x[k - 1 - lag] if k > lag else zero)


def gain_loop(rule):
    """The rule is a constant to the compiler, which drops the other branches."""

    @jit
    def loop(x, d, w, y, e, count, n, hop, parameter):
        step, own, rate = parameter[0], parameter[1], parameter[2]
        energy = overlap = last_error = w.dtype.type(0)
        divisor = w.dtype.type(1)
        for k in range(count):
            u = x[k : k + n]
            y[k] = dot(w, u)
            e[k] = error = d[k] - y[k]
            energy += slide(x, k, n, 0)
            overlap += slide(x, k, n, 1)
            gain = step * error
            if rule == SIGN_ERROR or rule == SIGN_SIGN:  # noqa: SIM109
                gain = step * np.sign(error)
            elif rule == LMF:
                gain *= error * error
            elif rule == NLMF:
                gain *= error * error / (own + energy)
            elif rule == GMCC:
                gain *= np.exp(-own * error * error)
            elif rule == LLNCOSH:
                gain = step * np.tanh(own * error)
            elif rule == GNGD:
                own -= rate * gain * last_error * overlap / (divisor * divisor)
                divisor = own + energy
                gain /= divisor
            elif rule == MATHEWS:
                step += rate * error * last_error * overlap
                gain = step * error
            for i in range(n):
                w[i] += gain * (np.sign(u[i]) if SIGN_DATA <= rule <= SIGN_SIGN else u[i])
            last_error = error

    return loop


def variable_step_loop(exact):
    @jit
    def loop(x, d, w, y, e, count, n, hop, parameter):
        step, rate, phi = parameter[0], parameter[2], np.zeros_like(w)
        smoothing = w.dtype.type(1) if exact else parameter[1]
        for k in range(count):
            u = x[k : k + n]
            total = along = w.dtype.type(0)
            for i in range(n):
                total += w[i] * u[i]
                along += phi[i] * u[i]
            y[k] = total
            e[k] = error = d[k] - total
            step += rate * error * along
            gain, push = step * error, error - step * along if exact else error
            for i in range(n):
                w[i] += gain * u[i]
                phi[i] = smoothing * phi[i] + push * u[i]

    return loop


sign_error, sign_data, sign_sign, lmf, nlmf, gmcc, llncosh, gngd, mathews = map(gain_loop, range(9))
ang, benveniste = map(variable_step_loop, (False, True))


@jit
def ipnlms(x, d, w, y, e, count, n, hop, parameter):
    real = w.dtype.type
    step, eps, alpha = parameter[0], parameter[1], parameter[2]
    even, uneven, energy = real((1 - alpha) / 2), real((1 + alpha) / 2 * n), real(0)
    for k in range(count):
        u = x[k : k + n]
        total, norm, weighted = real(0), real(1e-20), real(0)
        for i in range(n):
            total += w[i] * u[i]
            norm += abs(w[i])
            weighted += abs(w[i]) * u[i] * u[i]
        energy += slide(x, k, n, 0)
        y[k], e[k] = total, d[k] - total
        sized = uneven / norm
        gain = step * (d[k] - total) / (eps + even * energy + sized * weighted)
        for i in range(n):
            w[i] += gain * (even + sized * abs(w[i])) * u[i]


@jit
def affine_projection(x, d, w, y, e, count, n, hop, parameter):
    step, eps, order = parameter[0], parameter[1], int(parameter[2])
    products, a = np.zeros((order, order), w.dtype), np.zeros((order, order), w.dtype)
    gains = np.zeros(order, w.dtype)
    for k in range(count):
        rows = min(k + 1, order)
        for i in range(order - 1, 0, -1):
            for j in range(i, order):
                a[i, j] = products[i, j] = products[i - 1, j - 1]
        for j in range(rows):
            products[0, j] += slide(x, k, n, j)
            a[0, j] = products[0, j]
            gains[j] = d[k - j] - dot(w, x[k - j : k - j + n])
        y[k], e[k] = d[k] - gains[0], gains[0]
        for p in range(rows):
            a[p, p] = w.dtype.type(1) / (a[p, p] + eps)
            for i in range(p + 1, rows):
                ratio = a[p, i] * a[p, p]
                for j in range(i, rows):
                    a[i, j] -= ratio * a[p, j]
                gains[i] -= ratio * gains[p]
        for p in range(rows - 1, -1, -1):
            for j in range(p + 1, rows):
                gains[p] -= a[p, j] * gains[j]
            gains[p] *= a[p, p]
            gain, u = step * gains[p], x[k - p : k - p + n]
            for i in range(n):
                w[i] += gain * u[i]


@jit
def block_lms(x, d, w, y, e, count, n, hop, parameter):
    block = int(parameter[1])
    for first in range(0, count, block):
        for k in range(first, min(first + block, count)):
            y[k] = dot(w, x[k : k + n])
            e[k] = d[k] - y[k]
        for k in range(first, min(first + block, count)):
            gain, u = parameter[0] * e[k], x[k : k + n]
            for i in range(n):
                w[i] += gain * u[i]
