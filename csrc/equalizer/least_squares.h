/* The equaliser by recursive least squares, on the RLS filter.
 *
 * That filter is quick only on many rows at once, yet a row's target is the decision on its own
 * output. So a span's decisions are guessed from the weights at its start and checked against the
 * exact outputs; from a wrong guess on, the work is taken back. */
#ifndef TW_EQUALIZER_LEAST_SQUARES_H
#define TW_EQUALIZER_LEAST_SQUARES_H

#include "state.h"

enum { LONGEST_SPAN = 64 };

extern const void *const SHARED(rls);
#define RLS_FILTER ((const algorithm *)SHARED(rls))

/* Its rows are scaled to unit power, so that one prior suits any level. */
typedef struct {
    tw_config config;
    tw_needs needs;
    real *scale; /* of the input */
    void *state;
} solver;

INLINE bool has_solver(const equalizer *e) {
    return e->config->parameter[RULE] == RLS || has_head_start(e);
}

INLINE solver take_solver(const equalizer *e, arena *memory) {
    const double regularization = 0.01, windup_guard = true;
    const double forgetting = has_head_start(e) ? 1 : e->config->parameter[FORGETTING];
    solver r = {{1, e->n + e->lags, {forgetting, regularization, windup_guard}}};
    r.needs = RLS_FILTER->needs(&r.config);
    r.scale = take_reals(memory, 1);
    r.state = take(memory, r.needs.state);
    return r;
}

typedef struct {
    planar rows, guesses, outputs, past;
    real *weights;
    void *backup, *rest;
} workspace;

INLINE workspace take_workspace(const solver *r, arena *memory) {
    const ptrdiff_t size = r->config.inputs;
    workspace w;
    w.rows = take_planar(memory, LONGEST_SPAN * size);
    w.guesses = take_planar(memory, LONGEST_SPAN + SLACK);
    w.outputs = take_planar(memory, LONGEST_SPAN + SLACK);
    w.past = take_planar(memory, padded(size));
    w.weights = take_reals(memory, PLANES * size);
    w.backup = take(memory, r->needs.state);
    w.rest = take(memory, r->needs.scratch);
    return w;
}

INLINE real feedback_scale(const equalizer *e) { return 1 / MATH(sqrt)(e->symbols->power); }

static void adopt_weights(const equalizer *e, void *scratch) {
    const solver r = take_solver(e, &(arena){e->solver});
    const workspace w = take_workspace(&r, &(arena){scratch});
    for (ptrdiff_t i = 0; i < e->n; i++)
        packed_put(w.weights, i, scaled(at(e->w, i), 1 / *r.scale));
    for (ptrdiff_t i = 0; i < e->lags; i++)
        packed_put(w.weights, e->n + i, scaled(at(e->feedback, i), 1 / feedback_scale(e)));
    RLS_FILTER->write_weights(&r.config, r.state, w.rest, w.weights);
}

static void fetch_weights(const equalizer *e, const solver *r, const workspace *w) {
    RLS_FILTER->read_weights(&r->config, r->state, w->rest, w->weights);
    for (ptrdiff_t i = 0; i < e->n; i++)
        put(e->w, i, scaled(packed_at(w->weights, i), *r->scale));
    for (ptrdiff_t i = 0; i < e->lags; i++)
        put(e->feedback, i, scaled(packed_at(w->weights, e->n + i), feedback_scale(e)));
}

static void start_solver(const solver *r, real scale) {
    *r->scale = scale;
    clear_arena(r->state, r->needs.state);
    RLS_FILTER->start(&r->config, r->state);
}

/* Learning starts afresh, from the present weights. */
static void begin_least_squares(const equalizer *e, void *scratch) {
    const solver r = take_solver(e, &(arena){e->solver});
    start_solver(&r, MATH(sqrt)((real)e->n / e->progress->level));
    adopt_weights(e, scratch);
}

INLINE void copy_scaled(planar to, planar from, ptrdiff_t count, real scale) {
    UNROLLED (p, PLANES)
        for (ptrdiff_t i = 0; i < count; i += LANES) {
            const ptrdiff_t some = MIN(count - i, LANES);
            store_first(plane(to, p) + i, load_first(plane(from, p) + i, some) * scale, some);
        }
}

/* Fills rows and guesses for up to `most` symbols from t, all to be learned. Returns how many. */
static ptrdiff_t guess_span(equalizer e, const solver *r, const workspace *w, const stretch *s,
                            ptrdiff_t t, ptrdiff_t most) {
    progress p = *e.progress;
    copy(w->past, e.past, padded(e.lags));
    e.past = w->past;
    for (ptrdiff_t m = 0; m < most; m++) {
        const planar u = window(&e, s, t + m), row = advanced(w->rows, m * r->config.inputs);
        const scalar given = at(s->d, t + m);
        if (judge(&p, energy_of(u, e.n), is_finite(given)) != LEARN)
            return m;
        copy_scaled(row, u, e.n, *r->scale);
        copy_scaled(advanced(row, e.n), e.past, e.lags, feedback_scale(&e));
        const scalar guess = reference_for(&e, given, frozen_output(&e, u));
        put(w->guesses, m, guess);
        feed_back(&e, CV_ZERO, cv_splat(guess));
    }
    return most;
}

/* Learns the span up to its first wrong guess, which it mends. Returns how many symbols that is. */
static ptrdiff_t learn_span(const equalizer *e, const solver *r, const workspace *w,
                            planar training, ptrdiff_t count) {
    stretch rows = {count, r->config.inputs, w->rows, w->guesses, w->outputs, w->rest};
    if (count > 1)
        copy_arena(w->backup, r->state, r->needs.state);
    bool healthy = RLS_FILTER->learn(&r->config, r->state, &rows);
    for (ptrdiff_t m = 1; m < count; m++) {
        const scalar reference = reference_for(e, at(training, m), at(w->outputs, m));
        if (abs2(sub(reference, at(w->guesses, m))) > 0) {
            put(w->guesses, m, reference);
            copy_arena(r->state, w->backup, r->needs.state);
            rows.count = count = m + 1;
            healthy = RLS_FILTER->learn(&r->config, r->state, &rows);
        }
    }
    fetch_weights(e, r, w);
    if (!healthy)
        put(e->w, 0, from_real(NAN));
    return count;
}

/* Learns from t until `end` or a restart. Returns how far. */
static ptrdiff_t learn_by_least_squares(const equalizer *e, const stretch *s, ptrdiff_t t,
                                        ptrdiff_t end) {
    const solver r = take_solver(e, &(arena){e->solver});
    const workspace w = take_workspace(&r, &(arena){s->scratch});
    progress *p = e->progress;
    for (ptrdiff_t span = LONGEST_SPAN; t < end;) {
        const ptrdiff_t room = LONGEST_SPAN - p->age % LONGEST_SPAN; /* as the filter cuts them */
        const ptrdiff_t guessed = guess_span(*e, &r, &w, s, t, MIN(MIN(span, room), end - t));
        const ptrdiff_t count = guessed ? learn_span(e, &r, &w, advanced(s->d, t), guessed) : 0;
        for (ptrdiff_t m = 0; m < MAX(count, 1); m++, t++) {
            if (judge(p, energy_of(window(e, s, t), e->n), is_finite(at(s->d, t))) == RESTART) {
                restart(e);
                return t;
            }
            if (!count) {
                pass_symbol(e, s, t);
                if (p->head_start && !p->trained) /* the next burst gets its own */
                    return t + 1;
                continue;
            }
            const scalar y = at(w.outputs, m), reference = at(w.guesses, m);
            put(s->y, t, y);
            put(s->d, t, reference);
            feed_back(e, CV_ZERO, cv_splat(reference));
            p->misfit += abs2(sub(reference, y));
            p->age++;
        }
        span = count < guessed ? MAX(count, 16) : MIN(2 * span, LONGEST_SPAN);
    }
    return t;
}

static void exchange_solver(const equalizer *e, void *scratch, tw_archive *archive) {
    const solver r = take_solver(e, &(arena){e->solver});
    exchange_reals(archive, "scale", r.scale, 1);
    require(archive, "scale", *r.scale > 0);
    RLS_FILTER->exchange(&r.config, r.state, take_workspace(&r, &(arena){scratch}).rest, archive);
}

#endif
