/* RLS with one channel per lane, for few weights.
 *
 * The lanes do only the usual case, a piece at a time: up to the next review of any of them. A
 * channel that is starting, held by the guard or suddenly loud takes that piece alone. */
#ifndef TW_RLS_LANES_H
#define TW_RLS_LANES_H

#include "rls_bank.h"

enum { LANE_ROWS = 16, LANE_COLUMNS = REGISTERS / 4 / PLANES, MOST_LANE_WEIGHTS = 40 };

/* LANES channels. */
typedef struct {
    const bank *bank;
    int first, channels;
    ptrdiff_t n, inputs;
    vec *unit;    /* row i from i * (n + 1) on */
    vec *history; /* of the delay line */
    struct lane_facts {
        vec row_weights[WINDUP_BLOCK], row_decays[WINDUP_BLOCK];
        double decays[WINDUP_BLOCK][LANES]; /* row_decays, unrounded */
        rls filters[LANES];
        windup_period periods[LANES];
        uint64_t live; /* the lanes that have stayed finite */
    } *facts;
    /* The rest serves one piece, and all groups share it. */
    vec *per_energy, *grown; /* of each pivot: at the piece's start, and since in those units */
    vec *line, *targets;
    vec *rows; /* column j from j * LANE_ROWS on */
    vec *backup;
    planar x, d, y; /* of a channel that goes alone */
    void *rest;
    int next_t, next_first; /* the piece to prefetch: how far on, and whose */
} lane_group;

INLINE vec *take_vectors(arena *memory, ptrdiff_t count) {
    return take(memory, count * sizeof(vec));
}

static void take_lane_groups(const tw_config *config, arena *memory,
                             lane_group groups[BANK / LANES]) {
    lane_group g = {.n = weight_count(config), .inputs = config->inputs};
    const ptrdiff_t samples = g.n + WINDUP_BLOCK * g.inputs;
    g.per_energy = take_vectors(memory, g.n);
    g.grown = take_vectors(memory, g.n);
    g.rows = take_vectors(memory, PLANES * (g.n + 1) * LANE_ROWS);
    g.targets = take_vectors(memory, PLANES * WINDUP_BLOCK);
    g.line = take_vectors(memory, PLANES * samples);
    g.backup = take_vectors(memory, PLANES * g.n * (g.n + 1));
    g.x = advanced(take_planar(memory, samples + 2 * SLACK), SLACK);
    g.d = take_planar(memory, WINDUP_BLOCK + SLACK);
    g.y = take_planar(memory, WINDUP_BLOCK + SLACK);
    g.rest = take(memory, needs(config).scratch);
    for (int i = 0; i < BANK / LANES; i++) {
        g.unit = take_vectors(memory, PLANES * g.n * (g.n + 1));
        g.history = take_vectors(memory, PLANES * (g.n - g.inputs));
        g.facts = take(memory, sizeof *g.facts);
        groups[i] = g;
    }
}

INLINE vec *unit_from(vec *unit, ptrdiff_t n, ptrdiff_t i, ptrdiff_t j) {
    return unit + PLANES * (i * (n + 1) + j);
}

/* Takes `width` columns through a pivot. The first call for a pivot is `finding` its sines. */
INLINE void rotate_columns(const lane_group *g, ptrdiff_t i, ptrdiff_t j, const int width,
                           const bool finding, ptrdiff_t count, vec *restrict weights,
                           vec *restrict sines) {
    vec *restrict unit = unit_from(g->unit, g->n, i, j);
    vec *restrict entries = g->rows + PLANES * j * LANE_ROWS;
    const vec *restrict leads = g->rows + PLANES * i * LANE_ROWS, per_energy = g->per_energy[i];
    vec grown = g->grown[i];
    cvec u[LANE_COLUMNS];
    UNROLLED (k, width)
        u[k] = lanes_at(unit, k);
    for (ptrdiff_t t = 0; t < count; t++) {
        const cvec lead = lanes_at(leads, t);
        if (finding) {
            const cvec gather = cv_scaled(cv_conjugate(lead), weights[t] * per_energy);
            const vec before = 1 + grown;
            grown = cv_mul_add((cvec){grown}, gather, lead).re;
            const vec inverse = 1 / (1 + grown);
            weights[t] *= before * inverse;
            lanes_put(sines, t, cv_scaled(gather, inverse));
        }
        const cvec sine = lanes_at(sines, t);
        UNROLLED (k, width) {
            const cvec rest = cv_mul_sub(lanes_at(entries, k * LANE_ROWS + t), lead, u[k]);
            lanes_put(entries, k * LANE_ROWS + t, rest);
            u[k] = cv_mul_add(u[k], sine, rest);
        }
    }
    UNROLLED (k, width)
        lanes_put(unit, k, u[k]);
    g->grown[i] = grown;
}

/* Leaves the a-priori errors in the target's column. */
NOINLINE void rotate_lane_rows(const lane_group *g, ptrdiff_t t, ptrdiff_t count, vec *weights) {
    vec sines[PLANES * LANE_ROWS];
    for (ptrdiff_t i = 0; i < g->n; i++) {
        /* A few at a time, for a burst of prefetches would stall. */
        for (ptrdiff_t m = t + i; m < t + count; m += g->n) {
            prefetch_inputs(element(&g->bank->x, m, g->next_first), &g->bank->x, g->inputs,
                            g->next_t);
            prefetch_signals(g->bank, m, g->next_first, g->next_t);
        }
        const int odd = (int)((g->n - i - 1) % LANE_COLUMNS) + 1;
        UNROLLED (k, LANE_COLUMNS)
            if (odd == k + 1)
                rotate_columns(g, i, i + 1, k + 1, true, count, weights, sines);
        for (ptrdiff_t j = i + 1 + odd; j <= g->n; j += LANE_COLUMNS)
            rotate_columns(g, i, j, LANE_COLUMNS, false, count, weights, sines);
    }
}

/* Returns NaN in the lanes that have a missing sample. */
static vec stage_piece(const lane_group *shared, ptrdiff_t t, ptrdiff_t count) {
    const lane_group g = *shared;
    const bank b = *g.bank;
    vec *inputs = g.line + PLANES * (g.n - g.inputs), poison = splat(0);
    for (ptrdiff_t m = 0; m < count; m++) {
        inputs_to_lanes(inputs + PLANES * m * g.inputs, element(&b.x, t + m, g.first), &b.x,
                        g.channels, g.inputs);
        const cvec target = load_items(element(&b.d, t + m, g.first), g.channels);
        lanes_put(g.targets, m, target);
        poison += poison_of(target);
    }
    return poison;
}

/* The past keeps its weight and each row counts for more, as in a tile. */
static sample_levels learn_piece(const lane_group *shared, ptrdiff_t t, ptrdiff_t count) {
    const lane_group g = *shared;
    const bank b = *g.bank;
    sample_levels levels = {0};
    for (ptrdiff_t m = 0; b.configs->taps > 1 && m < count * g.inputs; m++)
        levels.input_peak = vmax(levels.input_peak, cv_abs2(lanes_at(g.line, m)));
    for (ptrdiff_t from = 0; from < count; from += LANE_ROWS) {
        const ptrdiff_t some = MIN(count - from, LANE_ROWS);
        vec weights[LANE_ROWS];
        for (ptrdiff_t m = 0; m < some; m++) {
            weights[m] = g.facts->row_weights[from + m];
            for (ptrdiff_t j = 0; j < g.n; j++)
                lanes_put(g.rows, j * LANE_ROWS + m, lanes_at(g.line, (from + m) * g.inputs + j));
            lanes_put(g.rows, g.n * LANE_ROWS + m, lanes_at(g.targets, from + m));
        }
        rotate_lane_rows(shared, t + from, some, weights);
        for (ptrdiff_t m = 0; m < some; m++)
            deliver_errors(&b, t + from + m, g.first, g.channels, lanes_at(g.targets, from + m),
                           lanes_at(g.rows, g.n * LANE_ROWS + m),
                           weights[m] * g.facts->row_decays[from + m], &levels);
    }
    return levels;
}

/* Learns the piece in lane l from its factor in `backup`. Returns whether it stayed finite. */
NOINLINE bool learn_lane_alone(const lane_group *g, const rls *r, int l, ptrdiff_t t,
                               ptrdiff_t count) {
    const ptrdiff_t n = g->n, history = n - g->inputs, samples = history + count * g->inputs;
    for (ptrdiff_t i = 0; i < samples; i++)
        put(g->x, i, cv_lane(lanes_at(g->line, i), l));
    for (ptrdiff_t m = 0; m < count; m++)
        put(g->d, m, cv_lane(lanes_at(g->targets, m), l));
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = i + 1; j <= n; j++)
            put(factor_row(&r->factor, i), j,
                cv_lane(lanes_at(unit_from(g->backup, n, i, j), 0), l));
    const stretch s = {count, g->inputs, advanced(g->x, history), g->d, g->y, g->rest};
    if (!all_finite(g->x, samples) || !learn(r->config, state_of(g->bank, g->first + l), &s))
        return false;
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t j = i + 1; j <= n; j++)
            UNROLLED (p, PLANES)
                unit_from(g->unit, n, i, j)[p][l] = plane(factor_row(&r->factor, i), p)[j];
    for (ptrdiff_t m = 0; m < count; m++)
        put_output(g->bank, t + m, g->first + l, at(g->y, m));
    return all_finite(g->y, count);
}

/* Whether lane l can take the coming piece. */
INLINE bool enter_lane(const lane_group *g, const rls *r, int l) {
    bool usual = !r->count->holding && !r->count->shrinkage.warmup;
    for (ptrdiff_t i = 0; i < g->n; i++) {
        const double energy = r->factor.energy[i];
        usual &= energy > 1e3 * SMALLEST_ENERGY && energy < 1 / SMALLEST_ENERGY;
        g->per_energy[i][l] = (real)(1 / energy);
    }
    return usual;
}

INLINE void leave_lane(const lane_group *g, const rls *r, int l, double decay) {
    for (ptrdiff_t i = 0; i < g->n; i++) {
        const double brought = r->factor.energy[i] * g->grown[i][l];
        r->factor.energy[i] = (r->factor.energy[i] + brought) * decay;
        r->guard.fresh[i] = (r->guard.fresh[i] + brought) * decay;
    }
    r->count->solved = false;
}

static void open_group(lane_group *g, const bank *b, int first) {
    struct lane_facts *f = g->facts;
    g->bank = b, g->first = first, g->channels = MIN(b->channels - first, LANES);
    f->live = channels_from(0, g->channels);
    double forgetting[LANES];
    for (int l = 0; l < LANES; l++) {
        f->filters[l] = rls_of(b, first + MIN(l, g->channels - 1));
        forgetting[l] = f->filters[l].config->parameter[FORGETTING];
        f->periods[l] = windup_period_for(forgetting[l]);
    }
    for (ptrdiff_t m = 0; m < MIN(b->count, WINDUP_BLOCK); m++)
        IN_LANES (l) {
            f->decays[m][l] = (m ? f->decays[m - 1][l] : 1) * forgetting[l];
            ((real *)&f->row_weights[m])[l] = (real)(1 / f->decays[m][l]);
            ((real *)&f->row_decays[m])[l] = (real)f->decays[m][l];
        }
    for (ptrdiff_t i = 0; i < g->n; i++)
        state_to_lanes(b, unit_from(g->unit, g->n, i, i + 1),
                       advanced(factor_row(&f->filters->factor, i), i + 1), g->channels, g->n - i);
    line_to_lanes(b, g->history, first, g->channels, g->n - g->inputs);
}

/* Learns one piece of the samples from t to `end`. Returns its length. */
static ptrdiff_t advance_group(const lane_group *g, ptrdiff_t t, ptrdiff_t end) {
    struct lane_facts *f = g->facts;
    const size_t history = PLANES * (g->n - g->inputs) * sizeof(vec);
    uint64_t usual = 0;
    ptrdiff_t count = end - t;
    for (int l = 0; l < g->channels; l++)
        if (f->live >> l & 1 && enter_lane(g, &f->filters[l], l)) {
            usual |= (uint64_t)1 << l;
            count = MIN(count, period_room(&f->filters[l], f->periods[l]));
        }
    memcpy(g->line, g->history, history);
    f->live &= clean_lanes(stage_piece(g, t, count), g->channels);
    memcpy(g->history, g->line + PLANES * count * g->inputs, history);
    memcpy(g->backup, g->unit, PLANES * g->n * (g->n + 1) * sizeof(vec));
    memset(g->grown, 0, g->n * sizeof(vec));
    const sample_levels levels = usual ? learn_piece(g, t, count) : (sample_levels){0};
    vec steepness = levels.residual * 0; /* under a steep rotation the feedback would cancel */
    for (ptrdiff_t i = 0; i < g->n; i++)
        steepness = vmax(g->grown[i], steepness) + g->grown[i] * 0;
    for (int l = 0; l < g->channels; l++) {
        const rls *r = &f->filters[l];
        if (!(f->live >> l & 1))
            continue;
        if (usual >> l & 1 && steepness[l] < 256 && lane_stands(r, &levels, l, count)) {
            leave_lane(g, r, l, f->decays[count - 1][l]);
            count_learned(r, f->periods[l], count);
        } else if (!learn_lane_alone(g, r, l, t, count))
            f->live &= ~((uint64_t)1 << l);
    }
    return count;
}

/* Returns the set of its channels that it has done. */
static uint64_t close_group(const lane_group *g) {
    struct lane_facts *f = g->facts;
    for (ptrdiff_t i = 0; i < g->n; i++)
        lanes_to_state(g->bank, advanced(factor_row(&f->filters->factor, i), i + 1), g->channels,
                       unit_from(g->unit, g->n, i, i + 1), g->n - i);
    for (int l = 0; l < g->channels; l++)
        f->live &= ~((uint64_t)!is_healthy(&f->filters[l]) << l);
    return f->live << g->first;
}

/* Returns those of `channels`, which are whole groups, that it has done. The groups take turns, so
 * that the arrays are read in the order in which they lie. */
NOINLINE uint64_t learn_in_lanes(const bank *b, uint64_t channels) {
    lane_group groups[BANK / LANES];
    ptrdiff_t reached[BANK / LANES] = {0};
    take_lane_groups(b->configs, &(arena){b->scratch}, groups);
    int count = 0;
    for (int first = 0; first < b->channels; first += LANES)
        if (channels >> first & 1)
            open_group(&groups[count++], b, first);
    for (ptrdiff_t end = 0; end < b->count;) {
        end += WINDUP_BLOCK;
        for (int i = 0; i < count; i++) {
            lane_group *g = &groups[i];
            g->next_t = i + 1 < count ? 0 : WINDUP_BLOCK;
            g->next_first = groups[(i + 1) % count].first;
            while (reached[i] < MIN(end, b->count) && g->facts->live)
                reached[i] +=
                    advance_group(g, reached[i], MIN(reached[i] + WINDUP_BLOCK, b->count));
        }
    }
    uint64_t done = 0;
    for (int i = 0; i < count; i++)
        done |= close_group(&groups[i]);
    return done;
}

#endif
