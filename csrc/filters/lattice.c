/* Recursive least squares on a delay line, in a few operations per tap.
 *
 * The output is base . u plus the lattice's, which fits what the base leaves of the target. The
 * ladder's coefficients mean something only beside the predictors', so they are folded into the
 * base whenever the two cannot move in step:
 *  - A lattice cannot skip a sample. Through those that are not learned from, its predictors follow
 *    the input while its ladder rests.
 *  - A stage that the guard holds no longer makes up for changes in the stages before it. */
#include "../core/factor.h"
#include "../core/warmup.h"
#include "../core/windup.h"
#include "lattice_stages.h"

enum { FORGETTING, REGULARIZATION, WINDUP_GUARD };

/* Beside a sample with this many times the energy of all that is remembered, the past is lost in
 * rounding, and the lattice starts afresh. No stage's energy falls further below the first's. */
#define RANGE (REAL_BYTES == 4 ? 1e9 : 1e24)

typedef struct {
    ptrdiff_t phase;   /* samples since the first input, modulo WINDUP_BLOCK */
    ptrdiff_t holding; /* the guard holds a stage */
    ptrdiff_t learned; /* the ladder is other than zero */
    ptrdiff_t based;   /* so is the base */
    ptrdiff_t wait;    /* samples until the guard may fold again, which keeps the cost linear */
    ptrdiff_t wild;    /* an output has shown that the coefficients are huge; see start_over */
    double ceiling;    /* the |x|^2 that restarts it; zero until the first input */
    warmup warmup;
} counters;

typedef struct {
    const tw_config *config;
    bool automatic; /* no regularization was given */
    counters *count;
    stages stages;
    windup_guard guard;
    planar base, start_weights;
} lattice;

INLINE lattice take_lattice(const tw_config *config, arena *memory) {
    lattice l = {config, isnan(config->parameter[REGULARIZATION])};
    l.count = take(memory, sizeof *l.count);
    l.stages = take_stages(memory, config->taps);
    l.guard = take_windup_guard(memory, config->taps);
    l.base = take_planar(memory, config->taps);
    l.start_weights = take_planar(memory, config->taps);
    return l;
}

typedef struct {
    planar w;
    double *energy;
    void *filters;
} workspace;

INLINE workspace take_workspace(ptrdiff_t taps, arena *memory) {
    workspace w;
    w.w = take_planar(memory, taps);
    w.energy = take(memory, taps * sizeof(double));
    w.filters = take_order_filters(memory, taps).forward.re;
    return w;
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const ptrdiff_t n = config->taps;
    take_lattice(config, &state);
    take_workspace(n, &scratch);
    /* The second term allows for a pause in learning, and so a conversion, now and then. */
    return (tw_needs){state.used, scratch.used, n - 1, n, 30.0 * n + n * n / 32.0};
}

static void restart(const lattice *l, double prior, double peak) {
    const ptrdiff_t n = l->config->taps;
    restart_stages(&l->stages, prior, l->config->parameter[FORGETTING]);
    memset(l->guard.fresh, 0, WINDUP_ARRAYS * n * sizeof(double));
    EACH_STAGE (&l->stages, m, slot) {
        l->guard.reviewed[m] = 1 / (double)l->stages.inverse_energy[slot];
        l->guard.peak[m] = peak;
    }
    l->count->learned = false;
    l->count->ceiling = RANGE * prior;
}

static void start(const tw_config *config, void *state) {
    const lattice l = take_lattice(config, &(arena){state});
    const double prior = l.automatic ? 0 : config->parameter[REGULARIZATION];
    restart(&l, MIN(MAX(prior, 1e6 * SMALLEST_ENERGY), 1 / SMALLEST_ENERGY), 0);
    if (prior == 0)
        l.count->ceiling = 0;
    if (l.automatic)
        l.count->warmup.left = warmup_length(config->taps);
}

/* The weights that it has learned, which it may not be showing yet. */
static planar learned_weights(const lattice *l, void *scratch) {
    const workspace work = take_workspace(l->config->taps, &(arena){scratch});
    copy(work.w, l->base, l->config->taps);
    if (l->count->learned)
        add_transversal_weights(&l->stages, work.filters, work.w);
    return work.w;
}

static void set_base(const lattice *l, planar w) {
    copy(l->base, w, l->config->taps);
    clear(l->stages.ladder, padded(l->config->taps));
    l->count->learned = false;
    l->count->based = true;
}

static void fold(const lattice *l, void *scratch) {
    if (l->count->learned && !l->count->warmup.left)
        set_base(l, learned_weights(l, scratch));
}

/* Huge coefficients that cancel in a narrow band leave rounding errors that outlast them. */
static void start_over(const lattice *l) {
    const double power = MAX(l->count->warmup.input_peak, 1e6 * SMALLEST_ENERGY);
    restart(l, LINE_PRIOR * power, LINE_PRIOR / FLOOR_SHARE * power);
    set_base(l, l->start_weights);
    l->count->warmup.left = warmup_length(l->config->taps);
    l->count->wild = false;
}

/* The guard watches the backward energies, which are RLS's pivots in the opposite order. */
static void review(const lattice *l, windup_period period, double *energy) {
    const stages *s = &l->stages;
    const ptrdiff_t n = s->taps;
    counters *count = l->count;
    if (!count->phase)
        warmup_forget(&count->warmup);
    const double lowest = MAX(1 / (RANGE * RANGE * s->inverse_energy[0]), SMALLEST_ENERGY);
    const bool guarded = l->config->parameter[WINDUP_GUARD];
    EACH_STAGE (s, m, slot) {
        energy[m] = 1 / (double)s->inverse_energy[slot];
        l->guard.fresh[m] = s->fresh[slot];
        if (count->holding && l->guard.held[m])
            windup_note(&l->guard, m, at(s->error_and_entry, slot));
    }
    clear(s->error_and_entry, padded(n));
    memset(s->fresh, 0, padded(n) * sizeof(real));
    const double prior = l->automatic ? 0 : l->config->parameter[REGULARIZATION];
    const bool held = count->holding;
    if (guarded &&
        windup_review(&l->guard, energy, n, period, prior, count->phase, &count->holding))
        for (ptrdiff_t m = 0; m < n; m++)
            windup_release(&l->guard, energy, m,
                           MAX(ROUNDING_NOISE * l->guard.steady[0], 1e6 * SMALLEST_ENERGY));
    /* A stage's two energies move together, or its two coefficients would drift apart. */
    EACH_STAGE (s, m, slot)
        if (UNLIKELY(((held || count->holding) && l->guard.held[m]) || energy[m] < lowest)) {
            const double backward = MAX(energy[m], lowest);
            const double forward = s->forward_energy[slot] * backward * s->inverse_energy[slot];
            s->inverse_energy[slot] = (real)(1 / backward);
            s->forward_energy[slot] = (real)MIN(MAX(forward, backward / RANGE), backward * 1e3);
        }
    count->ceiling = RANGE * MAX(energy[0], lowest);
}

/* Runs samples until one passes the ceiling, and returns how many. If `learning`, y holds the
 * base's outputs and gains the lattice's. */
INLINE ptrdiff_t run_stages(const lattice *l, const stretch *s, const bool learning) {
    const stages all = l->stages;
    const vec forgetting = splat((real)l->config->parameter[FORGETTING]), growth = 1 / forgetting;
    const double ceiling = l->count->ceiling;
    const bool noting = learning && l->count->holding;
    lane_sums sum = sum_stages(&all);
    for (ptrdiff_t t = 0; t < s->count; t++) {
        if (UNLIKELY(wide_abs2(at(s->x, t)) > ceiling))
            return t;
        advance_predictors(&all, at(s->x, t), sum.predicted, forgetting);
        sum = sum_stages(&all);
        const scalar target = sub(at(s->d, t), at(s->y, t)), output = cv_sum(sum.output);
        advance_ladder(&all, target, sum, forgetting, growth, learning);
        if (noting)
            note_error(&all, sub(target, output));
        if (learning)
            put(s->y, t, add(at(s->y, t), output));
    }
    return s->count;
}

static void run(const lattice *l, const stretch *s, bool learning) {
    counters *count = l->count;
    const windup_period period = windup_period_for(l->config->parameter[FORGETTING]);
    double *energy = take_workspace(l->config->taps, &(arena){s->scratch}).energy;
    for (ptrdiff_t t = 0; t < s->count;) {
        const double power = wide_abs2(at(s->x, t));
        if (!count->ceiling && power < 1e3 * SMALLEST_ENERGY) {
            put(s->y, t++, ZERO); /* silence before the first input must not use up the warm-up */
            continue;
        }
        if (UNLIKELY(power > count->ceiling)) {
            restart(l, LINE_PRIOR * power, LINE_PRIOR / FLOOR_SHARE * power);
            if (learning && l->automatic)
                count->warmup.left = warmup_length(l->config->taps);
        }
        const ptrdiff_t room = period.length - (count->phase & (period.length - 1));
        stretch part = part_of(s, t, MIN(s->count - t, room));
        if (learning && count->based)
            apply_weights(l->config, l->base, &part);
        else if (learning)
            clear(part.y, part.count);
        part.count = learning ? run_stages(l, &part, true) : run_stages(l, &part, false);
        count->learned |= learning;
        if (learning && l->automatic)
            count->wild |= warm_up(&count->warmup, l->config, l->start_weights, &part);
        t += part.count;
        count->phase = (count->phase + part.count) % WINDUP_BLOCK;
        count->wait = MAX(count->wait - part.count, 0);
        if (part.count < room)
            continue;
        review(l, period, energy);
        if (count->wild)
            start_over(l);
        if (count->holding && !count->wait) {
            fold(l, s->scratch);
            count->wait = l->config->taps;
        }
    }
}

static bool is_sound(const lattice *l) {
    const ptrdiff_t size = padded(l->config->taps);
    return all_finite(l->stages.ladder, size) && all_finite(l->stages.gain, size) &&
           isfinite(l->count->ceiling + l->count->warmup.dd + l->count->warmup.ee);
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const lattice l = take_lattice(config, &(arena){state});
    run(&l, s, true);
    return is_sound(&l);
}

static void apply(const tw_config *config, void *state, const stretch *s) {
    const lattice l = take_lattice(config, &(arena){state});
    fold(&l, s->scratch);
    if (!s->predicting) {
        run(&l, s, false);
        if (UNLIKELY(!is_sound(&l))) { /* the next input sets the level anew; the base stays */
            restart(&l, 1e6 * SMALLEST_ENERGY, 0);
            l.count->ceiling = 0;
        }
    }
    apply_weights(config, l.count->warmup.left ? l.start_weights : l.base, s);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const lattice l = take_lattice(config, &(arena){state});
    export_weights(config, l.count->warmup.left ? l.start_weights : learned_weights(&l, scratch),
                   weights);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const lattice l = take_lattice(config, &(arena){state});
    import_weights(config, l.start_weights, weights);
    set_base(&l, l.start_weights);
}

/* Files hold the stages in order, whatever the lanes. */
static void exchange_stages(tw_archive *archive, const char *name, const stages *s, planar values,
                            int parts, planar ordered) {
    for (int p = 0; p < parts; p++)
        EACH_STAGE (s, m, slot)
            plane(ordered, p)[m] = plane(values, p)[slot];
    exchange_grid(archive, name, ordered, parts, 1, s->taps, 0);
    for (int p = 0; p < parts; p++)
        EACH_STAGE (s, m, slot)
            plane(values, p)[slot] = plane(ordered, p)[m];
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const lattice l = take_lattice(config, &(arena){state});
    const stages *s = &l.stages;
    const ptrdiff_t n = config->taps;
    const planar ordered = take_workspace(n, &(arena){scratch}).w;
    const struct {
        const char *name;
        planar values;
        int parts;
    } arrays[] = {
        {"forward", s->forward, PLANES},
        {"backward", s->backward, PLANES},
        {"ladder", s->ladder, PLANES},
        {"backward_error", s->b, PLANES},
        {"gain", s->gain, PLANES},
        {"error_and_entry", s->error_and_entry, PLANES},
        {"weight", {s->weight}, 1},
        {"forward_energy", {s->forward_energy}, 1},
        {"inverse_energy", {s->inverse_energy}, 1},
        {"fresh", {s->fresh}, 1},
    };
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        exchange_stages(archive, arrays[i].name, s, arrays[i].values, arrays[i].parts, ordered);
    EACH_STAGE (s, m, slot)
        require(archive, "forward_energy", s->forward_energy[slot] > 0);
    exchange_planar(archive, "base", l.base, n);
    exchange_planar(archive, "start_weights", l.start_weights, n);
    exchange_windup(archive, &l.guard, n);
    exchange_warmup(archive, &l.count->warmup, n);
    exchange_doubles(archive, "ceiling", &l.count->ceiling, 1);
    exchange_count(archive, "phase", &l.count->phase, WINDUP_BLOCK - 1);
    exchange_count(archive, "holding", &l.count->holding, 1);
    exchange_count(archive, "learned", &l.count->learned, 1);
    exchange_count(archive, "wait", &l.count->wait, n);
    exchange_count(archive, "wild", &l.count->wild, 1);
    exchange_count(archive, "based", &l.count->based, 1);
}

static const algorithm table = {
    .parameters = "forgetting regularization windup_guard",
    .needs = needs,
    .start = start,
    .learn = learn,
    .apply = apply,
    .read_weights = read_weights,
    .write_weights = write_weights,
    .exchange = exchange,
    .apply_moves_state = true,
};
TW_EXPORT(lattice, table);
