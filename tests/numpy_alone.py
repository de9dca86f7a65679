"""Uses the public names while nothing but NumPy and the standard library can be imported."""

import contextlib
import doctest
import importlib
import inspect
import pkgutil
import re
import sys


class NothingElse:
    def find_spec(self, name, *_):
        package = name.partition(".")[0]
        if package not in {"numpy", "tapwise", *sys.stdlib_module_names} and package[0] != "_":
            raise ModuleNotFoundError(f"No module named {package!r}", name=package)


sys.meta_path.insert(0, NothingElse())

import numpy as np  # noqa: E402

import tapwise as tw  # noqa: E402

named = set()


def check(error):
    found = re.search(r"pip install 'tapwise\[(\w+)\]'", str(error))
    if not found:
        raise error
    named.add(found[1])


@contextlib.contextmanager
def working_or_naming_an_extra():
    try:
        yield
    except ImportError as error:
        check(error)


def run_examples(module):
    for test in doctest.DocTestFinder().find(module):
        with working_or_naming_an_extra():
            for example in test.examples:
                if example.exc_msg is None:
                    exec(example.source, test.globs)


def use_members(instance):
    """Read each attribute, and call each method that needs no argument."""
    for name in dir(instance):
        if not name.startswith("_") and name != "reset":
            with working_or_naming_an_extra():
                member = getattr(instance, name, None)
                if inspect.ismethod(member) and all(
                    parameter.default is not parameter.empty
                    for parameter in inspect.signature(member).parameters.values()
                ):
                    member()


for found in pkgutil.walk_packages(tw.__path__, "tapwise.", onerror=lambda name: None):
    if not re.search(r"__main__|_command\.|\.ann$", found.name):
        with working_or_naming_an_extra():
            run_examples(importlib.import_module(found.name))

rng = np.random.default_rng(0)
X, y = rng.standard_normal((200, 2)), rng.standard_normal(200)
regression, narx = tw.regression, tw.narx.NARX(2).fit(X, y)
use_members(regression.RecursiveLS(y, X).fit())
use_members(regression.RollingOLS(y, X, 20).fit())
use_members(regression.LeastSquares().update(X, y))
use_members(narx)
for call in (
    lambda: regression.RecursiveLS.from_formula("y ~ x", {"y": y, "x": X[:, 0]}),
    lambda: regression.RecursiveLS(y, X, "x1 = 0"),
    lambda: tw.narx.NARX(2, refine=True).fit(X, y),
    lambda: narx.plot(X, y),
    lambda: tw.plot.learning_curve(y),
    lambda: tw.plot.weight_tracks(X),
    lambda: tw.plot.impulse_response(y),
    lambda: tw.plot.frequency_response(y),
    lambda: tw.dropin.padasip.detection.ESE(X, window=100),
):
    with working_or_naming_an_extra():
        call()
assert named == {"dask", "plot", "regression", "scipy", "sklearn"}, named
