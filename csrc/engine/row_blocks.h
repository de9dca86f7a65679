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
            some[i] = v[group * LANES + MIN(i, left - 1)];
        cv_store(to, group * LANES, cv_sum_each(some, width));
    }
}

/* A block's rows: whole vectors, then `rest` more values. */
typedef struct {
    planar first;
    ptrdiff_t pitch, rest;
    int size;
    bool packed;
} block_rows;

INLINE cvec row_vector(block_rows r, int m, ptrdiff_t i, bool whole) {
    const planar row = advanced(r.first, m * r.pitch);
    if (r.packed)
        return whole ? packed_load(row.re, i) : packed_load_first(row.re, i, r.rest);
    return whole ? cv_load(row, i) : cv_load_first(row, i, r.rest);
}

INLINE void add_products(cvec *outputs, cvec *products, planar w, block_rows r, ptrdiff_t i,
                         bool whole) {
    cvec u[MOST_ROWS];
    UNROLLED (m, r.size) {
        u[m] = row_vector(r, m, i, whole);
        outputs[m] = cv_mul_add(outputs[m], cv_load(w, i), u[m]);
        UNROLLED (j, r.size) {
            cvec *sum = &products[product_index(r.size, j, m - j)];
            if (j < m)
                *sum = cv_mul_add(*sum, u[m], cv_conjugate(u[j]));
            else if (j == m)
                sum->re = cv_mul_add(*sum, u[m], cv_conjugate(u[m])).re;
        }
    }
}

/* A block of one row. Alternate vectors go to separate sums, so as not to wait on each other. */
INLINE void measure_row(block *b, planar w, planar u, ptrdiff_t n) {
    const block_rows r = {u, 0, n % LANES, 1, false};
    cvec output[2] = {0}, energy[2] = {0};
    ptrdiff_t i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES)
        UNROLLED (k, 2)
            add_products(output + k, energy + k, w, r, i + k * LANES, true);
    if (i + LANES <= n)
        add_products(output, energy, w, r, i, true);
    if (r.rest)
        add_products(output + 1, energy + 1, w, r, n - r.rest, false);
    put(planes(b->outputs, BLOCK_PLANE), 0, cv_sum(cv_add(output[0], output[1])));
    b->products[0] = sum_lanes(energy[0].re + energy[1].re);
}

/* Rows come from memory, which would otherwise be idle during the updates. */
INLINE void prefetch_rows(block_rows r, int m, ptrdiff_t i) {
    enum { LEAST_AHEAD = 3072 / REAL_BYTES };
    const ptrdiff_t ahead =
        MAX(r.size * r.pitch, LEAST_AHEAD) + m * r.pitch + (r.packed ? 2 * i : i);
    UNROLLED (half, 1 + r.packed)
        __builtin_prefetch((void *)((uintptr_t)r.first.re + (ahead + half * LANES) * sizeof(real)));
}

/* `trace`, if given, gets the weights that each row finds. */
INLINE void add_updates(const cvec *gains, planar w, block_rows r, ptrdiff_t i, bool whole,
                        real *trace, ptrdiff_t trace_pitch) {
    const int early = trace ? r.size : MIN(r.size, MOST_ROWS); /* the rest make a second chain */
    cvec sum = cv_load(w, i), late = CV_ZERO;
    UNROLLED (m, r.size) {
        const cvec u = cv_conjugate(row_vector(r, m, i, whole));
        prefetch_rows(r, m, i);
        if (trace)
            packed_store(trace + m * trace_pitch, i, sum, whole ? LANES : r.rest);
        if (m < early)
            sum = cv_mul_add(sum, gains[m], u);
        else
            late = cv_mul_add(late, gains[m], u);
    }
    cv_store(w, i, early < r.size ? cv_add(sum, late) : sum);
}

/* Leakage and the traces of delay lines need the weights after each sample. */
INLINE bool updates_singly(const learner *l) {
    return l->leaky || (l->s->trace && l->config->taps > 1);
}

NOINLINE void update_singly(const learner *l, const block *b, ptrdiff_t t, int size) {
    for (int m = 0; m < size; m++) {
        trace_weights(l->config, l->state.w, l->s, t + m);
        nudge(l->state.w, l->leaky ? l->decay[1] : 1, at(planes((real *)b->gains, BLOCK_PLANE), m),
              planar_regressor(l, t + m), l->n);
    }
}

/* Finds the gains and outputs of the block of 2^bits samples at t; see `resolver`. */
INLINE bool resolve(learner *l, int bits, block *b, ptrdiff_t t) {
    if (l->rule->uses_overlap)
        l->context.overlap = overlap_at(l, t);
    if (bits && UNLIKELY(l->leaky)) {
        const planar outputs = planes(b->outputs, BLOCK_PLANE);
        for (int j = 0; j < 1 << bits; j++)
            put(outputs, j, scaled(at(outputs, j), l->decay[j]));
        decay_products(l, 1 << bits, b);
    }
    return l->rule->resolve[bits](&l->context, b, l->s, t);
}

/* Learns blocks of 2^bits samples from t, while they fit and the rule goes on. Returns how far. */
INLINE ptrdiff_t learn_row_blocks(learner *l, ptrdiff_t t, ptrdiff_t end, const int bits,
                                  const bool packed) {
    const int size = 1 << bits;
    const stretch *s = l->s;
    const ptrdiff_t whole = l->n & -LANES, rest = l->n - whole;
    const planar w = l->state.w;
    const bool singly = updates_singly(l);
    for (; t + size <= end; t += size) {
        const block_rows r = {regressor(l->config, s, t), s->pitch, rest, size, packed};
        cvec outputs[MOST_ROWS] = {0}, products[MOST_PRODUCTS] = {0}, gains[MOST_ROWS];
        for (ptrdiff_t i = 0; i < whole; i += LANES)
            add_products(outputs, products, w, r, i, true);
        if (rest)
            add_products(outputs, products, w, r, whole, false);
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
                add_updates(gains, w, r, i, true, trace, s->trace_pitch);
        else
            for (ptrdiff_t i = 0; i < whole; i += LANES)
                add_updates(gains, w, r, i, true, NULL, 0);
        if (rest)
            add_updates(gains, w, r, whole, false, trace, s->trace_pitch);
    }
    return t;
}

/* Longer blocks hide more latency but cost more products, which tells on wide rows. */
INLINE ptrdiff_t learn_in_blocks(learner *l, ptrdiff_t t, ptrdiff_t end, const bool packed) {
    if (l->n <= (REGISTERS == 32 ? (IS_COMPLEX ? 4 : 24) : IS_COMPLEX ? 1 : 12) * LANES)
        t = learn_row_blocks(l, t, end, 2, packed);
    t = learn_row_blocks(l, t, end, 1, packed);
    return learn_row_blocks(l, t, end, 0, packed);
}

NOINLINE ptrdiff_t learn_rows(learner *l, ptrdiff_t t, ptrdiff_t end) {
    return row_spacing(l->s) == 2 ? learn_in_blocks(l, t, end, true)
                                  : learn_in_blocks(l, t, end, false);
}

#endif
