cimport numpy as cnp

from tapwise._api cimport tw_config, tw_filter, tw_stream


cdef class State:
    cdef const tw_stream *driver
    cdef tw_filter filter
    cdef tw_config *configs
    cdef char *backup
    cdef char *scratch
    cdef list buffers
    cdef int typenum
    cdef Py_ssize_t itemsize, channel_count
    cdef bint has_inputs, has_channels, busy

    cdef const void *table(self, str name) except NULL
    cdef int share_table(self, cnp.ndarray rows) except -1
    cdef void *allocate(self, size_t size) except NULL
    cdef int acquire(self) except -1
