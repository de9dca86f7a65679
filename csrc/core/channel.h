/* One channel's memory: the driver's part, then the algorithm's. */
#ifndef TW_CHANNEL_H
#define TW_CHANNEL_H

#include "algorithm.h"

typedef struct {
    ptrdiff_t *blind; /* coming samples whose regressors still hold a missing input */
    planar line;      /* the last `history` samples, oldest first, and room for one more */
    void *state;
} channel;

INLINE ptrdiff_t line_length(const tw_filter *f) { return f->needs.history * f->configs->inputs; }

/* How many samples one missing input touches. */
INLINE ptrdiff_t reach(const tw_filter *f) { return MAX(f->configs->taps, f->needs.history + 1); }

INLINE channel take_channel(const tw_filter *f, arena *memory) {
    channel c;
    c.blind = take(memory, sizeof *c.blind);
    c.line = take_planar(memory, f->needs.history ? line_length(f) + f->configs->inputs : 0);
    c.state = take(memory, f->needs.state);
    return c;
}

INLINE channel channel_at(const tw_filter *f, ptrdiff_t index) {
    return take_channel(f, &(arena){f->states + index * f->channel_bytes});
}

#endif
