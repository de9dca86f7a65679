"""Bindings of the NARX kernels. Callers keep `begin` at or past the terms' longest delay."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from tapwise._arrays cimport TW_ALIGNMENT, aligned, is_plain
from tapwise._tables cimport find_table

cnp.import_array()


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


cdef class FreeRun:
    """A model's terms and their groups, unpacked once so that a short run costs little.

    A factor is a (signal, delay) pair. `members` and `is_input` are as in tw_grouping.
    Ctrl-C is seen after each `stretch` of rows.
    """

    cdef const int64_t[:, :, ::1] factors, group_factors
    cdef const int64_t[::1] first, group_first, members, places
    cdef Py_ssize_t delay, stretch
    cdef const uint8_t[:, ::1] is_input

    def __init__(self, factors, first, group_factors, group_first, members, is_input, places,
                 Py_ssize_t delay, Py_ssize_t stretch):
        self.places, self.delay, self.stretch = places, delay, stretch
        self.factors, self.first, self.is_input = factors, first, is_input
        self.group_factors, self.group_first, self.members = group_factors, group_first, members

    def run_plain(self, x, start, intercept, coef, Py_ssize_t inputs, Py_ssize_t terms):
        """The run of one output over one recording, without the overhead of a Record.

        None unless the arguments are finite float64 arrays, and a float, and the run stays finite.
        """
        if not (is_plain(coef, 1) and len(coef) == terms and isinstance(intercept, float)
                and is_plain(start, 1) and (len(start) == 1 or len(start) >= self.delay)
                and (is_plain(x, 2) and cnp.PyArray_DIM(x, 1) == inputs
                     or is_plain(x, 1) and inputs == 1) and len(x) > self.delay):
            return None
        cdef cnp.npy_intp rows = len(x), count = self.places.shape[0], i, j
        cdef cnp.npy_intp size = (inputs + 2) * rows + count
        cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
        cdef double *signals = <double *>cnp.PyArray_DATA(memory)
        cdef double *ones = signals + (inputs + 1) * rows
        cdef bint finite = gather(signals, start, 0, self.delay)
        for j in range(inputs):
            finite &= gather(signals + (j + 1) * rows, x, j, rows)
        if not finite:
            return None
        for i in range(rows):
            ones[i] = 1
        for i in range(count):
            j = self.places[i]
            ones[rows + i] = (<double *>cnp.PyArray_GETPTR1(coef, j - 1))[0] if j else intercept
        if self.simulate(signals, rows, ones + rows, NULL, False, NULL) < rows:
            return None
        cdef cnp.ndarray outputs = cnp.PyArray_EMPTY(1, &rows, cnp.NPY_DOUBLE, 0)
        memcpy(cnp.PyArray_DATA(outputs), signals, rows * sizeof(double))
        return outputs

    def run(self, cnp.ndarray signals not None, cnp.ndarray coef not None,
            cnp.ndarray given not None, bint hold, cnp.ndarray skipped not None):
        """Returns the row that overflowed, or the number of rows. The arrays are contiguous."""
        return self.simulate(
            <double *>cnp.PyArray_DATA(signals), cnp.PyArray_DIM(signals, 1),
            <double *>cnp.PyArray_DATA(coef), <uint8_t *>cnp.PyArray_DATA(given), hold,
            <uint8_t *>cnp.PyArray_DATA(skipped))

    cdef Py_ssize_t simulate(self, double *values, Py_ssize_t rows, const double *coef,
                             const uint8_t *known, bint hold, uint8_t *gaps) except -1:
        cdef Py_ssize_t outputs = self.first.shape[0] - 1, begin = self.delay, end
        cdef Py_ssize_t own = self.factors.shape[0] * self.factors.shape[1]
        cdef Py_ssize_t shared = self.group_factors.shape[0] * self.group_factors.shape[1]
        cdef int64_t *offsets = <int64_t *>PyMem_Malloc(
            8 * (own + shared + self.members.shape[0] * TW_GAIN_ROWS) + TW_ALIGNMENT)
        if offsets == NULL:
            raise MemoryError
        cdef tw_model model = tw_model(
            placed(values, rows, self.factors, offsets), coef, &self.first[0], outputs, rows)
        cdef tw_grouping grouping = tw_grouping(
            tw_model(placed(values, rows, self.group_factors, offsets + own), NULL,
                     &self.group_first[0], outputs, rows),
            &self.members[0], &self.is_input[0, 0], <double *>aligned(offsets + own + shared))
        try:
            while begin < rows:
                end = min(begin + self.stretch, rows)
                with nogil:
                    begin = narx.simulate(&model, &grouping, begin, end, known, hold, gaps)
                if begin < end:
                    return begin
                PyErr_CheckSignals()
        finally:
            PyMem_Free(offsets)
        return rows


cdef bint gather(double *to, cnp.ndarray source, Py_ssize_t column, Py_ssize_t count) noexcept:
    """Copies a column, or repeats its only row. Returns whether all of that is finite."""
    cdef const char *first = <char *>cnp.PyArray_DATA(source)
    cdef Py_ssize_t stride = cnp.PyArray_STRIDE(source, 0) * (cnp.PyArray_DIM(source, 0) > 1), i
    cdef bint finite = True
    if column:
        first += column * cnp.PyArray_STRIDE(source, 1)
    for i in range(count):
        to[i] = (<const double *>(first + i * stride))[0]
        finite &= isfinite(to[i]) != 0
    return finite


cdef tw_terms placed(double *signals, Py_ssize_t rows, const int64_t[:, :, ::1] factors,
                     int64_t *offsets) noexcept:
    cdef const int64_t *pair = &factors[0, 0, 0]
    cdef Py_ssize_t i
    for i in range(factors.shape[0] * factors.shape[1]):
        offsets[i] = pair[2 * i] * rows - pair[2 * i + 1]
    return tw_terms(signals, offsets, factors.shape[0], factors.shape[1])


cdef class Simulator:
    """A model bound to the signals that it runs on and overwrites."""

    cdef tw_model model
    cdef tuple arrays

    def __init__(self, double[:, ::1] signals, const int64_t[:, ::1] offsets,
                 const int64_t[::1] first, const double[::1] coef):
        self.arrays = signals, offsets, first, coef
        self.model = tw_model(terms_of(signals, offsets), &coef[0], &first[0],
                              first.shape[0] - 1, signals.shape[1])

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
