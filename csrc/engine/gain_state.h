/* The memory of a gain filter, and the step from a block's products to its gains. */
#ifndef TW_GAIN_STATE_H
#define TW_GAIN_STATE_H

#include "gain_rule.h"

typedef struct {
    planar w; /* first, and padded with zeros */
    real *memory;
    level_guard *guard; /* with `anchor`, for normalised rules */
    planar anchor;
    planar previous; /* the last regressor learned from, for rules that use the overlap */
} gain_state;

INLINE planar take_weights(const tw_config *config, arena *memory) {
    return take_planar(memory, padded(weight_count(config)) + LANES);
}

INLINE gain_state take_gain_state(const gain_rule *rule, const tw_config *config, arena *memory) {
    const ptrdiff_t n = weight_count(config);
    gain_state g;
    g.w = take_weights(config, memory);
    g.memory = take_reals(memory, rule->memory);
    g.guard = take(memory, rule->normalised ? sizeof *g.guard : 0);
    g.anchor = take_planar(memory, rule->normalised ? n : 0);
    g.previous = take_planar(memory, rule->uses_overlap ? n : 0);
    return g;
}

/* A stretch being learned. */
typedef struct {
    const gain_rule *rule;
    const tw_config *config;
    const stretch *s;
    ptrdiff_t n;
    gain_state state;
    rule_context context;
    bool leaky;
    real decay[BLOCK + 1]; /* powers of 1 - step * leakage, if leaky */
} learner;

/* Under leakage, each term of a block has decayed for as many samples as it is old. */
NOINLINE void decay_products(const learner *l, int size, block *b) {
    for (int p = 0; p < PLANES; p++)
        for (int j = 0; j < size; j++)
            for (int lag = 2; j + lag < size; lag++)
                b->products[p * PRODUCT_PLANE + product_index(size, j, lag)] *= l->decay[lag - 1];
}

/* Regressor t as two planes. A copy lasts until that of t + 2 is made. */
INLINE planar planar_regressor(const learner *l, ptrdiff_t t) {
    const planar u = regressor(l->config, l->s, t);
    if (row_spacing(l->s) == 1)
        return u;
    const planar row = planes((real *)l->s->scratch + t % 2 * PLANES * padded(l->n), padded(l->n));
    for (ptrdiff_t i = 0; i < l->n; i += LANES)
        cv_store(row, i, packed_load_first(u.re, i, MIN(l->n - i, LANES)));
    return row;
}

INLINE planar regressor_before(const learner *l, ptrdiff_t t) {
    return t ? planar_regressor(l, t - 1) : l->state.previous;
}

NOINLINE scalar overlap_at(const learner *l, ptrdiff_t t) {
    return dot_conjugate(planar_regressor(l, t), regressor_before(l, t), l->n);
}

#endif
