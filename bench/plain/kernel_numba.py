"""The kernel filters as their papers give them, in place."""

import numpy as np
from numba import njit


@njit(fastmath=True, inline="always")
def multiply(matrix, vector, product, n):
    for i in range(n):
        total = 0.0
        for j in range(n):
            total += matrix[i, j] * vector[j]
        product[i] = total


@njit(fastmath=True, cache=True)
def krlst(u, d, width, budget, noise, forgetting, jitter):
    """A newcomer that is pruned at once leaves Q alone."""
    size = budget + 1
    centres = np.zeros((u.shape[1], size))
    K, Q, cov = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    mean, kernel, q = np.zeros(size), np.zeros(size), np.zeros(size)
    h, alpha, column = np.zeros(size), np.zeros(size), np.zeros(size)
    y, fade, n = np.zeros(len(d)), np.sqrt(forgetting), 0
    for k in range(len(d)):
        kernel[:] = 0
        for i in range(u.shape[1]):
            for j in range(n):
                kernel[j] += (centres[i, j] - u[k, i]) ** 2
        for j in range(n):
            kernel[j] = np.exp(kernel[j] * (-0.5 / width**2))
        kernel[n] = 1 + jitter
        if forgetting < 1:
            for i in range(n):
                for j in range(n):
                    cov[i, j] = forgetting * cov[i, j] + (1 - forgetting) * K[i, j]
        multiply(Q, kernel, q, n)
        multiply(cov, q, h, n)
        output, novelty, doubt = 0.0, kernel[n], 0.0
        for j in range(n):
            output += q[j] * mean[j]
            novelty -= q[j] * kernel[j]
            doubt += q[j] * h[j]
        y[k], novelty = output, max(novelty, jitter)
        h[n], mean[n], q[n] = novelty + doubt, output, -1
        variance = h[n] + noise - jitter
        gain, along = (d[k] - fade * output) / variance, 0.0
        for i in range(n + 1):
            mean[i] = fade * mean[i] + gain * h[i]
            along += q[i] * mean[i]
            cov[i, n] = cov[n, i] = h[i]
            K[i, n] = K[n, i] = kernel[i]
            Q[i, n] = Q[n, i] = 0
        for i in range(n + 1):
            share = h[i] / variance
            for j in range(n + 1):
                cov[i, j] -= share * h[j]
        centres[:, n] = u[k]

        leaving, pivot = -1, 0.0
        if n == budget:
            multiply(Q, mean, alpha, n + 1)
            least = 1e300
            for i in range(n + 1):
                loss = abs(alpha[i] * novelty + along * q[i]) / (Q[i, i] * novelty + q[i] ** 2)
                if loss < least:
                    least, leaving = loss, i
            if leaving == n:
                continue
            for j in range(n + 1):
                column[j] = Q[leaving, j] + q[leaving] * q[j] / novelty
            pivot = 1 / column[leaving]
        for i in range(n + 1):
            grow, shrink = q[i] / novelty, column[i] * pivot
            for j in range(n + 1):
                Q[i, j] += grow * q[j] - shrink * column[j]
        if leaving < 0:
            n += 1
            continue
        mean[leaving], centres[:, leaving] = mean[n], centres[:, n]
        for matrix in (K, Q, cov):
            for j in range(n + 1):
                matrix[leaving, j] = matrix[n, j]
            for j in range(n):
                matrix[j, leaving] = matrix[j, n]
    return y


@njit(fastmath=True, cache=True)
def qklms(u, d, width, budget, step, radius):
    centres, weights, squares = np.zeros((u.shape[1], budget)), np.zeros(budget), np.zeros(budget)
    y, n, rate = np.zeros(len(d)), 0, -0.5 / width**2
    for k in range(len(d)):
        squares[:n] = 0
        for i in range(u.shape[1]):
            for j in range(n):
                squares[j] += (centres[i, j] - u[k, i]) ** 2
        for j in range(n):
            y[k] += weights[j] * np.exp(rate * squares[j])
        change, nearest = step * (d[k] - y[k]), squares[: max(n, 1)].argmin()
        if n and squares[nearest] <= radius**2:
            weights[nearest] += change
        elif n < budget:
            centres[:, n], weights[n] = u[k], change
            n += 1
        else:
            weights[nearest] += change * np.exp(rate * squares[nearest])
    return y
