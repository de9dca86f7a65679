/* The equaliser by normalised LMS, and blind by the constant-modulus rule (Godard 1980).
 *
 * Forward and feedback weights are normalised apart, since the input's scale has nothing to do with
 * the constellation's. The constant-modulus rule cannot see phase: so each review tries the latest
 * outputs at many phases, and if one opens the eye, turns the weights to it and hands over to
 * decisions. */
#ifndef TW_EQUALIZER_GRADIENT_H
#define TW_EQUALIZER_GRADIENT_H

#include "../engine/lookahead.h"
#include "state.h"

/* Points on one line have a modulus only along it. Outliers are clipped, or the cube would grow
 * without bound. */
INLINE cvec modulus_error(const constellation *c, cvec y) {
    const bool flat = IS_COMPLEX && abs2(c->axis) > 0;
    const cvec axis = cv_splat(c->axis);
    const cvec along = flat ? cv_scaled(axis, cv_mul(y, cv_conjugate(axis)).re) : y;
    const vec shortfall = vmax(c->modulus - cv_abs2(along), splat(-4 * c->modulus));
    const cvec error = cv_scaled(along, shortfall * (1 / c->power));
    return flat ? cv_add(error, cv_sub(along, y)) : error;
}

INLINE ptrdiff_t run_symbols(const equalizer *shared, const stretch *samples, ptrdiff_t t,
                             ptrdiff_t end, const bool blind, const bool has_feedback) {
    const equalizer e = *shared; /* copies that the stores below cannot alias */
    const stretch s = *samples;
    const constellation facts = *e.symbols;
    progress p = *e.progress;
    const double *parameter = e.config->parameter;
    const bool automatic = isnan(parameter[STEP]), yields = yields_to_least_squares(&e);
    const bool geared = automatic && !yields;
    const real usual_step = automatic ? (real)0.07 : (real)parameter[STEP];
    const real size = (real)(e.n + e.lags), forward_share = (real)e.n / size;
    /* Large at first, then small enough for the outputs to settle on their points. */
    const real annealed = (real)0.08 / (1 + (real)p.searched * REVIEW_PERIOD / (100 * size));
    const real blind_step = isnan(parameter[BLIND_STEP]) ? MAX(annealed, facts.blind_step)
                                                         : (real)parameter[BLIND_STEP];
    const real per_feedback = 1 / (size * facts.power);

    const planar u = window(&e, &s, t);
    const ptrdiff_t first = t;
    lookahead ahead = open_piece(e.w, u, u, e.n, s.pitch, end - t, 1, s.scratch);
    cvec fed_back = cv_splat(has_feedback ? dot(e.feedback, e.past, e.lags) : ZERO);
    for (; t < end; t++) {
        const bool training = is_finite(at(s.d, t));
        if (UNLIKELY(training && !p.trained && yields))
            break;
        const real energy = energy_at(&ahead, t - first);
        cvec y = output_at(&ahead, t - first, false);
        y = has_feedback ? cv_add(y, fed_back) : y;
        const verdict found = judge(&p, energy, training);
        if (UNLIKELY(found == RESTART)) {
            restart(shared);
            return t;
        }
        const cvec reference = training        ? cv_splat(at(s.d, t))
                               : facts.is_grid ? nearest_on_grid(&facts, y)
                                               : nearest_point(e.symbols, y);
        cvec error = cv_sub(reference, y);
        put(s.y, t, cv_lane(y, 0));
        put(s.d, t, cv_lane(reference, 0));
        real step = 0, feedback_step = 0;
        if (!UNLIKELY(found == SKIP)) {
            if (blind)
                put(e.recent, p.age, cv_lane(y, 0));
            p.misfit += cv_abs2(error)[0];
            p.age++;
            step = feedback_step = usual_step;
            if (training && geared) /* large steps while there is most to learn */
                step = feedback_step = MAX(step, 4 * size / (4 * size + (real)p.trained));
            if (blind && !training)
                error = modulus_error(&facts, y), step = blind_step, feedback_step = 0;
        }
        const vec per_energy = forward_share / vmax(splat(energy), splat(p.level));
        move_on(&ahead, t - first, cv_scaled(error, step * per_energy), false);
        if (has_feedback)
            fed_back =
                feed_back(&e, cv_scaled(error, splat(feedback_step * per_feedback)), reference);
    }
    close_piece(&ahead, t - first);
    *e.progress = p;
    return t;
}

INLINE bool goes_by_modulus(const equalizer *e) {
    return e->config->parameter[RULE] == CMA &&
           !(e->progress->locked && e->config->parameter[RECOVER_PHASE]);
}

/* Learns a piece from t, up to `end`, a restart or a head start. Returns how far. */
static ptrdiff_t learn_by_gradient(const equalizer *e, const stretch *s, ptrdiff_t t,
                                   ptrdiff_t end) {
    end = MIN(end, t + longest_piece(s->pitch));
    if (goes_by_modulus(e))
        return run_symbols(e, s, t, end, true, e->lags > 0);
    return e->lags ? run_symbols(e, s, t, end, false, true)
                   : run_symbols(e, s, t, end, false, false);
}

static void turn_by(planar a, ptrdiff_t count, scalar turn) {
    for (ptrdiff_t i = 0; i < count; i++)
        put(a, i, mul(at(a, i), turn));
}

/* Returns whether some phase opens the eye. */
static bool recover_phase(const equalizer *e) {
    const constellation *c = e->symbols;
    /* The phase nearest to the present one that the symmetry allows. */
    const real first = -c->phase_step * MATH(floor)(c->phases / 2);
    const scalar onward = {MATH(cos)(c->phase_step), MATH(sin)(c->phase_step)};
    scalar turn = {MATH(cos)(first), MATH(sin)(first)}, best = from_real(1);
    real least = INFINITY;
    for (int i = 0; i < (int)c->phases; i++, turn = mul(turn, onward)) {
        const real misfit = misfit_of(c, e->recent, REVIEW_PERIOD, turn);
        if (misfit < least)
            least = misfit, best = turn;
    }
    if (least < c->open_eye)
        turn_by(e->w, e->n, best), turn_by(e->feedback, e->lags, best);
    return least < c->open_eye;
}

#endif
