"""The kernels' FFT on its own. csrc/core/fft.h defines the transforms."""

import numpy as np

from tapwise._tables cimport find_table


cdef extern from "core/fft_api.h":
    ctypedef struct tw_fft:
        Py_ssize_t (*bins)(Py_ssize_t least)
        Py_ssize_t (*memory)(Py_ssize_t bins)
        void (*transform)(Py_ssize_t bins, void *memory, void *data, bint inverse)


def next_size(Py_ssize_t least):
    return (<const tw_fft *>find_table("fft", "float64")).bins(least)


def transform(planes, str dtype, bint inverse=False):
    cdef const tw_fft *fft = <const tw_fft *>find_table("fft", dtype)
    result = np.array(planes, np.finfo(dtype).dtype).ravel()
    cdef Py_ssize_t bins = len(result) // 2
    if len(result) != 2 * fft.bins(bins):
        raise ValueError(f"no transform has {len(result)} values")
    cdef unsigned char[::1] data = result.view(np.uint8)
    cdef unsigned char[::1] memory = np.empty(fft.memory(bins), result.dtype).view(np.uint8)
    fft.transform(bins, &memory[0], &data[0], inverse)
    return result
