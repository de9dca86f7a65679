/* Block-exact learning on one delay line.
 *
 * The taps are cut into LANES sections of `depth` taps, one section per lane: W[j] holds tap j of
 * each section, and X[i] the sample at i of each. Then output m is the sum over j and the lanes of
 * W[j] * X[m + j], so every load is aligned and serves several outputs. */
#ifndef TW_LINE_BLOCKS_H
#define TW_LINE_BLOCKS_H

#include "gain_state.h"
#include "lag_products.h"

enum { DEPTH_TILE = 4 };

typedef struct {
    real *products;
    planar W, X;
} line_scratch;

INLINE line_scratch take_line_scratch(ptrdiff_t taps, arena *memory) {
    const ptrdiff_t depth = padded(taps) / LANES;
    line_scratch s;
    s.products = take_reals(memory, PLANES * PRODUCT_PLANE);
    s.W = take_planar(memory, (padded(depth) + 1) * LANES);
    s.X = take_planar(memory, (padded(depth + CHUNK) + 1) * LANES);
    return s;
}

/* Lane l of to[i] is from[l * depth + i], for i below `count`. Reads and writes up to a whole tile.
 */
NOINLINE void to_sections(vec *to, const real *from, ptrdiff_t depth, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec tile[LANES];
        UNROLLED (l, LANES)
            tile[l] = load(from + l * depth + i);
        transpose(tile);
        UNROLLED (l, LANES)
            to[i + l] = tile[l];
    }
}

/* The last tile goes first, so that what it spills into the next section is then overwritten. */
NOINLINE void from_sections(real *to, const vec *from, ptrdiff_t depth) {
    for (ptrdiff_t i = padded(depth) - LANES; i >= 0; i -= LANES) {
        vec tile[LANES];
        UNROLLED (l, LANES)
            tile[l] = from[i + l];
        transpose(tile);
        UNROLLED (l, LANES)
            store(to + l * depth + i, tile[l]);
    }
    store(to + LANES * depth, splat(0));
}

INLINE void filter_tile(vec sum[BLOCK], const vec *W, const vec *X, const int tile, bool minus) {
    vec w[DEPTH_TILE];
    UNROLLED (j, tile)
        w[j] = minus ? -W[j] : W[j];
    UNROLLED (i, BLOCK + tile - 1) {
        const vec x = tile > 1 ? once(X[i]) : X[i];
        UNROLLED (j, tile)
            if (i - j >= 0 && i - j < BLOCK)
                sum[i - j] += w[j] * x;
    }
}

INLINE void filter_sections(vec sum[BLOCK], const vec *W, const vec *X, ptrdiff_t depth,
                            bool minus) {
    ptrdiff_t j = 0;
    for (; j + DEPTH_TILE <= depth; j += DEPTH_TILE)
        filter_tile(sum, W + j, X + j, DEPTH_TILE, minus);
    for (; j < depth; j++)
        filter_tile(sum, W + j, X + j, 1, minus);
}

/* One plane of the block's outputs. */
INLINE void block_outputs(real *outputs, planar W, planar X, ptrdiff_t depth, const int p) {
    enum { GROUP = MIN(BLOCK, LANES) };
    vec sum[BLOCK] = {0};
    filter_sections(sum, (vec *)W.re, (vec *)plane(X, p), depth, false);
    if (IS_COMPLEX)
        filter_sections(sum, (vec *)W.im, (vec *)plane(X, !p), depth, !p);
    UNROLLED (group, BLOCK / GROUP)
        store(outputs + group * GROUP, sum_each(sum + group * GROUP, GROUP));
}

/* Lanes whose section is cut short by the end of the filter stay zero past `live` taps. */
typedef struct {
    mask live;
    ptrdiff_t whole; /* depths at which every lane is a tap */
} section_ends;

INLINE void update_tile(vec *W, const vec gain[BLOCK], const vec *X, const int tile,
                        const mask *live, ptrdiff_t depth) {
    vec w[DEPTH_TILE];
    UNROLLED (j, tile)
        w[j] = W[j];
    UNROLLED (i, BLOCK + tile - 1) {
        const vec x = tile > 1 ? once(X[i]) : X[i];
        UNROLLED (j, tile)
            if (i - j >= 0 && i - j < BLOCK)
                w[j] += gain[i - j] * x;
    }
    UNROLLED (j, tile)
        W[j] = live ? keep(*live > (real_bits)(depth + j), w[j]) : w[j];
}

INLINE void update_sections(vec *W, const real *gains, bool minus, const vec *X, ptrdiff_t depth,
                            const section_ends *ends) {
    vec gain[BLOCK];
    UNROLLED (m, BLOCK)
        gain[m] = splat(minus ? -gains[m] : gains[m]);
    ptrdiff_t j = 0;
    for (; j + DEPTH_TILE <= ends->whole; j += DEPTH_TILE)
        update_tile(W + j, gain, X + j, DEPTH_TILE, NULL, j);
    for (; j < depth; j++)
        update_tile(W + j, gain, X + j, 1, &ends->live, j);
}

NOINLINE void decay_block(const learner *l, block *b, planar W, ptrdiff_t depth) {
    for (int p = 0; p < PLANES; p++) {
        for (ptrdiff_t j = 0; j < depth; j++)
            ((vec *)plane(W, p))[j] *= l->decay[BLOCK];
        for (int m = 0; m < BLOCK; m++)
            b->gains[p * BLOCK_PLANE + m] *= l->decay[BLOCK - 1 - m];
    }
}

/* Learns whole blocks from t, while they fit and the rule goes on. Returns how far. */
NOINLINE ptrdiff_t learn_line(learner *l, ptrdiff_t t, ptrdiff_t end) {
    const ptrdiff_t taps = l->n, depth = padded(taps) / LANES;
    const line_scratch work = take_line_scratch(taps, &(arena){l->s->scratch});
    const planar W = work.W;
    const section_ends ends = {(real_bits)taps - lane_numbers() * (real_bits)depth,
                               taps - (LANES - 1) * depth};
    lag_sums sums = {.age = 0};
    UNROLLED (p, PLANES)
        to_sections((vec *)plane(W, p), plane(l->state.w, p), depth, depth);
    while (end - t >= BLOCK) {
        const ptrdiff_t count = MIN(CHUNK, (end - t) & -BLOCK);
        const planar u = regressor(l->config, l->s, t);
        slide_lags(&sums, work.products, u, taps, count);
        UNROLLED (p, PLANES)
            to_sections((vec *)plane(work.X, p), plane(u, p), depth, depth + count - 1);
        for (ptrdiff_t i = 0; i < count; i += BLOCK, t += BLOCK) {
            const planar X = advanced(work.X, i * LANES);
            block b;
            UNROLLED (p, PLANES)
                block_outputs(b.outputs + p * BLOCK_PLANE, W, X, depth, p);
            if (!resolve(l, BLOCK_BITS, &b, work.products + i * LAG_PITCH, t)) {
                end = t;
                break;
            }
            if (UNLIKELY(l->leaky))
                decay_block(l, &b, W, depth);
            /* W += gain * conj(X), as real products of X's plane q with the gains' plane p ^ q */
            UNROLLED (q, PLANES)
                UNROLLED (p, PLANES)
                    update_sections((vec *)plane(W, p), b.gains + (p ^ q) * BLOCK_PLANE, p && q,
                                    (vec *)plane(X, q), depth, &ends);
        }
    }
    UNROLLED (p, PLANES)
        from_sections(plane(l->state.w, p), (vec *)plane(W, p), depth);
    return t;
}

#endif
