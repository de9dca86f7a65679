/* The driver: feeds users' arrays to any algorithm, a clean stretch at a time. */
#include "bank.h"

/* Why a sample is not learned from. */
enum { FROZEN = 1, NO_TARGET = 2, BLIND = 4 };

typedef struct {
    planar x, d, y; /* x points past the history */
    unsigned char *flags;
    void *rest; /* the algorithm's */
} workspace;

INLINE workspace take_workspace(const tw_filter *f, arena *memory) {
    const ptrdiff_t before = padded(SLACK + line_length(f));
    workspace w;
    w.x = advanced(take_planar(memory, before + f->stretch * f->configs->inputs + SLACK), before);
    w.d = take_planar(memory, f->stretch + SLACK);
    w.y = take_planar(memory, f->stretch + SLACK);
    w.flags = take(memory, f->stretch);
    w.rest = take(memory, f->needs.scratch);
    return w;
}

static void *algorithm_scratch(const tw_filter *f, void *scratch) {
    return take_workspace(f, &(arena){scratch}).rest;
}

/* One channel's share of a call. */
typedef struct {
    const tw_filter *filter;
    const algorithm *algorithm;
    const tw_config *config;
    const tw_call *call;
    ptrdiff_t index;
    channel channel;
    workspace work;
} job;

static real *trace_row(const job *j, ptrdiff_t sample) {
    return (real *)element(&j->call->trace, sample / j->call->every, j->index);
}

/* Runs samples that all learn or all do not; `sample` numbers the first within the call. */
INLINE bool run_alike(const job *j, stretch s, ptrdiff_t sample, bool learn) {
    const algorithm *a = j->algorithm;
    const tw_call *call = j->call;
    bool tracing = call->trace.data != NULL, healthy = true;
    if (tracing && learn && a->traces && call->every == 1) {
        s.trace = trace_row(j, sample);
        s.trace_pitch = call->trace.time / (ptrdiff_t)sizeof(real);
        tracing = false;
    }
    ptrdiff_t until_traced = tracing ? (call->every - sample % call->every) % call->every : s.count;
    for (ptrdiff_t t = 0; t < s.count;) {
        if (!until_traced) {
            a->read_weights(j->config, j->channel.state, s.scratch, trace_row(j, sample + t));
            until_traced = call->every;
        }
        const stretch part = part_of(&s, t, MIN(until_traced, s.count - t));
        if (learn)
            healthy &= a->learn(j->config, j->channel.state, &part);
        else
            a->apply(j->config, j->channel.state, &part);
        t += part.count;
        until_traced -= part.count;
    }
    return healthy;
}

/* Zeroes what is missing, and flags every sample that must not be learned from. */
NOINLINE void flag_samples(const job *j, ptrdiff_t from, ptrdiff_t count, bool x_finite,
                           ptrdiff_t *blind) {
    const ptrdiff_t inputs = j->config->inputs;
    const tw_call *call = j->call;
    const workspace *w = &j->work;
    for (ptrdiff_t t = 0; t < count; t++) {
        if (!x_finite && (inputs < LANES || !all_finite(advanced(w->x, t * inputs), inputs)))
            for (ptrdiff_t i = t * inputs; i < (t + 1) * inputs; i++)
                if (!is_finite(at(w->x, i))) {
                    put(w->x, i, ZERO);
                    *blind = reach(j->filter);
                }
        unsigned char flags = *blind ? BLIND : 0;
        *blind -= *blind > 0;
        if (!is_finite(at(w->d, t)) && !j->algorithm->makes_targets) {
            put(w->d, t, ZERO);
            flags |= NO_TARGET;
        }
        if (!call->adapt || (call->adapt_mask && !call->adapt_mask[from + t]))
            flags |= FROZEN;
        w->flags[t] = flags;
    }
}

NOINLINE bool run_flagged(const job *j, const stretch *s, const unsigned char *flags,
                          ptrdiff_t sample) {
    bool healthy = true;
    for (ptrdiff_t t = 0, end = 0; t < s->count; t = end) {
        while (end < s->count && !flags[end] == !flags[t])
            end++;
        healthy &= run_alike(j, part_of(s, t, end - t), sample + t, !flags[t]);
    }
    return healthy;
}

NOINLINE void mark_missing(const job *j, ptrdiff_t from, ptrdiff_t count) {
    const tw_call *call = j->call;
    for (ptrdiff_t t = 0; t < count; t++) {
        if (j->work.flags[t] & BLIND)
            packed_put((real *)element(&call->y, from + t, j->index), 0, MISSING);
        if (j->work.flags[t] & (BLIND | NO_TARGET) && call->e.data)
            packed_put((real *)element(&call->e, from + t, j->index), 0, MISSING);
    }
}

NOINLINE void record_divergence(const job *j, ptrdiff_t from, ptrdiff_t count) {
    ptrdiff_t t = 0, *diverged_at = &j->call->diverged_at[j->index];
    while (t < count - 1 && is_finite(at(j->work.y, t)))
        t++;
    /* If every output is finite, then an energy overflowed. */
    if (is_finite(at(j->work.y, t)))
        for (t = 0; t < count - 1 && isfinite(abs2(at(j->work.d, t)) + abs2(at(j->work.y, t)));)
            t++;
    if (*diverged_at < 0)
        *diverged_at = j->call->first + from + t;
}

/* Whether the rows can be used where they lie, the algorithm looking out for NaN. */
INLINE bool can_screen(const job *j) {
    const tw_call *call = j->call;
    const algorithm *a = j->algorithm;
    if (j->filter->needs.history || call->adapt_mask)
        return false;
    if (!call->adapt)
        return a->screens_applied_rows && !call->trace.data &&
               (call->x.input == ITEM_BYTES || call->x.time == ITEM_BYTES);
    return a->screens_rows && call->x.input == ITEM_BYTES &&
           (!call->trace.data || (a->traces && call->every == 1));
}

INLINE void run_stretch(const job *j, ptrdiff_t from, ptrdiff_t count, ptrdiff_t *blind) {
    const tw_call *call = j->call;
    const workspace *w = &j->work;
    char *x = element(&call->x, from, j->index);
    stretch s = {count, j->config->inputs, w->x, w->d, w->y, w->rest, .predicting = !call->e.data};
    bool flagged = *blind || call->adapt_mask, healthy = true;
    if (call->d.data)
        flagged |= !gather(w->d, element(&call->d, from, j->index), call->d.time, count) &&
                   !j->algorithm->makes_targets;
    else if (j->algorithm->makes_targets)
        gather(w->d, (const char *)&MISSING, 0, count);
    else
        clear(w->d, count);

    ptrdiff_t done = 0;
    if (!flagged && can_screen(j)) {
        stretch rows = s;
        rows.x = planes((real *)x, 1);
        rows.pitch = call->x.time / (ptrdiff_t)sizeof(real);
        rows.spacing = call->x.input / (ptrdiff_t)sizeof(real);
        rows.screened = &done;
        healthy = run_alike(j, rows, call->first + from, call->adapt);
    }
    if (done < count) {
        /* The rest of a stretch that screening gave up on is staged like any other. */
        const bool x_finite = gather_rows(w->x, x, &call->x, count, j->config->inputs);
        const stretch rest = part_of(&s, done, count - done);
        flagged |= !x_finite;
        if (flagged) {
            flag_samples(j, from, count, x_finite, blind);
            healthy &= run_flagged(j, &rest, w->flags + done, call->first + from + done);
        } else
            healthy &= run_alike(j, rest, call->first + from + done, call->adapt);
    }

    healthy &= scatter(element(&call->y, from, j->index), call->y.time, w->y, NULL, count);
    if (call->e.data)
        scatter(element(&call->e, from, j->index), call->e.time, w->y, &w->d, count);
    if (flagged)
        mark_missing(j, from, count);
    if (UNLIKELY(!healthy))
        record_divergence(j, from, count);
}

INLINE bool has_stopped(const job *j) {
    return j->call->diverged_at[j->index] >= 0 && !j->call->past_divergence;
}

INLINE void run_channel(const job *j) {
    const ptrdiff_t length = line_length(j->filter), inputs = j->config->inputs;
    const planar history = advanced(j->work.x, -length);
    ptrdiff_t blind = *j->channel.blind;
    planar latest = j->channel.line;
    for (ptrdiff_t t = 0; t < j->call->count && !has_stopped(j);) {
        if (length)
            copy(history, latest, length);
        const ptrdiff_t count = MIN(j->filter->stretch, j->call->count - t);
        run_stretch(j, t, count, &blind);
        latest = advanced(history, count * inputs);
        t += count;
    }
    if (j->call->keep_line)
        return;
    if (length)
        copy(j->channel.line, latest, length);
    *j->channel.blind = blind;
}

static bool run_channels(const tw_filter *f, const tw_call *call, ptrdiff_t from, ptrdiff_t to,
                         void *scratch) {
    bool diverged = false;
    job j = {f, f->algorithm, .call = call, .work = take_workspace(f, &(arena){scratch})};
    for (j.index = from; j.index < to; j.index++) {
        j.config = &f->configs[j.index];
        j.channel = channel_at(f, j.index);
        run_channel(&j);
        diverged |= call->diverged_at[j.index] >= 0;
    }
    return diverged;
}

NOINLINE bool run_many(const tw_filter *f, const tw_call *call, ptrdiff_t from, ptrdiff_t to,
                       void *scratch) {
    arena memory = {scratch};
    take_workspace(f, &memory);
    const bool crowded = to - from < f->channels && (to - from) * ITEM_BYTES < 16 * CACHE_LINE;
    const bank_job j = {f, run_channels, scratch, take_bank_workspace(f, &memory), crowded};
    return run_bank(&j, call, from, to);
}

static bool run(const tw_filter *f, const tw_call *call, ptrdiff_t from, ptrdiff_t to,
                void *scratch) {
    const uint64_t mode = flush_denormals();
    const bool diverged = (f->channels > 1 ? run_many : run_channels)(f, call, from, to, scratch);
    restore_float_mode(mode);
    return diverged;
}

static bool try_sample(const tw_filter *f, const char *x, ptrdiff_t stride, const void *d, void *y,
                       void *e, void *scratch) {
    enum { WEIGHTS_WORTH_FLUSHING = 64 };
    const algorithm *a = f->algorithm;
    const channel c = channel_at(f, 0);
    if (!a->try_sample || *c.blind)
        return false;
    const ptrdiff_t length = line_length(f), inputs = f->configs->inputs;
    stretch s = {1, inputs, planes((real *)x, 0), planes((real *)d, 1), planes(y, 1)};
    if (length || IS_COMPLEX || stride != ITEM_BYTES) {
        s.x = length ? advanced(c.line, length) : take_workspace(f, &(arena){scratch}).x;
        gather(s.x, x, stride, inputs);
    }
    const bool flushing = f->needs.weights > WEIGHTS_WORTH_FLUSHING;
    const uint64_t mode = flushing ? flush_denormals() : 0;
    const bool learned = a->try_sample(f->configs, c.state, &s);
    if (flushing)
        restore_float_mode(mode);
    if (!learned)
        return false;
    if (length)
        copy(c.line, advanced(c.line, inputs), length);
    packed_put(e, 0, sub(at(s.d, 0), at(s.y, 0)));
    return true;
}

static const char *parameters(const void *a) { return ((const algorithm *)a)->parameters; }

static void plan(tw_filter *f) {
    enum { STAGED_VALUES = 32768 }; /* so that a stretch of wide rows stays in the cache */
    const algorithm *a = f->algorithm;
    f->needs = a->needs(f->configs);
    f->stretch = MIN(STRETCH, MAX(STAGED_VALUES / f->configs->inputs / 64 * 64, 64));
    f->stretch = MIN(f->stretch, MAX(64 * STAGED_VALUES / f->configs->inputs, 1));
    f->never_diverges = a->never_diverges;
    f->apply_moves_state = a->apply_moves_state;
    arena state = {0}, scratch = {0};
    take_channel(f, &state);
    take_workspace(f, &scratch);
    f->channel_bytes = state.used;
    f->has_banks = lane_scratch(f, true) > 0;
    f->group = lane_scratch(f, false) ? LANES : 1;
    if (f->channels > 1)
        take_bank_workspace(f, &scratch);
    f->scratch_bytes = scratch.used;
}

static void start(const tw_filter *f, ptrdiff_t index) {
    const algorithm *a = f->algorithm;
    clear_arena(f->states + index * f->channel_bytes, f->channel_bytes);
    if (a->start)
        a->start(&f->configs[index], channel_at(f, index).state);
}

static void read_weights(const tw_filter *f, ptrdiff_t index, void *scratch, void *weights) {
    const algorithm *a = f->algorithm;
    a->read_weights(&f->configs[index], channel_at(f, index).state, algorithm_scratch(f, scratch),
                    weights);
}

static void write_weights(const tw_filter *f, ptrdiff_t index, void *scratch, const void *weights) {
    const algorithm *a = f->algorithm;
    a->write_weights(&f->configs[index], channel_at(f, index).state, algorithm_scratch(f, scratch),
                     weights);
}

static void exchange(const tw_filter *f, ptrdiff_t index, void *scratch, tw_archive *archive) {
    const algorithm *a = f->algorithm;
    const channel c = channel_at(f, index);
    exchange_count(archive, "blind", c.blind, reach(f) - 1);
    exchange_planar(archive, "line", c.line, line_length(f));
    a->exchange(&f->configs[index], c.state, algorithm_scratch(f, scratch), archive);
}

static const tw_stream table = {parameters, plan,         start,         run,
                                try_sample, read_weights, write_weights, exchange};
TW_EXPORT(stream, table);
