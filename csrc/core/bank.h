/* The driver's part for many channels: hands them to an algorithm's `learn_bank` where it can, and
 * otherwise runs them one by one on copies in which each channel's samples are neighbours. */
#ifndef TW_BANK_H
#define TW_BANK_H

#include "channel.h"
#include "staging.h"

enum {

    /* Channels that are copied together: a cache line of each sample. */
    NEIGHBOURS = MAX(CACHE_LINE / ITEM_BYTES, LANES),
    /* A power of two here would put all the channels' copies in one set of the cache. */
    COPY_PITCH = STRETCH * ITEM_BYTES + CACHE_LINE,
    COPY_BYTES = NEIGHBOURS * COPY_PITCH,
    COPIED_SPAN = MIN(COPY_BYTES / (BANK * ITEM_BYTES), 512), /* samples of a whole bank */
    SHORTEST_COPY = 32, /* samples; fewer stay in the cache where they are */
};

typedef struct {
    char *x, *d, *y, *e; /* copies */
    char *backup;        /* of a bank's channels */
    void *rest;          /* the algorithm's */
} bank_workspace;

typedef struct {
    const tw_filter *filter;
    bool (*run_channels)(const tw_filter *, const tw_call *, ptrdiff_t from, ptrdiff_t to, void *);
    void *scratch; /* for run_channels */
    bank_workspace work;
    bool crowded; /* see `bank` */
} bank_job;

INLINE size_t lane_scratch(const tw_filter *f, bool shared_input) {
    const algorithm *a = f->algorithm;
    return a->learn_bank && f->channels > 1 ? a->bank_scratch(f->configs, f->channels, shared_input)
                                            : 0;
}

INLINE bank_workspace take_bank_workspace(const tw_filter *f, arena *memory) {
    const size_t rest = MAX(lane_scratch(f, false), lane_scratch(f, true));
    bank_workspace w;
    w.x = take(memory, COPY_BYTES);
    w.d = take(memory, COPY_BYTES);
    w.y = take(memory, COPY_BYTES);
    w.e = take(memory, COPY_BYTES);
    w.backup = take(memory, rest ? MIN(f->channels, BANK) * f->channel_bytes : 0);
    w.rest = take(memory, rest);
    return w;
}

/* Item j of row i goes to item i of row j. Items are neighbours; the strides are the rows'. */
NOINLINE void transpose_items(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t stride,
                              ptrdiff_t rows, ptrdiff_t items) {
    enum { SIDE = 4 * LANES };
    vec tile[PLANES * SIDE];
    for (ptrdiff_t j = 0; j < items; j += SIDE)
        for (ptrdiff_t i = 0; i < rows; i += LANES) {
            const ptrdiff_t high = MIN(rows - i, LANES), wide = MIN(items - j, SIDE);
            rows_to_lanes(tile, 1, from + i * stride + j * ITEM_BYTES, stride, high, PLANES * wide);
            for (ptrdiff_t k = 0; k < wide; k++)
                store_items(to + (j + k) * to_stride + i * ITEM_BYTES, lanes_at(tile, k), high);
        }
}

/* Copies `count` samples of the channels from `first` on. */
NOINLINE void copy_samples(const tw_array *to, const tw_array *from, ptrdiff_t first,
                           ptrdiff_t channels, ptrdiff_t count) {
    char *target = element(to, 0, first);
    const char *source = element(from, 0, first);
    if (from->channel == ITEM_BYTES && to->time == ITEM_BYTES)
        transpose_items(target, to->channel, source, from->time, count, channels);
    else if (from->time == ITEM_BYTES && to->channel == ITEM_BYTES && from->channel)
        transpose_items(target, to->time, source, from->channel, channels, count);
    else
        for (ptrdiff_t t = 0; t < count; t++, target += to->time, source += from->time)
            if (!from->channel && to->channel == ITEM_BYTES)
                for (ptrdiff_t c = 0; c < channels; c += LANES)
                    store_items(target + c * ITEM_BYTES,
                                cv_splat(packed_at((const real *)source, 0)),
                                MIN(channels - c, LANES));
            else
                for (ptrdiff_t c = 0; c < channels; c++)
                    memcpy(target + c * to->channel, source + c * from->channel, ITEM_BYTES);
}

/* `copy` as an array whose channel `first` is at its start. */
INLINE tw_array array_in(char *copy, ptrdiff_t time, ptrdiff_t channel, ptrdiff_t first) {
    return (tw_array){(char *)((uintptr_t)copy - first * channel), time, channel, ITEM_BYTES};
}

INLINE tw_array from_sample(tw_array a, ptrdiff_t t) {
    a.data = a.data ? a.data + t * a.time : NULL;
    return a;
}

INLINE tw_call span_of(const tw_call *call, ptrdiff_t t, ptrdiff_t longest) {
    tw_call span = *call;
    span.first += t, span.count = MIN(longest, call->count - t);
    span.x = from_sample(call->x, t), span.d = from_sample(call->d, t);
    span.y = from_sample(call->y, t), span.e = from_sample(call->e, t);
    span.adapt_mask = call->adapt_mask ? call->adapt_mask + t : NULL;
    return span;
}

/* How a copy lays out its samples, and which arrays already suit without one. */
typedef enum { BY_CHANNEL, BY_SAMPLE } order;

INLINE bool suits(const tw_array *a, order wanted) {
    if (wanted == BY_SAMPLE)
        return a->channel == ITEM_BYTES;
    return !a->data || !a->channel || MAX(a->time, -a->time) <= MAX(a->channel, CACHE_LINE / 4);
}

/* Points `a` to `copy` unless it suits, and fills the copy if it is an input. */
INLINE void arrange(tw_array *a, order wanted, char *copy, bool input, ptrdiff_t from, ptrdiff_t to,
                    ptrdiff_t count) {
    if (suits(a, wanted))
        return;
    const tw_array arranged = wanted == BY_SAMPLE
                                  ? array_in(copy, padded(to - from) * ITEM_BYTES, ITEM_BYTES, from)
                                  : array_in(copy, ITEM_BYTES, COPY_PITCH, from);
    if (input)
        copy_samples(&arranged, a, from, to - from, count);
    *a = arranged;
}

NOINLINE tw_call arranged_call(const bank_job *j, tw_call call, order wanted, ptrdiff_t from,
                               ptrdiff_t to) {
    if (j->filter->configs->inputs == 1 && call.x.channel)
        arrange(&call.x, wanted, j->work.x, true, from, to, call.count);
    arrange(&call.d, wanted, j->work.d, true, from, to, call.count);
    arrange(&call.y, wanted, j->work.y, false, from, to, call.count);
    arrange(&call.e, wanted, j->work.e, false, from, to, call.count);
    return call;
}

INLINE void deliver(const tw_call *call, const tw_call *arranged, ptrdiff_t from, ptrdiff_t to) {
    if (arranged->y.data != call->y.data)
        copy_samples(&call->y, &arranged->y, from, to - from, call->count);
    if (arranged->e.data != call->e.data)
        copy_samples(&call->e, &arranged->e, from, to - from, call->count);
}

/* Runs at most a stretch, one channel after another. */
NOINLINE bool run_apart(const bank_job *j, const tw_call *call, ptrdiff_t from, ptrdiff_t to) {
    if (call->count < SHORTEST_COPY || (to - from == 1 && j->filter->group > 1))
        return j->run_channels(j->filter, call, from, to, j->scratch);
    bool diverged = false;
    for (ptrdiff_t first = from; first < to; first += NEIGHBOURS) {
        const ptrdiff_t end = MIN(first + NEIGHBOURS, to);
        const tw_call arranged = arranged_call(j, *call, BY_CHANNEL, first, end);
        diverged |= j->run_channels(j->filter, &arranged, first, end, j->scratch);
        deliver(call, &arranged, first, end);
    }
    return diverged;
}

INLINE bool lines_agree(const tw_filter *f, ptrdiff_t from, ptrdiff_t to) {
    const size_t bytes = line_length(f) * sizeof(real);
    const planar first = channel_at(f, from).line;
    for (ptrdiff_t c = from + 1; bytes && c < to; c++)
        UNROLLED (p, PLANES)
            if (memcmp(plane(first, p), plane(channel_at(f, c).line, p), bytes))
                return false;
    return true;
}

/* Moves the call's last samples into the delay lines. */
NOINLINE void extend_lines(const tw_filter *f, const tw_call *call, ptrdiff_t from, ptrdiff_t to) {
    const ptrdiff_t inputs = f->configs->inputs, fresh = MIN(f->needs.history, call->count);
    const ptrdiff_t kept = line_length(f) - fresh * inputs;
    for (ptrdiff_t c = from; fresh && c < to; c++) {
        const planar line = channel_at(f, c).line;
        if (kept)
            copy(line, advanced(line, fresh * inputs), kept);
        gather_rows(advanced(line, kept), element(&call->x, call->count - fresh, c), &call->x,
                    fresh, inputs);
    }
}

/* Runs up to BANK channels in the lanes, and then one by one those that this did not suit. */
NOINLINE bool run_together(const bank_job *j, const tw_call *call, ptrdiff_t from, ptrdiff_t to) {
    const tw_filter *f = j->filter;
    const size_t bytes = f->channel_bytes;
    uint64_t done = 0;
    for (ptrdiff_t c = from; c < to; c++)
        done |= (uint64_t)(!*channel_at(f, c).blind && call->diverged_at[c] < 0) << (c - from);
    if (!done)
        return run_apart(j, call, from, to);

    copy_arena(j->work.backup, f->states + from * bytes, (to - from) * bytes);
    const tw_call arranged = arranged_call(j, *call, BY_SAMPLE, from, to);
    const channel first = channel_at(f, from);
    bank b = {call->count,       (int)(to - from),
              f->configs + from, first.state,
              first.line,        bytes,
              arranged.x,        !call->x.channel && lines_agree(f, from, to),
              arranged.d,        arranged.y,
              arranged.e,        j->work.rest,
              f->channels,       j->crowded};
    b.x.data = element(&b.x, 0, from), b.d.data = element(&b.d, 0, from);
    b.y.data = element(&b.y, 0, from), b.e.data = element(&b.e, 0, from);
    done &= ((const algorithm *)f->algorithm)->learn_bank(&b);
    extend_lines(f, &arranged, from, to);
    deliver(call, &arranged, from, to);

    bool diverged = false;
    for (ptrdiff_t c = from, end; c < to; c = end + 1) {
        for (end = c; end < to && !(done >> (end - from) & 1);)
            end++;
        if (end > c) {
            copy_arena(f->states + c * bytes, j->work.backup + (c - from) * bytes,
                       (end - c) * bytes);
            diverged |= run_apart(j, call, c, end);
        }
    }
    return diverged;
}

INLINE bool learns_throughout(const tw_call *call) {
    return call->adapt && !(call->adapt_mask && memchr(call->adapt_mask, false, call->count));
}

/* Which way a channel goes, and where time is cut, must not depend on `from` and `to`. */
INLINE bool run_bank(const bank_job *j, const tw_call *call, ptrdiff_t from, ptrdiff_t to) {
    const tw_filter *f = j->filter;
    const bool lanes = call->adapt && !call->trace.data && lane_scratch(f, !call->x.channel);
    const bool in_place =
        (f->configs->inputs > 1 || !call->x.channel || suits(&call->x, BY_SAMPLE)) &&
        suits(&call->d, BY_SAMPLE) && suits(&call->y, BY_SAMPLE);
    const ptrdiff_t longest = !lanes ? f->stretch : in_place ? STRETCH : COPIED_SPAN;
    bool diverged = false;
    for (ptrdiff_t t = 0; t < call->count; t += longest) {
        const tw_call span = span_of(call, t, longest);
        if (lanes && learns_throughout(&span))
            for (ptrdiff_t c = from; c < to; c += BANK)
                diverged |= run_together(j, &span, c, MIN(c + BANK, to));
        else
            diverged |= run_apart(j, &span, from, to);
    }
    return diverged;
}

#endif
