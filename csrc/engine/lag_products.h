/* The products u[t + lag] . conj(u[t]) of a delay line's regressors, lags 0..7 in the lanes. From
 * one sample to the next they gain one term and lose one. */
#ifndef TW_LAG_PRODUCTS_H
#define TW_LAG_PRODUCTS_H

#include "gain_rule.h"

/* A sliding sum keeps the rounding error of all that has passed through it. So it starts afresh
 * after `age` samples, and when the energy falls well below its `peak` since then. */
typedef struct {
    block_lanes coming; /* of the next regressor */
    vec peak;           /* in its first lane */
    ptrdiff_t age;
    planar u; /* the next regressor */
    ptrdiff_t taps;
} lag_sums;

enum { LONGEST_SLIDE = REAL_BYTES == 4 ? 1024 : 4096, DEEPEST_FALL = REAL_BYTES == 4 ? 32 : 256 };

/* Two factors whose product, the second conjugated, is sample i's term of the lags in vector v. */
typedef struct {
    cvec later, own;
} lag_factors;

INLINE lag_factors factors_at(planar x, ptrdiff_t i, int v) {
    const lag_factors f = {cv_load(x, i + v * LANES), cv_splat(at(x, i))};
    return IS_COMPLEX ? (lag_factors){cv_once(f.later), cv_once(f.own)} : f;
}

INLINE cvec lag_term(planar x, ptrdiff_t i, int v) {
    const lag_factors f = factors_at(x, i, v);
    if (!IS_COMPLEX)
        return cv_mul(f.later, f.own);
    return (cvec){f.later.re * f.own.re + f.later.im * f.own.im,
                  f.later.im * f.own.re - f.later.re * f.own.im};
}

NOINLINE block_lanes lags_of(planar u, ptrdiff_t taps) {
    enum { CHAINS = MAX(4 / LAG_VECTORS / PLANES, 1) };
    block_lanes sum[CHAINS] = {0};
    ptrdiff_t i = 0;
    for (; i + CHAINS <= taps; i += CHAINS)
        UNROLLED (k, CHAINS)
            UNROLLED (v, LAG_VECTORS)
                sum[k].vector[v] = cv_add(sum[k].vector[v], lag_term(u, i + k, v));
    UNROLLED (v, LAG_VECTORS) {
        for (ptrdiff_t j = i; j < taps; j++)
            sum[0].vector[v] = cv_add(sum[0].vector[v], lag_term(u, j, v));
        UNROLLED (k, CHAINS - 1)
            sum[0].vector[v] = cv_add(sum[0].vector[v], sum[k + 1].vector[v]);
    }
    return sum[0];
}

INLINE lag_sums known_lags(planar lags, planar u, ptrdiff_t taps) {
    lag_sums sums = {.age = BLOCK, .u = u, .taps = taps};
    UNROLLED (v, LAG_VECTORS)
        sums.coming.vector[v] = cv_load(lags, v * LANES);
    return sums;
}

INLINE void store_lags(real *products, ptrdiff_t t, block_lanes row) {
    UNROLLED (v, LAG_VECTORS)
        cv_store(planes(products, PRODUCT_PLANE), t * LAG_PITCH + v * LANES, row.vector[v]);
}

/* Takes one block's products directly. Returns the largest energy, in its first lane. */
NOINLINE vec renew_block(real *products, planar u, ptrdiff_t taps) {
    vec peak = splat(0);
    for (int j = 0; j < BLOCK; j++) {
        const block_lanes row = lags_of(advanced(u, j), taps);
        store_lags(products, j, row);
        peak = vmax(row.vector[0].re, peak);
    }
    return peak;
}

/* A product_source: fills a row of `products` for each of the next block's regressors. */
INLINE real slide_lags(void *state, real *products) {
    lag_sums *sums = state;
    const planar u = sums->u;
    const ptrdiff_t taps = sums->taps;
    if (UNLIKELY(!sums->age))
        sums->coming = lags_of(u, taps), sums->peak = splat(0);
    const planar entering = advanced(u, taps);
    block_lanes row = sums->coming;
    vec low = row.vector[0].re, high = sums->peak;
    UNROLLED (j, BLOCK) {
        store_lags(products, j, row);
        low = vmin(low, row.vector[0].re);
        high = vmax(high, row.vector[0].re);
        UNROLLED (v, LAG_VECTORS) {
            const lag_factors lost = factors_at(u, j, v);
            row.vector[v] = cv_add(row.vector[v], cv_mul_sub(lag_term(entering, j, v), lost.later,
                                                             cv_conjugate(lost.own)));
        }
    }
    *sums =
        (lag_sums){row, high, (sums->age + BLOCK) & (LONGEST_SLIDE - 1), advanced(u, BLOCK), taps};
    if (UNLIKELY(!(low[0] >= high[0] * (real)(1.0 / DEEPEST_FALL)))) {
        sums->peak = renew_block(products, u, taps);
        sums->age = 0;
    }
    return sums->peak[0];
}

#endif
