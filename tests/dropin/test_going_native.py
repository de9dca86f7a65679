"""The manual's table of native equivalents gives padasip's numbers."""

import re
from pathlib import Path

import numpy as np
import pytest
from peers import assert_same
from support import identification

import tapwise as tw

peer = pytest.importorskip("padasip")

PAGE = (Path(__file__).parents[2] / "docs" / "from-padasip.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `(Filter\w+\(n, .*)\)` \| `(.*)\)` \|$", PAGE, re.MULTILINE)
VALUES = {
    "n": 3,
    "eps": 0.7,
    "ro": 1e-5,
    "order": 2,
    "ifc": 0.1,
    "lambd": 0.4,
    "alpha": 3,
    "a": 0.9,
}


def test_every_filter_but_ocnlms_has_a_row():
    assert len(ROWS) == len(peer.filters.FILTERS) - 1


@pytest.mark.parametrize(("theirs", "ours"), ROWS)
def test_row(theirs, ours):
    x, d = identification(100, inputs=3)
    names = {**vars(peer.filters), **vars(tw), **VALUES, "mu": 0.99 if "RLS" in ours else 0.01}
    y, _, history = eval(f"{theirs}, w=np.zeros(n))", {**names, "np": np}).run(d, x)
    trace = eval(f"{ours}, inputs=n)", names).trace(x, d)
    assert_same((trace.output, trace.weights), (y, history))
