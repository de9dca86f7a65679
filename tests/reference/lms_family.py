import numpy as np


def transversal(u, d, change, decay=1.0):
    """Runs the rule `change(e, x, w)`."""
    w, y = np.zeros(u.shape[1], d.dtype), np.zeros_like(d)
    for k, x in enumerate(u):
        y[k] = w @ x
        w = decay * w + change(d[k] - y[k], x, w)
    return y, w


def energy(x):
    return np.vdot(x, x).real


def signs(a):
    return np.sign(a.real) + 1j * np.sign(a.imag) if np.iscomplexobj(a) else np.sign(a)


def divisor(normalize, x):
    return 1 if normalize is None else normalize + energy(x)


def sign_lms(u, d, step, sign="error", normalize=None, leakage=0.0):
    def change(e, x, w):
        term = (e if sign == "data" else signs(e)) * (x if sign == "error" else signs(x)).conj()
        return step * term / divisor(normalize, x)

    return transversal(u, d, change, 1 - step * leakage)


def lmf(u, d, step, normalized=False, eps=None):
    return transversal(u, d, lambda e, x, w: step * abs(e) ** 2 * e * x.conj() / divisor(eps, x))


def gmcc(u, d, step, sharpness, shape=2.0):
    def change(e, x, w):
        return step * np.exp(-sharpness * abs(e) ** shape) * abs(e) ** (shape - 2) * e * x.conj()

    return transversal(u, d, change)


def llncosh(u, d, step, sharpness):
    def change(e, x, w):
        return step * np.tanh(sharpness * abs(e)) * e / abs(e) * x.conj()

    return transversal(u, d, change)


def gngd(u, d, step, eps, rate):
    last_e, last_x = 0.0, np.zeros(u.shape[1])

    def change(e, x, w):
        nonlocal eps, last_e, last_x
        slope = (np.conj(e) * last_e * np.vdot(last_x, x)).real
        eps -= rate * step * slope / (eps + energy(last_x)) ** 2
        last_e, last_x = e, x
        return step * e * x.conj() / (eps + energy(x))

    return transversal(u, d, change)


def variable_step(u, d, step, rule, rate=None, max_step=None, smoothing=0.95, lagged=False):
    lowest, usual = step / 100, 0.0
    last_e, last_x, phi = 0.0, np.zeros(u.shape[1]), np.zeros(u.shape[1])

    def change(e, x, w):
        nonlocal step, usual, last_e, last_x, phi
        if rule == "benveniste":
            phi = phi - step * (last_x @ phi) * last_x.conj()
        phi = {"mathews": 0, "ang": smoothing, "benveniste": 1}[rule] * phi + last_e * last_x.conj()
        slope = (np.conj(e) * ((last_x if lagged else x) @ phi)).real
        if rate is not None:
            step += rate * slope
        elif slope:
            step *= 1 + 0.04 * slope / (usual + abs(slope))
            usual += 0.02 * (abs(slope) - usual)
        step = min(max(step, lowest), max_step or 1 / energy(x))
        last_e, last_x = e, x
        return step * e * x.conj()

    return transversal(u, d, change)


def ipnlms(u, d, step, alpha, eps):
    def change(e, x, w):
        share = (1 - alpha) / 2 + (1 + alpha) / 2 * abs(w) / (abs(w).mean() or 1)
        return step * e * share * x.conj() / (eps + share @ abs(x) ** 2)

    return transversal(u, d, change)


def affine_projection(u, d, order, step, eps, leakage=0.0):
    recent = (slice(max(k + 1 - order, 0), k + 1) for k in range(len(d)))

    def change(e, x, w):
        part = next(recent)
        rows = u[part]
        products = rows @ rows.conj().T + eps * np.eye(len(rows))
        return step * rows.conj().T @ np.linalg.solve(products, d[part] - rows @ w)

    return transversal(u, d, change, 1 - step * leakage)


def block_lms(u, d, block, step, normalize=None, leakage=0.0):
    terms = []

    def change(e, x, w):
        terms.append(e * x.conj() / divisor(normalize, x))
        return 0 if len(terms) % block else step * (sum(terms[-block:]) - leakage * w)

    return transversal(u, d, change)
