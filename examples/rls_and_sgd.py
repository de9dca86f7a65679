"""RLS and gradient descent on the same stream. Correlated columns slow the descent, not RLS."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rng = np.random.default_rng(0)
rows, features, batch = 20_000, 10, 10
X = rng.normal(size=(rows, features)) + 2 * rng.normal(size=(rows, 1))
true = rng.normal(size=features)
y = X @ true + 0.1 * rng.normal(size=rows)

models = {
    "RLS": tw.sklearn.RLSRegressor(),
    "SGD, one row per step": tw.sklearn.SGDLeastSquares(),
    "SGD, batches of 10": tw.sklearn.SGDLeastSquares(batch_size=batch),
}
seen = np.arange(batch, rows + 1, batch)
figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
for name, model in models.items():
    path = [model.partial_fit(X[end - batch : end], y[end - batch : end]).coef_ for end in seen]
    distance = np.linalg.norm(path - true, axis=1)
    print(f"{name}: {distance[-1]:.4f} from the true coefficients")
    ax.loglog(seen, distance, label=name)
ax.set(xlabel="Rows seen", ylabel="Distance from the true coefficients")
ax.legend()
figure.savefig("rls_and_sgd.png")
