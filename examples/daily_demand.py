"""Predict a logistics firm's total orders each day, from the days before and two partial counts.

Usage: python daily_demand.py DATA, where DATA/uci_daily_demand has the set of Ferreira et al.
(2016), number 409 of the UCI Machine Learning Repository (CC BY 4.0).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from tapwise.regression import LeastSquares, add_constant

path = Path(sys.argv[1], "uci_daily_demand", "Daily_Demand_Forecasting_Orders.csv")
table = pd.read_csv(path, sep=";")
total = table["Target (Total orders)"]
# Order types A, B and C add up to the target exactly, so they would give it away.
counts = add_constant(table[["Urgent order", "Banking orders (2)"]])

fit, predicted = LeastSquares(halflife=30).fit(counts[:10], total[:10]), pd.Series(dtype=float)
for day in table.index[10:]:
    predicted[day] = fit.predict(counts.loc[day])
    fit.update(counts.loc[day], total[day])

error = (total - predicted).abs().mean()
naive_error = (total - total.expanding().mean().shift())[10:].abs().mean()
print(f"mean absolute error: {error:.1f} orders; of the mean so far, {naive_error:.1f}")

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
ax.plot(total, label="orders")
ax.plot(predicted, "--", label="predicted")
ax.set(xlabel="Day", ylabel="Total orders")
ax.legend()
figure.savefig("daily_demand.png")
