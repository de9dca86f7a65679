"""Bindings of the NARX kernels. Callers keep `begin` at or past the terms' longest delay."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint8_t

from tapwise._tables cimport find_table


cdef extern from "narx/api.h":
    ctypedef struct tw_terms:
        double *signals
        const int64_t *offsets
        Py_ssize_t count, degree

    ctypedef struct tw_model:
        tw_terms terms
        const double *coef
        const int64_t *first
        Py_ssize_t outputs, rows

    enum: TW_GAIN_ROWS

    ctypedef struct tw_grouping:
        tw_model groups
        const int64_t *first
        const uint8_t *is_input
        double *gains

    ctypedef struct tw_feedback:
        Py_ssize_t count
        const int64_t *offsets
        const int64_t *slots
        double *slopes

    ctypedef struct tw_narx:
        void values(const tw_terms *, Py_ssize_t, Py_ssize_t, double *, Py_ssize_t) nogil
        void dots(const tw_terms *, Py_ssize_t, Py_ssize_t, const double *, double *) nogil
        Py_ssize_t simulate(const tw_model *, const tw_grouping *, Py_ssize_t, Py_ssize_t,
                            const uint8_t *, bint, uint8_t *) nogil
        Py_ssize_t ahead(const tw_model *, Py_ssize_t, Py_ssize_t, const uint8_t *,
                         Py_ssize_t) nogil
        void differentiate(const tw_model *, Py_ssize_t, Py_ssize_t, const uint8_t *,
                           const tw_feedback *, double *) nogil


cdef const tw_narx *narx = <const tw_narx *>find_table("narx", "float64")


cdef tw_terms terms_of(double[:, ::1] signals, const int64_t[:, ::1] offsets) noexcept nogil:
    return tw_terms(&signals[0, 0], &offsets[0, 0], offsets.shape[0], offsets.shape[1])


def fill_values(double[:, ::1] signals, const int64_t[:, ::1] offsets, Py_ssize_t begin,
                double[:, ::1] values):
    cdef tw_terms terms = terms_of(signals, offsets)
    with nogil:
        narx.values(&terms, begin, begin + values.shape[1], &values[0, 0], values.shape[1])


def add_dots(double[:, ::1] signals, const int64_t[:, ::1] offsets, Py_ssize_t begin,
             const double[::1] vector, double[::1] dots):
    cdef tw_terms terms = terms_of(signals, offsets)
    with nogil:
        narx.dots(&terms, begin, begin + vector.shape[0], &vector[0], &dots[0])


cdef class Simulator:
    """A model bound to the signals that it runs on and overwrites."""

    cdef tw_model model
    cdef tuple arrays

    def __init__(self, double[:, ::1] signals, const int64_t[:, ::1] offsets,
                 const int64_t[::1] first, const double[::1] coef):
        self.arrays = signals, offsets, first, coef
        self.model = tw_model(terms_of(signals, offsets), &coef[0], &first[0],
                              first.shape[0] - 1, signals.shape[1])

    def simulate(self, Py_ssize_t begin, Py_ssize_t end, const uint8_t[::1] given, bint hold,
                 uint8_t[:, ::1] skipped, Simulator groups, const int64_t[::1] first,
                 const uint8_t[:, ::1] is_input):
        cdef double *gains = <double *>PyMem_Malloc(first.shape[0] * TW_GAIN_ROWS * sizeof(double))
        if gains == NULL:
            raise MemoryError
        cdef tw_grouping grouping = tw_grouping(groups.model, &first[0], &is_input[0, 0], gains)
        with nogil:
            end = narx.simulate(&self.model, &grouping, begin, end, &given[0], hold, &skipped[0, 0])
        PyMem_Free(gains)
        return end

    def ahead(self, Py_ssize_t begin, Py_ssize_t end, const uint8_t[::1] wanted, Py_ssize_t steps):
        with nogil:
            end = narx.ahead(&self.model, begin, end, &wanted[0], steps)
        return end

    def differentiate(self, Py_ssize_t begin, Py_ssize_t end, const uint8_t[:, ::1] made,
                      const int64_t[::1] fed_back, const int64_t[:, ::1] slots,
                      double[::1] slopes, double[:, :, ::1] jacobian):
        cdef tw_feedback feedback = tw_feedback(fed_back.shape[0], &fed_back[0], &slots[0, 0],
                                                &slopes[0])
        with nogil:
            narx.differentiate(&self.model, begin, end, &made[0, 0], &feedback, &jacobian[0, 0, 0])
