cimport numpy as cnp

from tapwise._api cimport tw_array, tw_call
from tapwise._state cimport State


cdef class Stream(State):
    cdef ptrdiff_t *diverged_at
    cdef list scratches
    cdef Py_ssize_t slice_length, clean_slice_length
    cdef const tw_call *shared_call
    cdef public Py_ssize_t _threads
    cdef public bint _past_divergence

    cdef Py_ssize_t whole_stretches(self, Py_ssize_t length) noexcept
    cdef bint is_clean(self, value) noexcept
    cdef bint fits(self, value, bint is_input, int leading) noexcept
    cdef tw_array describe(self, cnp.ndarray array, bint is_input, int leading) noexcept
    cdef cnp.ndarray new_outputs(self, Py_ssize_t count)
    cdef bint run_channels(
        self, const tw_call *call, Py_ssize_t first, Py_ssize_t end, void *scratch
    ) noexcept nogil
    cdef int run_slice(self, const tw_call *call) except -1
    cdef int run_slices(self, tw_call *call, x, d) except -1
    cdef inline int back_up(self, size_t size) except -1
    cdef int run(self, tw_call *call, x, d) except -1
    cdef tuple run_arrays(self, x, d, adapt, Py_ssize_t every)
    cdef int settle_divergence(self, const tw_call *call, x) except -1
    cdef learn_sample(self, x, d)
    cdef run_sample(self, x, d)
