import json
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


@pytest.mark.parametrize("name", [name for name in LEARNERS if "." in name])
def test_a_file_with_a_learned_attribute_missing_or_wrong_is_refused(name, tmp_path):
    with np.load(SAVED / f"{name}.npz") as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("tapwise").tobytes())
    sound = header["settings"]["learned"]

    def assert_refused(learned, reason=""):
        header["settings"]["learned"] = learned
        packed = np.frombuffer(json.dumps(header).encode(), np.uint8)
        np.savez(tmp_path / "changed.npz", **arrays, tapwise=packed)
        with pytest.raises(ValueError, match=f"cannot load.*{reason}"):
            tw.load(tmp_path / "changed.npz")

    assert_refused({}, "has no")
    for attribute in sound:
        if name != "sklearn.RLSRegressor" or attribute not in ("coef_", "intercept_"):  # derived
            assert_refused({k: v for k, v in sound.items() if k != attribute}, attribute)
        for value in ("text", [0.5] * 17):
            assert_refused(sound | {attribute: {"value": value}})
