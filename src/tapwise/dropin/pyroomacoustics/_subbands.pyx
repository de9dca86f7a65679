# cython: embedsignature.format=clinic
"""Binds the kernel of SubbandLMS."""

cimport numpy as cnp
from libc.math cimport NAN

from tapwise._tables cimport find_table

import numpy as np

cnp.import_array()


cdef extern from "dropin/api.h":
    ctypedef struct tw_frame:
        Py_ssize_t taps, bands
        void *weights
        void *inputs
        const void *frame
        const void *targets
        void *errors
        const double *steps
        bint shared_step
        double eps

    ctypedef struct tw_subbands:
        bint (*learn)(const tw_frame *) noexcept


cdef const tw_subbands *kernel = <const tw_subbands *>find_table("subbands", "complex64")
cdef double EPS = 1e-6


cdef cnp.ndarray for_each_band(values, int typenum, Py_ssize_t bands, str name):
    cdef cnp.ndarray array = cnp.PyArray_FROM_OTF(
        values, typenum, cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
    )
    if array.ndim == 0:
        return np.full(bands, array)
    if array.ndim != 1 or array.shape[0] != bands:
        raise ValueError(f"{name} must hold {bands} bands, but has shape {np.shape(array)}")
    return array


cdef cnp.ndarray live_matrix(values):
    return cnp.PyArray_FROM_OTF(
        values, cnp.NPY_COMPLEX64, cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST
    )


def learn_frame(f, X_n, D_n):
    """Update the attributes of the SubbandLMS `f`. Returns whether a band has diverged."""
    cdef cnp.ndarray weights = live_matrix(f.W), inputs = live_matrix(f.X), steps
    if weights.ndim != 2 or not cnp.PyArray_SAMESHAPE(weights, inputs):
        raise ValueError(f"W and X must be taps by bands, not {np.shape(f.W)} and {np.shape(f.X)}")
    cdef tw_frame call
    cdef cnp.npy_intp bands = weights.shape[1]
    cdef cnp.ndarray frame = for_each_band(X_n, cnp.NPY_COMPLEX64, bands, "X_n")
    cdef cnp.ndarray targets = for_each_band(D_n, cnp.NPY_COMPLEX64, bands, "D_n")
    cdef cnp.ndarray errors = cnp.PyArray_SimpleNew(1, &bands, cnp.NPY_COMPLEX64)
    cdef double step
    mu = f.mu
    call.shared_step = isinstance(mu, float)
    if call.shared_step:
        step, call.steps = mu, &step
    else:
        steps = for_each_band(mu, cnp.NPY_FLOAT64, bands, "mu")
        call.steps = <const double *>steps.data
    call.eps = EPS if f.nlms else NAN
    call.taps, call.bands = weights.shape[0], bands
    call.weights, call.inputs, call.errors = weights.data, inputs.data, errors.data
    call.frame, call.targets = frame.data, targets.data
    diverged = kernel.learn(&call)
    f.W, f.X, f.D, f.E = weights, inputs, D_n, errors
    return diverged
