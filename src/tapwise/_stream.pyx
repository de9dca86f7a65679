"""Runs users' arrays and samples through the stream driver."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.ref cimport Py_INCREF, PyTypeObject
from cpython.tuple cimport PyTuple_SET_ITEM
from libc.string cimport memcpy, memset

from tapwise._api cimport TW_ALIGNMENT, copy_arena, flag, tw_array, tw_call
from tapwise._numbers cimport get_number, put_number
from tapwise._state cimport State

import operator
from time import perf_counter

import numpy as np

from tapwise import _samples
from tapwise._results import Result, Trace
from tapwise._threads import run_parts

cnp.import_array()


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject *, Py_ssize_t)


cdef enum:
    SLICE_WORK = 40_000_000  # multiply-adds between checks for Ctrl-C
    BANK_SLICE_WORK = 240_000_000  # a bank's state is costly to take up and put down
    SLICE_VALUES = 1 << 20  # bounds the memory that converting a slice takes
    BACKUP_PIECE = 8 << 20  # bytes between checks for Ctrl-C
    LONGEST_BLOCK = 64  # samples that an engine takes at once
    SAMPLE_WORK = 32  # what any sample costs, in multiply-adds
    SMALLEST_ALIGNED = 1 << 16  # bytes of a bank's output
    LARGEST_HEAP_BLOCK = 31 << 20
    WORK_WORTH_THE_GIL = 200_000
    WORK_WORTH_THREADS = 1_000_000

cdef double THREAD_SECONDS = 0.02  # between checks for Ctrl-C

cdef size_t largest_freed = 1 << 16
cdef object result_type = Result, ndarray = np.ndarray


cdef inline object new_result(output, error):
    """Result(output, error) without a named tuple's constructor, which is Python code."""
    result = PyType_GenericAlloc(<PyTypeObject *>result_type, 2)
    Py_INCREF(output)
    PyTuple_SET_ITEM(result, 0, output)
    Py_INCREF(error)
    PyTuple_SET_ITEM(result, 1, error)
    return result


cdef inline void keep_heap(size_t output_bytes) noexcept:
    """Keep the pages of a call's two outputs mapped for the next call's.

    glibc hands back free memory beyond twice the largest block freed so far, which two equal
    arrays just exceed. Faulting it in again takes longer than a short filter does.
    """
    global largest_freed
    cdef size_t size = min(2 * output_bytes, <size_t>LARGEST_HEAP_BLOCK)
    if size > largest_freed:
        PyMem_RawFree(PyMem_RawMalloc(size))
        largest_freed = size


cdef inline void move_on(tw_call *call) noexcept nogil:
    """To the samples after these. An absent array's stride is zero."""
    call.first += call.count
    call.x.data += call.count * call.x.time
    call.d.data += call.count * call.d.time
    call.y.data += call.count * call.y.time
    call.e.data += call.count * call.e.time
    if call.adapt_mask:
        call.adapt_mask += call.count


@cython.auto_pickle(False)
cdef class Stream(State):
    """The compiled half of every filter. `tapwise.Filter` is the other half."""

    def __init__(self, str kernel, dtype, taps, inputs, channels, dict parameters, table=None):
        State.__init__(self, kernel, dtype, taps, inputs, channels, parameters, table)
        self._threads = 1
        self.scratches = [<size_t>self.scratch]
        self.diverged_at = <ptrdiff_t *>self.allocate(self.channel_count * sizeof(ptrdiff_t))
        # Slices never depend on the threads, so neither do the results.
        cdef double work = (self.filter.needs.work + SAMPLE_WORK) * self.channel_count
        cdef double most = BANK_SLICE_WORK if self.filter.has_banks else SLICE_WORK
        cdef Py_ssize_t length = <Py_ssize_t>(most / work)
        self.clean_slice_length = self.whole_stretches(length)
        self.slice_length = self.whole_stretches(
            min(length, SLICE_VALUES // self.configs.inputs // self.channel_count)
        )

    cdef Py_ssize_t whole_stretches(self, Py_ssize_t length) noexcept:
        if length > self.filter.stretch:
            return length - length % self.filter.stretch
        cdef Py_ssize_t block = LONGEST_BLOCK
        while block > max(length, 1):
            block //= 2
        return max(length - length % block, 1)

    cdef bint is_clean(self, value) noexcept:
        """Whether the kernels can read this array as it is."""
        return (
            (type(value) is ndarray)
            and cnp.PyArray_TYPE(<cnp.ndarray>value) == self.typenum
            and cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>value)
        )

    cdef bint fits(self, value, bint is_input, int leading) noexcept:
        """Whether it is clean and has the usual shape after its `leading` time axes."""
        if not self.is_clean(value):
            return False
        cdef int ndim = cnp.PyArray_NDIM(<cnp.ndarray>value)
        cdef cnp.npy_intp *shape = cnp.PyArray_DIMS(<cnp.ndarray>value)
        if is_input and self.has_inputs:
            ndim -= 1
            if ndim < leading or shape[ndim] != self.configs.inputs:
                return False
        if self.has_channels and ndim == leading + 1:
            return shape[leading] == self.channel_count
        return ndim == leading

    cdef tw_array describe(self, cnp.ndarray array, bint is_input, int leading) noexcept:
        cdef tw_array strides = tw_array(array.data, 0, 0, self.itemsize)
        cdef int ndim = array.ndim
        if is_input and self.has_inputs:
            ndim -= 1
            if self.configs.inputs > 1:
                strides.input = array.strides[ndim]
        if leading:
            strides.time = array.strides[0]
        if ndim > leading:
            strides.channel = array.strides[leading]
        return strides

    cdef cnp.ndarray new_outputs(self, Py_ssize_t count):
        cdef cnp.npy_intp[2] shape = [count, self.channel_count]
        cdef size_t size = count * self.channel_count * self.itemsize
        cdef cnp.ndarray block
        if not self.has_channels or size < SMALLEST_ALIGNED:
            return cnp.PyArray_SimpleNew(1 + self.has_channels, shape, self.typenum)
        # On cache lines, so that neither a vector nor a thread's channels straddle two.
        block = np.empty(size + 2 * TW_ALIGNMENT, np.uint8)
        return ndarray((count, self.channel_count), cnp.PyArray_DescrFromType(self.typenum), block,
                       -<size_t>block.data % (2 * TW_ALIGNMENT))

    def _run_part(self, Py_ssize_t part, Py_ssize_t parts):
        cdef void *scratch = <void *><size_t>self.scratches[part]
        cdef Py_ssize_t group = self.filter.group, groups = (self.channel_count - 1) // group + 1
        cdef bint diverged
        with nogil:
            diverged = self.run_channels(
                self.shared_call, groups * part // parts * group,
                min(groups * (part + 1) // parts * group, self.channel_count), scratch,
            )
        return diverged

    cdef bint run_channels(
        self, const tw_call *call, Py_ssize_t first, Py_ssize_t end, void *scratch
    ) noexcept nogil:
        """Time is cut in the same places however many slices come at once."""
        cdef tw_call part = call[0]
        cdef bint diverged = False
        while part.first < call.first + call.count:
            part.count = min(self.clean_slice_length, call.first + call.count - part.first)
            diverged |= self.driver.run(&self.filter, &part, first, end, scratch)
            move_on(&part)
        return diverged

    cdef int run_slice(self, const tw_call *call) except -1:
        """Returns whether a channel has diverged."""
        cdef double work = (self.filter.needs.work + SAMPLE_WORK) * self.channel_count * call.count
        cdef Py_ssize_t parts
        cdef bint diverged
        if work < WORK_WORTH_THE_GIL:
            return self.driver.run(&self.filter, call, 0, self.channel_count, self.scratch)
        parts = min(self._threads, (self.channel_count - 1) // self.filter.group + 1)
        if parts == 1 or work < WORK_WORTH_THREADS:
            with nogil:
                diverged = self.run_channels(call, 0, self.channel_count, self.scratch)
            return diverged
        while len(self.scratches) < parts:
            self.scratches.append(<size_t>self.allocate(self.filter.scratch_bytes))
        self.shared_call = call
        return any(run_parts(self._run_part, parts))

    cdef int run_slices(self, tw_call *call, x, d) except -1:
        """Convert and run a slice at a time, so that memory stays flat and Ctrl-C is seen."""
        cdef tw_call part = call[0]
        cdef bint diverged = False
        cdef Py_ssize_t c
        dtype = cnp.PyArray_DescrFromType(self.typenum)
        cdef bint clean = self.is_clean(x) and (d is None or self.is_clean(d))
        cdef Py_ssize_t length = self.clean_slice_length if clean else self.slice_length
        while part.first < call.count:
            part.count = min(length, call.count - part.first)
            x_part = _samples.convert(x[part.first:part.first + part.count], dtype)
            part.x = self.describe(x_part, True, 1)
            if d is not None:
                d_part = _samples.convert(d[part.first:part.first + part.count], dtype)
                part.d = self.describe(d_part, False, 1)
            start = perf_counter()
            diverged |= self.run_slice(&part)
            move_on(&part)
            # Threads take several slices at once while that is quick, for they are slow to wake.
            if clean and self._threads > 1:
                pace = (perf_counter() - start + 1e-9) * self.clean_slice_length / length
                length = max(int(min(THREAD_SECONDS / pace, 16)), 1) * self.clean_slice_length
            PyErr_CheckSignals()
            if diverged and not call.past_divergence:
                if min([self.diverged_at[c] for c in range(self.channel_count)]) >= 0:
                    break
        return diverged

    cdef inline int back_up(self, size_t size) except -1:
        """In pieces, since a first copy of the largest states takes long to fault its pages in."""
        cdef size_t done = 0
        while size - done > BACKUP_PIECE:
            copy_arena(self.backup + done, self.filter.states + done, BACKUP_PIECE)
            done += BACKUP_PIECE
            PyErr_CheckSignals()
        copy_arena(self.backup + done, self.filter.states + done, size - done)
        return 0

    cdef int run(self, tw_call *call, x, d) except -1:
        """Run a whole call, or leave the state as it was.

        If `call` does not yet point to its inputs, they are converted from x and d.
        """
        cdef size_t size = self.filter.channel_bytes * self.channel_count
        cdef bint sliced = not call.x.data, predicting = not call.e.data, diverged
        cdef bint backed_up = sliced or (
            self.filter.apply_moves_state or call.count > self.filter.stretch if predicting
            else not self.filter.never_diverges
        )
        self.acquire()
        try:
            if backed_up:
                self.back_up(size)
            memset(self.diverged_at, -1, self.channel_count * sizeof(ptrdiff_t))
            call.diverged_at = self.diverged_at
            call.past_divergence = self._past_divergence or predicting
            call.keep_line = predicting and not backed_up
            try:
                diverged = self.run_slices(call, x, d) if sliced else self.run_slice(call)
                if diverged and not predicting:
                    self.settle_divergence(call, x)
            except BaseException:
                if backed_up:
                    copy_arena(self.filter.states, self.backup, size)
                raise
            if predicting and backed_up:
                copy_arena(self.filter.states, self.backup, size)
        finally:
            self.busy = False
        return 0

    cdef int settle_divergence(self, const tw_call *call, x) except -1:
        """Raises, unless other channels went on; the diverged ones then go back and give NaN."""
        cdef Py_ssize_t c, t, size = self.filter.channel_bytes
        cdef double[2] missing
        samples = {
            c: self.diverged_at[c] for c in range(self.channel_count) if self.diverged_at[c] >= 0
        }
        if call.count == 1 and not call.x.time:  # one sample, perhaps with no time axis
            x = np.reshape(x, [1, -1, self.configs.inputs] if self.has_inputs else [1, -1])
            x = x if call.x.channel else x[:, 0]
        self._diverged(samples, x, not call.past_divergence and len(samples) == self.channel_count)
        if call.past_divergence:
            return 0
        put_number(self.typenum, float("nan"), missing)
        for c, first in samples.items():
            if not self.filter.never_diverges:
                copy_arena(self.filter.states + c * size, self.backup + c * size, size)
            for t in range(first, call.count):
                memcpy(call.y.data + t * call.y.time + c * call.y.channel, missing, self.itemsize)
                memcpy(call.e.data + t * call.e.time + c * call.e.channel, missing, self.itemsize)
            if call.trace.data:
                for t in range(first // call.every + 1, (call.count - 1) // call.every + 1):
                    # All bits set is a NaN of every dtype.
                    memset(call.trace.data + t * call.trace.time + c * call.trace.channel, -1,
                           self.filter.needs.weights * self.itemsize)
        return 0

    cdef tuple run_arrays(self, x, d, adapt, Py_ssize_t every):
        """(output, error, trace). d is None when predicting, and `every` 0 when not tracing."""
        cdef tw_call call
        cdef cnp.ndarray y, e = None, trace = None, mask
        memset(&call, 0, sizeof(call))
        if not self.driver:
            self.acquire()
        if not self.fits(x, True, 1):
            x = self._layout.inputs_from(x)
        call.count = cnp.PyArray_DIM(<cnp.ndarray>x, 0)
        if d is not None and not (
            self.fits(d, False, 1) and cnp.PyArray_DIM(<cnp.ndarray>d, 0) == call.count
        ):
            d = self._layout.targets_from(d, call.count)
        if adapt is True or adapt is False:
            call.adapt = adapt
        else:
            mask = _samples.adapt_mask(adapt, call.count)
            call.adapt, call.adapt_mask = True, <const flag *>mask.data

        if d is not None:
            keep_heap(call.count * self.channel_count * self.itemsize)
        y = self.new_outputs(call.count)
        call.y = self.describe(y, False, 1)
        if d is not None:
            e = self.new_outputs(call.count)
            call.e = self.describe(e, False, 1)
        if every:
            rows = (call.count - 1) // every + 1 if call.count else 0
            trace = np.empty((rows, self.channel_count, self.filter.needs.weights), y.dtype)
            call.trace = tw_array(trace.data, trace.strides[0], trace.strides[1], 0)
            call.every = every
        if call.count <= self.slice_length:
            if not self.is_clean(x):
                x = _samples.convert(x, y.dtype)
            call.x = self.describe(x, True, 1)
            if d is not None:
                if not self.is_clean(d):
                    d = _samples.convert(d, y.dtype)
                call.d = self.describe(d, False, 1)
        if call.count == 1 and adapt is True and not (every or self.has_channels or self.busy):
            if self.driver.try_sample(
                &self.filter, call.x.data, call.x.input, call.d.data, call.y.data, e.data,
                self.scratch,
            ):
                return y, e, trace
        self.run(&call, x, d)
        return y, e, trace

    cdef learn_sample(self, x, d):
        """Takes the driver's shortcut where it can: in a Python loop, each cycle here shows."""
        cdef double[2] x_value, d_value, y_value, e_value
        cdef const char *row = NULL
        cdef Py_ssize_t stride = self.itemsize
        if self.driver and not (self.busy or self.has_channels):
            if not self.has_inputs:
                row = <char *>x_value if put_number(self.typenum, x, x_value) else NULL
            elif self.fits(x, True, 0):
                row, stride = (<cnp.ndarray>x).data, (<cnp.ndarray>x).strides[0]
        if row and put_number(self.typenum, d, d_value):
            if self.driver.try_sample(
                &self.filter, row, stride, d_value, y_value, e_value, self.scratch
            ):
                return get_number(self.typenum, e_value)
        return self.run_sample(x, d)

    cdef run_sample(self, x, d):
        cdef tw_call call
        cdef double[2] x_value, d_value, y_value, e_value
        cdef cnp.ndarray y = None, e = None
        memset(&call, 0, sizeof(call))
        if not self.driver:
            self.acquire()
        if not self.has_inputs and put_number(self.typenum, x, x_value):
            call.x = tw_array(<char *>x_value, 0, 0, self.itemsize)
        else:
            if not self.fits(x, True, 0):
                x = self._layout.input_sample_from(x)
            call.x = self.describe(x, True, 0)
        if put_number(self.typenum, d, d_value):
            call.d.data = <char *>d_value
        else:
            if not self.fits(d, False, 0):
                d = self._layout.target_sample_from(d)
            call.d = self.describe(d, False, 0)
        if self.has_channels:
            y, e = self.new_outputs(1), self.new_outputs(1)
            call.y, call.e = self.describe(y, False, 1), self.describe(e, False, 1)
        else:
            call.y.data, call.e.data = <char *>y_value, <char *>e_value
        call.count, call.adapt = 1, True
        self.run(&call, x, d)
        return e[0] if self.has_channels else get_number(self.typenum, e_value)

    def process(self, x, d, adapt=True):
        """Filter `x` and learn to match `d`, going on from the last call.

        Parameters
        ----------
        x, d : array_like
            The input and the desired signal. Time is axis 0.
        adapt : bool or array_like of bool
            Whether to learn, for all samples or for each.

        Returns
        -------
        Result
            `output`, from the weights before each update, and `error`, which is `d - output`.
        """
        if d is None:
            raise TypeError("d is None; to filter without a desired signal, call predict(x)")
        y, e, _ = self.run_arrays(x, d, adapt, 0)
        return new_result(y, e)

    def trace(self, x, d, every=1, *, adapt=True):
        """As `process`, and record the weights.

        Returns
        -------
        Trace
            `output`, `error` and `weights`, whose row j is as sample `j * every` found them.
        """
        if d is None:
            raise TypeError("d is None; to filter without a desired signal, call predict(x)")
        if operator.index(every) < 1:
            raise ValueError(f"every must be 1 or more, not {every}")
        y, e, weights = self.run_arrays(x, d, adapt, min(operator.index(every), 1 << 60))
        return Trace(y, e, weights.reshape((len(weights), *self._weights_shape)))

    def update(self, x, d):
        """Learn from one sample and return its error."""
        return self.learn_sample(x, d)

    def predict(self, x):
        """The output for `x` under today's weights. Changes nothing, not even the delay line."""
        return self.run_arrays(x, None, False, 0)[0]
