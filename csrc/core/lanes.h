/* One channel per SIMD lane: what an algorithm gets to run several channels at once, and the moves
 * between channels' own arrays and lanes.
 *
 * In a lane array, element i of LANES channels is the PLANES vectors from i * PLANES on. A lane's
 * arithmetic must not depend on the other vectors of its bank, which `workers` changes. */
#ifndef TW_LANES_H
#define TW_LANES_H

#include "../api.h"
#include "vector.h"

#define ITEM_BYTES ((ptrdiff_t)(PLANES * sizeof(real)))

enum { CACHE_LINE = 64 };
enum { BANK = 64 }; /* the most channels in a bank; a set of them is a uint64_t */

/* The same samples of consecutive channels, as the user gave them: they may hold NaN. */
typedef struct {
    ptrdiff_t count;
    int channels;
    const tw_config *configs;
    char *states;            /* the first channel's, */
    planar line;             /* and its last `history` samples before these, oldest first */
    ptrdiff_t channel_bytes; /* from both to the next channel's */
    tw_array x;              /* any strides */
    bool shared;             /* all channels have the same x and the same line */
    tw_array d, y, e;        /* neighbouring channels are neighbours in memory */
    void *scratch;
    ptrdiff_t all_channels; /* the filter's */
    bool crowded;           /* other threads write close by, in each row of y and e */
} bank;

INLINE char *element(const tw_array *a, ptrdiff_t t, ptrdiff_t channel) {
    return a->data + t * a->time + channel * a->channel;
}

/* What lies `distance` bytes on may be outside the array. */
INLINE void prefetch(const char *from, ptrdiff_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)from + distance));
}

/* Users' arrays seldom start on a cache line, so the last byte may lie in one more. */
INLINE void prefetch_span(const char *from, ptrdiff_t distance, ptrdiff_t bytes) {
    for (ptrdiff_t i = 0; i < bytes; i += CACHE_LINE)
        prefetch(from, distance + i);
    prefetch(from, distance + bytes - 1);
}

/* The inputs of LANES channels, `samples` on from those at `from`. */
INLINE void prefetch_inputs(const char *from, const tw_array *x, ptrdiff_t inputs,
                            ptrdiff_t samples) {
    if (x->channel == inputs * ITEM_BYTES)
        prefetch_span(from, samples * x->time, LANES * x->channel);
}

INLINE void *state_of(const bank *b, int channel) { return b->states + channel * b->channel_bytes; }

/* Zero where `a` is finite, NaN elsewhere. */
INLINE vec poison_of(cvec a) { return IS_COMPLEX ? a.re * 0 + a.im * 0 : a.re * 0; }

INLINE cvec lanes_at(const vec *a, ptrdiff_t i) {
    return (cvec){a[PLANES * i], IS_COMPLEX ? a[PLANES * i + 1] : splat(0)};
}

INLINE void lanes_put(vec *a, ptrdiff_t i, cvec value) {
    a[PLANES * i] = value.re;
    if (IS_COMPLEX)
        a[PLANES * i + 1] = value.im;
}

/* `count` (1..LANES) neighbouring items of a user's array; the other lanes are zero. */
INLINE cvec load_items(const char *from, ptrdiff_t count) {
    const real *a = (const real *)from;
    if (count == LANES)
        return packed_load(a, 0);
    if (!IS_COMPLEX)
        return (cvec){load_first(a, count), splat(0)};
    const vec low = load_first(a, MIN(2 * count, LANES));
    const vec high = 2 * count > LANES ? load_first(a + LANES, 2 * count - LANES) : splat(0);
    return (cvec){even_lanes(low, high), odd_lanes(low, high)};
}

INLINE void store_items(char *to, cvec value, ptrdiff_t count) {
    if (count == LANES)
        packed_store((real *)to, 0, value, LANES);
    else
        packed_store((real *)to, 0, value, count);
}

/* Processors fetch the lines around those that a thread writes, so threads that share rows take
 * each other's; between distant cores that costs more than a short filter. Streaming avoids it,
 * if the `vectors` that are written together, from channel `first`, make whole cache lines. */
INLINE bool should_stream(const bank *b, int first, int vectors) {
    const uintptr_t starts =
        (uintptr_t)element(&b->y, 0, first) | (uintptr_t)element(&b->e, 0, first);
    return b->crowded && first + vectors * LANES <= b->channels &&
           (starts | b->y.time | b->e.time | vectors * PLANES * VECTOR_BYTES) % CACHE_LINE == 0;
}

INLINE void stream_items(char *to, cvec value) {
    store_streaming((real *)to, IS_COMPLEX ? zip_low(value.re, value.im) : value.re);
    if (IS_COMPLEX)
        store_streaming((real *)to + LANES, zip_high(value.re, value.im));
}

/* Lane l of to[i * pitch] is real i of row l, for i below `count`. The rows are `stride` bytes
 * apart; lanes past the last row repeat it. */
NOINLINE void rows_to_lanes(vec *to, ptrdiff_t pitch, const void *from, ptrdiff_t stride,
                            ptrdiff_t rows, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const ptrdiff_t some = MIN(count - i, LANES);
        const char *row = (const char *)from + i * sizeof(real);
        vec tile[LANES];
        UNROLLED (l, LANES) {
            tile[l] = load_first((const real *)row, some);
            row += l + 1 < rows ? stride : 0;
        }
        transpose(tile);
        UNROLLED (l, LANES)
            if (l < some)
                to[(i + l) * pitch] = tile[l];
    }
}

NOINLINE void lanes_to_rows(void *to, ptrdiff_t stride, ptrdiff_t rows, const vec *from,
                            ptrdiff_t pitch, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const ptrdiff_t some = MIN(count - i, LANES);
        vec tile[LANES];
        UNROLLED (l, LANES)
            tile[l] = from[(i + MIN(l, some - 1)) * pitch];
        transpose(tile);
        UNROLLED (l, LANES)
            if (l < rows) {
                real *row = (real *)((char *)to + l * stride) + i;
                some == LANES ? store(row, tile[l]) : store_first(row, tile[l], some);
            }
    }
}

/* Between a lane array and `count` elements of the state of each of `channels` channels. */
INLINE void state_to_lanes(const bank *b, vec *to, planar first, int channels, ptrdiff_t count) {
    UNROLLED (p, PLANES)
        rows_to_lanes(to + p, PLANES, plane(first, p), b->channel_bytes, channels, count);
}

INLINE void lanes_to_state(const bank *b, planar first, int channels, const vec *from,
                           ptrdiff_t count) {
    UNROLLED (p, PLANES)
        lanes_to_rows(plane(first, p), b->channel_bytes, channels, from + p, PLANES, count);
}

/* The delay lines of the channels from `first` on. */
INLINE void line_to_lanes(const bank *b, vec *to, int first, int channels, ptrdiff_t length) {
    const ptrdiff_t distance = first * b->channel_bytes / (ptrdiff_t)sizeof(real);
    state_to_lanes(b, to, advanced(b->line, distance), channels, length);
}

NOINLINE void gather_inputs(vec *to, const char *from, const tw_array *x, int channels,
                            ptrdiff_t inputs) {
    for (ptrdiff_t k = 0; k < inputs; k++)
        for (int l = 0; l < LANES; l++) {
            const char *item = from + k * x->input + MIN(l, channels - 1) * x->channel;
            UNROLLED (p, PLANES)
                to[PLANES * k + p][l] = ((const real *)item)[p];
        }
}

/* The inputs of one sample, at `from`, of that many channels. */
INLINE void inputs_to_lanes(vec *to, const char *from, const tw_array *x, int channels,
                            ptrdiff_t inputs) {
    if (x->channel == ITEM_BYTES)
        for (ptrdiff_t k = 0; k < inputs; k++)
            lanes_put(to, k, load_items(from + k * x->input, channels));
    else if (!x->channel)
        for (ptrdiff_t k = 0; k < inputs; k++)
            lanes_put(to, k, cv_splat(packed_at((const real *)(from + k * x->input), 0)));
    else if (x->input == ITEM_BYTES)
        rows_to_lanes(to, 1, from, x->channel, channels, PLANES * inputs);
    else
        gather_inputs(to, from, x, channels, inputs);
}

/* The set of the first `channels` lanes in which `poison` is not NaN. */
INLINE uint64_t clean_lanes(vec poison, int channels) {
    uint64_t clean = 0;
    if (!any_lane((mask)(poison != poison)))
        return ((uint64_t)1 << channels) - 1;
    for (int l = 0; l < channels; l++)
        clean |= (uint64_t)(poison[l] == poison[l]) << l;
    return clean;
}

#endif
