/* Polynomial terms, evaluated straight from the signals. */
#ifndef TW_NARX_TERMS_H
#define TW_NARX_TERMS_H

#include "../learning/dense.h"
#include "api.h"

enum { TERM_BLOCK = 512 }; /* rows at a time, so that the signals stay in the L1 cache */

/* product[i] = start[i] times the first `factors` factors of a term at rows[i]. */
INLINE void multiply_factors(const double *rows, const int64_t *offsets, ptrdiff_t factors,
                             ptrdiff_t count, const double *start, double *product) {
    if (factors == 0)
        memcpy(product, start, count * sizeof(double));
    for (ptrdiff_t j = 0; j < factors; j++, start = product) {
        const double *factor = rows + offsets[j];
        ptrdiff_t i = 0;
        for (; i + LANES <= count; i += LANES)
            store(product + i, load(start + i) * load(factor + i));
        for (; i < count; i++)
            product[i] = start[i] * factor[i];
    }
}

/* Fills values[t * pitch + k - begin]. */
static void term_values(const tw_terms *terms, ptrdiff_t begin, ptrdiff_t end, double *values,
                        ptrdiff_t pitch) {
    const double *rows = terms->signals + begin;
    const ptrdiff_t others = terms->degree - 1;
    for (ptrdiff_t t = 0; t < terms->count; t++) {
        const int64_t *offsets = terms->offsets + t * terms->degree;
        multiply_factors(rows, offsets, others, end - begin, rows + offsets[others],
                         values + t * pitch);
    }
}

/* Adds each term's inner product with `vector` (end - begin) to `dots` (terms). Neighbours in the
 * list mostly differ in their last factor only, and share the product of the rest. */
static void term_dots(const tw_terms *terms, ptrdiff_t begin, ptrdiff_t end, const double *vector,
                      double *dots) {
    const ptrdiff_t degree = terms->degree, others = degree - 1;
    _Alignas(TW_ALIGNMENT) double product[TERM_BLOCK];
    for (ptrdiff_t k = begin; k < end; k += TERM_BLOCK) {
        const ptrdiff_t count = MIN(end - k, TERM_BLOCK);
        const double *rows = terms->signals + k;
        for (ptrdiff_t t = 0; t < terms->count; t++) {
            const int64_t *offsets = terms->offsets + t * degree;
            bool shared = t > 0;
            for (ptrdiff_t j = 0; shared && j < others; j++)
                shared = offsets[j] == offsets[j - degree];
            if (!shared)
                multiply_factors(rows, offsets, others, count, vector + (k - begin), product);
            dots[t] += real_dot(product, rows + offsets[others], count);
        }
    }
}

#endif
