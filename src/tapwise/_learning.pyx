"""Bindings of the kernel RLS tracker's variance, online PCA and gradient descent."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint64_t

from tapwise._arrays cimport TW_ALIGNMENT, aligned
from tapwise._stream cimport Stream
from tapwise._tables cimport find_table


cdef extern from "learning/api.h":
    enum: TW_MEAN, TW_FUNCTION_VARIANCE, TW_MEASUREMENT_VARIANCE, TW_ANSWER_PARAMETER

    ctypedef struct tw_pca_totals:
        pass

    ctypedef struct tw_pca:
        Py_ssize_t features, rank
        double forgetting
        double *mean
        double *basis
        double *triangle
        tw_pca_totals *totals

    ctypedef struct tw_pca_kernels:
        size_t scratch_bytes(const tw_pca *) nogil
        Py_ssize_t learn(const tw_pca *, const double *, Py_ssize_t, void *) nogil

    ctypedef struct tw_descent:
        Py_ssize_t features, batch
        double step, decay, momentum
        bint automatic
        double updates
        const double *centre
        const double *scale
        double *weights
        double *velocity
        const double *shares

    ctypedef struct tw_descent_kernels:
        size_t scratch_bytes(const tw_descent *) nogil
        double descend(tw_descent *, const double *, const double *, const int64_t *, Py_ssize_t,
                       void *) nogil
        void shuffle(int64_t *, Py_ssize_t, uint64_t) nogil
        void add_moments(const double *, const double *, Py_ssize_t, Py_ssize_t, double, double *,
                         double *, double *) nogil


cdef const tw_pca_kernels *pca = <const tw_pca_kernels *>find_table("pca", "float64")
cdef const tw_descent_kernels *descent = (
    <const tw_descent_kernels *>find_table("descent", "float64"))


cdef void *allocate(size_t size) except NULL:
    cdef void *memory = PyMem_Malloc(size + TW_ALIGNMENT)
    if memory == NULL:
        raise MemoryError
    return memory


cdef void set_answer(Stream tracker, int answer) noexcept:
    cdef Py_ssize_t c
    for c in range(tracker.channel_count):
        tracker.configs[c].parameter[<int>TW_ANSWER_PARAMETER] = answer


def predict_variance(Stream tracker, x, bint include_noise):
    """`x` must be clean, so that no other thread runs before the call holds the tracker."""
    tracker.acquire()
    tracker.busy = False
    set_answer(tracker, TW_MEASUREMENT_VARIANCE if include_noise else TW_FUNCTION_VARIANCE)
    try:
        return tracker.run_arrays(x, None, False, 0)[0]
    finally:
        set_answer(tracker, TW_MEAN)


def track_subspace(const double[:, ::1] rows, double forgetting, double[::1] state,
                   Py_ssize_t rank):
    """`state` holds the totals, the mean, the basis and the triangle, in that order."""
    cdef Py_ssize_t done, features = rows.shape[1]
    cdef tw_pca_totals *totals = <tw_pca_totals *>&state[0]
    cdef double *mean = <double *>(totals + 1)
    cdef tw_pca job = tw_pca(features, rank, forgetting, mean, mean + features,
                             mean + (rank + 1) * features, totals)
    cdef void *memory = allocate(pca.scratch_bytes(&job))
    with nogil:
        done = pca.learn(&job, &rows[0, 0], rows.shape[0], aligned(memory))
    PyMem_Free(memory)
    return done


cdef const double *first_of(const double[::1] values) noexcept:
    if values is None:
        return NULL
    return &values[0]


cdef class Descent:
    """Gradient descent on `weights` and `velocity`, which it changes in place."""

    cdef tw_descent job
    cdef tuple arrays
    cdef readonly object shares  # each row's weight, or 1 for all

    def __init__(self, double[::1] weights, double[::1] velocity, const double[::1] centre,
                 const double[::1] scale, *, Py_ssize_t batch, double step, double decay,
                 double momentum, bint automatic, double updates, shares):
        self.arrays = weights, velocity, centre, scale
        self.shares = 1 if shares is None else shares
        self.job = tw_descent(weights.shape[0] - 1, batch, step, decay, momentum, automatic,
                              updates, &centre[0], &scale[0], &weights[0], &velocity[0],
                              first_of(shares))

    @property
    def batch(self):
        return self.job.batch

    @property
    def updates(self):
        return int(self.job.updates)

    def hold_step(self, double earlier):
        """Put the step back to what it was after `earlier` updates."""
        self.job.decay *= earlier / self.job.updates

    def descend(self, const double[:, ::1] x, const double[::1] y, const int64_t[::1] order):
        cdef double loss
        cdef void *memory = allocate(descent.scratch_bytes(&self.job))
        with nogil:
            loss = descent.descend(&self.job, &x[0, 0], &y[0], &order[0], order.shape[0],
                                   aligned(memory))
        PyMem_Free(memory)
        return loss


def shuffle(int64_t[::1] order, uint64_t seed):
    with nogil:
        descent.shuffle(&order[0], order.shape[0], seed)


def add_moments(const double[:, ::1] x, const double[::1] y, const double[::1] shares,
                double before, double[:, ::1] moments):
    """`moments` holds the means and the scatters of [x, y]."""
    cdef Py_ssize_t rows = x.shape[0], n = x.shape[1]
    cdef const double *each = first_of(shares)
    cdef tw_descent job
    job.features = n
    cdef void *memory = allocate(descent.scratch_bytes(&job))
    cdef double *scratch = <double *>aligned(memory)
    with nogil:
        descent.add_moments(&x[0, 0], each, rows, n, before, &moments[0, 0], &moments[1, 0],
                            scratch)
        descent.add_moments(&y[0], each, rows, 1, before, &moments[0, n], &moments[1, n], scratch)
    PyMem_Free(memory)
