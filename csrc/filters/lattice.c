/* Recursive least squares on a delay line, in a few operations per tap.
 *
 * The output is base . u plus the lattice's, which fits what the base leaves of the target. The
 * ladder's coefficients mean something only beside the predictors', so they are folded into the
 * base whenever the two cannot move in step:
 *  - A lattice cannot skip a sample. Through those that are not learned from, its predictors follow
 *    the input while its ladder rests.
 *  - A stage that the guard holds no longer makes up for changes in the stages before it. */
#include "../core/factor.h"
#include "../core/shrinkage.h"
#include "../core/windup.h"
#include "lattice_weights.h"

/* Beside a sample with this many times the energy of all that is remembered, the past is lost in
 * rounding, and the lattice starts afresh. */
#define RANGE (REAL_BYTES == 4 ? 1e9 : 1e24)
/* No stage's energy falls further below the first's, or its ladder would fit rounding errors. */
#define LOWEST_SHARE (100.0 * REAL_EPSILON * REAL_EPSILON)

typedef struct {
    ptrdiff_t phase;   /* samples since the first input, modulo WINDUP_BLOCK */
    ptrdiff_t holding; /* the guard holds a stage */
    ptrdiff_t learned; /* the ladder is other than zero */
    ptrdiff_t based;   /* so is the base */
    ptrdiff_t folded;  /* since the last restart: the lattice is no longer exact */
    ptrdiff_t wait;    /* samples until the guard may fold again, which keeps the cost linear */
    ptrdiff_t wild;    /* an output has shown that the coefficients are huge; see start_over */
    double ceiling;    /* the |x|^2 that restarts it; zero until the first input */
    shrinkage shrinkage;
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
    lattice_tracer tracer;
} workspace;

INLINE workspace take_workspace(ptrdiff_t taps, arena *memory) {
    workspace w;
    w.w = take_planar(memory, taps);
    w.energy = take(memory, taps * sizeof(double));
    w.filters = take_conversion(memory, taps).forward.re;
    w.tracer = take_lattice_tracer(memory, taps);
    return w;
}

static tw_needs needs(const tw_config *config) {
    arena state = {0}, scratch = {0};
    const ptrdiff_t n = config->taps;
    take_lattice(config, &state);
    take_workspace(n, &scratch);
    /* The second term allows for a pause in learning, and so a conversion, now and then. */
    return (tw_needs){state.used, scratch.used, n - 1, n,
                      30.0 * n + PLANES * PLANES * n * n / 32.0};
}

static void restart(const lattice *l, double prior, double peak) {
    const ptrdiff_t n = l->config->taps;
    restart_stages(&l->stages, prior, l->config->parameter[FORGETTING]);
    memset(l->guard.fresh, 0, WINDUP_ARRAYS * n * sizeof(double));
    EACH_STAGE (&l->stages, m, slot) {
        l->guard.reviewed[m] = 1 / (double)l->stages.inverse_energy[slot];
        l->guard.peak[m] = peak;
    }
    l->count->learned = l->count->folded = false;
    l->count->ceiling = RANGE * prior;
}

static void start(const tw_config *config, void *state) {
    const lattice l = take_lattice(config, &(arena){state});
    const double prior = l.automatic ? 0 : config->parameter[REGULARIZATION];
    restart(&l, MIN(MAX(prior, 1e6 * SMALLEST_ENERGY), 1 / SMALLEST_ENERGY), 0);
    if (prior == 0)
        l.count->ceiling = 0;
    if (l.automatic)
        start_warmup(&l.count->shrinkage, config);
}

/* The weights that it has learned, which it may not be showing yet. */
static planar learned_weights(const lattice *l, void *scratch) {
    const workspace work = take_workspace(l->config->taps, &(arena){scratch});
    copy(work.w, l->base, l->config->taps);
    if (l->count->learned)
        add_transversal_weights(&l->stages, work.filters, work.w);
    return work.w;
}

static planar shown_weights(const lattice *l, void *scratch) {
    return l->count->shrinkage.warmup ? l->start_weights : learned_weights(l, scratch);
}

static void set_base(const lattice *l, planar w) {
    copy(l->base, w, l->config->taps);
    clear(l->stages.ladder, padded(l->config->taps));
    l->count->learned = false;
    l->count->based = true;
}

static void fold(const lattice *l, void *scratch) {
    if (l->count->learned && !l->count->shrinkage.warmup) {
        set_base(l, learned_weights(l, scratch));
        l->count->folded = true;
    }
}

/* An exact lattice unlearns at once the huge coefficients that a narrow band leaves; a folded one
 * does not. Only that one is worth a restart, which takes the line for empty and so errs until
 * this moment is forgotten. */
static void start_over(const lattice *l) {
    const double power = MAX(l->count->shrinkage.input_peak, 1e6 * SMALLEST_ENERGY);
    restart(l, LINE_PRIOR * power, LINE_PRIOR / FLOOR_SHARE * power);
    set_base(l, l->start_weights);
    start_warmup(&l->count->shrinkage, l->config);
    l->count->wild = false;
}

/* The guard watches the backward energies, which are RLS's pivots in the opposite order. */
static void review(const lattice *l, windup_period period, double *energy) {
    const stages *s = &l->stages;
    const ptrdiff_t n = s->taps;
    counters *count = l->count;
    if (!count->phase)
        shrinkage_forget(&count->shrinkage, period.block_decay);
    const double lowest = MAX(LOWEST_SHARE / s->inverse_energy[0], SMALLEST_ENERGY);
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
INLINE ptrdiff_t run_stages(const lattice *l, const stages all, const stretch *s, real *conversions,
                            const lattice_tracer *tracer, const bool learning) {
    const vec forgetting = splat((real)l->config->parameter[FORGETTING]), growth = 1 / forgetting;
    const double ceiling = l->count->ceiling;
    const bool noting = learning && l->count->holding;
    lane_sums sum = sum_stages(&all);
    ptrdiff_t t = 0;
    for (; t < s->count && !UNLIKELY(wide_abs2(at(s->x, t)) > ceiling); t++) {
        if (learning && s->trace)
            trace_stages(tracer, &all, l->base, s, t);
        advance_predictors(&all, at(s->x, t), sum.predicted, forgetting);
        sum = sum_stages(&all);
        const scalar target = sub(at(s->d, t), at(s->y, t)), output = cv_sum(sum.output);
        conversions[t] = advance_ladder(&all, target, sum, forgetting, growth, learning);
        if (noting)
            note_error(&all, sub(target, output));
        if (learning)
            put(s->y, t, add(at(s->y, t), output));
    }
    if (learning && s->trace && t % LANES)
        write_traced(tracer, l->base, s, t & -LANES, t % LANES);
    return t;
}

/* Each sample waits for the one before, and in a short lattice that wait is all the cost. */
INLINE ptrdiff_t learn_in_registers(const lattice *l, const stretch *s, real *conversions,
                                    const lattice_tracer *tracer, const int depth) {
    local_room room;
    const stages local = local_stages(&room, l->stages.taps, depth);
    copy_stages(&local, &l->stages, depth);
    const ptrdiff_t count = run_stages(l, local, s, conversions, tracer, true);
    copy_stages(&l->stages, &local, depth);
    return count;
}

NOINLINE ptrdiff_t learn_stages(const lattice *l, const stretch *s, real *conversions,
                                const lattice_tracer *tracer) {
    return l->stages.depth == 1   ? learn_in_registers(l, s, conversions, tracer, 1)
           : l->stages.depth == 2 ? learn_in_registers(l, s, conversions, tracer, 2)
                                  : run_stages(l, l->stages, s, conversions, tracer, true);
}

/* As shrink_outputs. A folded lattice's conversion factors may vouch for a wild fit, so its outputs
 * are watched too; after a wild one it shows none until it has started over. */
static void shrink_lattice_outputs(const lattice *l, const stretch *s, const real *conversions) {
    counters *count = l->count;
    shrinkage *k = &count->shrinkage;
    if (!count->wild && (!count->folded || largest_power(s->y, s->count) <= k->peak) &&
        stretch_stands(k, l->config, s, conversions))
        return;
    for (ptrdiff_t t = 0; t < s->count; t++) {
        const scalar d = at(s->d, t), y = at(s->y, t);
        const bool watched = count->folded && !k->warmup;
        count->wild |=
            watched && wide_abs2(y) > 16 * k->peak &&
            wide_abs2(y) > 16 * k->peak * line_growth(k, l->config, regressor(l->config, s, t));
        if (count->wild)
            start_warmup(k, l->config);
        shrink_sample(k, l->config, l->start_weights, s, t, conversions[t]);
        count->wild |= watched && MIN(wide_abs2(y), wide_abs2(sub(d, y))) > k->peak;
    }
}

static void run(const lattice *l, const stretch *s, bool learning) {
    counters *count = l->count;
    const windup_period period = windup_period_for(l->config->parameter[FORGETTING]);
    const workspace work = take_workspace(l->config->taps, &(arena){s->scratch});
    real conversions[WINDUP_BLOCK];
    for (ptrdiff_t t = 0; t < s->count;) {
        const double power = wide_abs2(at(s->x, t));
        if (!count->ceiling && power < 1e3 * SMALLEST_ENERGY) {
            if (s->trace)
                trace_weights(l->config, shown_weights(l, s->scratch), s, t);
            put(s->y, t++, ZERO); /* silence before the first input must not use up the warm-up */
            continue;
        }
        if (UNLIKELY(power > count->ceiling)) {
            restart(l, LINE_PRIOR * power, LINE_PRIOR / FLOOR_SHARE * power);
            if (learning && l->automatic)
                start_warmup(&count->shrinkage, l->config);
        }
        const ptrdiff_t room = period.length - (count->phase & (period.length - 1));
        stretch part = part_of(s, t, MIN(s->count - t, room));
        if (learning && count->based)
            apply_weights(l->config, l->base, &part);
        else if (learning)
            clear(part.y, part.count);
        part.count = learning ? learn_stages(l, &part, conversions, &work.tracer)
                              : run_stages(l, l->stages, &part, conversions, NULL, false);
        count->learned |= learning;
        if (learning && l->automatic)
            shrink_lattice_outputs(l, &part, conversions);
        t += part.count;
        count->phase = (count->phase + part.count) % WINDUP_BLOCK;
        count->wait = MAX(count->wait - part.count, 0);
        if (part.count < room)
            continue;
        review(l, period, work.energy);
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
           isfinite(l->count->ceiling) && shrinkage_is_finite(&l->count->shrinkage);
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    const lattice l = take_lattice(config, &(arena){state});
    if (!s->trace || 4 * s->count > LANES)
        run(&l, s, true);
    else /* too few to fill the tracer's lanes */
        for (ptrdiff_t t = 0; t < s->count; t++) {
            stretch one = part_of(s, t, 1);
            trace_weights(config, shown_weights(&l, s->scratch), s, t);
            one.trace = NULL;
            run(&l, &one, true);
        }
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
    apply_weights(config, l.count->shrinkage.warmup ? l.start_weights : l.base, s);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    const lattice l = take_lattice(config, &(arena){state});
    export_weights(config, shown_weights(&l, scratch), weights);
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
    exchange_shrinkage(archive, &l.count->shrinkage, n);
    exchange_doubles(archive, "ceiling", &l.count->ceiling, 1);
    exchange_count(archive, "phase", &l.count->phase, WINDUP_BLOCK - 1);
    exchange_count(archive, "holding", &l.count->holding, 1);
    exchange_count(archive, "learned", &l.count->learned, 1);
    exchange_count(archive, "folded", &l.count->folded, 1);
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
    .traces = true,
};
TW_EXPORT(lattice, table);
