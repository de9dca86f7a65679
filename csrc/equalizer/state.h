/* What the equaliser's rules share. The driver's samples are symbols here, and its inputs a
 * symbol's samples, of which the first is the newest that the symbol's output sees: y = w . u +
 * feedback . (the past references), where a reference is the training symbol if there is one, and
 * else the decision on y. */
#ifndef TW_EQUALIZER_STATE_H
#define TW_EQUALIZER_STATE_H

#include "../core/level.h"
#include "../core/transversal.h"
#include "constellation.h"

enum { TAPS, FEEDBACK, SAMPLES_PER_SYMBOL, REFERENCE_TAP, RULE };
enum { STEP = RULE + 1, BLIND_STEP, RECOVER_PHASE, FORGETTING };
enum { LMS, RLS, CMA };

enum { REVIEW_PERIOD = 256, MEASURED_SYMBOLS = 32, MOST_COUNTED = 1 << 24 };
enum { SPIKE, GIVEN_WEIGHTS, LEARNING }; /* stages; the first two are the opening */

typedef struct {
    real level;          /* a regressor's usual energy */
    real energy, misfit; /* this period's sums, of regressors and of errors */
    ptrdiff_t stage, age;
    ptrdiff_t trained;    /* symbols, since the last gap or the eye's closing */
    ptrdiff_t head_start; /* symbols that least squares has yet to learn, before LMS goes on */
    ptrdiff_t searched;   /* periods, since the start or the eye's closing */
    ptrdiff_t locked;     /* the eye is open */
} progress;

typedef struct {
    const tw_config *config;
    const constellation *symbols;
    ptrdiff_t taps, antennas, n, lags; /* n forward weights, and `lags` of feedback */
    progress *progress;
    planar w, feedback, past; /* padded with zeros; the newest reference is first */
    planar recent;            /* under CMA, this period's outputs */
    void *solver;             /* least_squares.h's, last in the state */
} equalizer;

INLINE equalizer take_equalizer(const tw_config *config, arena *memory) {
    equalizer e = {config, config->table, (ptrdiff_t)config->parameter[TAPS]};
    e.antennas = config->inputs / (ptrdiff_t)config->parameter[SAMPLES_PER_SYMBOL];
    e.n = e.taps * e.antennas, e.lags = (ptrdiff_t)config->parameter[FEEDBACK];
    e.progress = take(memory, sizeof *e.progress);
    e.w = take_planar(memory, padded(e.n));
    e.feedback = take_planar(memory, padded(e.lags));
    e.past = take_planar(memory, padded(e.lags));
    e.recent = take_planar(memory, config->parameter[RULE] == CMA ? REVIEW_PERIOD : 0);
    e.solver = take(memory, 0);
    return e;
}

/* Whether least squares may take the start of the training. */
INLINE bool has_head_start(const equalizer *e) {
    return e->config->parameter[RULE] == LMS && e->n + e->lags <= 128;
}

INLINE bool yields_to_least_squares(const equalizer *e) {
    return has_head_start(e) && isnan(e->config->parameter[STEP]);
}

INLINE planar window(const equalizer *e, const stretch *s, ptrdiff_t t) {
    return advanced(s->x, t * s->pitch + e->antennas - e->n);
}

/* Updates the feedback weights by `gain`, takes in a reference, and returns the next symbol's
 * feedback. */
INLINE cvec feed_back(const equalizer *e, cvec gain, cvec reference) {
    cvec sum = CV_ZERO, below = reference;
    for (ptrdiff_t i = 0; i < e->lags; i += LANES) {
        const cvec past = cv_load(e->past, i);
        const cvec weights = cv_mul_add(cv_load(e->feedback, i), gain, cv_conjugate(past));
        const cvec moved =
            cv_keep(first_lanes(MIN(e->lags - i, LANES)),
                    (cvec){shifted_up(below.re, past.re, 1), shifted_up(below.im, past.im, 1)});
        cv_store(e->feedback, i, weights);
        cv_store(e->past, i, moved);
        sum = cv_mul_add(sum, weights, moved);
        below = past;
    }
    return cv_splat(cv_sum(sum));
}

INLINE scalar frozen_output(const equalizer *e, planar u) {
    const scalar y = dot(e->w, u, e->n);
    return e->lags ? add(y, dot(e->feedback, e->past, padded(e->lags))) : y;
}

INLINE scalar reference_for(const equalizer *e, scalar training, scalar y) {
    return is_finite(training) ? training : cv_lane(decision_for(e->symbols, cv_splat(y)), 0);
}

INLINE void pass_symbol(const equalizer *e, const stretch *s, ptrdiff_t t) {
    const scalar y = frozen_output(e, window(e, s, t));
    const scalar reference = reference_for(e, at(s->d, t), y);
    put(s->y, t, y);
    put(s->d, t, reference);
    feed_back(e, CV_ZERO, cv_splat(reference));
}

typedef enum { LEARN, SKIP, RESTART } verdict;

#define LEVEL_JUMP 100

/* Follows the level. What was learned from hiss, before the signal came, is worth nothing. */
INLINE verdict judge(progress *p, real energy, bool training) {
    const real level = p->level;
    if (UNLIKELY(energy > LEVEL_JUMP * level)) {
        if (!p->locked && !p->trained)
            return RESTART;
        p->level *= (real)(1 + 1.0 / 64); /* slowly, for it may be a click */
        return SKIP;
    }
    if (UNLIKELY(!(energy > level * (real)(1.0 / LEVEL_JUMP) && energy > SILENT_ENERGY)) &&
        !(training && energy > SILENT_ENERGY)) {
        p->level = MAX(level * (real)(1 - 1.0 / 4096), SILENT_ENERGY);
        p->trained = 0;
        return SKIP;
    }
    p->energy += energy;
    p->trained += training;
    return LEARN;
}

INLINE void set_spike(const equalizer *e, real gain) {
    const ptrdiff_t tap = (ptrdiff_t)e->config->parameter[REFERENCE_TAP];
    put(e->w, (e->taps - 1 - tap) * e->antennas, from_real(gain));
}

static void restart(const equalizer *e) {
    *e->progress = (progress){0};
    clear(e->w, e->n);
    clear(e->feedback, e->lags);
    set_spike(e, 1);
}

#endif
