"""Every example, code block and docstring example runs."""

import contextlib
import doctest
import importlib
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import tapwise

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def check_demo(names):
    assert names["removed"] > 40


def check_nlms_echo(names):
    assert names["removed"] >= 15


def check_santa_fe(names):
    assert names["error_db"] == pytest.approx(27.30, abs=0.005)


def check_thermometer(names):
    assert [names[name] for name in ("r0", "a", "b")] == pytest.approx(
        [names[name] for name in ("R0", "A", "B")], rel=1e-3
    )
    assert names["stream"].params == pytest.approx(names["batch"].params, rel=1e-10)


def check_money_and_prices(names):
    assert names["test"].pvalue < 0.001


def check_daily_demand(names):
    assert names["error"] < 0.75 * names["naive_error"]


def check_equalizer(names):
    assert names["mistakes"] == 0
    assert names["blind"].locked


def check_noise_control(names):
    assert names["quieter"] > 20


def check_line_enhancer(names):
    assert names["gain"] > 6


def check_ecg_hum(names):
    assert names["removed"] > 40


def check_step_sweep(names):
    # Drift of deviation q under noise of deviation r calls for a memory of r / q samples.
    assert names["best"][1] == pytest.approx(100, rel=0.25)


def check_dask_sensors(names):
    assert names["bank"].weights[:, 0] == pytest.approx(names["coupling"], abs=1e-3)


def check_foetal_ecg(names):
    chest, abdomen, baby = (names[name][250:] for name in ("chest", "abdomen", "baby"))
    mothers_beats = abs(chest[:, 0]) > 0.5 * abs(chest[:, 0]).max()
    assert np.std(baby[mothers_beats]) < 0.25 * np.sqrt(np.mean(abdomen[mothers_beats] ** 2))
    # What is left beats at a foetal rate.
    peaks = baby**2 - np.mean(baby**2)
    lags = np.arange(75, 200)
    period = lags[np.argmax([peaks[lag:] @ peaks[:-lag] for lag in lags])]
    assert 120 < 60 * 250 / period < 160


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, request, monkeypatch):
    source = script.read_text(encoding="utf-8")
    arguments = [str(request.getfixturevalue("data"))] if "sys.argv" in source else []
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    names = runpy.run_path(str(script), run_name="__main__")
    if check := globals().get(f"check_{script.stem}"):
        check(names)
    if script.stem != "demo":
        assert np.ptp(plt.imread(f"{script.stem}.png")) > 0


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if CODE_BLOCK.search(page.read_text(encoding="utf-8"))],
    ids=lambda path: path.stem,
)
def test_code_blocks(page):
    names = {"__name__": "__main__"}
    for block in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, page.name, "exec"), names)


def test_docstrings():
    attempted = 0
    for found in pkgutil.walk_packages(tapwise.__path__, "tapwise."):
        with contextlib.suppress(ImportError):  # padasip's `ann` only says that it is left out
            if not found.name.endswith("__main__"):
                results = doctest.testmod(importlib.import_module(found.name))
                assert not results.failed, found.name
                attempted += results.attempted
    assert attempted


def test_the_api_page_has_every_public_name():
    listed = set(re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE))
    modules = [tapwise, *(getattr(tapwise, n) for n in tapwise._SUBMODULES if n != "dropin")]
    public = {f"{module.__name__}.{name}" for module in modules for name in module.__all__}
    assert listed == public - {"tapwise.__version__"}
