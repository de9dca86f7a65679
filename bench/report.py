"""Runs the benchmarks, and rewrites docs/performance.md and its plot.

Usage: python bench/report.py [RESULTS.json], on an installed wheel and an idle machine. Given
pytest-benchmark's results, it only writes the page.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt

from tapwise import _tables

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
GRID_CASE = re.compile(r"(.*), ([\d,]+) (taps|columns|weights)")
PLOTTED = ["NLMS on a delay line", "Long NLMS", "RLS on a delay line"]
FIRST = ["LMS on", "NLMS on", "Long NLMS", "RLS on a delay", "RLS on rows", "Lattice"]
WORST_SHOWN = 10

METHOD = """\
# Performance

`python bench/report.py` writes this page; it needs the `bench` extra, gcc, clang, libspeexdsp and
libliquid. These figures are from an installed wheel on {cpu} ({isa}), with Python {python}.

A ratio is the baseline's time over ours, at default settings and on one thread unless a case says
otherwise. Both take turns in one run, and the best time of each counts. **Bold** is short of its
target. "The plain loop" is the textbook algorithm as a capable user would compile it: the fastest,
at each size, of gcc and clang with `-O3 -march=native -ffast-math` and numba with `fastmath`.
Ratios move by about a tenth between runs, and those of two threads by more.

![Speed over the plain loop, by size](img/performance.png)

This table counts the cases that have a target, where a benchmark has any.
"""


def measure():
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        command = [sys.executable, "-m", "pytest", "-q", f"--benchmark-json={results}"]
        subprocess.run(command, cwd=HERE, check=True)
        return json.loads(results.read_text())


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(ns):
    scale, unit = (1e6, "ms") if ns >= 1e6 else (1e3, "µs") if ns >= 1e4 else (1, "ns")
    return f"{figure(ns / scale)} {unit}"


def missed(race):
    return race["target"] is not None and race["ratio"] < race["target"]


def ratio(race):
    return f"**{figure(race['ratio'])}**" if missed(race) else figure(race["ratio"])


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines) + "\n"


def targets(races):
    wanted = sorted({race["target"] for race in races} - {None})
    return " to ".join(f"{t:g}" for t in dict.fromkeys(wanted[:1] + wanted[-1:]))


def summary(sections):
    def row(title, races):
        races = [race for race in races if race["target"]] or races
        ratios = [race["ratio"] for race in races]
        spread = [figure(pick(ratios)) for pick in (min, median, max)]
        return [title, targets(races), *spread, f"{sum(map(missed, races))} of {len(races)}"]

    header = ["Benchmark", "Target", "Worst", "Median", "Best", "Short of target"]
    return table(header, [row(*section) for section in sections.items()])


def listing(races):
    def row(race):
        shown = [race["baseline"]] + [name for name in race["rivals"] if name in race["shown"]]
        rivals = "; ".join(f"{name}: {duration(race['rivals'][name])}" for name in shown)
        ours = f"{duration(race['ns'])} per {race['unit']}"
        return [race["case"], ours, rivals, ratio(race), targets([race])]

    return table(["Case", "tapwise", "Baseline", "Ratio", "Target"], map(row, races))


def as_grid(races):
    """{row: {size: race}} and the sizes' unit, if the cases form a fairly full grid."""
    matches = [GRID_CASE.fullmatch(race["case"]) for race in races]
    if len(races) < 12 or not all(matches):
        return None
    rows = defaultdict(dict)
    for race, match in zip(races, matches, strict=True):
        rows[match[1]][int(match[2].replace(",", ""))] = race
    return rows, matches[0][3]


def grid(rows, unit):
    def cell(race):
        return f"{ratio(race)} ({figure(race['ns'])})" if race else ""

    sizes = sorted({size for row in rows.values() for size in row})
    body = [[name, *(cell(row.get(size)) for size in sizes)] for name, row in rows.items()]
    caption = "Ratios, with our nanoseconds per sample in brackets.\n\n"
    return caption + table([unit.capitalize(), *map(str, sizes)], body)


def section(title, races):
    if title == "Sweep":
        worst = sorted(races, key=lambda race: race["ratio"])[:WORST_SHOWN]
        return (
            f"The worst {len(worst)} of {len(races)} cases, drawn at random over classes, "
            "interfaces, sizes, dtypes and strides.\n\n" + listing(worst)
        )
    return grid(*shape) if (shape := as_grid(races)) else listing(races)


def plot(sections):
    picture, axes = plt.subplots(1, len(PLOTTED), figsize=(10, 3.2), layout="constrained")
    for ax, title in zip(axes, PLOTTED, strict=True):
        rows, unit = as_grid(sections[title])
        for name, row in rows.items():
            ax.plot(list(row), [race["ratio"] for race in row.values()], marker=".", label=name)
        ax.axhline(1, color="grey", linewidth=0.8)
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:.0f}")
        ax.set(title=title, xlabel=unit.capitalize(), ylim=(0, None))
    axes[0].set_ylabel("Times the plain loop's speed")
    axes[0].legend(ncols=2, loc="lower center", fontsize="small")
    picture.savefig(DOCS / "img" / "performance.png", dpi=90)


def main():
    results = json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else measure()
    sections = defaultdict(list)
    for benchmark in results["benchmarks"]:
        sections[benchmark["extra_info"]["section"]].append(benchmark["extra_info"])
    leading = [title for start in FIRST for title in sections if title.startswith(start)]
    sections = {title: sections[title] for title in [*leading, *sections]}
    machine = results["machine_info"]
    parts = [
        METHOD.format(
            cpu=machine["cpu"]["brand_raw"], isa=_tables.isa, python=machine["python_version"]
        ),
        summary(sections),
        *(f"## {title}\n\n{section(title, races)}" for title, races in sections.items()),
    ]
    (DOCS / "performance.md").write_text("\n".join(parts), encoding="utf-8")
    plot(sections)


if __name__ == "__main__":
    main()
