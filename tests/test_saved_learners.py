from pathlib import Path

import numpy as np
import pytest
from learners import LEARNERS, learn_half
from support import assert_close

import tapwise as tw

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("name", LEARNERS)
def test_files_from_format_1_go_on_as_they_did(name):
    learner = tw.load(SAVED / f"{name}.npz")
    assert repr(learner) == repr(LEARNERS[name]())
    assert_close(learn_half(learner, 1), np.load(SAVED / f"{name}.next.npy"))
