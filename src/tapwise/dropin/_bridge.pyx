# cython: embedsignature.format=clinic
"""The compiled half of the drop-ins: kernels on the peers' live, writable attributes."""

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject, PyObject_GenericSetAttr
from libc.math cimport isfinite
from libc.string cimport memcmp, memcpy, memmove, memset, strcmp

from tapwise._api cimport tw_archive, tw_array, tw_call, tw_filter
from tapwise._stream cimport Stream

import warnings

import numpy as np

from tapwise._results import DivergenceWarning
from tapwise._samples import Layout

cnp.import_array()


cdef extern from "Python.h":
    int delete_attribute "PyObject_GenericSetAttr"(object, object, PyObject *) except -1


cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *, cnp.dtype, PyObject *)


cdef extern from "dropin/api.h":
    ctypedef enum tw_outcome:
        TW_DIVERGED

    ctypedef struct tw_live_row:
        size_t (*scratch_bytes)(const tw_filter *) noexcept
        tw_outcome (*learn)(
            const tw_filter *, void *, void *, void *, const char *, Py_ssize_t, const void *
        ) noexcept


cdef enum:
    LONGEST_PLAIN_SUM = 256  # beyond it, a call of BLAS pays

cdef object ndarray = np.ndarray, double_scalar = np.float64
cdef cnp.dtype float64 = np.dtype(np.float64)
cdef tuple real_numbers = (int, np.floating, np.integer)


cdef inline bint is_float(value) noexcept:
    return type(value) is double_scalar or isinstance(value, float)  # the first is far quicker


cdef inline bint is_real(value):
    return is_float(value) or isinstance(value, real_numbers)


cdef inline bint is_vector(value, int typenum, Py_ssize_t length) noexcept:
    return (
        type(value) is ndarray
        and cnp.PyArray_TYPE(<cnp.ndarray>value) == typenum
        and cnp.PyArray_NDIM(<cnp.ndarray>value) == 1
        and cnp.PyArray_DIM(<cnp.ndarray>value, 0) == length
        and cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>value)
    )


cdef inline bint is_live(value, int typenum, Py_ssize_t length) noexcept:
    """Whether a kernel can update this array in place."""
    return is_vector(value, typenum, length) and cnp.PyArray_ISCARRAY(<cnp.ndarray>value)


cdef inline char *data(array) noexcept:
    return <char *>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef object widened(row):
    """A list, or an array of narrower reals, as doubles; anything else as it is."""
    array = cnp.PyArray_FROM_O(row) if type(row) is list else row
    if type(array) is ndarray and cnp.PyArray_TYPE(<cnp.ndarray>array) <= cnp.NPY_FLOAT64:
        return cnp.PyArray_FROM_OTF(array, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_ALIGNED)
    return row


cdef bint all_finite(cnp.ndarray row) noexcept:
    cdef Py_ssize_t i
    for i in range(row.shape[0]):
        if not isfinite((<const double *>(row.data + i * row.strides[0]))[0]):
            return False
    return True


ctypedef struct field_request:
    const char *name
    double *values
    Py_ssize_t count


cdef double *requested_field(tw_archive *archive, const char *name, ptrdiff_t count) noexcept:
    cdef field_request *request = <field_request *>archive.owner
    if strcmp(name, request.name):
        return NULL
    cdef bint fits = count == request.count
    request.count = count
    return request.values if fits else NULL


@cython.final
@cython.auto_pickle(False)
cdef class Engine(Stream):
    """One kernel, free of the native filters' limits on parameters, that goes on past overflow."""

    cdef readonly object dtype
    cdef object inputs
    cdef readonly tuple _weights_shape
    cdef readonly dict positions
    cdef readonly bint diverged
    cdef char *known_weights  # as the kernel has them, so that only changed ones are written
    cdef size_t weight_bytes
    cdef const tw_live_row *live_row
    cdef void *row_scratch

    def __init__(self, str kernel, dtype, dict parameters, taps=None, inputs=None):
        self.dtype = np.dtype(dtype)
        Stream.__init__(self, kernel, self.dtype, taps, inputs, None, parameters)
        names = self.driver.parameters(self.filter.algorithm).decode().split()
        self.positions = {name: index for index, name in enumerate(names)}
        self.inputs = inputs
        self._weights_shape = (self.filter.needs.weights,)
        self._past_divergence = True
        self.weight_bytes = self.filter.needs.weights * self.itemsize
        self.known_weights = <char *>self.allocate(self.weight_bytes)
        self.live_row = <const tw_live_row *>self.table("live_row")
        self.row_scratch = self.allocate(self.live_row.scratch_bytes(&self.filter))
        self._start()

    @property
    def _layout(self):
        return Layout(self.inputs, None, self.dtype)

    def _diverged(self, samples, x, fatal):
        self.report_divergence(f" at sample {min(samples.values())}")

    cdef int report_divergence(self, str where) except -1:
        if not self.diverged:
            self.diverged = True
            message = f"the filter diverged{where}; its step is too large for this input"
            warnings.warn(message, DivergenceWarning, stacklevel=1 + 2 * bool(where))
        return 0

    def parameter(self, str name):
        return self.configs.parameter[<int>self.positions[name]]

    def set_parameters(self, dict parameters):
        self.acquire()
        try:
            for name, value in parameters.items():
                self.configs.parameter[<int>self.positions[name]] = value
        finally:
            self.busy = False

    cdef inline void take_weights(self, const char *weights) noexcept:
        if memcmp(weights, self.known_weights, self.weight_bytes):
            self.driver.write_weights(&self.filter, 0, self.scratch, weights)
            memcpy(self.known_weights, weights, self.weight_bytes)

    cdef inline void give_weights(self, char *weights) noexcept:
        self.driver.read_weights(&self.filter, 0, self.scratch, self.known_weights)
        memcpy(weights, self.known_weights, self.weight_bytes)

    cdef int acquire_for(self, weights) except -1:
        if not is_live(weights, self.typenum, self.filter.needs.weights):
            raise ValueError(f"the weights must be {self.filter.needs.weights} of {self.dtype}")
        return self.acquire()

    def read_from(self, weights):
        """Adopt these weights, if they have changed."""
        self.acquire_for(weights)
        self.take_weights(data(weights))
        self.busy = False

    def write_to(self, weights):
        """Store the weights in this array."""
        self.acquire_for(weights)
        self.give_weights(data(weights))
        self.busy = False

    cdef inline int learn_row(self, char *weights, char *x, Py_ssize_t stride, void *d) except -1:
        if self.busy:
            self.acquire()
        if TW_DIVERGED == self.live_row.learn(
            &self.filter, self.row_scratch, weights, self.known_weights, x, stride, d
        ):
            self.report_divergence("")
        return 0

    cdef int learn_rows(self, char *weights, tw_array x, tw_array d, Py_ssize_t count) except -1:
        """Learn in place on `weights`; the outputs are not kept."""
        cdef tw_call call
        cdef double[2] unused
        cdef ptrdiff_t diverged_at = -1
        if self.busy:
            self.acquire()
        memset(&call, 0, sizeof(call))
        call.x, call.d, call.count = x, d, count
        call.y.data = call.e.data = <char *>unused
        call.adapt = call.past_divergence = True
        call.diverged_at = &diverged_at
        self.take_weights(weights)
        self.driver.run(&self.filter, &call, 0, 1, self.scratch)
        self.give_weights(weights)
        return self.report_divergence("") if diverged_at >= 0 else 0

    cdef inline bint is_revived(self, const char *weights) noexcept:
        """Whether a filter that overflowed has been given new weights, and so starts anew."""
        return self.diverged and memcmp(weights, self.known_weights, self.weight_bytes)

    def needs_restart(self, weights):
        return (
            is_live(weights, self.typenum, self.filter.needs.weights)
            and self.is_revived(data(weights))
        )

    cdef Py_ssize_t exchange_one(self, str name, cnp.ndarray values, bint loading) except -1:
        """Returns the field's length. It is copied only if `values` has that length."""
        encoded = name.encode()
        cdef field_request request = field_request(encoded, NULL, 0)
        if values is not None:
            request.values, request.count = <double *>values.data, values.size
        cdef tw_archive archive
        archive.loading, archive.field, archive.rejected = loading, requested_field, NULL
        archive.owner = &request
        self.acquire()
        self.driver.exchange(&self.filter, 0, self.scratch, &archive)
        self.busy = False
        return request.count

    def field(self, str name):
        """One field of the kernel's saved state, as doubles."""
        values = np.empty(self.exchange_one(name, None, False))
        self.exchange_one(name, values, False)
        return values

    def set_field(self, str name, values):
        """Replace one field of the kernel's saved state with these doubles."""
        values = cnp.PyArray_FROM_OTF(values, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_CARRAY_RO)
        count = self.exchange_one(name, values, True)
        if count != values.size:
            raise ValueError(f"expected {count} real numbers, not {values.size}")


@cython.auto_pickle(False)
cdef class Bridge:
    """A filter whose attributes users may write at any time. See `Translated`."""

    cdef public object w
    cdef Engine engine
    cdef dict direct  # attributes that are kernel parameters as they stand, with their positions
    cdef public double _scale  # from such an attribute to its parameter
    cdef frozenset watched
    cdef public bint _in_step  # the engine has the attributes' values
    cdef public bint _compiled  # no Python rule replaces the kernel's

    def __cinit__(self):
        self._scale = 1

    @property
    def _engine(self):
        return self.engine

    def _attach(self, Engine engine not None, dict direct not None, frozenset watched not None):
        self.direct = {name: engine.positions[parameter] for name, parameter in direct.items()}
        self.engine, self.watched = engine, watched

    def _make_weights_live(self, weights, bint is_complex):
        """Set `w` to these doubles, copied only if a kernel could not update them in place."""
        self.w = cnp.PyArray_FROM_OTF(
            weights, cnp.NPY_COMPLEX128 if is_complex else cnp.NPY_FLOAT64,
            cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSUREARRAY,
        )
        return self.w

    def _detach(self):
        self.engine, self._in_step = None, False

    def __setattr__(self, name, value):
        PyObject_GenericSetAttr(self, name, value)
        if self.engine is None or name not in self.watched:
            return
        if is_real(value) and name in self.direct and not self.engine.busy:
            self.engine.configs.parameter[<int>self.direct[name]] = self._scale * <double>value
        else:
            self._in_step = False

    def __delattr__(self, name):
        delete_attribute(self, name, NULL)
        self._in_step = False

    cdef inline bint is_ready(self) noexcept:
        return (
            self._in_step
            and self.engine is not None
            and is_live(self.w, self.engine.typenum, self.engine.filter.needs.weights)
            and not self.engine.is_revived(data(self.w))
        )


@cython.auto_pickle(False)
cdef class RowAdapter(Bridge):
    """padasip's per-sample methods."""

    cdef public bint _interpreted  # known not to be `_compiled`

    @cython.final
    cdef inline int try_learning(self, d, x) except -1:
        cdef double[2] target = [0, 0]
        cdef Engine engine = self.engine
        if not (self.is_ready() and is_vector(x, engine.typenum, engine.filter.needs.weights)):
            return False
        if is_float(d):
            target[0] = PyFloat_AS_DOUBLE(d)
        elif isinstance(d, real_numbers):
            target[0] = d
        elif isinstance(d, complex) and engine.typenum == cnp.NPY_COMPLEX128:
            target[0], target[1] = d.real, d.imag
        else:
            return False
        cdef Py_ssize_t stride = cnp.PyArray_STRIDE(<cnp.ndarray>x, 0)
        engine.learn_row(data(self.w), data(x), stride, target)
        return True

    def _learn(self, d, x):
        """Run the kernel on one sample, even if a Python rule replaces it in `adapt`."""
        if not self.try_learning(d, x):
            d, x = self._sample_for_kernel(d, x)
            if not self.try_learning(d, x):
                raise RuntimeError("the filter was changed during the call, by another thread")

    def adapt(self, d, x):
        """Learn from one target `d` and its row of inputs `x`."""
        if self._compiled and self.try_learning(d, x):
            return
        x = widened(x)
        if self._compiled and self.try_learning(d, x):
            return
        if self._interpreted and self.suits_weights(x) and is_float(d):
            if isfinite(d) and all_finite(x):
                self._step_in_python(d, x)
        else:
            self._adapt_slowly(d, x)

    @cython.final
    cdef inline bint suits_weights(self, x) noexcept:
        cdef Py_ssize_t n = cnp.PyArray_SIZE(<cnp.ndarray>x) if type(x) is ndarray else 0
        return is_live(self.w, cnp.NPY_FLOAT64, n) and is_vector(x, cnp.NPY_FLOAT64, n)

    def predict(self, x):
        """Return the output for the row of inputs `x`."""
        if not self.suits_weights(x):
            x = widened(x)
            if not self.suits_weights(x):
                return self._predict_slowly(x)
        cdef Py_ssize_t i, n = cnp.PyArray_DIM(<cnp.ndarray>x, 0)
        if n > LONGEST_PLAIN_SUM:
            return self.w.dot(x)
        cdef const double *w = <const double *>data(self.w)
        cdef Py_ssize_t stride = cnp.PyArray_STRIDE(<cnp.ndarray>x, 0)
        cdef double total = 0
        for i in range(n):
            total += w[i] * (<const double *>(data(x) + i * stride))[0]
        return PyArray_Scalar(&total, float64, NULL)


cdef inline double real_sample(value) except? -1:
    if is_float(value):
        return PyFloat_AS_DOUBLE(value)
    if not isinstance(value, real_numbers) and np.iscomplexobj(value):
        raise TypeError("this filter is for real samples; SubbandLMS takes complex ones")
    return value if isinstance(value, real_numbers) else np.asarray(value, float).item()


@cython.auto_pickle(False)
cdef class Shifter(Bridge):
    """pyroomacoustics' base filter: a window of samples, newest first."""

    cdef public object x, d
    cdef public Py_ssize_t n, length
    cdef public Py_ssize_t _block  # samples per update, or 0 if each is learned as it comes

    @property
    def _buffers(self):
        """`x` and `d`, for classes that show them in another form."""
        return self.x, self.d

    @_buffers.setter
    def _buffers(self, pair):
        self.x, self.d = pair

    cdef object checked(self, values, Py_ssize_t length, str name):
        values = np.array(values, float)
        if length < 1 or values.shape != (length,):
            raise ValueError(f"{name} must hold {length} samples, but has shape {values.shape}")
        return values

    cdef inline int shift_in(self, double sample, d_n) except -1:
        if self.length < 1 or not is_live(self.x, cnp.NPY_FLOAT64, self.length):
            self.x = self.checked(self.x, self.length, "x")
        cdef double *window = <double *>data(self.x)
        memmove(window + 1, window, (self.length - 1) * sizeof(double))
        window[0] = sample
        self.n += 1
        self.d = d_n
        return 0

    def update(self, x_n, d_n):
        """Take in the next input sample `x_n` and its target `d_n`."""
        self.shift_in(real_sample(x_n), d_n)


@cython.auto_pickle(False)
cdef class Updater(Shifter):
    """pyroomacoustics' learning filters. The kernels take the windows as rows."""

    cdef inline int prepare(self) except -1:
        if not self.is_ready():
            self._bring_in_step()
        if not (self.is_ready() and self.engine.filter.needs.weights == self.length
                and self.engine.typenum == cnp.NPY_FLOAT64):
            raise ValueError(f"w must hold {self.length} real weights")
        return 0

    cdef int fill_block(self, double sample, double target) except -1:
        """Blocks fill from the back, ahead of the `length - 1` samples that came before them."""
        cdef Py_ssize_t block = self._block, span = self.length + block - 1, item = sizeof(double)
        cdef Py_ssize_t slot = block - 1 - <size_t>self.n % <size_t>block
        if slot == 0:
            self.prepare()
        if self.length < 1 or not is_live(self.x, cnp.NPY_FLOAT64, span):
            self.x = self.checked(self.x, span, "x")
        if not is_live(self.d, cnp.NPY_FLOAT64, block):
            self.d = self.checked(self.d, block, "d")
        x, d = self.x, self.d
        cdef double *window = <double *>data(x)
        cdef double *targets = <double *>data(d)
        window[slot], targets[slot] = sample, target
        self.n += 1
        if slot == 0:
            self.engine.learn_rows(
                data(self.w), tw_array(<char *>(window + block - 1), -item, 0, item),
                tw_array(<char *>(targets + block - 1), -item, 0, 0), block,
            )
            memmove(window + block, window, (span - block) * item)
        return 0

    def update(self, x_n, d_n):
        """Learn from the next input sample `x_n` and its target `d_n`."""
        cdef double sample = real_sample(x_n), target = real_sample(d_n)
        if self._block > 0:
            self.fill_block(sample, target)
            return
        self.prepare()
        self.shift_in(sample, d_n)
        self.engine.learn_row(data(self.w), data(self.x), sizeof(double), &target)
