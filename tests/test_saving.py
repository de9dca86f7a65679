"""A file that is not right gives a clear error; a write that fails loses nothing."""

import json
import os

import numpy as np
import pytest
from support import identification

import tapwise as tw


@pytest.fixture
def saved(tmp_path):
    f = tw.RLS(4)
    f.process(*identification(50, 4))
    f.save(tmp_path / "filter.npz")
    return tmp_path / "filter.npz"


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["tapwise"].tobytes())
    change(header, arrays)
    arrays["tapwise"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(path, **arrays)


def test_a_truncated_file_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 97):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cannot load .*filter\.npz"):
            tw.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=2), "version 2.*upgrade"),
        (lambda header, _: header.update({"class": "load"}), "does not have"),
        (lambda header, _: header.update({"class": "_saving.os.system"}), "does not have"),
        (lambda header, _: header["settings"].update(taps=5), "shape"),
        (lambda header, _: header["settings"].update(taps=10**12), "taps must be"),
        (lambda header, _: header["settings"].update(forgetting=2), "forgetting"),
        (lambda _, arrays: arrays.pop("state.line"), "not those that it lists"),
        (lambda _, arrays: arrays["state.line"].fill(np.nan), "finite"),
        (lambda _, arrays: arrays["state.blind"].fill(1e9), "out of range"),
        (lambda _, arrays: arrays.update({"state.line": np.array([print])}), "allow_pickle"),
    ],
)
def test_an_inconsistent_file_is_refused(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=message):
        tw.load(saved)


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        tw.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match=r"absent/filter'"):
        tw.NLMS(4).save(tmp_path / "absent" / "filter")


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tw.NLMS(4).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
