/* Block-exact learning on any regressors, whose mutual products are taken directly. */
#ifndef TW_ROW_BLOCKS_H
#define TW_ROW_BLOCKS_H

#include "gain_state.h"

enum { MOST_ROWS = 4, MOST_PRODUCTS = MOST_ROWS * (MOST_ROWS + 1) / 2 };

/* Stores the sum over the lanes of each of `count` vectors. */
INLINE void store_sums(planar to, const cvec *v, const int count) {
    UNROLLED (group, (count + LANES - 1) / LANES) {
        const int left = MIN(count - group * LANES, LANES);
        const int width = left > 8 ? 16 : left > 4 ? 8 : left > 2 ? 4 : left;
        cvec some[LANES];
        UNROLLED (i, width)
            some[i] = i < left ? v[group * LANES + i] : CV_ZERO;
        cv_store(to, group * LANES, cv_sum_each(some, width));
    }
}

/* The vector of a row at i; only `count` lanes of it, unless it is `whole`. */
INLINE cvec row_vector(planar row, ptrdiff_t i, bool whole, ptrdiff_t count) {
    return whole ? cv_load(row, i) : cv_load_first(row, i, count);
}

INLINE void add_products(cvec *outputs, cvec *products, const int size, planar w, planar first,
                         ptrdiff_t pitch, ptrdiff_t i, bool whole, ptrdiff_t count) {
    cvec u[MOST_ROWS];
    UNROLLED (m, size) {
        u[m] = row_vector(first, m * pitch + i, whole, count);
        outputs[m] = cv_mul_add(outputs[m], cv_load(w, i), u[m]);
        UNROLLED (j, size) {
            cvec *sum = &products[product_index(size, j, m - j)];
            if (j < m)
                *sum = cv_mul_add(*sum, u[m], cv_conjugate(u[j]));
            else if (j == m)
                sum->re = cv_mul_add(*sum, u[m], cv_conjugate(u[m])).re;
        }
    }
}

/* `trace`, if given, gets the weights that each row finds. */
INLINE void add_updates(const cvec *gains, const int size, planar w, planar first, ptrdiff_t pitch,
                        ptrdiff_t i, bool whole, ptrdiff_t count, real *trace,
                        ptrdiff_t trace_pitch) {
    cvec sum = cv_load(w, i);
    UNROLLED (m, size) {
        if (whole) /* wide rows wait on memory, which would be idle during this pass */
            __builtin_prefetch(
                (const void *)((uintptr_t)(first.re + i) + (size + m) * pitch * sizeof(real)));
        if (trace)
            packed_store(trace + m * trace_pitch, i, sum, whole ? LANES : count);
        sum =
            cv_mul_add(sum, gains[m], cv_conjugate(row_vector(first, m * pitch + i, whole, count)));
    }
    cv_store(w, i, sum);
}

/* Leakage and the traces of delay lines need the weights after each sample. */
NOINLINE void update_singly(const learner *l, const block *b, ptrdiff_t t, int size) {
    for (int m = 0; m < size; m++) {
        trace_weights(l->config, l->state.w, l->s, t + m);
        nudge(l->state.w, l->leaky ? l->decay[1] : 1, at(planes((real *)b->gains, BLOCK_PLANE), m),
              regressor(l->config, l->s, t + m), l->n);
    }
}

/* Learns blocks of 2^bits samples from t, while they fit and the rule goes on. Returns how far. */
INLINE ptrdiff_t learn_row_blocks(learner *l, ptrdiff_t t, ptrdiff_t end, const int bits) {
    const int size = 1 << bits;
    const stretch *s = l->s;
    const ptrdiff_t pitch = s->pitch, whole = l->n & -LANES, rest = l->n - whole;
    const planar w = l->state.w;
    const bool singly = l->leaky || (s->trace && l->config->taps > 1);
    for (; t + size <= end; t += size) {
        const planar first = regressor(l->config, s, t);
        cvec outputs[MOST_ROWS] = {0}, products[MOST_PRODUCTS] = {0}, gains[MOST_ROWS];
        for (ptrdiff_t i = 0; i < whole; i += LANES)
            add_products(outputs, products, size, w, first, pitch, i, true, 0);
        if (rest)
            add_products(outputs, products, size, w, first, pitch, whole, false, rest);
        block b;
        store_sums(planes(b.outputs, BLOCK_PLANE), outputs, size);
        store_sums(planes(b.products, PRODUCT_PLANE), products, size * (size + 1) / 2);
        if (s->screened && !reals_finite(b.outputs, MAX(size, LANES)))
            break;
        if (!resolve(l, bits, &b, t))
            break;

        if (UNLIKELY(singly)) {
            update_singly(l, &b, t, size);
            continue;
        }
        UNROLLED (m, size)
            gains[m] = cv_splat(at(planes(b.gains, BLOCK_PLANE), m));
        real *trace = s->trace ? s->trace + t * s->trace_pitch : NULL;
        if (trace)
            for (ptrdiff_t i = 0; i < whole; i += LANES)
                add_updates(gains, size, w, first, pitch, i, true, 0, trace, s->trace_pitch);
        else
            for (ptrdiff_t i = 0; i < whole; i += LANES)
                add_updates(gains, size, w, first, pitch, i, true, 0, NULL, 0);
        if (rest)
            add_updates(gains, size, w, first, pitch, whole, false, rest, trace, s->trace_pitch);
    }
    return t;
}

/* Longer blocks hide more latency but cost more products, which tells on wide rows. */
NOINLINE ptrdiff_t learn_rows(learner *l, ptrdiff_t t, ptrdiff_t end) {
    if (l->n <= (REGISTERS == 32 ? (IS_COMPLEX ? 4 : 24) : IS_COMPLEX ? 1 : 12) * LANES)
        t = learn_row_blocks(l, t, end, 2);
    t = learn_row_blocks(l, t, end, 1);
    return learn_row_blocks(l, t, end, 0);
}

#endif
