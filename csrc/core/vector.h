/* Operations on planar arrays of any length and alignment. */
#ifndef TW_VECTOR_H
#define TW_VECTOR_H

#include "scalar.h"

/* The arrays may overlap. */
INLINE void copy(planar to, planar from, ptrdiff_t count) {
    UNROLLED (p, PLANES)
        memmove(plane(to, p), plane(from, p), count * sizeof(real));
}

INLINE void clear(planar a, ptrdiff_t count) {
    UNROLLED (p, PLANES)
        memset(plane(a, p), 0, count * sizeof(real));
}

/* Lanes that add up to the sum of a[i] * b[i], or of a[i] * conj(b[i]). */
INLINE cvec lane_products(planar a, planar b, ptrdiff_t count, bool conjugated) {
    enum { CHAINS = 4 / PLANES };
    cvec sum[CHAINS] = {0};
    ptrdiff_t i = 0;
    if (count >= CHAINS * LANES) {
        for (; i + CHAINS * LANES <= count; i += CHAINS * LANES)
            UNROLLED (k, CHAINS) {
                const cvec v = cv_load(b, i + k * LANES);
                sum[k] =
                    cv_mul_add(sum[k], cv_load(a, i + k * LANES), conjugated ? cv_conjugate(v) : v);
            }
        UNROLLED (k, CHAINS - 1)
            sum[0] = cv_add(sum[0], sum[k + 1]);
    }
    for (; i + LANES <= count; i += LANES) {
        const cvec v = cv_load(b, i);
        sum[0] = cv_mul_add(sum[0], cv_load(a, i), conjugated ? cv_conjugate(v) : v);
    }
    if (i < count) {
        const cvec v = cv_load_first(b, i, count - i);
        sum[0] =
            cv_mul_add(sum[0], cv_load_first(a, i, count - i), conjugated ? cv_conjugate(v) : v);
    }
    return sum[0];
}

INLINE scalar dot(planar a, planar b, ptrdiff_t count) {
    return cv_sum(lane_products(a, b, count, false));
}

INLINE scalar dot_conjugate(planar a, planar b, ptrdiff_t count) {
    return cv_sum(lane_products(a, b, count, true));
}

INLINE real energy_of(planar a, ptrdiff_t count) { return dot_conjugate(a, a, count).re; }

/* w = decay * w + gain * conj(x). `w` is padded to whole vectors. */
INLINE void nudge(planar w, real decay, scalar gain, planar x, ptrdiff_t count) {
    const cvec g = cv_splat(gain);
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES)
        cv_store(
            w, i,
            cv_mul_add(cv_scaled(cv_load(w, i), splat(decay)), g, cv_conjugate(cv_load(x, i))));
    if (i < count)
        cv_store(w, i,
                 cv_mul_add(cv_scaled(cv_load(w, i), splat(decay)), g,
                            cv_conjugate(cv_load_first(x, i, count - i))));
}

INLINE bool reals_finite(const real *a, ptrdiff_t count) {
    vec poison = splat(0), second = splat(0); /* 0 * inf and 0 * NaN are NaN */
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        poison += load(a + i) * 0;
        second += load(a + i + LANES) * 0;
    }
    for (; i < count; i += LANES)
        poison += load_first(a + i, MIN(count - i, LANES)) * 0;
    poison += second;
    return !any_lane((mask)(poison != poison));
}

INLINE bool all_finite(planar a, ptrdiff_t count) {
    return reals_finite(a.re, count) && (!IS_COMPLEX || reals_finite(a.im, count));
}

#endif
