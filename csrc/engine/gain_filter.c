/* The algorithm behind every gain rule: chooses a block method, and runs the level guard. */
#include "long_line.h"
#include "narrow_rows.h"

/* Fewer samples do not repay rearranging the weights. */
INLINE ptrdiff_t shortest_line_run(ptrdiff_t taps) { return taps < 8 * LANES ? 24 : 16; }

INLINE bool is_line(const tw_config *config) { return config->inputs == 1 && config->taps > 1; }

tw_needs gain_needs(const gain_rule *rule, const tw_config *config) {
    arena state = {0}, scratch = {0};
    take_gain_state(rule, config, &state);
    if (is_line(config))
        take_line_scratch(config->taps, &scratch);
    else
        take_reals(&scratch, 2 * PLANES * padded(config->inputs)); /* see planar_regressor */
    for (int i = 0; is_line(config) && i <= most_doublings(config->taps / 4); i++) {
        arena framed = {0};
        take_frames(config->taps, i, &framed);
        scratch.used = MAX(scratch.used, framed.used);
    }
    const ptrdiff_t n = weight_count(config);
    /* Long lines must get long stretches, for their frames; but the longest would hide Ctrl-C. */
    const bool framed = is_line(config) && n * PLANES <= 1 << 20;
    const double work = framed ? 8192 + (double)n * PLANES * PLANES / LANES : INFINITY;
    return (tw_needs){state.used, scratch.used, config->taps - 1, n, MIN(3.0 * n, work)};
}

/* Learns from t until `end`, or a sample that is too loud or not finite. Returns how far. */
INLINE ptrdiff_t learn_run(learner *l, ptrdiff_t t, ptrdiff_t end) {
    if (l->n <= FEW_WEIGHTS && !l->leaky) {
        real zeros[FEW_WEIGHTS] = {0};
        const planar before = l->rule->uses_overlap ? regressor_before(l, t) : planes(zeros, 0);
        return l->rule->learn_few(&l->context, l->config, l->state.w, before, l->s, t, end);
    }
    if (end - t >= shortest_line_run(l->n) && is_line(l->config) && !l->s->trace)
        t = learn_line(l, learn_long_line(l, t, end), end);
    else if (end - t >= 3 * BLOCK)
        t = learn_narrow_rows(l, t, end);
    return learn_rows(l, t, end);
}

INLINE void start_context(rule_context *c, const gain_rule *rule, const tw_config *config,
                          const gain_state *g) {
    UNROLLED (i, RULE_PARAMETERS)
        c->parameter[i] = (real)config->parameter[i];
    UNROLLED (i, RULE_MEMORY)
        c->memory[i] = i < rule->memory ? g->memory[i] : 0;
    c->guarded = rule->normalised && isnan(config->parameter[EPS]);
    c->ceiling = INFINITY, c->peak = 0, c->overlap = ZERO;
}

INLINE void follow_guard(rule_context *c, const level_guard *guard) {
    c->parameter[EPS] = level_eps(guard);
    c->ceiling = level_ceiling(guard);
    c->peak = (real)guard->peak;
}

INLINE ptrdiff_t learn_guarded(learner *l) {
    const stretch *s = l->s;
    const gain_state *g = &l->state;
    ptrdiff_t t = 0;
    while (t < s->count) {
        follow_guard(&l->context, g->guard);
        const ptrdiff_t from = t, end = MIN(s->count, t + level_room(g->guard, l->n));
        t = learn_run(l, from, end);
        g->guard->peak = l->context.peak;
        level_account(g->guard, advanced(s->d, from), advanced(s->y, from), t - from, g->w,
                      g->anchor, l->n);
        if (t == end)
            continue;
        const planar u = planar_regressor(l, t);
        if (s->screened && !is_finite(dot(g->w, u, l->n)))
            break;
        /* At least the ceiling that stopped it, however this sum rounds. */
        const real energy = energy_of(u, l->n);
        level_rise(g->guard, MAX(energy, l->context.ceiling), g->w, g->anchor, l->n);
    }
    return t;
}

bool gain_learn(const gain_rule *rule, const tw_config *config, void *state, const stretch *s) {
    learner l;
    l.rule = rule, l.config = config, l.s = s, l.n = weight_count(config);
    l.state = take_gain_state(rule, config, &(arena){state});
    start_context(&l.context, rule, config, &l.state);
    l.leaky = config->parameter[LEAKAGE] != 0;
    l.decay[0] = 1;
    for (int i = 0; l.leaky && i < BLOCK; i++)
        l.decay[i + 1] =
            l.decay[i] * (real)(1 - config->parameter[STEP] * config->parameter[LEAKAGE]);

    const bool guarded = l.context.guarded;
    const ptrdiff_t done = guarded ? learn_guarded(&l) : learn_run(&l, 0, s->count);
    if (s->screened)
        *s->screened = done;

    bool healthy = all_finite(l.state.w, padded(l.n)) && (!guarded || level_finite(l.state.guard));
    for (int i = 0; i < rule->memory; i++)
        healthy &= isfinite(l.state.memory[i] = l.context.memory[i]) != 0;
    if (rule->uses_overlap && done)
        copy(l.state.previous, planar_regressor(&l, done - 1), l.n);
    return healthy;
}

bool gain_try_sample(const gain_rule *rule, const tw_config *config, void *state,
                     const stretch *s) {
    const gain_state g = take_gain_state(rule, config, &(arena){state});
    const ptrdiff_t n = weight_count(config);
    const planar u = regressor(config, s, 0);
    const real decay = (real)(1 - config->parameter[STEP] * config->parameter[LEAKAGE]);
    rule_context context;
    start_context(&context, rule, config, &g);
    if (context.guarded)
        follow_guard(&context, g.guard);
    if (rule->uses_overlap)
        context.overlap = dot_conjugate(u, g.previous, n);
    block b;
    measure_row(&b, g.w, u, n);
    if (decay < -1 || !rule->resolve[0](&context, &b, s, 0))
        return false;
    /* While the step's square is finite, it is too small to make any weight overflow. */
    const scalar gain = at(planes(b.gains, BLOCK_PLANE), 0);
    real poison = abs2(gain) * b.products[0] + abs2(at(s->d, 0)) + abs2(at(s->y, 0));
    UNROLLED (i, RULE_MEMORY)
        poison += 0 * context.memory[i];
    if (!(poison < REAL_MAX / 1e9))
        return false;

    nudge(g.w, decay, gain, u, n);
    keep_memory(rule, g.memory, &context);
    if (rule->uses_overlap)
        copy(g.previous, u, n);
    if (context.guarded) {
        g.guard->peak = context.peak;
        level_account(g.guard, s->d, s->y, 1, g.w, g.anchor, n);
    }
    return true;
}

void gain_apply(const tw_config *config, void *state, const stretch *s) {
    const planar w = take_weights(config, &(arena){state});
    const ptrdiff_t done = is_line(config) ? apply_long_line(config, w, s) : 0;
    const stretch rest = part_of(s, done, s->count - done);
    apply_weights(config, w, &rest);
}

void gain_read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    export_weights(config, take_weights(config, &(arena){state}), weights);
}

void gain_write_weights(const gain_rule *rule, const tw_config *config, void *state,
                        const real *weights) {
    const gain_state g = take_gain_state(rule, config, &(arena){state});
    import_weights(config, g.w, weights);
    if (rule->normalised)
        copy(g.anchor, g.w, weight_count(config));
}

void gain_exchange(const gain_rule *rule, const tw_config *config, void *state,
                   tw_archive *archive) {
    const gain_state g = take_gain_state(rule, config, &(arena){state});
    const ptrdiff_t n = weight_count(config);
    exchange_planar(archive, "weights", g.w, n);
    if (rule->memory)
        exchange_reals(archive, "memory", g.memory, rule->memory);
    if (rule->normalised) {
        exchange_level(archive, g.guard, n);
        exchange_planar(archive, "anchor", g.anchor, n);
    }
    if (rule->uses_overlap)
        exchange_planar(archive, "previous", g.previous, n);
}
