"""Models that are fitted once, functions and drop-ins: any input gives a result or a refusal."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from support import pick, seeds

import tapwise as tw
from stateful import REFUSALS, array, junk, size
from tapwise.dropin import adaptfilt, padasip, pyroomacoustics

pytestmark = pytest.mark.filterwarnings("ignore")


def read_everything(results):
    for name in dir(results):
        if not name.startswith("_"):
            with contextlib.suppress(*REFUSALS, AttributeError):
                getattr(results, name)


def table(rng, columns, targets):
    rows = pick(rng, size(rng, 700, 0), 150)
    x = array(rng, rows, columns)
    if rng.random() < 0.3:
        x = np.array(x, float)
        x[:, rng.integers(columns)] = pick(rng, 0, 1, x[:, 0], rng.random(rows) < 0.02)
    return array(rng, rows, *targets), x


def rolling(rng):
    shape = size(rng, 20), pick(rng, (), (), (3,))
    y, x = table(rng, *shape)
    options = {
        "weights": rng.random(len(y)) ** pick(rng, 1, 100),
        "min_nobs": size(rng, 30),
        "missing": "skip",
        "expanding": True,
        "halflife": pick(rng, 1e-3, 10, 1e300),
        "times": np.cumsum(rng.integers(0, pick(rng, 3, 2**40), len(y))),
        "groups": rng.integers(size(rng, 50), size=len(y)),
        "workers": 2,
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.25}
    window = pick(rng, None, size(rng, 300), size(rng, 100) + shape[0])
    model = tw.regression.RollingWLS(y, x, window, **options)
    results = model.fit(cov_type=pick(rng, "nonrobust", "HC0"))
    read_everything(results)
    if not options.keys() & {"weights", "times", "groups"}:
        read_everything(pick(rng, results.append, results.extend)(*table(rng, *shape)))


def recursive(rng):
    columns = size(rng, 20)
    constraints = pick(rng, None, None, (array(rng, 1, columns), array(rng, 1)))
    forgetting = pick(rng, None, None, 0.9, 1e-9)
    model = tw.regression.RecursiveLS(*table(rng, columns, ()), constraints, forgetting=forgetting)
    results = model.fit()
    read_everything(results)
    read_everything(results.append(*table(rng, columns, ())))


def functions(rng):
    count, taps = pick(rng, size(rng, 3000, 0), 1000), size(rng, 40)
    x, d = array(rng, count), pick(rng, array(rng, count), array(rng, count), junk(rng))
    pick(
        rng,
        lambda: tw.estimate_delay(x, d, pick(rng, None, taps)),
        lambda: tw.design.wiener(x, d, taps),
        lambda: tw.design.max_step(x, taps),
        lambda: tw.remove_hum(d, 250, 50),
        lambda: tw.enhance_lines(d, taps, delay=size(rng, 4000)),
    )()


def adaptfilt_functions(rng):
    count, taps = pick(rng, size(rng, 600, 0), 300), size(rng, 40)
    function, *rest = pick(
        rng,
        (adaptfilt.lms, 0.01),
        (adaptfilt.nlms, 0.5),
        (adaptfilt.ap, 0.5, size(rng, 9)),
        (adaptfilt.rls, 0.99),
    )
    signals = array(rng, count), array(rng, pick(rng, count, size(rng, 600)))
    start = pick(rng, None, None, array(rng, taps), junk(rng))
    function(*signals, taps, *rest, initCoeffs=start, returnCoeffs=pick(rng, False, True))


def meddle(rng, f, calls):
    """Users of the peers hold and assign any attribute between calls."""
    succeeded = 0
    for _ in range(30):
        name = pick(rng, *(name for name in dir(f) if not name.startswith("_")))
        with contextlib.suppress(*REFUSALS, AttributeError, LookupError, ArithmeticError):
            action = rng.integers(10)
            if action == 0 and not callable(value := getattr(f, name)):
                dtype = pick(rng, "float64", "float32", "complex128")
                setattr(f, name, pick(rng, junk(rng), array(rng, *np.shape(value), dtype=dtype)))
            elif action == 1:
                f = pick(rng, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f)))(f)
            else:
                pick(rng, *calls)(f)
                succeeded += 1
    if not succeeded:
        raise ValueError("every call was refused")


def padasip_filters(rng):
    n, dtype = size(rng, 70), pick(rng, "float64", "float64", "float32", "complex128")
    calls = (
        lambda f: f.adapt(array(rng, dtype=dtype), array(rng, n, dtype=dtype)),
        lambda f: f.adapt(1.0, junk(rng)),
        lambda f: f.predict(array(rng, pick(rng, n, n + 1))),
        lambda f: f.run(array(rng, 40), array(rng, 40, n, dtype=dtype)),
    )
    kind = pick(rng, *padasip.filters.FILTER_CLASSES)
    meddle(rng, kind(n, mu=pick(rng, 0.01, 0.99), w="zeros"), calls)


def pyroomacoustics_filters(rng):
    n, bands = size(rng, 70), size(rng, 40)
    if rng.random() < 0.3:
        calls = (
            lambda f: f.update(*(array(rng, bands, dtype="complex64") for _ in "xd")),
            lambda f: f.update(junk(rng), junk(rng)),
        )
        return meddle(rng, pyroomacoustics.SubbandLMS(n, bands), calls)
    calls = (
        lambda f: [f.update(x, d) for x, d in array(rng, 20, 2)],
        lambda f: f.update(junk(rng), 1.0),
        lambda f: f.reset(),
    )
    name = pick(rng, "NLMS", "RLS", "BlockLMS", "BlockRLS")
    block = {"L": size(rng, 20)} if name.startswith("Block") else {}
    meddle(rng, getattr(pyroomacoustics, name)(n, **block), calls)


@pytest.mark.parametrize(
    "job",
    [rolling, recursive, functions, adaptfilt_functions, padasip_filters, pyroomacoustics_filters],
)
def test_any_input(job):
    refused = 0
    for seed in seeds(40):
        print("seed", seed)
        try:
            job(np.random.default_rng(seed))
        except REFUSALS:
            refused += 1
    assert refused < 0.7 * len(seeds(40))
