"""The plain loop: a textbook algorithm as a capable user would compile it.

FAMILY.c is built by gcc and by the newest clang with `-O3 -march=native -ffast-math`;
FAMILY_numba.py has the same loops for numba. The baseline is the fastest of the three.
"""

import ctypes
import functools
import importlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
CLANGS = [f"clang-{version}" for version in range(30, 10, -1)] + ["clang"]
COMPILERS = {"gcc": "gcc", "clang": next(filter(shutil.which, CLANGS), "clang")}


@functools.cache
def compiled(family, compiler, dtype):
    real = "float" if np.finfo(dtype).bits == 32 else "double"
    is_complex = np.dtype(dtype).kind == "c"
    types = [f"-DR={real}", f"-DT={real}{' _Complex' * is_complex}", f"-DIS_COMPLEX={is_complex:d}"]
    with tempfile.TemporaryDirectory() as folder:
        code, library = Path(folder, "loop.o"), Path(folder, "loop.so")
        flags = ["-O3", "-march=native", "-ffast-math", "-fPIC", *types]
        source = HERE / f"{family}.c"
        subprocess.run([COMPILERS[compiler], *flags, "-c", source, "-o", code], check=True)
        # Linking with -ffast-math would switch denormals off for the whole process.
        subprocess.run([COMPILERS[compiler], "-shared", code, "-o", library, "-lm"], check=True)
        return ctypes.CDLL(str(library))


def plain_loops(family, name, x, d, taps, *parameters, chunk=None):
    """Callables, by compiler, that run loop `name` from zero weights and return (y, e).

    `x` is a signal for a line of `taps`, or rows if `taps` is None. With `chunk`, the loop is
    called for so many samples at a time, on arguments and outputs that are all made beforehand.
    """
    n, hop = (taps, 1) if taps else (x.shape[1], x.shape[1])
    x = np.concatenate([np.zeros(n - 1, x.dtype), x]) if taps else np.ascontiguousarray(x).ravel()

    def caller(loop, convert, parameter):
        # Weights on a cache line, as a careful user would place them.
        spare = np.zeros(n + 64, x.dtype)
        w = spare[-spare.ctypes.data % 64 // x.itemsize :][:n]

        def arguments(y, e, start, count):
            given = (x[start * hop :], d[start:], w, y[start:], e[start:], count, n, hop, parameter)
            return [convert(value) for value in given]

        def whole():
            w[:], y, e = 0, np.empty_like(d), np.empty_like(d)
            loop(*arguments(y, e, 0, len(d)))
            return y, e

        if chunk is None:
            return whole
        outputs = np.empty_like(d), np.empty_like(d)
        calls = [arguments(*outputs, k, min(chunk, len(d) - k)) for k in range(0, len(d), chunk)]

        def chunked():
            w[:] = 0
            for call in calls:
                loop(*call)
            return outputs

        return chunked

    def for_c(value):
        is_array = isinstance(value, np.ndarray)
        return ctypes.c_void_p(value.ctypes.data) if is_array else ctypes.c_ssize_t(value)

    loops = {
        f"plain loop ({compiler})": caller(
            getattr(compiled(family, compiler, x.dtype), name), for_c, np.array(parameters, float)
        )
        for compiler in COMPILERS
    }
    jitted = getattr(importlib.import_module(f"plain.{family}_numba"), name)
    parameter = np.array(parameters, x.real.dtype)
    return {**loops, "plain loop (numba)": caller(jitted, lambda value: value, parameter)}
