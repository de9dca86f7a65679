/* One RLS filter's memory, and how it learns. */
#ifndef TW_RLS_LEARN_H
#define TW_RLS_LEARN_H

#include "../core/shrinkage.h"
#include "../core/staging.h"
#include "../core/windup.h"
#include "rls_trace.h"

typedef struct {
    ptrdiff_t phase;   /* samples learned, modulo WINDUP_BLOCK */
    ptrdiff_t solved;  /* `w` is up to date */
    ptrdiff_t awake;   /* an input has been other than zero */
    ptrdiff_t holding; /* the guard holds a pivot */
    shrinkage shrinkage;
} counters;

typedef struct {
    const tw_config *config;
    ptrdiff_t n;
    bool automatic; /* no regularization was given */
    counters *count;
    factor factor;
    windup_guard guard;
    planar w, start_weights;
} rls;

INLINE rls take_rls(const tw_config *config, arena *memory) {
    rls r = {config, weight_count(config), isnan(config->parameter[REGULARIZATION])};
    r.count = take(memory, sizeof *r.count);
    r.factor = take_factor(memory, r.n, 1);
    r.guard = take_windup_guard(memory, r.n);
    if (config->parameter[WINDUP_GUARD] < 1) /* the drop-ins ask for a lower floor */
        r.guard.floor_share = config->parameter[WINDUP_GUARD];
    r.w = take_planar(memory, r.n);
    r.start_weights = take_planar(memory, r.n);
    return r;
}

typedef struct {
    tile tile;
    tile_tracer tracer;
    planar rows; /* one tile's, from the user's array */
} rls_scratch;

INLINE rls_scratch take_rls_scratch(arena *memory, ptrdiff_t n) {
    rls_scratch work;
    work.tile = take_tile(memory, n + 1);
    work.tracer = take_tracer(memory, n);
    work.rows = take_planar(memory, n * TILE_ROWS + LANES);
    return work;
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const ptrdiff_t n = take_rls(config, &state).n;
    take_rls_scratch(&scratch, n);
    return (tw_needs){state.used, scratch.used, config->taps - 1, n,
                      (0.25 * PLANES * PLANES * n + 60) * n};
}

static void start(const tw_config *config, void *state) {
    const rls r = take_rls(config, &(arena){state});
    factor_clear(&r.factor);
    if (r.automatic)
        start_warmup(&r.count->shrinkage, config);
    else
        for (ptrdiff_t i = 0; i < r.n; i++)
            r.factor.energy[i] = r.guard.reviewed[i] = config->parameter[REGULARIZATION];
}

/* A delay line's first rows form a triangle that is all but singular. So a weight gets a faint
 * prior when the signal first reaches it, scaled to what its input's line then holds. Rows need
 * none. */
INLINE bool wants_prior(const rls *r, ptrdiff_t i, scalar entry) {
    return r->factor.energy[i] < SMALLEST_ENERGY && (entry.re != 0 || entry.im != 0);
}

INLINE bool gives_priors(const rls *r) { return r->automatic && r->config->taps > 1; }

NOINLINE void give_prior(const rls *r, ptrdiff_t i, planar u) {
    const ptrdiff_t inputs = r->config->inputs;
    double sum = 0, count = 0;
    for (ptrdiff_t j = i; j < r->n; j += inputs, count++)
        sum += wide_abs2(at(u, j));
    const double level = MAX(sum / count, 1e6 * SMALLEST_ENERGY);
    r->factor.energy[i] = r->guard.reviewed[i] = LINE_PRIOR * level;
    r->guard.peak[i] =
        LINE_PRIOR / FLOOR_SHARE * level; /* or a tone would leave most pivots without a floor */
}

/* How many of `count` samples from t come before the next that brings a prior. */
static ptrdiff_t before_a_prior(const rls *r, const stretch *s, ptrdiff_t t, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < r->n; i++)
        if (UNLIKELY(r->factor.energy[i] < SMALLEST_ENERGY))
            for (ptrdiff_t m = 0; m < count; m++)
                if (wants_prior(r, i, at(regressor(r->config, s, t + m), i)))
                    count = m;
    return count;
}

/* Returns the row's conversion factor. */
static real learn_row(const rls *r, const stretch *s, const tile *z) {
    const planar u = regressor(r->config, s, 0), row = z->strips, leads = z->sines;
    const double forgetting = r->config->parameter[FORGETTING];
    const factor f = r->factor;
    fill_row(&f, row, u, at(s->d, 0));
    double weight = 1;
    for (ptrdiff_t i = 0; i < r->n; i++) {
        if (UNLIKELY(wants_prior(r, i, at(u, i))) && gives_priors(r))
            give_prior(r, i, u);
        put(leads, i, at(row, i));
        r->guard.fresh[i] = forgetting * r->guard.fresh[i] +
                            rotate_pivot(&f, i, forgetting * f.energy[i], row, &weight);
    }
    const scalar error = at(row, r->n);
    put(s->y, 0, sub(at(s->d, 0), error));
    for (ptrdiff_t i = 0; r->count->holding && i < r->n; i++)
        if (r->guard.held[i])
            windup_note(&r->guard, i, mul(error, conjugate(at(leads, i))));
    return (real)weight;
}

/* In a tile the past keeps its weight and each new row counts for more, forgetting^-(t + 1). */
typedef struct {
    _Alignas(TW_ALIGNMENT) real weights[TILE_ROWS];
    real decays[TILE_ROWS];      /* their inverses, in order of time */
    real conversions[TILE_ROWS]; /* of the latest rows, likewise */
    ptrdiff_t count;
    double decay; /* forgetting^count, which then scales all back */
} row_weights;

static void weigh_rows(row_weights *rows, const tile *z, ptrdiff_t count, double forgetting) {
    const double growth = 1 / forgetting;
    double weight = 1, decay = 1;
    memset(rows->weights, 0, sizeof rows->weights);
    memset(rows->decays, 0, sizeof rows->decays);
    for (ptrdiff_t t = 0; t < count; t++) {
        rows->weights[tile_slot(z, t)] = (real)(weight *= growth);
        rows->decays[t] = (real)(decay *= forgetting);
    }
    rows->count = count;
    rows->decay = 1 / weight;
}

INLINE void read_outputs(const tile *z, planar errors, const stretch *s, row_weights *rows,
                         const int depth) {
    vec v[TILE_DEPTH];
    UNROLLED (p, PLANES) {
        in_order_of_time(v, plane(errors, p), SQUARE, depth);
        UNROLLED (k, depth)
            store(plane(s->y, p) + k * LANES, load(plane(s->d, p) + k * LANES) - v[k]);
    }
    in_order_of_time(v, z->weights, LANES, depth);
    UNROLLED (k, depth)
        store(rows->conversions + k * LANES, v[k] * load(rows->decays + k * LANES));
}

static void learn_tile(const rls *r, const stretch *s, const tile *z, row_weights *rows,
                       bool keep) {
    if (rows->count != s->count)
        weigh_rows(rows, z, s->count, r->config->parameter[FORGETTING]);
    memcpy(z->weights, rows->weights, sizeof rows->weights);
    tile_fill(&r->factor, z, regressor(r->config, s, 0), s->pitch, s->d);
    factor_add_tile(&r->factor, z, r->guard.fresh, keep);
    for (ptrdiff_t i = 0; i < r->n; i++) {
        r->factor.energy[i] *= rows->decay;
        r->guard.fresh[i] *= rows->decay;
    }
    const planar errors = advanced(z->strips, column_at(r->n));
    AT_DEPTH(z, read_outputs, z, errors, s, rows);
    for (ptrdiff_t i = 0; r->count->holding && i < r->n; i++)
        if (r->guard.held[i])
            windup_note(&r->guard, i, column_product(z, r->n, i));
}

static void review(const rls *r, windup_period period) {
    counters *count = r->count;
    if (!count->phase)
        shrinkage_forget(&count->shrinkage, period.block_decay);
    if (!r->config->parameter[WINDUP_GUARD])
        return;
    const double prior = r->automatic ? 0 : r->config->parameter[REGULARIZATION];
    if (!windup_review(&r->guard, r->factor.energy, r->n, period, prior, count->phase,
                       &count->holding))
        return;
    factor present = r->factor;
    present.energy = r->guard.steady;
    for (ptrdiff_t i = 0; i < r->n; i++)
        windup_release(&r->guard, r->factor.energy, i,
                       MAX(ROUNDING_NOISE * column_energy(&present, i), 1e6 * SMALLEST_ENERGY));
}

/* The samples until the next review. */
INLINE ptrdiff_t period_room(const rls *r, windup_period period) {
    return period.length - (r->count->phase & (period.length - 1));
}

INLINE void count_learned(const rls *r, windup_period period, ptrdiff_t count) {
    const bool due = count == period_room(r, period);
    r->count->phase = (r->count->phase + count) % WINDUP_BLOCK;
    if (due)
        review(r, period);
}

/* Whatever overflows reaches the energies or the target's column. */
INLINE bool is_healthy(const rls *r) {
    double poison = 0;
    for (ptrdiff_t i = 0; i < r->n; i++)
        poison += 0 * (r->factor.energy[i] + wide_abs2(at(factor_row(&r->factor, i), r->n)));
    return poison == 0 && shrinkage_is_finite(&r->count->shrinkage);
}

/* The silence before the first input teaches nothing, and must not use up the warm-up. */
static ptrdiff_t skip_silence(const rls *r, const stretch *s) {
    const ptrdiff_t inputs = r->config->inputs;
    for (ptrdiff_t t = 0; t < s->count; t++) {
        const planar u = regressor(r->config, s, t);
        for (ptrdiff_t i = t ? r->n - inputs : 0; i < r->n; i++)
            if (wide_abs2(at(u, i)) >= SMALLEST_ENERGY) {
                r->count->awake = true;
                return t;
            }
        put(s->y, t, ZERO);
        trace_weights(r->config, r->start_weights, s, t);
    }
    return s->count;
}

INLINE planar solved_weights(const rls *r) {
    if (!r->count->solved) {
        factor_solve(&r->factor, r->n, r->w);
        if (UNLIKELY(
                !is_finite(at(r->w, 0)))) /* a fit past the dtype's range: all feed the first */
            copy(r->w, r->start_weights, r->n);
    }
    r->count->solved = true;
    return r->w;
}

/* Learns one row, or as many as a tile holds. */
static void learn_rows(const rls *r, const stretch *s, row_weights *rows, const char *upcoming) {
    arena scratch = {s->scratch};
    tile z = take_tile(&scratch, r->n + 1);
    if (s->count == 1) {
        if (s->trace)
            trace_weights(r->config, solved_weights(r), s, 0);
        rows->conversions[0] = learn_row(r, s, &z);
        r->count->solved = false;
        return;
    }
    const tile_tracer tracer = take_tracer(&scratch, r->n);
    if (s->trace)
        tracer_start(&tracer, &r->factor, solved_weights(r));
    tile_resize(&z, s->count);
    z.upcoming = upcoming;
    learn_tile(r, s, &z, rows, s->trace != NULL);
    r->count->solved = false;
    if (s->trace)
        tracer_finish(&tracer, r->config, &z, s, solved_weights(r),
                      r->config->parameter[FORGETTING]);
}

/* Whether `count` rows go quicker as a tile than one by one: roughly the cycles per pivot of each
 * way. Tracing a tile also inverts the factor. */
INLINE bool worth_a_tile(const rls *r, const stretch *s, ptrdiff_t count) {
    return count * (30 + r->n / LANES) > 120 + 3 * r->n && !(s->trace && r->n > 8 * count);
}

INLINE void learn_staged(const rls *r, const stretch *s, windup_period period, row_weights *rows,
                         const char *upcoming) {
    ptrdiff_t t = r->automatic && !r->count->awake ? skip_silence(r, s) : 0;
    while (t < s->count) {
        ptrdiff_t count = MIN(MIN(s->count - t, period_room(r, period)), TILE_ROWS);
        if (count > 1 && gives_priors(r))
            count = before_a_prior(r, s, t, count);
        const stretch part = part_of(s, t, worth_a_tile(r, s, count) ? count : 1);
        learn_rows(r, &part, rows, upcoming);
        if (r->automatic)
            shrink_outputs(&r->count->shrinkage, r->config, r->start_weights, &part,
                           rows->conversions);
        t += part.count;
        count_learned(r, period, part.count);
    }
}

/* Rows that lie in the user's array are staged a tile at a time, so that fetching the next from
 * memory overlaps the arithmetic. */
static bool learn(const tw_config *config, void *state, const stretch *s) {
    const rls r = take_rls(config, &(arena){state});
    const windup_period period = windup_period_for(config->parameter[FORGETTING]);
    row_weights rows;
    rows.count = 0;
    for (ptrdiff_t t = 0; t < s->count;) {
        stretch part = *s;
        const char *upcoming = NULL;
        if (s->screened) {
            const tw_array x = {(char *)s->x.re, s->pitch * REAL_BYTES, 0, ITEM_BYTES};
            part = part_of(s, t, MIN(MIN(s->count - t, period_room(&r, period)), TILE_ROWS));
            part.x = take_rls_scratch(&(arena){s->scratch}, r.n).rows;
            part.pitch = r.n;
            if (!gather_rows(part.x, element(&x, t, 0), &x, part.count, r.n))
                break;
            *s->screened = t + part.count;
            if (x.time == r.n * ITEM_BYTES)
                upcoming = element(&x, t + part.count, 0);
        }
        learn_staged(&r, &part, period, &rows, upcoming);
        t += part.count;
    }
    return is_healthy(&r);
}

#endif
