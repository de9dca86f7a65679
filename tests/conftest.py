import os
import signal
import zlib
from pathlib import Path

import pytest
from cluster import client, fatal  # noqa: F401

os.environ.setdefault("MPLBACKEND", "agg")
# A shell starts background jobs with Ctrl-C ignored, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption(
        "--one-in",
        type=int,
        default=1,
        help="run a fixed share of each test's cases, for emulators",
    )


def pytest_collection_modifyitems(config, items):
    cases = {}
    for item in sorted(items, key=lambda item: zlib.crc32(item.name.encode())):
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    kept = {item for group in cases.values() for item in group[:: config.getoption("one_in")]}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests skip without it, unless TAPWISE_DATA names one."""
    named = os.environ.get("TAPWISE_DATA")
    folder = Path(named) if named else ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if named else pytest.skip)(f"no data at {folder}")
    return folder
