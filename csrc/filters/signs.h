/* Signs, for the sign rules. That of a complex number is taken part by part; that of zero is zero.
 */
#ifndef TW_SIGNS_H
#define TW_SIGNS_H

#include "../core/scalar.h"

INLINE real signed_as(real size, real a) { return a != 0 ? MATH(copysign)(1, a) * size : 0; }

INLINE scalar times_sign(real size, scalar a) {
    return (scalar){signed_as(size, a.re), IS_COMPLEX ? signed_as(size, a.im) : 0};
}

INLINE vec vsign(vec a) {
    return keep((mask)(a != 0), (vec)(((mask)a & (mask)splat((real)-0.0)) | (mask)splat(1)));
}

INLINE cvec cv_sign(cvec a) { return (cvec){vsign(a.re), IS_COMPLEX ? vsign(a.im) : splat(0)}; }

#endif
