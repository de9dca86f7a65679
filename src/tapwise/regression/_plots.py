"""Figures of coefficient paths, CUSUM tests and residuals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tapwise._extras import need
from tapwise.regression import _diagnostics
from tapwise.regression._labels import places_of
from tapwise.regression._model import Model
from tapwise.regression._numbers import half_width

MAX_LEGEND_ENTRIES = 12


class Paths(NamedTuple):
    model: Model
    params: np.ndarray  # (targets, regressors, rows)
    bounds: np.ndarray | None  # (targets, regressors, 2, rows)
    alpha: float | None


def _figure(fig: Any, figsize: Any) -> Any:
    plt = need("matplotlib.pyplot", "plot")
    return plt.figure(figsize=figsize, layout="constrained") if fig is None else fig


def _plain(text: Any) -> str:
    """Keeps matplotlib from reading a name as mathematics."""
    return str(text).replace("$", r"\$")


def _positions(model: Model) -> np.ndarray:
    """Where each row goes on the horizontal axis."""
    rows = model._shown.row_labels()
    for level in reversed(range(getattr(rows, "nlevels", 1))):
        labels = rows.get_level_values(level) if hasattr(rows, "nlevels") else rows
        if hasattr(labels, "to_timestamp"):
            labels = labels.to_timestamp()
        if labels.dtype.kind in "iufM":
            return np.asarray(labels)
    return np.arange(len(rows))


def _lines(model: Model) -> list[tuple[str, int, Any]]:
    """The label, target and rows of each line."""
    groups, targets = model._shown.groups, model.endog_names
    labels = {"": slice(None)} if groups is None else groups.members()
    return [
        (f"{name} {group}".strip() or "Estimate", target, rows)
        for target, name in enumerate(targets if isinstance(targets, list) else [""])
        for group, rows in labels.items()
    ]


def coefficients(paths: Paths, variables: Any, legend_loc: str, fig: Any, figsize: Any) -> Any:
    names, positions, lines = paths.model.exog_names, _positions(paths.model), _lines(paths.model)
    places = places_of(variables, names)
    fig = _figure(fig, figsize)
    panels = fig.subplots(len(places), sharex=True, squeeze=False)[:, 0]
    for axes, j in zip(panels, places, strict=True):
        axes.set_title(_plain(names[j]))
        entries = []
        for label, target, rows in lines:
            (line,) = axes.plot(positions[rows], paths.params[target, j, rows])
            entries.append((line, _plain(label)))
            if paths.bounds is not None and paths.alpha is not None:
                band = axes.fill_between(
                    positions[rows],
                    *paths.bounds[target, j][:, rows],
                    color=line.get_color(),
                    alpha=0.2,
                    linewidth=0,
                )
                if len(lines) == 1:
                    entries.append((band, f"{100 * (1 - paths.alpha):g}% confidence interval"))
        if axes is panels[0] and len(entries) <= MAX_LEGEND_ENTRIES:
            axes.legend(*zip(*entries, strict=True), loc=legend_loc)
    return fig


def cusum(
    model: Model,
    name: str,
    path: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    alpha: float,
    legend_loc: str,
    fig: Any,
    figsize: Any,
) -> Any:
    """The path covers the last rows."""
    positions = _positions(model)[len(model.exog) - len(path) :]
    fig = _figure(fig, figsize)
    axes = fig.add_subplot()
    axes.plot(positions, path, label=name)
    axes.plot(positions, (bounds[0] + bounds[1]) / 2, color="black", alpha=0.3)
    axes.plot(positions, bounds[1], "k--", label=f"{100 * alpha:g}% significance")
    axes.plot(positions, bounds[0], "k--")
    axes.legend(loc=legend_loc)
    return fig


def diagnostics(
    model: Model, counted: np.ndarray, residuals: np.ndarray, lags: int, fig: Any, figsize: Any
) -> Any:
    """`residuals` are standardised, one for each row that is `counted`."""
    stats, count = need("scipy.stats", "regression"), len(residuals)
    fig = _figure(fig, figsize)
    course, histogram, quantiles, correlogram = fig.subplots(2, 2).flat

    course.plot(_positions(model)[counted], residuals)
    course.axhline(0, color="black", alpha=0.3)
    course.tick_params(axis="x", labelrotation=30)
    course.set_title(f"Standardised residuals of {_plain(model.endog_names)}")

    grid = np.linspace(min(residuals.min(), -4), max(residuals.max(), 4), 200)
    histogram.hist(residuals, "sturges", density=True, alpha=0.5, label="Histogram")
    histogram.plot(grid, stats.gaussian_kde(residuals)(grid), label="Smoothed")
    histogram.plot(grid, stats.norm.pdf(grid), label="N(0, 1)")
    histogram.legend(fontsize="x-small", loc="upper left")
    histogram.set_title("Density")

    normal = stats.norm.ppf(np.arange(1, count + 1) / (count + 1))
    quantiles.plot(normal, np.sort(residuals), ".")
    quantiles.plot(normal, residuals.mean() + residuals.std() * normal)
    quantiles.set(title="Normal Q-Q", xlabel="Normal quantile", ylabel="Sample quantile")

    band = half_width(0.05) / np.sqrt(count)
    correlogram.stem(np.r_[1, _diagnostics.autocorrelations(residuals, lags)], basefmt="k-")
    correlogram.axhspan(-band, band, alpha=0.2, linewidth=0)
    correlogram.set(title="Correlogram", xlabel="Lag")
    return fig
