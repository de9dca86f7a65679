"""Has the relation of US consumer prices to the money stock held since 1959?

Usage: python money_and_prices.py DATA, where DATA/cusum has statsmodels' macrodata.csv.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from tapwise.regression import RecursiveLS

table = pd.read_csv(Path(sys.argv[1], "cusum", "macrodata.csv"))
table.index = pd.PeriodIndex.from_fields(year=table["year"], quarter=table["quarter"], freq="Q")

results = RecursiveLS.from_formula("cpi ~ m1", table).fit()
test = results.cusum_test()
print(results.summary())
print(f"CUSUM: statistic {test.statistic:.3f}, p = {test.pvalue:.2g}, break at {test.break_date}")

figure = plt.figure(figsize=(8, 3), layout="constrained")
left, right = figure.subfigures(1, 2)
results.plot_recursive_coefficient("m1", fig=left, legend_loc="lower right")
results.plot_cusum(fig=right, legend_loc="lower left")
left.axes[0].set_ylim(0, 0.25)
figure.savefig("money_and_prices.png")
