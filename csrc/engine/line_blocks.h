/* Block-exact learning on one delay line. */
#ifndef TW_LINE_BLOCKS_H
#define TW_LINE_BLOCKS_H

#include "block_queue.h"
#include "lag_products.h"
#include "sections.h"

/* Loops this short cost more than their work, so each such depth has code of its own. */
enum { UNROLLED_DEPTH = 4 };

/* Samples after which X goes back to the start of its buffer. */
INLINE ptrdiff_t chunk_length(ptrdiff_t depth) { return MAX(64, padded(depth) / BLOCK * BLOCK); }

typedef struct {
    sections W, X, first;
} line_scratch;

INLINE line_scratch take_line_scratch(ptrdiff_t taps, arena *memory) {
    const ptrdiff_t depth = padded(taps) / LANES;
    line_scratch s;
    s.W = take_sections(memory, depth);
    s.X = take_sections(memory, depth + chunk_length(depth) + BLOCK);
    s.first = take_sections(memory, depth);
    return s;
}

NOINLINE void decay_block(const learner *l, planar gains, sections W, ptrdiff_t depth) {
    for (int p = 0; p < PLANES; p++) {
        for (ptrdiff_t j = 0; j < depth; j++)
            (p ? W.im : W.re)[j] *= l->decay[BLOCK];
        for (int m = 0; m < BLOCK; m++)
            plane(gains, p)[m] *= l->decay[BLOCK - 1 - m];
    }
}

/* The first regressor's products are the outputs of a filter with its conjugate for weights. */
NOINLINE void first_lags(planar lags, line_scratch work, ptrdiff_t depth, ptrdiff_t taps) {
    for (ptrdiff_t j = 0; j < depth; j++) {
        const mask live = live_taps(j, depth, taps) > 0;
        work.first.im[j] = keep(live, -work.X.im[j]);
        work.first.re[j] = keep(live, work.X.re[j]);
    }
    filter_sections(lags, work.first, work.X, depth);
}

INLINE void learn_sections(learner *l, line_scratch work, block_queue *shared, lag_sums sums,
                           planar u, const ptrdiff_t depth, const bool linear, const bool leaky) {
    const ptrdiff_t taps = l->n, chunk = chunk_length(depth), ready = depth + BLOCK - 1;
    block_queue q = *shared; /* a copy that can stay in registers */
    q.linear = linear, q.leaky = leaky;
    const product_source source = {slide_lags, &sums};
    sections X = work.X;
    do {
        if (X.re == work.X.re + chunk) {
            for (ptrdiff_t j = 0; j < ready; j++) {
                work.X.re[j] = once(X.re[j]);
                if (IS_COMPLEX)
                    work.X.im[j] = X.im[j], work.X.sum[j] = X.sum[j];
            }
            X = work.X;
        }
        real outputs[PLANES * BLOCK_PLANE];
        filter_sections(planes(outputs, BLOCK_PLANE), work.W, X, depth);
        const planar gains = resolve_queued(l, &q, source, planes(outputs, BLOCK_PLANE));
        extend_sections(X, u, depth);
        if (UNLIKELY(leaky))
            decay_block(l, gains, work.W, depth);
        update_sections(work.W, gains, X, depth, taps);
        X = sections_from(X, BLOCK), u = advanced(u, BLOCK);
    } while (move_queue(&q, source));
    shared->t = q.t;
}

/* Learns whole blocks from t, while they fit and the rule goes on. Returns how far. */
NOINLINE ptrdiff_t learn_line(learner *l, ptrdiff_t t, ptrdiff_t end) {
    const ptrdiff_t depth = padded(l->n) / LANES;
    const line_scratch work = take_line_scratch(l->n, &(arena){l->s->scratch});
    if (end - t < BLOCK)
        return t;
    real lags[PLANES * BLOCK_PLANE];
    const planar u = regressor(l->config, l->s, t);
    to_sections(work.X, u, depth, depth + BLOCK - 1);
    first_lags(planes(lags, BLOCK_PLANE), work, depth, l->n);
    queued_block room[2];
    block_queue q = new_queue(l, room, t, end);
    lag_sums sums = known_lags(planes(lags, BLOCK_PLANE), u, l->n);
    if (!open_queue(l, &q, (product_source){slide_lags, &sums}))
        return t;
    to_sections(work.W, l->state.w, depth, depth);
    if (depth > UNROLLED_DEPTH || q.leaky)
        learn_sections(l, work, &q, sums, u, depth, q.linear, q.leaky);
    else
        UNROLLED (i, UNROLLED_DEPTH)
            UNROLLED (linear, 2)
                if (depth == i + 1 && q.linear == linear)
                    learn_sections(l, work, &q, sums, u, i + 1, linear, false);
    from_sections(l->state.w, work.W, depth);
    return q.t;
}

#endif
