"""Every public name of each peer exists here, with the same signature."""

import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

ROOTS = {
    "padasip": "padasip",
    "adaptfilt": "adaptfilt",
    "pyroomacoustics.adaptive": "pyroomacoustics",
}
LEFT_OUT = {"ann": "padasip", "ese_not_imported": "padasip"}


def is_public(dotted):
    return not any(part.startswith("_") or part in LEFT_OUT for part in dotted.split("."))


def belongs_to(value, root):
    if inspect.ismodule(value):
        return value.__name__.startswith(root + ".")
    if callable(value):
        return value.__module__.startswith(root)
    return isinstance(value, dict | list | bool)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in found if p.name != "self"]


def assert_stands_for(ours, theirs):
    if callable(theirs):
        for mine, other in zip(parameters(ours), parameters(theirs), strict=True):
            assert mine[:2] == other[:2], theirs
            assert other[2] in (mine[2], inspect.Parameter.empty), theirs
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
    elif isinstance(theirs, list):
        assert [item.__name__ for item in ours] == [item.__name__ for item in theirs]
    elif isinstance(theirs, str):
        assert ours == theirs
    if inspect.isclass(theirs):
        assert {c.__name__ for c in theirs.__mro__} <= {c.__name__ for c in ours.__mro__}
        for name in filter(is_public, dir(theirs)):
            assert_stands_for(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("root", ROOTS)
def test_no_public_name_is_missing(root):
    package = pytest.importorskip(root)
    modules = [found.name for found in pkgutil.walk_packages(package.__path__, root + ".")]
    for path in filter(is_public, [root, *modules]):
        theirs = importlib.import_module(path)
        ours = importlib.import_module(f"tapwise.dropin.{ROOTS[root]}{path.removeprefix(root)}")
        for name, value in vars(theirs).items():
            is_own = hasattr(theirs, "__path__") or getattr(value, "__module__", path) == path
            if is_public(name) and belongs_to(value, root) and is_own:
                assert_stands_for(getattr(ours, name), value)


@pytest.mark.parametrize("name", LEFT_OUT)
def test_the_docs_list_what_is_left_out(name):
    page = Path(__file__).parents[2] / "docs" / f"from-{LEFT_OUT[name]}.md"
    assert f"`{name}`" in page.read_text(encoding="utf-8")
