"""Raw memory and plain arrays, for the bindings of the models."""

cimport numpy as cnp
from libc.stdint cimport uintptr_t


cdef extern from "api.h":
    enum: TW_ALIGNMENT


cdef inline void *aligned(void *memory) noexcept nogil:
    """The kernels' scratch space, in memory that has TW_ALIGNMENT bytes to spare."""
    return <char *>memory + -<uintptr_t>memory % TW_ALIGNMENT


cdef inline bint is_plain(values, int ndim) noexcept:
    """Whether it is an array of doubles, of no subclass, that can be read where it lies."""
    return (type(values) is cnp.ndarray and cnp.PyArray_NDIM(values) == ndim
            and cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(values))
