import numpy as np


def gaussian(a, b, width):
    return np.exp(-((a[:, None] - b) ** 2).sum(axis=-1) / (2 * width**2))


def krlst(u, d, width, budget, noise, forgetting):
    """The paper's recursion on the inverse kernel matrix Q, which needs extended precision."""
    u, d = u.astype(np.longdouble), d.astype(np.longdouble)
    jitter = np.clip(0.01 * noise, 1e-8, 1e-6)
    gram = gaussian(u, u, width) + jitter * np.eye(len(u))
    kept, mean, cov, Q = np.zeros(0, int), d[:0], gram[:0, :0], gram[:0, :0]
    y = np.zeros(len(d))
    for k in range(len(d)):
        q = Q @ gram[kept, k]
        y[k] = q @ mean
        mean = np.sqrt(np.longdouble(forgetting)) * mean
        cov = forgetting * cov + (1 - forgetting) * gram[kept][:, kept]
        novelty = gram[k, k] - gram[kept, k] @ q
        h = np.append(cov @ q, novelty + q @ cov @ q)
        variance = h[-1] + noise - jitter
        mean = np.append(mean, q @ mean) + h * (d[k] - q @ mean) / variance
        cov = np.vstack([np.column_stack([cov, h[:-1]]), h]) - np.outer(h, h) / variance
        q, kept, smaller = np.append(q, -1), np.append(kept, k), Q
        Q = np.outer(q, q) / novelty
        Q[:-1, :-1] += smaller
        if len(kept) > budget:
            i = np.argmin(abs(Q @ mean) / np.diag(Q))
            rest = np.arange(len(kept)) != i
            Q = (Q - np.outer(Q[i], Q[i]) / Q[i, i])[rest][:, rest]
            kept, mean, cov = kept[rest], mean[rest], cov[rest][:, rest]
    return y, (Q @ mean).astype(float)


def qklms(u, d, width, step, radius, budget):
    centres, weights, y = u[:0], np.zeros(0), np.zeros(len(d))
    for k in range(len(d)):
        distances = np.linalg.norm(centres - u[k], axis=1)
        kernel = np.exp(-(distances**2) / (2 * width**2))
        y[k] = kernel @ weights
        change = step * (d[k] - y[k])
        if distances.min(initial=np.inf) <= radius:
            weights[distances.argmin()] += change
        elif len(weights) < budget:
            centres, weights = np.vstack([centres, u[k]]), np.append(weights, change)
        else:
            weights[distances.argmin()] += change * kernel.max()
    return y, weights
