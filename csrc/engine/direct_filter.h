/* The frame for transversal rules that are not a scalar gain times the regressor, and so cannot run
 * on gain_rule.h's engine. It owns the weights and the level guard.
 *
 * Before including this, a rule's file defines `own_state`, and OWN_EPS as the index of its `eps`
 * if NaN there means level.h's. It then defines the three functions declared below. */
#ifndef TW_DIRECT_FILTER_H
#define TW_DIRECT_FILTER_H

#include "../core/level.h"
#include "../core/transversal.h"

#ifndef OWN_EPS
#define OWN_EPS -1
#endif

typedef struct {
    const tw_config *config;
    ptrdiff_t n;
    planar w, anchor; /* w is padded with zeros */
    level_guard *guard;
    own_state own;
    real eps, ceiling, peak; /* see level.h */
    bool overflowed;         /* in the rule's own state */
} direct_filter;

INLINE own_state take_own(const tw_config *, arena *);
/* Learns from t until `end`, or a sample that is `too_loud`. Returns how far. */
INLINE ptrdiff_t learn_run(direct_filter *, const stretch *, ptrdiff_t t, ptrdiff_t end);
INLINE void exchange_own(const direct_filter *, tw_archive *);

INLINE bool too_loud(direct_filter *f, real energy) {
    if (UNLIKELY(energy > f->ceiling))
        return true;
    f->peak = MAX(f->peak, energy);
    return false;
}

INLINE void record_weights(const direct_filter *f, const stretch *s, ptrdiff_t t) {
    if (s->trace)
        export_weights(f->config, f->w, s->trace + t * s->trace_pitch);
}

INLINE direct_filter take_filter(const tw_config *config, arena *memory) {
    direct_filter f = {config, weight_count(config), .ceiling = INFINITY};
    f.w = take_planar(memory, padded(f.n));
    if (OWN_EPS >= 0) {
        f.guard = take(memory, sizeof *f.guard);
        f.anchor = take_planar(memory, f.n);
        f.eps = (real)config->parameter[MAX(OWN_EPS, 0)];
    }
    f.own = take_own(config, memory);
    return f;
}

INLINE tw_needs direct_needs(const tw_config *config, double work_per_weight) {
    arena state = {0};
    const ptrdiff_t n = take_filter(config, &state).n;
    return (tw_needs){state.used, 0, config->taps - 1, n, work_per_weight * n};
}

static bool learn(const tw_config *config, void *state, const stretch *s) {
    direct_filter f = take_filter(config, &(arena){state});
    const bool guarded = OWN_EPS >= 0 && isnan(f.eps);
    for (ptrdiff_t t = 0, end = s->count; t < s->count;) {
        if (guarded) {
            f.eps = level_eps(f.guard);
            f.ceiling = level_ceiling(f.guard);
            f.peak = (real)f.guard->peak;
            end = MIN(s->count, t + level_room(f.guard, f.n));
        }
        const ptrdiff_t from = t;
        t = learn_run(&f, s, from, end);
        if (!guarded)
            break;
        f.guard->peak = f.peak;
        level_account(f.guard, advanced(s->d, from), advanced(s->y, from), t - from, f.w, f.anchor,
                      f.n);
        if (t < end) {
            const real energy = energy_of(regressor(config, s, t), f.n);
            level_rise(f.guard, MAX(energy, f.ceiling), f.w, f.anchor, f.n);
        }
    }
    return !f.overflowed && all_finite(f.w, padded(f.n)) && (!guarded || level_finite(f.guard));
}

static inline void apply(const tw_config *config, void *state, const stretch *s) {
    apply_weights(config, take_filter(config, &(arena){state}).w, s);
}

static void read_weights(const tw_config *config, void *state, void *scratch, real *weights) {
    export_weights(config, take_filter(config, &(arena){state}).w, weights);
}

static void write_weights(const tw_config *config, void *state, void *scratch,
                          const real *weights) {
    const direct_filter f = take_filter(config, &(arena){state});
    import_weights(config, f.w, weights);
    if (OWN_EPS >= 0)
        copy(f.anchor, f.w, f.n);
}

static void exchange(const tw_config *config, void *state, void *scratch, tw_archive *archive) {
    const direct_filter f = take_filter(config, &(arena){state});
    exchange_planar(archive, "weights", f.w, f.n);
    if (OWN_EPS >= 0) {
        exchange_level(archive, f.guard, f.n);
        exchange_planar(archive, "anchor", f.anchor, f.n);
    }
    exchange_own(&f, archive);
}

/* Exports the file, given its `needs` and its function for `apply`. */
#define DIRECT_FILTER(name, parameter_names, apply_function)                                       \
    static const algorithm table = {.parameters = parameter_names,                                 \
                                    .needs = needs,                                                \
                                    .learn = learn,                                                \
                                    .apply = apply_function,                                       \
                                    .read_weights = read_weights,                                  \
                                    .write_weights = write_weights,                                \
                                    .exchange = exchange,                                          \
                                    .traces = true};                                               \
    TW_EXPORT(name, table)

#endif
