/* Block-exact learning on one delay line. */
#ifndef TW_LINE_BLOCKS_H
#define TW_LINE_BLOCKS_H

#include "gain_state.h"
#include "lag_products.h"
#include "sections.h"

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
NOINLINE lag_sums first_lags(line_scratch work, ptrdiff_t depth, ptrdiff_t taps) {
    for (ptrdiff_t j = 0; j < depth; j++) {
        const mask live = live_taps(j, depth, taps) > 0;
        work.first.im[j] = keep(live, -work.X.im[j]);
        work.first.re[j] = keep(live, work.X.re[j]);
    }
    real lags[PLANES * BLOCK_PLANE];
    filter_sections(planes(lags, BLOCK_PLANE), work.first, work.X, depth);
    return known_lags(planes(lags, BLOCK_PLANE));
}

INLINE ptrdiff_t learn_sections(learner *l, line_scratch work, ptrdiff_t t, ptrdiff_t end,
                                const ptrdiff_t depth) {
    const ptrdiff_t taps = l->n, chunk = chunk_length(depth), ready = depth + BLOCK - 1;
    const sections W = work.W;
    planar u = regressor(l->config, l->s, t);
    block b;
    const planar gains = planes(b.gains, BLOCK_PLANE);
    to_sections(work.X, u, depth, ready);
    lag_sums sums = first_lags(work, depth, taps);
    if (l->rule->uses_overlap)
        l->context.overlap = overlap_at(l, t);
    for (sections X = work.X; end - t >= BLOCK; t += BLOCK) {
        if (X.re == work.X.re + chunk) {
            for (ptrdiff_t j = 0; j < ready; j++) {
                work.X.re[j] = once(X.re[j]);
                if (IS_COMPLEX)
                    work.X.im[j] = X.im[j], work.X.sum[j] = X.sum[j];
            }
            X = work.X;
        }
        filter_sections(planes(b.outputs, BLOCK_PLANE), W, X, depth);
        /* These two wait on no gain, so here they fill the time in which all else does. */
        slide_lags(&sums, b.products, u, taps);
        extend_sections(X, u, depth);
        if (!resolve_known(l, BLOCK_BITS, &b, t))
            break;
        l->context.overlap =
            at(planes(b.products, PRODUCT_PLANE), product_index(BLOCK, BLOCK - 1, 1));
        if (UNLIKELY(l->leaky))
            decay_block(l, gains, W, depth);
        update_sections(W, gains, X, depth, taps);
        X = sections_from(X, BLOCK), u = advanced(u, BLOCK);
    }
    return t;
}

/* Learns whole blocks from t, while they fit and the rule goes on. Returns how far. */
NOINLINE ptrdiff_t learn_line(learner *l, ptrdiff_t t, ptrdiff_t end) {
    const ptrdiff_t depth = padded(l->n) / LANES;
    const line_scratch work = take_line_scratch(l->n, &(arena){l->s->scratch});
    if (end - t < BLOCK)
        return t;
    to_sections(work.W, l->state.w, depth, depth);
    t = depth == 1 ? learn_sections(l, work, t, end, 1) : learn_sections(l, work, t, end, depth);
    from_sections(l->state.w, work.W, depth);
    return t;
}

#endif
