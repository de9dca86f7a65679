"""Bindings of csrc/regression. Callers pass aligned float64 arrays of matching lengths."""

cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY, NAN, isfinite, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from tapwise._arrays cimport TW_ALIGNMENT, aligned, is_plain
from tapwise._tables cimport find_table

cnp.import_array()


cdef extern from "regression/api.h" nogil:
    enum:
        TW_FORECASTS
        TW_FIELDS

    ctypedef struct tw_shape:
        Py_ssize_t regressors, targets, levels

    ctypedef struct tw_column:
        const char *first
        Py_ssize_t stride

    ctypedef struct tw_table:
        tw_shape shape
        Py_ssize_t rows
        const tw_column *columns
        tw_column weights
        const int64_t *clock
        double halvings

    ctypedef struct tw_windows:
        const int64_t *starts
        const int64_t *ends
        Py_ssize_t length, lag, shortest
        const void *skipped
        const void *ignored

    bint tw_keeps_moments(tw_shape, Py_ssize_t)
    bint tw_only_grow(const tw_table *, const tw_windows *)

    ctypedef struct tw_tree:
        double *nodes
        const int64_t *offsets
        Py_ssize_t block, heights

    ctypedef struct tw_report:
        double *field[TW_FIELDS]
        Py_ssize_t pitch
        double min_rows
        bint robust

    ctypedef struct tw_regression:
        Py_ssize_t summary_size(tw_shape)
        size_t scratch_bytes(tw_shape, Py_ssize_t, bint)
        void add_rows(const tw_table *, Py_ssize_t, Py_ssize_t, double *, void *) nogil
        void merge(tw_shape, double *, double, const double *, void *) nogil
        Py_ssize_t drop_ones(tw_shape, const double *, const double *, double *, double *, void *)
        void solve(const tw_table *, const double *, const tw_report *, void *) nogil
        void grow_tree(const tw_table *, const tw_tree *, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                       void *) nogil
        void fit_windows(const tw_table *, const tw_windows *, const tw_tree *, Py_ssize_t,
                         Py_ssize_t, const tw_report *, void *) nogil


cdef const tw_regression *kernels = <const tw_regression *>find_table("regression", "float64")
cdef double one = 1
cdef enum:
    FEW_ROWS = 1024
    FEW_REGRESSORS = 15
    FEW_VALUES = 32768

FIELDS = ("coefficients", "deviations", "covariances", "pivots", "squares", "counts", "forecasts",
          "leverages")


cdef void *data(cnp.ndarray array):
    return NULL if array is None else cnp.PyArray_DATA(array)


cdef tw_column column(cnp.ndarray array, Py_ssize_t j):
    """Column j of a matrix, a vector itself, or for None a column of ones."""
    if array is None:
        return tw_column(<const char *>&one, 0)
    cdef Py_ssize_t offset = j * cnp.PyArray_STRIDE(array, 1) if array.ndim == 2 else 0
    return tw_column(<const char *>data(array) + offset, cnp.PyArray_STRIDE(array, 0))


cdef struct Range:
    double low, high


cdef Range range_of(tw_column source, Py_ssize_t rows) noexcept:
    """The least and the greatest finite value; NaN if there is none."""
    cdef double value, low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(rows):
        value = (<const double *>(source.first + i * source.stride))[0]
        if (value < low or value > high) and isfinite(value):
            low, high = min(low, value), max(high, value)
    return Range(low, high) if low <= high else Range(NAN, NAN)


cdef class Memory:
    cdef void *block
    cdef void *aligned

    def __dealloc__(self):
        PyMem_RawFree(self.block)


cdef Memory allocate(size_t size):
    cdef Memory memory = Memory.__new__(Memory)
    memory.block = PyMem_RawMalloc(size + TW_ALIGNMENT)
    if memory.block == NULL:
        raise MemoryError(f"the regression needs {size:,} bytes of scratch space")
    memory.aligned = aligned(memory.block)
    return memory


cdef Memory scratch_for(tw_shape shape, Py_ssize_t block=0, bint with_moments=False):
    return allocate(kernels.scratch_bytes(shape, block, with_moments))


cdef cnp.ndarray zeros(cnp.npy_intp count):
    return cnp.PyArray_ZEROS(1, &count, cnp.NPY_DOUBLE, 0)


cdef cnp.ndarray summarize(const tw_table *table, Py_ssize_t first, Py_ssize_t end,
                           cnp.ndarray earlier):
    cdef cnp.ndarray summary = (
        zeros(kernels.summary_size(table.shape)) if earlier is None else cnp.PyArray_Copy(earlier))
    cdef double *to = <double *>data(summary)
    cdef Memory scratch = scratch_for(table.shape)
    with nogil:
        kernels.add_rows(table, first, end, to, scratch.aligned)
    return summary


cdef class Report:
    """Arrays for what is wanted of `fits` fits: (targets or 1, entries, fits) for each field."""

    cdef tw_report report
    cdef readonly dict fields

    def __init__(self, Table table not None, names, Py_ssize_t fits, double min_rows=0,
                 bint robust=False):
        cdef Py_ssize_t k = table.regressors, m = table.targets, place
        cdef Py_ssize_t spreads = m if robust else 1
        cdef Py_ssize_t[TW_FIELDS] owners = [m, spreads, spreads, 1, m, 1, m, 1]
        cdef Py_ssize_t[TW_FIELDS] entries = [k, k, k * k, k, 3, 3, 3, 1]
        cdef cnp.npy_intp[3] shape
        self.report.pitch, self.report.min_rows, self.report.robust = fits, min_rows, robust
        self.fields = {}
        for name in names:
            place = FIELDS.index(name)
            shape = [owners[place], entries[place], fits]
            self.fields[name] = array = cnp.PyArray_EMPTY(3, shape, cnp.NPY_DOUBLE, 0)
            self.report.field[place] = <double *>data(array)


cdef class Spans:
    """The rows of each window: see tw_windows."""

    cdef tw_windows windows
    cdef tuple arrays

    def __init__(self, starts, ends, Py_ssize_t length, Py_ssize_t lag, Py_ssize_t shortest,
                 skipped, ignored):
        self.arrays = (starts, ends, skipped, ignored)
        self.windows = tw_windows(<int64_t *>data(starts), <int64_t *>data(ends), length, lag,
                                  shortest, data(skipped), data(ignored))

    def keep_moments(self, Table table not None):
        return tw_keeps_moments(table.table.shape, self.windows.length)

    def only_grow(self, Table table not None):
        return tw_only_grow(&table.table, &self.windows)


cdef class Tree:
    """Room for the summaries of aligned runs of rows: see tw_tree."""

    cdef tw_tree tree
    cdef int64_t[64] offsets
    cdef object nodes

    def __init__(self, Table table not None, Py_ssize_t block, Py_ssize_t heights):
        cdef Py_ssize_t count = 0, height
        for height in range(heights):
            self.offsets[height] = count
            count += table.rows // block >> height
        self.nodes = zeros(count * kernels.summary_size(table.table.shape))
        self.tree = tw_tree(<double *>data(self.nodes), &self.offsets[0], block, heights)


cdef class Table:
    """Chosen columns of `x` and `y`, not copied. Regressor -1 is a column of ones."""

    cdef tw_table table
    cdef Memory columns
    cdef tuple arrays
    cdef readonly Py_ssize_t rows, regressors, targets

    def __init__(self, cnp.ndarray x not None, regressors, cnp.ndarray y not None, targets,
                 Py_ssize_t levels, cnp.ndarray weights=None, double halvings=0,
                 cnp.ndarray clock=None):
        self.arrays = (x, y, weights, clock)
        self.rows, self.regressors, self.targets = len(x), len(regressors), len(targets)
        self.columns = allocate((self.regressors + self.targets) * sizeof(tw_column))
        cdef tw_column *columns = <tw_column *>self.columns.aligned
        cdef Py_ssize_t i, j
        for i, j in enumerate(regressors):
            columns[i] = column(x if j >= 0 else None, j)
        for i, j in enumerate(targets):
            columns[self.regressors + i] = column(y, j)
        self.table = tw_table(tw_shape(self.regressors, self.targets, levels), self.rows, columns,
                              column(weights, 0), <int64_t *>data(clock), halvings)

    def summarize(self, Py_ssize_t first, Py_ssize_t end, cnp.ndarray earlier=None):
        """The summary of those rows, after the rows of `earlier`."""
        return summarize(&self.table, first, end, earlier)

    def solve(self, cnp.ndarray summary not None, Report report not None):
        cdef const double *source = <double *>data(summary)
        cdef Memory scratch = scratch_for(self.table.shape)
        with nogil:
            kernels.solve(&self.table, source, &report.report, scratch.aligned)
        return report.fields

    def grow(self, Tree tree not None, Py_ssize_t height, Py_ssize_t first, Py_ssize_t end):
        cdef Memory scratch = scratch_for(self.table.shape)
        with nogil:
            kernels.grow_tree(&self.table, &tree.tree, height, first, end, scratch.aligned)

    def fit_windows(self, Spans spans not None, Tree tree not None, Report report not None,
                    Py_ssize_t first, Py_ssize_t end):
        cdef Memory scratch = scratch_for(
            self.table.shape, tree.tree.block, report.report.robust and spans.keep_moments(self))
        with nogil:
            kernels.fit_windows(&self.table, &spans.windows, &tree.tree, first, end,
                                &report.report, scratch.aligned)


def add_plain_rows(cnp.ndarray earlier, Py_ssize_t regressors, x, y, double halvings):
    """The summary of [1, x, y] after `earlier`, without the overhead of a Table.

    None unless `x` and `y` are a row and a float, or float64 arrays of a few rows and one target.
    """
    cdef double target
    cdef bint one_row = isinstance(y, float)
    if not (is_plain(x, 1) if one_row else is_plain(x, 2) and is_plain(y, 1)):
        return None
    cdef Py_ssize_t rows = 1 if one_row else len(x), axis = 0 if one_row else 1, j
    if cnp.PyArray_DIM(x, axis) != regressors or rows > FEW_ROWS or not one_row and len(y) != rows:
        return None
    cdef Memory memory = allocate((regressors + 2) * sizeof(tw_column))
    cdef tw_column *columns = <tw_column *>memory.aligned
    columns[0] = column(None, 0)
    for j in range(regressors):
        columns[j + 1] = tw_column(<const char *>data(x) + j * cnp.PyArray_STRIDE(x, axis),
                                   cnp.PyArray_STRIDE(x, 0))
    target = y if one_row else 0
    columns[regressors + 1] = tw_column(<const char *>&target, 0) if one_row else column(y, 0)
    cdef tw_table table = tw_table(tw_shape(regressors + 1, 1, 1), rows, columns, columns[0], NULL,
                                   halvings)
    return summarize(&table, 0, rows, earlier)


def plain_copies(y, x, Py_ssize_t most_columns):
    """Copies of a float64 vector, as a column, and of a matrix of as many rows; else None."""
    if not (is_plain(y, 1) and is_plain(x, 2) and len(y) == len(x)
            and 0 < cnp.PyArray_DIM(x, 1) <= most_columns):
        return None
    return matrix_copy(y, 1), matrix_copy(x, cnp.PyArray_DIM(x, 1))


cdef matrix_copy(cnp.ndarray source, cnp.npy_intp columns):
    """NumPy's own copy takes a few microseconds to find its way."""
    cdef cnp.npy_intp[2] shape = [cnp.PyArray_DIM(source, 0), columns]
    if not cnp.PyArray_ISONESEGMENT(source):
        return source.copy("K").reshape(shape[0], columns)
    copy = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, cnp.PyArray_ISFORTRAN(source))
    memcpy(data(copy), data(source), shape[0] * columns * sizeof(double))
    return copy


def plain_recursion(cnp.ndarray x not None, cnp.ndarray y not None, Py_ssize_t block,
                    Py_ssize_t glance, double safe_size):
    """Each row's forecasts (3, rows) from those before it, without the overhead of a Design.

    None unless the sample is small, and its columns are ones or vary at a safe size in the first
    `glance` rows, with no dummies in place of a constant.
    """
    cdef Py_ssize_t rows = cnp.PyArray_DIM(x, 0), k = cnp.PyArray_DIM(x, 1), levels = 0, j
    if k > FEW_REGRESSORS or rows * k > FEW_VALUES:
        return None
    cdef tw_column[FEW_REGRESSORS + 1] columns
    cdef tw_column source
    cdef Range seen
    cdef bint dummies = False
    for j in range(k + 1):
        columns[j] = source = column(x, j) if j < k else column(y, 0)
        seen = range_of(source, min(glance, rows))
        if seen.low < seen.high and 1 / safe_size < max(-seen.low, seen.high) < safe_size:
            dummies |= j < k and seen.low == 0 and seen.high == 1
            continue
        seen = range_of(source, rows)
        if levels or j == k or not seen.low == seen.high == 1:
            return None
        memmove(&columns[1], &columns[0], j * sizeof(tw_column))
        columns[0], levels = source, 1
    if dummies and not levels:
        return None
    cdef tw_table table = tw_table(tw_shape(k, 1, levels), rows, &columns[0], column(None, 0),
                                   NULL, 0)
    cdef tw_windows windows = tw_windows(NULL, NULL, rows, 1, 0, NULL, NULL)
    cdef tw_tree tree = tw_tree(NULL, NULL, block, 0)
    cdef cnp.npy_intp[2] shape = [3, rows]
    cdef cnp.ndarray steps = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef tw_report report
    memset(&report, 0, sizeof(report))
    report.field[<int>TW_FORECASTS], report.pitch = <double *>data(steps), rows
    cdef Memory scratch = scratch_for(table.shape, block)
    with nogil:
        kernels.fit_windows(&table, &windows, &tree, 0, rows, &report, scratch.aligned)
    return steps


def merge(sizes, cnp.ndarray earlier not None, double share, cnp.ndarray later not None):
    """The summary of `earlier`'s rows, their weights times `share`, and `later`'s."""
    cdef tw_shape shape = tw_shape(sizes[0], sizes[1], sizes[2])
    summary = earlier.copy()
    cdef double *to = <double *>data(summary)
    cdef const double *source = <double *>data(later)
    cdef Memory scratch = scratch_for(shape)
    with nogil:
        kernels.merge(shape, to, share, source, scratch.aligned)
    return summary


def drop_ones(Py_ssize_t regressors, Py_ssize_t targets, cnp.ndarray summary not None,
              cnp.ndarray ridge):
    """From a summary of [1, X, Y]: that of [X, Y], and X's constant column (or -1) and value."""
    cdef tw_shape shape = tw_shape(regressors + 1, targets, 1)
    cdef Memory scratch = scratch_for(shape)
    cdef double value = 1
    result = zeros(kernels.summary_size(tw_shape(regressors, targets, 0)))
    place = kernels.drop_ones(shape, <double *>data(summary), <double *>data(ridge),
                              <double *>data(result), &value, scratch.aligned)
    return result, place, value


def sort_groups(const int64_t[::1] codes, int64_t[::1] counts, int64_t[::1] places,
                int64_t[::1] floors):
    """Each row's place once sorted by code, and each place's first of the same code.

    `counts` has the rows of each code, and is used up. Returns whether any row moves.
    """
    cdef Py_ssize_t i, code, start = 0, count
    cdef bint moved = False
    with nogil:
        for code in range(counts.shape[0]):
            count, counts[code] = counts[code], start
            for i in range(start, start + count):
                floors[i] = start
            start += count
        for i in range(codes.shape[0]):
            places[i] = counts[codes[i]]
            counts[codes[i]] += 1
            moved |= places[i] != i
    return moved


def time_starts(const int64_t[::1] clock, const int64_t[::1] floors, uint64_t ticks,
                int64_t[::1] starts):
    """For each row i, the first row from floors[i] that is less than `ticks` older."""
    cdef Py_ssize_t i, start = 0
    with nogil:
        for i in range(clock.shape[0]):
            start = max(start, floors[i])
            while start < i and <uint64_t>clock[i] - <uint64_t>clock[start] >= ticks:
                start += 1
            starts[i] = start


def cusum(cnp.ndarray steps not None):
    """The running sum of the residuals whose error is finite, over their standard deviation.

    `steps` are contiguous forecasts (3, rows). The sum starts one row later for each row that
    raised the rank, which has a residual but no error.
    """
    cdef Py_ssize_t rows = cnp.PyArray_DIM(steps, 1), count = 0, diffuse = 0, i
    cdef const double *error = <double *>data(steps) + rows
    cdef const double *residual = error + rows
    cdef double total = 0, squares = 0, mean, scale
    for i in range(rows):
        if isfinite(error[i]):
            total += residual[i]
            count += 1
        else:
            diffuse += residual[i] == 0
    cdef cnp.ndarray path = zeros(rows - diffuse)
    cdef double *sums = <double *>data(path)
    mean, total = total / count, 0
    for i in range(rows):
        if isfinite(error[i]):
            total += residual[i]
            squares += (residual[i] - mean) * (residual[i] - mean)
        if i >= diffuse:
            sums[i - diffuse] = total
    scale = sqrt((count - 1) / squares) if squares > 0 else NAN
    for i in range(rows - diffuse):
        sums[i] *= scale
    return path


def ranges(cnp.ndarray x not None, Py_ssize_t rows):
    """Each column's least and greatest finite value in the first rows; NaN if it has none."""
    cdef list lows = [], highs = []
    cdef Py_ssize_t j
    cdef Range seen
    for j in range(x.shape[1]):
        seen = range_of(column(x, j), min(rows, x.shape[0]))
        lows.append(seen.low)
        highs.append(seen.high)
    return lows, highs


def all_finite(cnp.ndarray values not None):
    """For a small contiguous array, at a tenth of NumPy's overhead."""
    cdef const double *value = <double *>data(values)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(values)):
        if not isfinite(value[i]):
            return False
    return True
