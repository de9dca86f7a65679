/* The dtype's own numbers, real or complex, so that an algorithm is written once for both.
 * In a real build every imaginary part is the constant zero, and the compiler drops it. */
#ifndef TW_SCALAR_H
#define TW_SCALAR_H

#include "simd.h"

#define PLANES (1 + IS_COMPLEX)

typedef struct {
    real re, im;
} scalar;

typedef struct {
    vec re, im;
} cvec;

/* An array of scalars as two planes. A real build never follows `im`. */
typedef struct {
    real *re, *im;
} planar;

/* The same arithmetic on `scalar` (add, sub, ...) and on `cvec` (cv_add, cv_sub, ...). */
#define ARITHMETIC(T, R, add, sub, scaled, conjugate, abs2, mul_add, mul_sub, mul)                 \
    INLINE T add(T a, T b) { return (T){a.re + b.re, IS_COMPLEX ? a.im + b.im : (R){0}}; }         \
    INLINE T sub(T a, T b) { return (T){a.re - b.re, IS_COMPLEX ? a.im - b.im : (R){0}}; }         \
    INLINE T scaled(T a, R k) { return (T){a.re * k, IS_COMPLEX ? a.im * k : (R){0}}; }            \
    INLINE T conjugate(T a) { return (T){a.re, IS_COMPLEX ? -a.im : (R){0}}; }                     \
    INLINE R abs2(T a) { return IS_COMPLEX ? a.re * a.re + a.im * a.im : a.re * a.re; }            \
    INLINE T mul_add(T c, T a, T b) {                                                              \
        if (!IS_COMPLEX)                                                                           \
            return (T){c.re + a.re * b.re, (R){0}};                                                \
        return (T){c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};            \
    }                                                                                              \
    INLINE T mul_sub(T c, T a, T b) {                                                              \
        if (!IS_COMPLEX)                                                                           \
            return (T){c.re - a.re * b.re, (R){0}};                                                \
        return (T){c.re - a.re * b.re + a.im * b.im, c.im - a.re * b.im - a.im * b.re};            \
    }                                                                                              \
    INLINE T mul(T a, T b) {                                                                       \
        if (!IS_COMPLEX)                                                                           \
            return (T){a.re * b.re, (R){0}};                                                       \
        return (T){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};                          \
    }

ARITHMETIC(scalar, real, add, sub, scaled, conjugate, abs2, mul_add, mul_sub, mul)
ARITHMETIC(cvec, vec, cv_add, cv_sub, cv_scaled, cv_conjugate, cv_abs2, cv_mul_add, cv_mul_sub,
           cv_mul)

#define ZERO ((scalar){0, 0})
#define CV_ZERO ((cvec){{0}, {0}})

INLINE scalar from_real(real a) { return (scalar){a, 0}; }
INLINE real magnitude(scalar a) { return IS_COMPLEX ? MATH(sqrt)(abs2(a)) : MATH(fabs)(a.re); }
INLINE bool is_finite(scalar a) { return isfinite(a.re) && (!IS_COMPLEX || isfinite(a.im)); }

/* The squared magnitude, where that of a float32 could overflow. */
INLINE double wide_abs2(scalar a) {
    return IS_COMPLEX ? (double)a.re * a.re + (double)a.im * a.im : (double)a.re * a.re;
}

INLINE cvec cv_splat(scalar a) { return (cvec){splat(a.re), splat(IS_COMPLEX ? a.im : 0)}; }
INLINE cvec cv_once(cvec a) { return (cvec){once(a.re), IS_COMPLEX ? once(a.im) : a.im}; }
INLINE cvec cv_keep(mask where, cvec a) { return (cvec){keep(where, a.re), keep(where, a.im)}; }
INLINE scalar cv_lane(cvec a, int l) { return (scalar){a.re[l], IS_COMPLEX ? a.im[l] : 0}; }
INLINE scalar cv_sum(cvec a) { return (scalar){sum_lanes(a.re), IS_COMPLEX ? sum_lanes(a.im) : 0}; }

INLINE cvec cv_shifted_up(cvec before, cvec a) {
    return (cvec){shifted_up(before.re, a.re, 1), shifted_up(before.im, a.im, 1)};
}
INLINE cvec cv_sum_before(cvec a) {
    return (cvec){sum_before(a.re), IS_COMPLEX ? sum_before(a.im) : splat(0)};
}

/* As sum_each. */
INLINE cvec cv_sum_each(const cvec *v, int count) {
    vec re[LANES], im[LANES];
    UNROLLED (i, count)
        re[i] = v[i].re, im[i] = v[i].im;
    return (cvec){sum_each(re, count), IS_COMPLEX ? sum_each(im, count) : splat(0)};
}

/* The planes that start at `re` and `distance` reals after it. */
INLINE planar planes(real *re, ptrdiff_t distance) {
    return (planar){re, IS_COMPLEX ? re + distance : re};
}
INLINE planar advanced(planar a, ptrdiff_t i) {
    return (planar){a.re + i, IS_COMPLEX ? a.im + i : a.re + i};
}
INLINE real *plane(planar a, int which) { return which ? a.im : a.re; }

INLINE scalar at(planar a, ptrdiff_t i) { return (scalar){a.re[i], IS_COMPLEX ? a.im[i] : 0}; }
INLINE void put(planar a, ptrdiff_t i, scalar value) {
    a.re[i] = value.re;
    if (IS_COMPLEX)
        a.im[i] = value.im;
}
INLINE cvec cv_load(planar a, ptrdiff_t i) {
    return (cvec){load(a.re + i), IS_COMPLEX ? load(a.im + i) : splat(0)};
}
INLINE cvec cv_load_first(planar a, ptrdiff_t i, ptrdiff_t count) {
    return (cvec){load_first(a.re + i, count), IS_COMPLEX ? load_first(a.im + i, count) : splat(0)};
}
INLINE void cv_store(planar a, ptrdiff_t i, cvec value) {
    store(a.re + i, value.re);
    if (IS_COMPLEX)
        store(a.im + i, value.im);
}

/* Arrays as NumPy holds them: real and imaginary parts side by side. */
INLINE scalar packed_at(const real *a, ptrdiff_t i) {
    return (scalar){a[PLANES * i], IS_COMPLEX ? a[PLANES * i + 1] : 0};
}
INLINE void packed_put(real *a, ptrdiff_t i, scalar value) {
    a[PLANES * i] = value.re;
    if (IS_COMPLEX)
        a[PLANES * i + 1] = value.im;
}
INLINE cvec packed_load(const real *a, ptrdiff_t i) {
    if (!IS_COMPLEX)
        return (cvec){load(a + i), splat(0)};
    const vec low = load(a + 2 * i), high = load(a + 2 * i + LANES);
    return (cvec){even_lanes(low, high), odd_lanes(low, high)};
}
/* Loads the first `count` (1..LANES) lanes; the rest are zero. */
INLINE cvec packed_load_first(const real *a, ptrdiff_t i, ptrdiff_t count) {
    if (!IS_COMPLEX)
        return (cvec){load_first(a + i, count), splat(0)};
    const vec low = load_first(a + 2 * i, MIN(2 * count, LANES));
    const vec high = load_first(a + 2 * i + LANES, MAX(2 * count - LANES, 0));
    return (cvec){even_lanes(low, high), odd_lanes(low, high)};
}
/* Stores the first `count` (1..LANES) lanes. */
INLINE void packed_store(real *a, ptrdiff_t i, cvec value, ptrdiff_t count) {
    UNROLLED (half, PLANES) {
        const vec v = !IS_COMPLEX ? value.re
                      : half      ? zip_high(value.re, value.im)
                                  : zip_low(value.re, value.im);
        const ptrdiff_t reals = PLANES * count - half * LANES;
        if (reals >= LANES)
            store(a + PLANES * i + half * LANES, v);
        else if (reals > 0)
            store_first(a + PLANES * i + half * LANES, v, reals);
    }
}

#endif
