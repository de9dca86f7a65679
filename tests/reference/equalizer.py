import numpy as np


def equalizer(u, training, points, start, lags, update):
    """Outputs and references. `update(forward, past, y, reference)` gives the weights' change."""
    w, past = np.r_[start, np.zeros(lags)].astype(u.dtype), np.zeros(lags, u.dtype)
    y, references = np.zeros(len(u), u.dtype), np.zeros(len(u), u.dtype)
    for k in range(len(u)):
        y[k] = w @ np.r_[u[k], past]
        nearest = points[abs(points - y[k]).argmin()]
        references[k] = nearest if np.isnan(training[k]) else training[k]
        w = w + update(u[k], past, y[k], references[k])
        past = np.r_[references[k], past][:lags]
    return y, references


def nlms(step, power, level, error_of=lambda y, reference: reference - y):
    """A regressor's energy counts as at least `level`, which becomes its mean every 256 symbols."""
    energies = []

    def update(u, past, y, reference):
        nonlocal level
        energies.append(np.vdot(u, u).real)
        direction = np.r_[u * len(u) / max(energies[-1], level), past / power].conj()
        if len(energies) % 256 == 0:
            level = np.mean(energies[-256:])
        return step * error_of(y, reference) * direction / len(direction)

    return update


def rls(forgetting, prior):
    information = np.diag(prior)

    def update(u, past, y, reference):
        nonlocal information
        row = np.r_[u, past]
        information = forgetting * information + np.outer(row.conj(), row)
        return np.linalg.solve(information, row.conj()) * (reference - y)

    return update
