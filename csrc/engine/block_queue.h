/* A delay line's blocks, in order. Each waits on the gains of the one before, so the work that
 * needs no gain is done ahead, in that time. A linear rule's products are found a block sooner
 * still, since it works on them beforehand.
 *
 * While `open_queue` or `move_queue` says so, a caller finds the outputs of the block at `t` under
 * its first weights, calls `resolve_queued`, and applies the gains. */
#ifndef TW_BLOCK_QUEUE_H
#define TW_BLOCK_QUEUE_H

#include "gain_state.h"
#include "lag_products.h"
#include "linear_blocks.h"

typedef struct {
    block block;
    linear_block linear;
} queued_block;

typedef struct {
    queued_block *now, *next;
    lag_sums sums;
    planar u; /* the regressor at t */
    ptrdiff_t t, end;
    bool more;          /* the next block will be learned too */
    bool linear, leaky; /* the learner's, here so that a caller can make them constants */
} block_queue;

/* Readies the block whose products were found last. False if an energy passes the ceiling. */
INLINE bool admit(learner *l, const block_queue *q, queued_block *b) {
    if (l->rule->normalised && !below_ceiling(&l->context, q->sums.peak[0]))
        return false;
    if (UNLIKELY(q->leaky))
        decay_products(l, BLOCK, &b->block);
    if (q->linear) {
        find_shares(&b->linear, l->rule, &l->context, b->block.products);
        find_influence(&b->linear, planes(b->block.products, PRODUCT_PLANE));
    }
    return true;
}

INLINE void find_products_ahead(const learner *l, block_queue *q) {
    if (q->end - q->t >= 2 * BLOCK)
        slide_lags(&q->sums, q->next->block.products, advanced(q->u, BLOCK), l->n);
}

/* For at least one block from t, whose first regressor has the products `lags`. */
INLINE bool open_queue(learner *l, block_queue *q, queued_block room[2], planar lags, ptrdiff_t t,
                       ptrdiff_t end) {
    *q = (block_queue){room, room + 1, known_lags(lags),          regressor(l->config, l->s, t),
                       t,    end,      .linear = l->rule->linear, .leaky = l->leaky};
    slide_lags(&q->sums, room->block.products, q->u, l->n);
    if (!admit(l, q, room))
        return false;
    if (q->linear)
        find_products_ahead(l, q);
    if (l->rule->uses_overlap)
        l->context.overlap = overlap_at(l, t);
    return true;
}

/* Writes the block's true outputs, and returns its gains. */
INLINE planar resolve_queued(learner *l, block_queue *q, planar outputs) {
    block *b = &q->now->block;
    const planar gains = planes(b->gains, BLOCK_PLANE);
    block_lanes y;
    UNROLLED (v, LAG_VECTORS) {
        y.vector[v] = cv_load(outputs, v * LANES);
        if (UNLIKELY(q->leaky))
            y.vector[v] =
                cv_scaled(y.vector[v], load_first(l->decay + v * LANES, MIN(BLOCK, LANES)));
    }
    if (!q->linear)
        find_products_ahead(l, q);
    q->more = q->end - q->t >= 2 * BLOCK && admit(l, q, q->next);
    if (q->linear) {
        resolve_linear(&q->now->linear, y, advanced(l->s->d, q->t), advanced(l->s->y, q->t), gains);
        return gains;
    }
    UNROLLED (v, LAG_VECTORS)
        cv_store(planes(b->outputs, BLOCK_PLANE), v * LANES, y.vector[v]);
    l->rule->resolve[BLOCK_BITS](&l->context, b, l->s, q->t);
    l->context.overlap = at(planes(b->products, PRODUCT_PLANE), product_index(BLOCK, BLOCK - 1, 1));
    return gains;
}

INLINE bool move_queue(const learner *l, block_queue *q) {
    queued_block *done = q->now;
    q->now = q->next, q->next = done;
    q->t += BLOCK, q->u = advanced(q->u, BLOCK);
    if (q->more && q->linear)
        find_products_ahead(l, q);
    return q->more;
}

#endif
