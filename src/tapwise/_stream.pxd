cimport numpy as cnp


cdef extern from "api.h" nogil:
    enum:
        TW_ALIGNMENT

    ctypedef struct tw_config:
        Py_ssize_t taps, inputs
        double parameter[16]
        const void *table

    ctypedef struct tw_needs:
        Py_ssize_t weights
        double work

    ctypedef struct tw_archive:
        bint loading
        double *(*field)(tw_archive *, const char *, ptrdiff_t) noexcept
        const char *rejected
        void *owner

    ctypedef struct tw_filter:
        const void *algorithm
        const tw_config *configs
        Py_ssize_t channels
        char *states
        tw_needs needs
        size_t channel_bytes, scratch_bytes
        Py_ssize_t stretch, group
        bint has_banks, never_diverges, apply_moves_state

    ctypedef struct tw_array:
        char *data
        Py_ssize_t time, channel, input

    ctypedef unsigned char flag "bool"

    ctypedef struct tw_call:
        Py_ssize_t first, count
        tw_array x, d, y, e
        bint keep_line, adapt
        const flag *adapt_mask
        tw_array trace
        Py_ssize_t every
        bint past_divergence
        ptrdiff_t *diverged_at

    ctypedef struct tw_stream:
        const char *(*parameters)(const void *) noexcept nogil
        void (*plan)(tw_filter *) noexcept nogil
        void (*start)(const tw_filter *, Py_ssize_t) noexcept nogil
        bint (*run)(const tw_filter *, const tw_call *, Py_ssize_t, Py_ssize_t,
                    void *) noexcept nogil
        bint (*try_sample)(const tw_filter *, const char *, Py_ssize_t, const void *, void *,
                           void *, void *) noexcept
        void (*read_weights)(const tw_filter *, Py_ssize_t, void *, void *) noexcept nogil
        void (*write_weights)(const tw_filter *, Py_ssize_t, void *, const void *) noexcept nogil
        void (*exchange)(const tw_filter *, Py_ssize_t, void *, tw_archive *) noexcept


cdef class Stream:
    cdef const tw_stream *driver
    cdef tw_filter filter
    cdef tw_config *configs
    cdef char *backup
    cdef char *scratch
    cdef ptrdiff_t *diverged_at
    cdef list buffers, scratches
    cdef int typenum
    cdef Py_ssize_t itemsize, channel_count, slice_length, clean_slice_length
    cdef bint has_inputs, has_channels, busy
    cdef const tw_call *shared_call
    cdef public Py_ssize_t _threads
    cdef public bint _past_divergence

    cdef Py_ssize_t whole_stretches(self, Py_ssize_t length) noexcept
    cdef int share_table(self, cnp.ndarray rows) except -1
    cdef void *allocate(self, size_t size) except NULL
    cdef int acquire(self) except -1
    cdef bint is_clean(self, value) noexcept
    cdef bint fits(self, value, bint is_input, int leading) noexcept
    cdef tw_array describe(self, cnp.ndarray array, bint is_input, int leading) noexcept
    cdef cnp.ndarray new_outputs(self, Py_ssize_t count)
    cdef bint run_channels(
        self, const tw_call *call, Py_ssize_t first, Py_ssize_t end, void *scratch
    ) noexcept nogil
    cdef int run_slice(self, const tw_call *call) except -1
    cdef int run_slices(self, tw_call *call, x, d) except -1
    cdef int run(self, tw_call *call, x, d) except -1
    cdef tuple run_arrays(self, x, d, adapt, Py_ssize_t every)
    cdef int settle_divergence(self, const tw_call *call, x) except -1
    cdef learn_sample(self, x, d)
    cdef run_sample(self, x, d)
