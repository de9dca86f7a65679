/* Blocks of eight, in order. Each waits on the gains of the one before, so the work that needs no
 * gain is done a block ahead, in that time. A linear rule's products are found a block sooner
 * still, since it works on them beforehand.
 *
 * While `open_queue` or `move_queue` says so, a caller finds the outputs of the block at `t` under
 * its first weights, calls `resolve_queued`, and applies the gains. */
#ifndef TW_BLOCK_QUEUE_H
#define TW_BLOCK_QUEUE_H

#include "gain_state.h"
#include "linear_blocks.h"

typedef struct {
    block block;
    linear_block linear;
} queued_block;

/* `find` fills in the products of one block after another. It returns their largest energy, or
 * that of an earlier block; or NaN, if a regressor is not finite. */
typedef struct {
    real (*find)(void *state, real *products);
    void *state;
} product_source;

typedef struct {
    queued_block *now, *next;
    ptrdiff_t t, end;
    bool linear, leaky; /* the learner's, here so that a caller can make them constants */
    real loudest;       /* of the latest products */
    bool more;          /* the next block will be learned too */
} block_queue;

/* For at least one block from t. */
INLINE block_queue new_queue(const learner *l, queued_block room[2], ptrdiff_t t, ptrdiff_t end) {
    return (block_queue){room, room + 1, t, end, l->rule->linear, l->leaky};
}

/* Readies the block of the latest products. False if it is too loud or not finite. */
INLINE bool admit(learner *l, const block_queue *q, queued_block *b) {
    if (UNLIKELY(isnan(q->loudest)) ||
        (l->rule->normalised && !below_ceiling(&l->context, q->loudest)))
        return false;
    if (UNLIKELY(q->leaky))
        decay_products(l, BLOCK, &b->block);
    if (q->linear) {
        find_shares(&b->linear, l->rule, &l->context, b->block.products);
        find_influence(&b->linear, planes(b->block.products, PRODUCT_PLANE));
    }
    return true;
}

INLINE void find_next_products(block_queue *q, product_source source) {
    if (q->end - q->t >= 2 * BLOCK)
        q->loudest = source.find(source.state, q->next->block.products);
}

INLINE bool open_queue(learner *l, block_queue *q, product_source source) {
    q->loudest = source.find(source.state, q->now->block.products);
    if (!admit(l, q, q->now))
        return false;
    if (q->linear)
        find_next_products(q, source);
    if (l->rule->uses_overlap)
        l->context.overlap = overlap_at(l, q->t);
    return true;
}

/* Writes the block's true outputs, and returns its gains. */
INLINE planar resolve_queued(learner *l, block_queue *q, product_source source, planar outputs) {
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
        find_next_products(q, source);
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

INLINE bool move_queue(block_queue *q, product_source source) {
    queued_block *done = q->now;
    q->now = q->next, q->next = done;
    q->t += BLOCK;
    if (q->more && q->linear)
        find_next_products(q, source);
    return q->more;
}

#endif
