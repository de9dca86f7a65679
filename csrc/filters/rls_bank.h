/* What both kinds of RLS bank do with channels in the lanes. Each channel's counters, energies and
 * guard stay in its own state. */
#ifndef TW_RLS_BANK_H
#define TW_RLS_BANK_H

#include "rls_learn.h"

INLINE rls rls_of(const bank *b, int channel) {
    return take_rls(&b->configs[channel], &(arena){state_of(b, channel)});
}

/* The set of `count` (0..BANK) channels from `first`. */
INLINE uint64_t channels_from(int first, int count) {
    return (count == BANK ? ~(uint64_t)0 : ((uint64_t)1 << count) - 1) << first;
}

/* Takes note of one sample of LANES channels, and stores that of the first `count`. */
INLINE void deliver_errors(const bank *b, ptrdiff_t t, int first, int count, cvec d, cvec error,
                           vec conversion, sample_levels *levels) {
    const cvec y = cv_sub(d, error);
    if (count) {
        store_items(element(&b->y, t, first), y, count);
        store_items(element(&b->e, t, first), cv_sub(d, y), count);
    }
    note_levels(levels, d, error, conversion);
}

INLINE bool lane_stands(const rls *r, const sample_levels *levels, int l, ptrdiff_t count) {
    return !r->automatic ||
           outputs_stand(&r->count->shrinkage, r->config, count, levels->doubt[l], levels->peak[l],
                         levels->input_peak[l], levels->residual[l]);
}

INLINE void put_output(const bank *b, ptrdiff_t t, int channel, scalar y) {
    const scalar d = packed_at((const real *)element(&b->d, t, channel), 0);
    packed_put((real *)element(&b->y, t, channel), 0, y);
    packed_put((real *)element(&b->e, t, channel), 0, sub(d, y));
}

INLINE void prefetch_signals(const bank *b, ptrdiff_t t, int first, ptrdiff_t ahead) {
    prefetch_span(element(&b->d, t, first), ahead * b->d.time, LANES * ITEM_BYTES);
    UNROLLED (p, PLANES) {
        prefetch(element(&b->y, t, first), ahead * b->y.time + p * VECTOR_BYTES);
        prefetch(element(&b->e, t, first), ahead * b->e.time + p * VECTOR_BYTES);
    }
}

#endif
