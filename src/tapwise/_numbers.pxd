"""Single numbers between Python and a filter's dtype, without an array in between."""

cimport numpy as cnp
from cpython.complex cimport PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_AsDouble


cdef extern from *:
    """
    #define is_float32(value) PyArray_IsScalar(value, Float)
    #define is_complex64(value) PyArray_IsScalar(value, CFloat)
    #define is_integer(v) (PyArray_IsScalar(v, Integer) && !PyArray_IsScalar(v, Timedelta))
    """
    bint is_float32(object)
    bint is_complex64(object)
    bint is_integer(object)


cdef inline bint put_number(int typenum, value, void *to) except -1:
    """Store a Python or NumPy number as the dtype; False for anything else."""
    cdef double re, im = 0
    cdef float[2] parts
    cdef bint wide = typenum == cnp.NPY_FLOAT64 or typenum == cnp.NPY_COMPLEX128
    if isinstance(value, float):
        re = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, complex) and cnp.PyTypeNum_ISCOMPLEX(typenum):
        re, im = PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)
    elif is_float32(value):
        cnp.PyArray_ScalarAsCtype(value, parts)
        re = parts[0]
    elif is_complex64(value) and cnp.PyTypeNum_ISCOMPLEX(typenum):
        cnp.PyArray_ScalarAsCtype(value, parts)
        re, im = parts[0], parts[1]
    elif isinstance(value, int) or is_integer(value):
        re = PyFloat_AsDouble(value)
    else:
        return False
    if wide:
        (<double *>to)[0], (<double *>to)[1] = re, im
    else:
        (<float *>to)[0], (<float *>to)[1] = <float>re, <float>im
    return True


cdef inline object get_number(int typenum, const void *value):
    if typenum == cnp.NPY_FLOAT64:
        return (<const double *>value)[0]
    if typenum == cnp.NPY_FLOAT32:
        return (<const float *>value)[0]
    if typenum == cnp.NPY_COMPLEX128:
        return (<const double complex *>value)[0]
    return (<const float complex *>value)[0]
