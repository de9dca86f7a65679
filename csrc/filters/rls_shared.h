/* RLS for channels that share their input. Their factors differ only in the target's column, so one
 * model filter finds the rotations, and these are swept over all the targets, a channel per lane.
 */
#ifndef TW_RLS_SHARED_H
#define TW_RLS_SHARED_H

#include "../core/staging.h"
#include "rls_bank.h"

enum { FEWEST_SHARED_ROWS = 16, MOST_SHARED_WEIGHTS = 512 };

typedef struct {
    const bank *bank;
    int first, end;   /* the whole vectors of channels that hold the members */
    uint64_t members; /* that are still in step with the model */
    rls model;        /* its targets are zeros */
    swept_columns targets;
    planar x, zeros, unused;
    void *state, *rest;
} shared_group;

INLINE shared_group take_shared_group(const tw_config *config, arena *memory) {
    const ptrdiff_t n = weight_count(config);
    const tw_needs own = needs(config);
    shared_group g = {.targets.pitch = BANK};
    g.targets.unit = take_planar(memory, n * BANK);
    g.targets.strips = take_strips(memory, BANK);
    g.x = advanced(take_planar(memory, n + TILE_ROWS * config->inputs + 2 * SLACK), SLACK + n);
    g.zeros = take_planar(memory, TILE_ROWS + SLACK);
    g.unused = take_planar(memory, TILE_ROWS + SLACK);
    g.state = take(memory, own.state);
    g.rest = take(memory, own.scratch);
    return g;
}

#define EACH_MEMBER(c, g)                                                                          \
    for (int c = (g)->first; c < (g)->end; c++)                                                    \
        if ((g)->members >> c & 1)

INLINE planar line_of(const bank *b, int channel) {
    return advanced(b->line, channel * b->channel_bytes / (ptrdiff_t)sizeof(real));
}

/* Whether all that depends on the input alone is the same in both, to the bit. */
NOINLINE bool in_step(const bank *b, int one, int other) {
    const rls p = rls_of(b, one), q = rls_of(b, other);
    const size_t doubles = p.n * sizeof(double);
    if (memcmp(p.config->parameter, q.config->parameter, sizeof p.config->parameter) ||
        p.count->phase != q.count->phase || p.count->awake != q.count->awake ||
        p.count->holding != q.count->holding || memcmp(p.factor.energy, q.factor.energy, doubles) ||
        memcmp(p.guard.fresh, q.guard.fresh, WINDUP_INPUT_ARRAYS * doubles))
        return false;
    mask differs = {0};
    UNROLLED (k, PLANES) {
        if (memcmp(plane(line_of(b, one), k), plane(line_of(b, other), k),
                   (p.n - p.config->inputs) * sizeof(real)))
            return false;
        for (ptrdiff_t i = 0; i < p.n; i++)
            for (ptrdiff_t j = i & -LANES; j < p.n; j += LANES)
                differs |= first_lanes(MIN(p.n - j, LANES)) &
                           (mask)(load(plane(factor_row(&p.factor, i), k) + j) !=
                                  load(plane(factor_row(&q.factor, i), k) + j));
    }
    return !any_lane(differs);
}

static void open_shared(shared_group *g, int leader) {
    const bank *b = g->bank;
    const tw_config *config = &b->configs[leader];
    const ptrdiff_t n = weight_count(config), history = n - config->inputs;
    copy_arena(g->state, state_of(b, leader), needs(config).state);
    g->model = take_rls(config, &(arena){g->state});
    memset(g->model.guard.block[0], 0, (WINDUP_ARRAYS - WINDUP_INPUT_ARRAYS) * n * sizeof(double));
    for (ptrdiff_t i = 0; i < n; i++)
        put(factor_row(&g->model.factor, i), n, ZERO);
    clear(g->zeros, TILE_ROWS + SLACK);
    copy(advanced(g->x, -history), line_of(b, leader), history);
    EACH_MEMBER (c, g) {
        const factor own = rls_of(b, c).factor;
        for (ptrdiff_t i = 0; i < n; i++)
            put(g->targets.unit, i * BANK + c, at(factor_row(&own, i), n));
    }
}

static void close_shared(shared_group *g) {
    const rls *model = &g->model;
    const ptrdiff_t n = model->n;
    EACH_MEMBER (c, g) {
        const rls r = rls_of(g->bank, c);
        copy(r.factor.unit, model->factor.unit, n * r.factor.pitch);
        for (ptrdiff_t i = 0; i < n; i++)
            put(factor_row(&r.factor, i), n, at(g->targets.unit, i * BANK + c));
        memcpy(r.factor.energy, model->factor.energy, n * sizeof(double));
        memcpy(r.guard.fresh, model->guard.fresh, WINDUP_INPUT_ARRAYS * n * sizeof(double));
        *r.count = (counters){model->count->phase, false, model->count->awake,
                              model->count->holding, r.count->shrinkage};
        g->members &= ~((uint64_t)!is_healthy(&r) << c);
    }
}

INLINE planar target_strip(const shared_group *g, int first) {
    return advanced(g->targets.strips, strip_at(first));
}

/* Each held pivot's correlation with each member's errors. */
NOINLINE void note_members(const shared_group *g, const tile *z) {
    for (int first = g->first; first < g->end; first += LANES)
        for (ptrdiff_t i = 0; i < g->model.n; i++) {
            cvec sum = CV_ZERO;
            if (!g->model.guard.held[i])
                continue;
            for (ptrdiff_t t = 0; t < z->count; t++)
                sum = cv_mul_add(
                    sum, cv_load(target_strip(g, first), tile_slot(z, t) * LANES),
                    cv_splat(conjugate(at(z->strips, column_at(i) + row_in_column(z, t)))));
            for (int l = 0; l < LANES; l++)
                if (g->members >> (first + l) & 1) {
                    const rls r = rls_of(g->bank, first + l);
                    windup_note(&r.guard, i, cv_lane(sum, l));
                }
        }
}

/* Takes the members' targets for the samples from t through the tile's rotations. */
static void sweep_members(shared_group *g, const tile *z, const stretch *rows,
                          const real *conversions, ptrdiff_t t) {
    const bank b = *g->bank;
    for (ptrdiff_t m = 0; m < z->depth * LANES; m++)
        for (int first = g->first; first < g->end; first += LANES) {
            const char *d = element(&b.d, t + MIN(m, z->count - 1), first);
            prefetch_signals(&b, t + MIN(m, z->count - 1), first, TILE_ROWS);
            cv_store(target_strip(g, first), tile_slot(z, m) * LANES,
                     load_items(d, MIN(b.channels - first, LANES)));
        }
    tile_sweep(z, columns_from(g->targets, g->first), g->end - g->first, 0, g->model.n);
    if (g->model.count->holding)
        note_members(g, z);

    const vec input_peak = splat(line_peak(g->model.config, rows));
    for (int first = g->first; first < g->end; first += LANES) {
        const int width = MIN(b.channels - first, LANES);
        const uint64_t all = channels_from(first, width);
        const planar errors = target_strip(g, first);
        /* The outputs of channels that are not members must stay as they are. */
        const bool whole = (g->members & all) == all;
        sample_levels levels = {.input_peak = input_peak};
        for (ptrdiff_t m = 0; m < z->count; m++)
            deliver_errors(
                &b, t + m, first, whole ? width : 0, load_items(element(&b.d, t + m, first), width),
                cv_load(errors, tile_slot(z, m) * LANES), splat(conversions[m]), &levels);
        for (int l = 0, c = first; l < width; l++, c++) {
            const rls r = rls_of(&b, c);
            if (!(g->members >> c & 1))
                continue;
            const bool passed =
                isfinite(levels.residual[l]) && lane_stands(&r, &levels, l, z->count);
            for (ptrdiff_t m = 0; !(passed && whole) && m < z->count; m++) {
                const scalar d = packed_at((const real *)element(&b.d, t + m, c), 0);
                scalar y = sub(d, at(errors, tile_slot(z, m) * LANES + l));
                g->members &= ~((uint64_t)!is_finite(y) << c);
                const planar u = regressor(r.config, rows, m);
                if (!passed && r.automatic)
                    y = shrunk_output(&r.count->shrinkage, r.config, r.start_weights, u, d, y,
                                      conversions[m]);
                put_output(&b, t + m, c, y);
            }
        }
    }
}

/* A member whose errors call for the guard's release parts from the model. */
static void review_members(shared_group *g, windup_period period, bool held) {
    EACH_MEMBER (c, g) {
        const rls r = rls_of(g->bank, c);
        shrinkage_forget(&r.count->shrinkage, period.block_decay);
        if (!held)
            continue;
        memcpy(r.guard.held, g->model.guard.held, r.n * sizeof(double));
        g->members &= ~((uint64_t)windup_has_drifted(&r.guard, r.n) << c);
    }
}

/* Learns some of the staged samples, the first of which is t. Returns how many. */
static ptrdiff_t learn_shared_tile(shared_group *g, stretch s, ptrdiff_t t, windup_period period,
                                   row_weights *weights) {
    const rls *r = &g->model;
    const ptrdiff_t silent = r->automatic && !r->count->awake ? skip_silence(r, &s) : 0;
    for (ptrdiff_t m = 0; m < silent; m++)
        EACH_MEMBER (c, g) {
            put_output(g->bank, t + m, c, ZERO);
            g->members &=
                ~((uint64_t)!is_finite(packed_at((real *)element(&g->bank->e, t + m, c), 0)) << c);
        }
    if (silent)
        return silent;
    if (gives_priors(r)) {
        const planar u = regressor(r->config, &s, 0);
        s.count = MAX(before_a_prior(r, &s, 0, s.count), 1);
        for (ptrdiff_t i = 0; i < r->n; i++)
            if (UNLIKELY(wants_prior(r, i, at(u, i))))
                give_prior(r, i, u);
    }
    tile z = take_tile(&(arena){s.scratch}, r->n + 1);
    tile_resize(&z, s.count);
    learn_tile(r, &s, &z, weights, true);
    sweep_members(g, &z, &s, weights->conversions, t);
    const bool was_holding = r->count->holding;
    count_learned(r, period, s.count);
    if (!r->count->phase)
        review_members(g, period, was_holding || r->count->holding);
    return s.count;
}

/* Returns those of `members`, which are in step, that it has done. */
NOINLINE uint64_t learn_shared(const bank *b, uint64_t members) {
    const int leader = __builtin_ctzll(members);
    shared_group g = take_shared_group(b->configs, &(arena){b->scratch});
    g.bank = b, g.members = members;
    g.first = leader & -LANES, g.end = (int)padded(BANK - __builtin_clzll(members));
    open_shared(&g, leader);
    const ptrdiff_t inputs = b->configs->inputs, history = g.model.n - inputs;
    const windup_period period = windup_period_for(g.model.config->parameter[FORGETTING]);
    row_weights weights;
    weights.count = 0;
    for (ptrdiff_t t = 0, done; t < b->count && g.members; t += done) {
        const ptrdiff_t count = MIN(MIN(b->count - t, TILE_ROWS), period_room(&g.model, period));
        if (!gather_rows(g.x, element(&b->x, t, 0), &b->x, count, inputs))
            return 0;
        done = learn_shared_tile(&g, (stretch){count, inputs, g.x, g.zeros, g.unused, g.rest}, t,
                                 period, &weights);
        copy(advanced(g.x, -history), advanced(g.x, done * inputs - history), history);
    }
    close_shared(&g);
    return g.members;
}

#endif
