/* A delay line cut into LANES sections of `depth` taps, one section per lane: W[j] holds tap j of
 * each section, and X[i] the sample at i of each. Output m is the sum over j and the lanes of
 * W[j] * X[m + j], so every load is aligned and serves several outputs.
 *
 * A complex product takes three real ones, given a third plane with the sum of X's two. */
#ifndef TW_SECTIONS_H
#define TW_SECTIONS_H

#include "gain_rule.h"

enum { DEPTH_TILE = 4 };

typedef struct {
    vec *re, *im, *sum;
} sections;

INLINE sections take_sections(arena *memory, ptrdiff_t count) {
    const ptrdiff_t size =
        (padded(count) + 5) * LANES; /* odd, to keep planes off each other's sets */
    const planar parts = take_planar(memory, size);
    return (sections){(vec *)parts.re, (vec *)parts.im,
                      (vec *)(IS_COMPLEX ? take_reals(memory, size) : parts.re)};
}

INLINE sections sections_from(sections s, ptrdiff_t i) {
    return (sections){s.re + i, s.im + i, s.sum + i};
}

/* Lane l of to[i] is from[l * depth + i], for i below `count`, and on to a whole tile. */
NOINLINE void to_sections(sections to, planar from, ptrdiff_t depth, ptrdiff_t count) {
    for (int p = 0; p < PLANES; p++)
        for (ptrdiff_t i = 0; i < count; i += LANES) {
            vec tile[LANES];
            UNROLLED (l, LANES)
                tile[l] = load(plane(from, p) + l * depth + i);
            transpose(tile);
            UNROLLED (l, LANES)
                (p ? to.im : to.re)[i + l] = tile[l];
        }
    for (ptrdiff_t i = 0; IS_COMPLEX && i < count; i++)
        to.sum[i] = to.re[i] + to.im[i];
}

/* The last tile goes first, so that what it spills into the next section is then overwritten. */
NOINLINE void from_sections(planar to, sections from, ptrdiff_t depth) {
    for (int p = 0; p < PLANES; p++) {
        for (ptrdiff_t i = padded(depth) - LANES; i >= 0; i -= LANES) {
            vec tile[LANES];
            UNROLLED (l, LANES)
                tile[l] = (p ? from.im : from.re)[i + l];
            transpose(tile);
            UNROLLED (l, LANES)
                store(plane(to, p) + l * depth + i, tile[l]);
        }
        store(plane(to, p) + LANES * depth, splat(0));
    }
}

/* Makes the next block's X, each from the one `depth` before it and one new sample. X and x are at
 * this block's start. */
INLINE void extend_sections(sections X, planar x, ptrdiff_t depth) {
    const sections to = sections_from(X, depth + BLOCK - 1), from = sections_from(X, BLOCK - 1);
    const planar line = advanced(x, depth + BLOCK - 1),
                 newest = advanced(line, (LANES - 1) * depth);
    UNROLLED (k, BLOCK) {
        const cvec sample = cv_splat(at(newest, k));
        const cvec next = depth == 1 ? cv_load(line, k)
                                     : (cvec){shifted_down(from.re[k], sample.re),
                                              shifted_down(from.im[k], sample.im)};
        to.re[k] = next.re;
        if (IS_COMPLEX)
            to.im[k] = next.im, to.sum[k] = next.re + next.im;
    }
}

/* Adds the products of X with the weights re * W.re + im * W.im, for constants re and im. */
INLINE void filter_tile(vec sum[BLOCK], sections W, const int re, const int im, const vec *X,
                        const int tile) {
    vec w[DEPTH_TILE];
    UNROLLED (j, tile)
        w[j] = im ? (real)re * W.re[j] + (real)im * W.im[j] : W.re[j];
    UNROLLED (i, BLOCK + tile - 1) {
        const vec x = tile > 1 ? once(X[i]) : X[i];
        UNROLLED (j, tile)
            if (i - j >= 0 && i - j < BLOCK)
                sum[i - j] += w[j] * x;
    }
}

INLINE void filter_plane(vec sum[BLOCK], sections W, const int re, const int im, const vec *X,
                         ptrdiff_t depth) {
    ptrdiff_t j = 0;
    for (; j + DEPTH_TILE <= depth; j += DEPTH_TILE)
        filter_tile(sum, sections_from(W, j), re, im, X + j, DEPTH_TILE);
    for (; j < depth; j++)
        filter_tile(sum, sections_from(W, j), re, im, X + j, 1);
}

INLINE void store_outputs(real *outputs, vec sum[BLOCK]) {
    enum { GROUP = MIN(BLOCK, LANES) };
    UNROLLED (group, BLOCK / GROUP)
        store(outputs + group * GROUP, sum_each(sum + group * GROUP, GROUP));
}

INLINE void filter_sections(planar outputs, sections W, sections X, ptrdiff_t depth) {
    vec common[BLOCK] = {0};
    filter_plane(common, W, 1, 0, X.sum, depth);
    UNROLLED (p, PLANES) {
        vec sum[BLOCK];
        UNROLLED (m, BLOCK)
            sum[m] = common[m];
        if (IS_COMPLEX)
            filter_plane(sum, W, -1, p ? 1 : -1, p ? X.re : X.im, depth);
        store_outputs(plane(outputs, p), sum);
    }
}

INLINE void add_gains(vec w[DEPTH_TILE], const vec gain[BLOCK], const vec *X, const int tile,
                      const bool minus) {
    if (tile == 1 && !IS_COMPLEX) { /* in two chains, since the next block waits for it */
        vec late = gain[BLOCK / 2] * X[BLOCK / 2];
        UNROLLED (i, BLOCK / 2) {
            w[0] += gain[i] * X[i];
            if (i)
                late += gain[BLOCK / 2 + i] * X[BLOCK / 2 + i];
        }
        w[0] += late;
        return;
    }
    UNROLLED (i, BLOCK + tile - 1) {
        const vec x = tile > 1 ? once(X[i]) : X[i];
        UNROLLED (j, tile)
            if (i - j >= 0 && i - j < BLOCK)
                w[j] = minus ? w[j] - gain[i - j] * x : w[j] + gain[i - j] * x;
    }
}

/* How many of the filter's taps there are from tap j of each section on. */
INLINE mask live_taps(ptrdiff_t j, ptrdiff_t depth, ptrdiff_t taps) {
    return (real_bits)(taps - j) - lane_numbers() * (real_bits)depth;
}

/* With `live`, the weights past the filter's end stay zero. */
INLINE void update_tile(sections W, vec gain[][BLOCK], sections X, const int tile,
                        const mask *live) {
    vec common[DEPTH_TILE] = {0};
    if (IS_COMPLEX)
        add_gains(common, gain[2 * IS_COMPLEX], X.sum, tile, false);
    UNROLLED (p, PLANES) {
        vec w[DEPTH_TILE], *weights = p ? W.im : W.re;
        UNROLLED (j, tile)
            w[j] = weights[j];
        add_gains(w, gain[p], p ? X.im : X.re, tile, p);
        UNROLLED (j, tile) {
            const vec moved = IS_COMPLEX ? w[j] + common[j] : w[j];
            weights[j] = live ? keep(*live > j, moved) : moved;
        }
    }
}

/* W += gain * conj(X) for each sample of a block. */
INLINE void update_sections(sections W, planar gains, sections X, ptrdiff_t depth, ptrdiff_t taps) {
    vec gain[1 + 2 * IS_COMPLEX][BLOCK];
    UNROLLED (m, BLOCK) {
        const cvec g = cv_once(cv_splat(at(gains, m)));
        gain[2 * IS_COMPLEX][m] = g.im;
        gain[IS_COMPLEX][m] = g.re + g.im;
        gain[0][m] = IS_COMPLEX ? g.re - g.im : g.re;
    }
    ptrdiff_t j = 0;
    for (; j + DEPTH_TILE <= taps - (LANES - 1) * depth; j += DEPTH_TILE)
        update_tile(sections_from(W, j), gain, sections_from(X, j), DEPTH_TILE, NULL);
    mask live = live_taps(j, depth, taps);
    for (; j + DEPTH_TILE <= depth; j += DEPTH_TILE, live -= DEPTH_TILE)
        update_tile(sections_from(W, j), gain, sections_from(X, j), DEPTH_TILE, &live);
    for (; j < depth; j++, live -= 1)
        update_tile(sections_from(W, j), gain, sections_from(X, j), 1, &live);
}

#endif
