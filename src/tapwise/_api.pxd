"""csrc/api.h, for Cython."""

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


cdef extern from "core/gaps.h":
    void copy_arena(void *, const void *, size_t)
