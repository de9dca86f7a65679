"""Owns a filter's memory, and gives Python its parameters, weights and saved fields."""

cimport cython
cimport numpy as cnp

from tapwise._api cimport TW_ALIGNMENT, copy_arena, tw_archive, tw_config, tw_stream
from tapwise._tables cimport find_table

import numpy as np

cnp.import_array()

MAX_STATE_BYTES = 8 << 30

# A dtype's `name` is Python code, which takes longer than the rest of building a filter.
cdef dict dtype_names = {np.dtype(code).num: np.dtype(code).name for code in "fdFD"}


cdef double *archive_field(tw_archive *archive, const char *name, ptrdiff_t count) noexcept:
    cdef cnp.ndarray row = (<object>archive.owner)(name.decode(), count)
    return NULL if row is None else <double *>row.data


@cython.auto_pickle(False)
cdef class State:
    """One kernel's channels, which one thread at a time may use."""

    def __init__(self, str kernel, dtype, taps, inputs, channels, dict parameters, table):
        if self.driver:
            raise RuntimeError("a filter is built only once; make a new one, or call reset()")
        self.buffers = []
        self.typenum, self.itemsize = dtype.num, dtype.itemsize
        self.has_inputs, self.has_channels = inputs is not None, channels is not None
        self.channel_count = channels or 1
        cdef const tw_stream *driver = <const tw_stream *>self.table("stream")
        self.filter.algorithm = self.table(kernel)
        self.configs = <tw_config *>self.allocate(self.channel_count * sizeof(tw_config))
        self.filter.configs, self.filter.channels = self.configs, self.channel_count
        cdef Py_ssize_t c, length = taps or 1, width = inputs or 1
        for c in range(self.channel_count):
            self.configs[c].taps, self.configs[c].inputs = length, width
        for i, name in enumerate(driver.parameters(self.filter.algorithm).decode().split()):
            set_parameter(self.configs, self.channel_count, i, parameters[name])
        if table is not None:
            self.share_table(np.array(table, np.finfo(dtype).dtype, order="C", ndmin=2))

        driver.plan(&self.filter)
        size = <object>self.filter.channel_bytes * self.channel_count
        if size > MAX_STATE_BYTES:
            raise ValueError(
                f"this filter's state would take {size / 2**30:.1f} GiB, and the limit is "
                f"{MAX_STATE_BYTES >> 30}; use fewer weights or channels"
            )
        self.filter.states = <char *>self.allocate(size)
        self.backup = <char *>self.allocate(size)
        self.scratch = <char *>self.allocate(self.filter.scratch_bytes)
        self.driver = driver

    cdef const void *table(self, str name) except NULL:
        return find_table(name, dtype_names[self.typenum])

    cdef int share_table(self, cnp.ndarray rows) except -1:
        """One row serves all channels."""
        cdef Py_ssize_t c, stride = rows.strides[0] if len(rows) > 1 else 0
        self.buffers.append(rows)
        for c in range(self.channel_count):
            self.configs[c].table = rows.data + c * stride
        return 0

    cdef void *allocate(self, size_t size) except NULL:
        cdef cnp.npy_intp length = size + TW_ALIGNMENT
        cdef cnp.ndarray buffer = cnp.PyArray_ZEROS(1, &length, cnp.NPY_UINT8, False)
        self.buffers.append(buffer)
        return <void *>((<size_t>buffer.data + TW_ALIGNMENT - 1) // TW_ALIGNMENT * TW_ALIGNMENT)

    cdef int acquire(self) except -1:
        if not self.driver:
            raise RuntimeError("this filter's __init__ has not run")
        if self.busy:
            raise RuntimeError("this filter is in use by another thread; give each its own")
        self.busy = True
        return 0

    def _set_parameter(self, str name, values):
        names = self.driver.parameters(self.filter.algorithm).decode().split()
        self.acquire()
        try:
            if name in names:
                set_parameter(self.configs, self.channel_count, names.index(name), values)
        finally:
            self.busy = False

    def _start(self):
        cdef Py_ssize_t c
        self.acquire()
        for c in range(self.channel_count):
            self.driver.start(&self.filter, c)
        self.busy = False

    def _read_weights(self):
        """One row per channel."""
        cdef cnp.npy_intp[2] shape = [self.channel_count, self.filter.needs.weights]
        cdef cnp.ndarray weights = cnp.PyArray_SimpleNew(2, shape, self.typenum)
        cdef Py_ssize_t c
        self.acquire()
        for c in range(self.channel_count):
            self.driver.read_weights(
                &self.filter, c, self.scratch, weights.data + c * weights.strides[0]
            )
        self.busy = False
        return weights

    def _write_weights(self, values):
        cdef cnp.ndarray weights = np.require(
            values, cnp.PyArray_DescrFromType(self.typenum), ["C", "A"]
        ).reshape(self.channel_count, self.filter.needs.weights)
        cdef Py_ssize_t c
        self.acquire()
        for c in range(self.channel_count):
            self.driver.write_weights(
                &self.filter, c, self.scratch,
                weights.data + c * self.filter.needs.weights * self.itemsize,
            )
        self.busy = False

    def _exchange(self, fields, bint loading):
        """Save or load through `fields(channel, name, count)`, which gives a row of doubles.

        A load that fails changes nothing.
        """
        cdef tw_archive archive
        cdef size_t size = self.filter.channel_bytes * self.channel_count
        failures = []

        def field(name, count):
            try:
                return fields(channel, name, count)
            except BaseException as error:
                failures.append(error)

        archive.loading, archive.field, archive.rejected = loading, archive_field, NULL
        archive.owner = <void *>field
        self.acquire()
        try:
            copy_arena(self.backup, self.filter.states, size)
            for channel in range(self.channel_count):
                if loading:
                    self.driver.start(&self.filter, channel)
                self.driver.exchange(&self.filter, channel, self.scratch, &archive)
                if failures:
                    raise failures[0]
                if archive.rejected:
                    raise ValueError(f"its {archive.rejected.decode()!r} is out of range")
        except BaseException:
            copy_arena(self.filter.states, self.backup, size)
            raise
        finally:
            self.busy = False


cdef int set_parameter(tw_config *configs, Py_ssize_t channels, int index, values) except -1:
    cdef Py_ssize_t c
    cdef bint shared = isinstance(values, float)
    for c in range(channels):
        configs[c].parameter[index] = values if shared else values[c]
    return 0
