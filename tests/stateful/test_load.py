"""A damaged file is refused with a ValueError, or gives an object that can be used."""

import contextlib
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from learners import LEARNERS, learn_half
from support import pick, seeds

import tapwise as tw
from stateful import REFUSALS, assert_same

FILES = sorted(Path(__file__).parents[1].glob("saved/*.npz"))
NUMBERS = (0, 1, 2, -1, 0.5, 17, 64, 1000, 1e-300, 2**31, 2**63, 3e38, 1e300, -1e300, np.nan)

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.parametrize("original", FILES, ids=lambda path: path.stem),
]


def change_header(rng, node):
    key = pick(rng, *(node if isinstance(node, dict) else range(len(node))))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        change_header(rng, node[key])
    elif rng.random() < 0.1:
        del node[key]
    else:
        node[key] = pick(rng, *NUMBERS, None, True, "float32", "complex64", "", [], [1, 2], {})


def change_array(rng, array):
    if rng.random() < 0.2 or not array.size:
        other = array.astype(pick(rng, "bool", "int64", "float16", "complex128", ">f8", "U3"))
        return pick(rng, other, array.ravel()[1:], array.T, array[None], np.tile(array, 2))
    array = array.copy()
    where = pick(rng, rng.integers(array.size), slice(None))
    array.flat[where] = np.array(pick(rng, *NUMBERS), float).astype(array.dtype)
    return array


def use(loaded, name):
    rng = np.random.default_rng(0)
    repr(loaded)
    if name in LEARNERS:
        learn_half(loaded, 1)
    elif isinstance(loaded, tw.Filter):
        x = rng.standard_normal((600, *filter(None, [loaded.inputs])))
        loaded.predict(x[:50])
        loaded.trace(x, rng.standard_normal(600), 100)
    else:
        x = rng.standard_normal((50, len(loaded.params)))
        loaded.update(x, rng.standard_normal((50, *loaded.params.shape[1:]))).predict(x)


def test_changed_contents(original, tmp_path):
    with np.load(original) as archive:
        sound = dict(archive)
    path, opened = tmp_path / "changed.npz", 0
    for seed in seeds(40):
        print("seed", seed)
        rng, arrays = np.random.default_rng(seed), dict(sound)
        header = json.loads(arrays.pop("tapwise").tobytes())
        if rng.random() < 0.3:
            change_header(rng, pick(rng, header, header["settings"], header["settings"]))
        else:
            for name in rng.choice(list(arrays), pick(rng, 1, 1, 2)):
                arrays[name] = change_array(rng, sound[name])
        np.savez(path, **arrays, tapwise=np.frombuffer(json.dumps(header).encode(), np.uint8))
        try:
            loaded = tw.load(path)
        except ValueError as error:
            assert "cannot load" in str(error)
            continue
        opened += 1
        with contextlib.suppress(*REFUSALS):
            use(loaded, original.stem)
    assert 0 < opened < len(seeds(40))


def test_changed_bytes(original, tmp_path):
    """Either nothing that matters was hit, or the file is refused."""
    sound, expected = np.fromfile(original, np.uint8), tw.load(original)._export()
    with zipfile.ZipFile(original) as archive:
        starts = [member.header_offset for member in archive.infolist()]
    for seed in seeds(40):
        rng, damaged = np.random.default_rng(seed), sound.copy()
        in_a_header = pick(rng, *starts) + rng.integers(150)
        where = pick(rng, rng.integers(len(sound)), in_a_header, -rng.integers(300))
        damaged[where : where + pick(rng, 1, 4)] = rng.integers(256)
        damaged.tofile(tmp_path / "damaged.npz")
        try:
            loaded = tw.load(tmp_path / "damaged.npz")
        except ValueError as error:
            assert "cannot load" in str(error)
        else:
            assert_same(loaded._export(), expected)
