"""What every filter promises. A family joins with a file `cases_NAME.py` that lists its CASES."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import COMPLEX, REAL, identification

LAYOUTS = {"line": {"taps": 13}, "rows": {"inputs": 6}, "both": {"taps": 5, "inputs": 3}}


@dataclass(frozen=True)
class Case:
    """One class with one choice of keywords."""

    name: str
    kind: type
    keywords: Callable[[int], dict]  # from the number of weights
    reference: Callable | None = None  # reference(u, d, **keywords) -> outputs, weights
    dtypes: tuple = REAL + COMPLEX
    layouts: tuple = tuple(LAYOUTS)
    large: tuple = (257, 1031)  # odd sizes to try beyond 1 to 70
    transversal: bool = True  # its output is weights . regressor, and its weights can be set
    scale_free: bool = False  # scaling x and d scales the outputs, and changes nothing else
    extra_reach: int = 0  # samples past the taps that a missing input touches

    def build(self, taps=None, inputs=None, **shared):
        keywords = self.keywords((taps or 1) * (inputs or 1))
        return self.kind(taps, inputs=inputs, **keywords, **shared)


@dataclass(frozen=True)
class Subject:
    """A case in one layout and dtype."""

    case: Case
    layout: str
    dtype: str

    @property
    def sizes(self):
        return LAYOUTS[self.layout]

    def build(self, **shared):
        return self.case.build(**self.sizes, dtype=self.dtype, **shared)

    def signals(self, count=600, seed=0):
        return identification(count, **self.sizes, dtype=self.dtype, seed=seed)


def all_cases():
    files = sorted(Path(__file__).parent.glob("cases_*.py"))
    return [case for f in files for case in importlib.import_module(f"contract.{f.stem}").CASES]


def subjects(where=lambda case: True, *, every_dtype=True):
    """Parametrises a test's `subject`."""
    chosen = [
        Subject(case, layout, dtype)
        for case in all_cases()
        if where(case)
        for layout in case.layouts
        for dtype in (case.dtypes if every_dtype else case.dtypes[:1])
    ]
    ids = [f"{s.case.name}-{s.layout}-{s.dtype}" for s in chosen]
    return pytest.mark.parametrize("subject", chosen, ids=ids)
