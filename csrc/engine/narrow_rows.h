/* LMS and NLMS on real rows of a vector or two. The products of eight such rows take less time than
 * blocks of four spend in waiting for each other. */
#ifndef TW_NARROW_ROWS_H
#define TW_NARROW_ROWS_H

#include "block_queue.h"
#include "row_blocks.h"

enum { NARROW_VECTORS = 2 };

typedef struct {
    block_rows rows;
    int vectors;
} narrow_source;

typedef struct {
    cvec vector[NARROW_VECTORS];
} narrow_row;

INLINE narrow_row row_of(narrow_source s, int m) {
    narrow_row row;
    UNROLLED (v, s.vectors)
        row.vector[v] = row_vector(s.rows, m, v * LANES, v < s.vectors - 1);
    return row;
}

/* Lanes that add up to a . b. */
INLINE cvec narrow_product(narrow_row a, narrow_row b, int vectors) {
    cvec sum = cv_mul(a.vector[0], b.vector[0]);
    UNROLLED (v, vectors - 1)
        sum = cv_mul_add(sum, a.vector[v + 1], b.vector[v + 1]);
    return sum;
}

/* A product_source. */
INLINE real find_row_products(void *state, real *products) {
    narrow_source *s = state;
    narrow_row u[BLOCK];
    vec peak = splat(0), poison = splat(0);
    UNROLLED (m, BLOCK)
        u[m] = row_of(*s, m);
    UNROLLED (j, BLOCK) {
        cvec sums[BLOCK];
        UNROLLED (lag, BLOCK - j)
            sums[lag] = narrow_product(u[j], u[j + lag], s->vectors);
        store_sums(planes(products + j * LAG_PITCH, 0), sums, BLOCK - j);
        const vec energy = load(products + j * LAG_PITCH);
        peak = vmax(peak, energy), poison += energy;
    }
    s->rows.first = advanced(s->rows.first, BLOCK * s->rows.pitch);
    return peak[0] + 0 * poison[0];
}

INLINE ptrdiff_t learn_narrow(learner *l, ptrdiff_t t, ptrdiff_t end, const int vectors) {
    const stretch *s = l->s;
    const planar w = l->state.w;
    narrow_source now = {{regressor(l->config, s, t), s->pitch, l->n - (vectors - 1) * LANES,
                          BLOCK},
                         vectors},
                  ahead = now;
    const product_source source = {find_row_products, &ahead};
    queued_block room[2];
    block_queue q = new_queue(l, room, t, end);
    q.linear = true, q.leaky = false;
    if (!open_queue(l, &q, source))
        return t;
    do {
        narrow_row weights;
        cvec sums[BLOCK], gains[BLOCK];
        real values[BLOCK_PLANE];
        UNROLLED (v, vectors)
            weights.vector[v] = cv_load(w, v * LANES);
        UNROLLED (m, BLOCK)
            sums[m] = narrow_product(weights, row_of(now, m), vectors);
        store_sums(planes(values, 0), sums, BLOCK);
        const planar found = resolve_queued(l, &q, source, planes(values, 0));
        UNROLLED (m, BLOCK)
            gains[m] = cv_splat(at(found, m));
        real *trace = s->trace ? s->trace + q.t * s->trace_pitch : NULL;
        UNROLLED (v, vectors)
            add_updates(gains, w, now.rows, v * LANES, v < vectors - 1, trace, s->trace_pitch);
        now.rows.first = advanced(now.rows.first, BLOCK * s->pitch);
    } while (move_queue(&q, source));
    return q.t;
}

/* Learns whole blocks from t, if the rows suit it, and while the rule goes on. Returns how far. */
NOINLINE ptrdiff_t learn_narrow_rows(learner *l, ptrdiff_t t, ptrdiff_t end) {
    if (IS_COMPLEX || LANES < BLOCK || !l->rule->linear || updates_singly(l))
        return t;
    UNROLLED (i, NARROW_VECTORS)
        if (padded(l->n) == (i + 1) * LANES)
            t = learn_narrow(l, t, end, i + 1);
    return t;
}

#endif
