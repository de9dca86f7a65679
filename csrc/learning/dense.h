/* Products of real vectors and small matrices. A matrix's rows lie `pitch` apart and, like the
 * vectors that meet them, are padded with zeros to whole SIMD vectors. */
#ifndef TW_DENSE_H
#define TW_DENSE_H

#include "../core/arena.h"
#include "../core/vector.h"

enum { PANEL = MIN(LANES, 4) }; /* rows that share one pass over a vector */

/* Needs no padding. */
INLINE real real_dot(const real *a, const real *b, ptrdiff_t count) {
    return dot(planes((real *)a, 0), planes((real *)b, 0), count).re;
}

INLINE void store_sums(real *to, vec sums[PANEL]) {
    const vec total = sum_each(sums, PANEL);
    memcpy(to, &total, PANEL * sizeof(real));
}

/* product = matrix x. Rounds `rows` up to whole panels. */
static inline void multiply(const real *matrix, ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t pitch,
                            const real *x, real *product) {
    for (ptrdiff_t i = 0; i < rows; i += PANEL) {
        vec sums[PANEL] = {0};
        for (ptrdiff_t j = 0; j < columns; j += LANES)
            UNROLLED (r, PANEL)
                sums[r] += load(matrix + (i + r) * pitch + j) * load(x + j);
        store_sums(product + i, sums);
    }
}

/* total -= matrix' x. Rounds `rows` up to whole panels. */
static inline void subtract_rows(const real *matrix, ptrdiff_t rows, ptrdiff_t columns,
                                 ptrdiff_t pitch, const real *x, real *total) {
    for (ptrdiff_t i = 0; i < rows; i += PANEL) {
        vec shares[PANEL];
        UNROLLED (r, PANEL)
            shares[r] = splat(x[i + r]);
        for (ptrdiff_t j = 0; j < columns; j += LANES) {
            vec rest = load(total + j);
            UNROLLED (r, PANEL)
                rest -= shares[r] * load(matrix + (i + r) * pitch + j);
            store(total + j, rest);
        }
    }
}

/* y += gain x */
INLINE void add_scaled(real *y, real gain, const real *x, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < count; j += LANES)
        store(y + j, load(y + j) + gain * load(x + j));
}

INLINE void rescale(real *x, real gain, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < count; j += LANES)
        store(x + j, gain * load(x + j));
}

#endif
